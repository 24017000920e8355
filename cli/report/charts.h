// The drawings of the report, as SVG. The page's style sheet colours them.
#pragma once

#include "report/profile.h"
#include "report/roofs.h"

namespace fuselet::cli {

/// Of a step's row in the table beside `draw_graph`, in pixels.
inline constexpr int row_height = 24;

/// `text` as the content of an element or an attribute.
std::string escaped(std::string_view text);

/// The class of a step's marks: "product", "other" or "fallback".
std::string_view kind_of(const PlanStep& step);

/// A dot for each step, with a line from each step that it reads.
std::string draw_graph(const Profile& profile);
std::string draw_roofline(const Profile& profile, const Roofs& roofs);
std::string draw_arena(const Profile& profile);

}  // namespace fuselet::cli
