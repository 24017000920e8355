// TFLite's encoding of sparse tensors: a tree with a level for each axis and each axis of a block.
#pragma once

#include "import/tflite/file.h"

namespace fuselet::tflite {

/// Where each stored element lies in the dense tensor. Throws if the tree does not fit `shape`.
Ints sparse_offsets(const schema::Sparsity& sparsity, const Shape& shape);

}  // namespace fuselet::tflite
