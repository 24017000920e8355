// Which turn of a model's loops this thread is in, so that a seeded node draws anew in each.
#pragma once

#include <cstdint>

#include "base/digest.h"

namespace fuselet {

class TurnScope {
 public:
  explicit TurnScope(int64_t iteration) : outer_(current_) {
    current_ = Digest().add(outer_).add(static_cast<uint64_t>(iteration)).value();
  }
  TurnScope(const TurnScope&) = delete;
  TurnScope& operator=(const TurnScope&) = delete;
  ~TurnScope() { current_ = outer_; }

  /// A digest of the iterations of all enclosing loops, or 0 outside any.
  static uint64_t current() { return current_; }

 private:
  static inline thread_local uint64_t current_ = 0;
  uint64_t outer_;
};

}  // namespace fuselet
