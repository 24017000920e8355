// Builds a graph together with seeded random inputs and weights.
#pragma once

#include "graph/graph.h"
#include "ops/layers/product.h"
#include "support/random.h"

namespace fuselet::test {

struct Tensor {
  TensorType type{};
  std::vector<std::byte> bytes{};

  static Tensor of(const TensorType& type, const std::vector<double>& elements);
  [[nodiscard]] std::vector<double> reals() const;
};

using Tensors = std::vector<Tensor>;

/// A finished graph, and something to run it on.
struct Example {
  GraphPtr graph;
  Tensors inputs;
};

class Builder : public Random {
 public:
  using Recipe = std::function<Values(Builder&)>;

  /// The same arguments give the same example. `dtype` is the type of the activations.
  static Example build(const Recipe& recipe, DataType dtype = DataType::float32, uint64_t seed = 1);

  [[nodiscard]] DataType dtype() const { return dtype_; }
  [[nodiscard]] Graph& graph() const { return *example_.graph; }

  /// From 1 to `most`, and often next to a multiple of a vector's width.
  int64_t channels(int64_t most = 150);
  Shape shape(int64_t rank, int64_t longest);
  Ints permutation(int rank);
  /// Any stride, dilation and padding with which the window fits an axis of `extent`.
  WindowAxis window_axis(int64_t extent, int64_t largest);

  Value input(const TensorType& type, const std::vector<double>& elements);
  Value input(const TensorType& type, double low, double high);
  /// Floats within 2 of zero, or any value of an integer type.
  Value input(const TensorType& type);
  Value constant(const TensorType& type, double low, double high);

  // These take and give real values of about unit size. Where the activations are integers, they
  // add the conversions that an importer would.

  Value activation(const Shape& shape);
  /// A constant that is stored like an activation.
  Value parameter(const Shape& shape);
  /// `x` as a model's output would hold it.
  Value stored(Value x);
  /// `x` as the next operator would read it.
  Value passed_on(Value x);
  /// The weights of int8 activations are per channel, and those of uint8 have a zero point.
  Value convolve(Value x, int64_t outputs, const Conv& op);
  Value pointwise(Value x, int64_t outputs);
  Value connect(Value x, int64_t units);

 private:
  Builder(DataType dtype, uint64_t seed) : Random(seed), dtype_(dtype) {}

  std::vector<double> elements(const TensorType& type, double low, double high);
  Quantization quantization();
  /// The weights, with the output channels first, and perhaps a bias.
  Values filter(Value x, const Shape& shape);

  DataType dtype_;
  Example example_{std::make_unique<Graph>(), {}};
};

/// A window over two axes that is padded to keep the size of an image, divided by the stride.
Window same_window(Value x, int64_t size, int64_t stride = 1);

}  // namespace fuselet::test
