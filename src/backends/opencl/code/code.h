// A kernel's body: statements in nested blocks. Equal definitions are shared, and those that
// nothing uses are left out when it is printed.
#pragma once

#include <unordered_map>

#include "backends/opencl/code/index.h"
#include "base/function_ref.h"
#include "base/text.h"

namespace fuselet::opencl {

/// A variable or a literal, perhaps with a component or a subscript.
using Scalar = std::string;

/// The name of a condition under which an element exists. Empty if it always does.
using Guard = std::string;
inline const Guard never = "0";

class Code {
 public:
  /// A constant. `expression` must mean the same wherever it stands in the rest of its block.
  Scalar let(std::string_view type, const std::string& expression);
  /// A variable. `suffix` follows its name, as the extents of an array do.
  Scalar declare(std::string_view type, std::string_view initial = {},
                 std::string_view suffix = {});

  template <class... Args>
  void line(std::string_view pattern, const Args&... args) {
    statements_.push_back({.depth = depth(), .words = spell(pattern, args...)});
  }

  /// An array in local memory. It is declared at the kernel's start, as OpenCL C demands.
  Scalar local_array(std::string_view type, int64_t count, int alignment = 0);
  void barrier(std::string_view memory = "LOCAL") { line("barrier(CLK_{}_MEM_FENCE);", memory); }

  /// `header` is all that stands before the opening brace.
  void block(const std::string& header, FunctionRef<void()> body);
  /// Runs `body` in a block that only counts under `guard`.
  void when(const Guard& guard, FunctionRef<void()> body);
  /// The counter goes from `first` to below `count`.
  void loop(const Index& first, Extent count, int64_t step, FunctionRef<void(const Index&)> body);
  /// Has the compiler unroll it, so that its counter can choose among registers.
  void unrolled(int64_t count, FunctionRef<void(const Index&)> body);

  /// Whatever was remembered under `key` in this block or one around it.
  [[nodiscard]] const Scalar* recall(const std::string& key) const;
  void remember(const std::string& key, Scalar value);

  /// An integer that is from 0 to `count` - 1.
  Index index(const std::string& expression, Extent count);
  /// `at`, or `count` - 1 where it is beyond that.
  Index at_most(const Index& at, Extent count);
  struct Division {
    Index quotient;
    Index remainder;
  };
  Division divide(const Index& at, Extent divisor);
  /// The position of a flat index. Its first coordinate is only within `shape` if the index is.
  Indices split(Index flat, const Extents& shape);

  /// `guard`, and that `at` is from 0 to `extent` - 1.
  Guard within(const Index& at, Extent extent, const Guard& guard = {});
  /// `value` under `guard`, and otherwise `other`.
  Scalar choose(std::string_view type, const Guard& guard, const Scalar& value,
                const Scalar& other);

  [[nodiscard]] std::string print() const;

  /// How many calls of long library functions it holds.
  int long_calls = 0;

 private:
  struct Statement {
    int depth = 0;
    /// The constant that it defines, or -1.
    int defines = -1;
    std::string words;
  };

  [[nodiscard]] int depth() const { return static_cast<int>(blocks_.size()); }

  std::vector<Statement> statements_;
  std::vector<std::unordered_map<std::string, Scalar>> blocks_{1};
  int variables_ = 0;
};

}  // namespace fuselet::opencl
