// Random draws.
#pragma once

#include <optional>
#include <span>
#include "graph/graph.h"

namespace fuselet {

/// A float32 vector of `count` draws, uniform between 0 and 1 and never either. Each depends only
/// on a key and on its index, so that any part can be drawn on any thread.
struct RandomUniform {
  static constexpr std::string_view name = "RandomUniform";
  static constexpr bool folds = false;

  Extent count = 0;
  /// Without one, each run draws afresh.
  std::optional<uint64_t> seed{};

  [[nodiscard]] Types infer(const Values& /*inputs*/) const {
    return {{DataType::float32, {count}}};
  }
  void reference(Inputs inputs, Outputs outputs) const;
};

/// The key for one run of a `RandomUniform`.
uint64_t random_key(std::optional<uint64_t> seed);
/// Writes the draws from index `first` on.
void draw_uniform(uint64_t key, int64_t first, std::span<float> draws);

Value random_uniform(Graph& graph, const Extents& shape, std::optional<uint64_t> seed);
/// With a mean of 0 and a deviation of 1.
Value random_normal(Graph& graph, const Extents& shape, std::optional<uint64_t> seed);

/// From logits [batch, classes] to int64 [batch, samples]: classes drawn by the softmax of each
/// row.
Value random_classes(Value logits, int64_t samples, std::optional<uint64_t> seed);

/// (logits [batch, classes], two seeds) -> int32 [batch, samples]: classes drawn by the softmax of
/// each row. The same seeds give the same draws, unless both are 0.
struct Multinomial {
  static constexpr std::string_view name = "Multinomial";
  static constexpr bool folds = false;
  int64_t samples = 0;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

}  // namespace fuselet
