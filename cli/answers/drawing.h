// Paints an answer on the picture that it is about.
#pragma once

#include "answers/answer.h"

namespace fuselet::cli {

/// Boxes get a frame and a caption, and each class of a mask but the first gets a tint. An answer
/// that is a picture comes back as it is.
Image draw(Image picture, const Answer& answer, const Placement& placement, const Labels& labels);

}  // namespace fuselet::cli
