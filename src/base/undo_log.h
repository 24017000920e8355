// The bytes that a run has overwritten in a session's variables, so that a failed run leaves no
// trace.
#pragma once

#include <span>
#include <vector>

#include "base/forks.h"

namespace fuselet {

class UndoLog {
 public:
  /// Call it just before `bytes` are overwritten.
  void save(std::span<std::byte> bytes) {
    // A child of `fork` may have to undo what another thread had begun.
    const auto no_fork = delay_forks();
    saved_.insert(saved_.end(), bytes.begin(), bytes.end());
    places_.push_back(bytes);
  }

  void undo() {
    for (; !places_.empty(); places_.pop_back()) {
      const auto first = saved_.end() - std::ssize(places_.back());
      std::copy(first, saved_.end(), places_.back().begin());
      saved_.erase(first, saved_.end());
    }
  }

  void clear() {
    places_.clear();
    saved_.clear();
  }

 private:
  std::vector<std::span<std::byte>> places_;
  std::vector<std::byte> saved_;
};

}  // namespace fuselet
