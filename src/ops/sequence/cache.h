// The keys and values that a decoder keeps of earlier tokens. A cache has room for more tokens than
// it holds, along its `axis`, and may store floats as float16.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// (cache): its first `length` tokens, as `dtype`.
struct ReadCache {
  static constexpr std::string_view name = "ReadCache";
  int axis = 0;
  Extent length = 0;
  DataType dtype = DataType::float32;

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

/// (fresh, starts, past): `length` tokens, which are those of `past` up to the start, and then the
/// fresh ones. The starts are int64: one for all, or one for each index of axis 0. A start beyond
/// the past, or that leaves no room for the fresh tokens, is an error. The past may be left out,
/// and otherwise gives the result its type.
struct AppendTokens {
  static constexpr std::string_view name = "AppendTokens";
  int axis = 0;
  Extent length = 0;
  /// If so, the past is a cache of `length` tokens, and nothing reads those after the fresh ones.
  /// Otherwise those are zeros, unless the caller gave the past's own memory for the result: as in
  /// ONNX Runtime, they then stay as they were.
  bool is_cache = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
  [[nodiscard]] Values decompose(const Values& inputs) const;
};

inline Value append_to_cache(Value cache, int axis, Value starts, Value fresh) {
  return emit(AppendTokens{axis, cache.extent(axis), true}, {fresh, starts, cache});
}

/// Returns the int64 `numbers` unchanged, but makes the run fail if one is outside [0, most].
Value at_most(Value numbers, Extent most);

}  // namespace fuselet
