// Activations that are written in other operators. Fusion joins their steps again.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.
Value elu(Value x, double alpha = 1);
/// `x` times the normal distribution function of `x`, which `approximate` takes from a tanh.
Value gelu(Value x, bool approximate);
/// `alpha * x + beta`, clamped to [0, 1].
Value hard_sigmoid(Value x, double alpha, double beta);
/// `x * clamp(x / 6 + 0.5, 0, 1)`.
Value hard_swish(Value x);
/// `log(1 + x)` for a finite `x`, accurate for a tiny one too.
Value log_one_plus(Value x);
/// `log(1 + exp(x))`, without overflow.
Value softplus(Value x);
/// The logarithm of the sums over `axes`, which remain with extent 1. The greatest of each sum's
/// `terms` must be 1, as in a softmax. The others count even where adding them to 1 would lose
/// them.
Value log_of_sum_from_one(Value terms, const Ints& axes);
Value log_softmax(Value x, int64_t axis);

}  // namespace fuselet
