// Wraps a decoder's main function in two that keep its past in caches.
#pragma once

#include "graph/module.h"

namespace fuselet {

/// Both take the tokens as int64 [1, count], the number of earlier ones as an int64 scalar, the
/// encoder's output if the model has one, and then the caches. They give the last token's logits,
/// and then the caches.
struct DecoderFunctions {
  struct Cache {
    std::string name;
    /// The one that counts tokens.
    int axis = 0;
    /// False for the keys and values of the encoder's output, which `first` makes once.
    bool grows = true;
  };

  /// For the start of a sequence. It ignores the caches that it takes, and gives full ones.
  size_t first = 0;
  /// Updates the caches, which must have room for the new tokens.
  size_t next = 0;
  std::vector<Cache> caches{};
  std::optional<TensorInfo> encoder_output{};
  /// Whether the model has a branch for each of those two. Exporters trace the second with one
  /// token, so it may lack the causal mask for more.
  bool is_merged = false;
};

/// Adds them to `module`. Throws if its inputs and outputs are not those of a decoder.
DecoderFunctions add_decoder_functions(Module& module, bool caches_halves);

}  // namespace fuselet
