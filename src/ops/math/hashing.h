// Locality-sensitive hashing.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// (float32 seeds, items [count, ...], float32 weights [count] or none) -> an int32 1 or 0 for each
/// seed: whether the weighted sum of the items' signed fingerprints is positive. The fingerprint is
/// FarmHash's of 64 bits, over the seed's bytes followed by the item's.
struct HashSigns {
  static constexpr std::string_view name = "HashSigns";

  [[nodiscard]] static Types infer(const Values& inputs);
  static void reference(Inputs inputs, Outputs outputs);
};

/// `HashSigns` for seeds [functions, at most 32 bits].
Value hash_bits(Value seeds, Value items, Value weights);
/// Each function's bits as one number. With `apart`, each function has a range of its own.
Value hash_buckets(Value bits, bool apart);

}  // namespace fuselet
