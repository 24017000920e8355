// The elements that a TFLite file stores, whatever their encoding.
#pragma once

#include "import/tflite/file.h"

namespace fuselet::tflite {

/// The dense elements of one of `subgraph`'s tensors, in its `declared_type`. Null if the file
/// stores none. Plain ones stay in place, and others are decoded whenever they are read.
ConstantPtr stored_elements(const FilePtr& file, const schema::Subgraph& subgraph,
                            const schema::Tensor& tensor);

}  // namespace fuselet::tflite
