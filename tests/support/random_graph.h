// Graphs of operators in any order, on floats.
#pragma once

#include "support/builder.h"

namespace fuselet::test {

Values random_graph(Builder& b);

/// To four channels.
Value conv_3x3(Builder& b, Value x);
/// The same as ONNX's importer writes it.
Value channels_first_conv(Builder& b, Value x);

}  // namespace fuselet::test
