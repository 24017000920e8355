#include "base/budget.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/control_groups.h"
#include "base/text.h"

namespace fuselet {
namespace {

struct LimitRow {
  std::string_view name;
  int64_t Limits::* member;
  int64_t most;
};

/// Subgraphs are walked by recursion, and NumPy has 64 axes.
constexpr LimitRow limit_rows[] = {
    {"max_rank", &Limits::max_rank, 64},
    {"max_nodes", &Limits::max_nodes, 100'000'000},
    {"max_nesting", &Limits::max_nesting, 256},
    {"max_folded_bytes", &Limits::max_folded_bytes, std::numeric_limits<int64_t>::max()},
    {"max_memory_bytes", &Limits::max_memory_bytes, std::numeric_limits<int64_t>::max()},
};

int64_t usable_memory() {
  static const int64_t of_machine = [] {
    int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
    for (const std::filesystem::path& group : control_groups("memory")) {
      for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
        if (const int64_t limit = number_in(group / file); limit > 0)
          bytes = std::min(bytes, limit);
      }
    }
    return bytes;
  }();
  uint64_t bytes = of_machine;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0)
      bytes = std::min<uint64_t>(bytes, limit.rlim_cur);
  }
  return static_cast<int64_t>(bytes);
}

thread_local const BudgetPtr* scoped_budget = nullptr;

}  // namespace

void Limits::set(std::string_view name, int64_t value) {
  std::vector<std::string> names;
  for (const LimitRow& row : limit_rows) {
    if (row.name == name) {
      this->*row.member = value;
      return;
    }
    names.emplace_back(row.name);
  }
  fail("there is no limit \"{}\"; choose from {}", name, join(names));
}

Budget::Budget(const Limits& given) : limits(given) {
  if (limits.max_memory_bytes == 0) limits.max_memory_bytes = usable_memory();
  for (const auto& [name, member, most] : limit_rows) {
    require(limits.*member >= 1 && limits.*member <= most, "{} is {}, but must be from 1 to {}",
            name, limits.*member, most);
  }
  // So that sizes fit a pointer, and their sums an integer.
  limits.max_memory_bytes = std::min<int64_t>(
      {limits.max_memory_bytes, std::numeric_limits<ptrdiff_t>::max(), int64_t{1} << 61});
}

BudgetScope::BudgetScope(const BudgetPtr& budget) : outer_(std::exchange(scoped_budget, &budget)) {}
BudgetScope::~BudgetScope() { scoped_budget = outer_; }

const BudgetPtr& current_budget() {
  if (scoped_budget != nullptr) return *scoped_budget;
  // Never destroyed, since threads may outlive the statics.
  static const BudgetPtr& own = *new BudgetPtr(std::make_shared<Budget>(Limits{}));
  return own;
}

Reservation::Reservation(int64_t bytes) : bytes_(bytes) {
  require_memory(budget_->held_bytes + bytes);
  budget_->held_bytes += bytes;
}

void require_memory(int64_t bytes) {
  require(bytes >= 0 && bytes <= limits().max_memory_bytes,
          "{} bytes of memory are needed, which is past the limit of {} (max_memory_bytes)", bytes,
          limits().max_memory_bytes);
}

void require_nodes(int64_t count) {
  require(count <= limits().max_nodes, "the model's nodes are past the limit of {} (max_nodes)",
          limits().max_nodes);
}

void require_nesting(int64_t depth) {
  require(depth < limits().max_nesting,
          "subgraphs call themselves, or nest past the limit of {} (max_nesting)",
          limits().max_nesting);
}

}  // namespace fuselet
