// Softmax and the normalisations.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// exp(beta * x), divided by its sum along the last axis.
struct Softmax {
  static constexpr std::string_view name = "Softmax";
  double beta = 1;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// The float32 softmax of 8- or 16-bit integers along the last axis, with the same bits on every
/// backend: float(table[max - q]) * (1 / float(the exact sum of those entries)).
struct QuantizedSoftmax {
  static constexpr std::string_view name = "QuantizedSoftmax";
  /// Beta times the input's scale. Positive.
  double step = 1;

  [[nodiscard]] static Types infer(const Values& inputs);
  void reference(Inputs inputs, Outputs outputs) const;

  /// Entry d is exp(-d * step) in units of 2^-24.
  [[nodiscard]] std::vector<int32_t> table(DataType dtype) const;
};

/// (x - mean) / sqrt(variance + epsilon) along the last axis: the core of layer normalisation.
struct Standardize {
  static constexpr std::string_view name = "Standardize";
  double epsilon = 0;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// x / sqrt(the mean of x * x + epsilon) along the last axis.
struct RmsNormalize {
  static constexpr std::string_view name = "RmsNormalize";
  double epsilon = 0;

  [[nodiscard]] static Types infer(const Values& inputs);
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

Value softmax(Value x, int64_t axis, double beta = 1);

/// Normalises with fixed statistics. The four parameters have an element per index of `axis`.
Value batch_norm(Value x, int64_t axis, Value scale, Value bias, Value mean, Value variance,
                 double epsilon);

/// Divides by the length along `axis`, which is taken as at least 1e-6.
Value l2_normalize(Value x, int64_t axis);
/// x * (bias + alpha * the sum of squares within `radius` along the last axis) ^ -beta.
Value local_response_normalize(Value x, int64_t radius, double bias, double alpha, double beta);

}  // namespace fuselet
