// The discrete Fourier transform. A complex number is a last axis of two floats, and a real signal
// has a last axis of one.
#pragma once

#include "graph/graph.h"

namespace fuselet {

/// [..., samples, 1 or 2] -> [..., bins, 2], in O(length log length) for any length. The samples
/// are cut or filled with zeros to `length`.
struct Fourier {
  static constexpr std::string_view name = "Fourier";
  int64_t length = 0;
  /// Gives only the bins up to length / 2, from which a real signal's others follow.
  bool one_sided = false;
  /// Turns the other way, and divides by the length.
  bool inverse = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Along any axis but the last.
Value fourier(Value x, int64_t axis, const Fourier& op);

/// The real signal of `length` samples whose one-sided transform along `axis` is `spectrum`.
Value real_inverse_fourier(Value spectrum, int64_t axis, int64_t length);

/// [batch, samples, 1 or 2] -> [batch, frames, length, 1 or 2]: all whole frames, `step` apart.
Value frames_of(Value signal, int64_t length, int64_t step);

/// A tensor of a complex type as pairs of floats, and back.
Value as_pairs(Value x);
Value as_complex(Value pairs);

/// The absolute values of pairs, without overflow or underflow in between.
Value magnitude(Value pairs);

}  // namespace fuselet
