// What several families of rules share.
#pragma once

#include "import/onnx/node.h"
#include "ops/layers/product.h"
#include "ops/math/reduce.h"

namespace fuselet::onnx {

/// These convert between ONNX's [batch, channels, spatial axes...] and the graph's layout.
/// `channels_last` also suits the weights of a convolution.
Value channels_last(Value x);
Value channels_first(Value x);
/// The axes of `x` after batch and channels.
Ints spatial_axes(Value x);

/// Integers as float64, and floats as they are.
Value as_real(Value x);

Value softsign(Value x);
/// `x` where it is above `threshold`, and 0 elsewhere.
Value thresholded_relu(Value x, double threshold);

/// Reshapes a vector so that it broadcasts along `axis` of `x`.
Value along_axis(Value vector, Value x, int64_t axis);
/// Reshapes the scale or zero point of a product's left matrix so that it broadcasts. A vector has
/// one element for each row.
Value per_row(Value parameter);

/// Applies `function` to `x` and the node's axis. Before opset 13, that axis is joined with all
/// that follow it.
Value along_softmax_axis(const Node& node, Value x, int64_t opset,
                         FunctionRef<Value(Value, int64_t)> function);

// These take and give channels-last tensors, and read the node's attributes.

Window window_of(const Node& node, Value x, const Ints& sizes);
Conv conv_of(const Node& node, Value x, Value weights);
Value pool(const Node& node, Reduction kind, Value x);

struct Standardized {
  Value scores;
  Value mean;
  Value inverse_deviation;
};

/// `x` less its mean over `axes`, divided by its deviation.
Standardized standardize(Value x, const Ints& axes, double epsilon);
Value inverse_root_mean_square(Value x, const Ints& axes, double epsilon);

/// The quantisation of DynamicQuantizeLinear: the bytes, their scale and their zero point.
Values quantize_to_own_range(Value x);

/// `alpha * a * b + c`, with the node's transpositions. `c` may be left out.
Value gemm(const Node& node, Value a, Value b, Value c);

}  // namespace fuselet::onnx
