// The limits of the model that this thread is working for, and the memory that it holds.
#pragma once

#include <fuselet/limits.h>

#include <atomic>
#include <memory>

#include "base/sizes.h"

namespace fuselet {

struct Budget {
  /// Throws if one is out of its range.
  explicit Budget(const Limits& given);

  /// Its `max_memory_bytes` is never 0.
  Limits limits;
  /// In all its `Buffer`s.
  std::atomic<int64_t> held_bytes = 0;
};

using BudgetPtr = std::shared_ptr<Budget>;

/// Puts this thread under a budget, which must outlive the scope.
class BudgetScope {
 public:
  explicit BudgetScope(const BudgetPtr& budget);
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;
  ~BudgetScope();

 private:
  const BudgetPtr* outer_;
};

/// Outside any scope, the process's own, which has the default limits.
const BudgetPtr& current_budget();
inline const Limits& limits() { return current_budget()->limits; }

/// Counts memory that is not in a `Buffer` against the current budget, for as long as it lives.
class Reservation {
 public:
  /// Throws `Error` if that goes past the limit.
  explicit Reservation(int64_t bytes);
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { budget_->held_bytes -= bytes_; }

 private:
  BudgetPtr budget_ = current_budget();
  int64_t bytes_;
};

/// Each throws `Error` if its argument is past the limit.
void require_memory(int64_t bytes);
void require_nodes(int64_t count);
void require_nesting(int64_t depth);

}  // namespace fuselet
