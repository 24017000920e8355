// Finds the fields of a file that are newer than our schema. Any of them could change a result.
#pragma once

#include "import/tflite/file.h"

namespace fuselet::tflite {

/// The layout of the table that `tag` stands for in a union, or null if our schema lacks it.
const flatbuffers::TypeTable* member_layout(const flatbuffers::TypeTable& union_layout, int tag);

/// Whether the table states its field number `field`, counted from 0.
bool has_field(const void* table, size_t field);

/// These describe the first such field, as in "unknown field 7 of Conv2DOptions", or give an empty
/// string. They also search the tables that belong to the operator or the tensor.
std::string unknown_field(const FilePtr& file, const schema::Operator& op);
std::string unknown_field(const FilePtr& file, const schema::Tensor& tensor);

}  // namespace fuselet::tflite
