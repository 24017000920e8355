// The meaning of a `ScalarProgram`.
#pragma once

#include <span>

#include "base/scalar_program.h"

namespace fuselet {

/// Computes in double precision or in 64-bit integers, and rounds or wraps each result to its type.
class Interpreter {
 public:
  struct Input {
    const std::byte* data = nullptr;
    /// In elements.
    int64_t stride = 1;
  };

  /// For rows of `length` elements.
  Interpreter(const ScalarProgram& program, int64_t length);

  void run(std::span<const Input> inputs, std::byte* output);

 private:
  /// Returns false unless the program is one sum, product or the like of rows of float32.
  bool run_plain_floats(std::span<const Input> inputs, std::byte* output) const;
  void execute(int position, size_t count);
  void execute_on_floats(int position, size_t count);
  void execute_on_integers(int position, size_t count);
  void narrow(int position, size_t count);

  std::span<double> reals(int position, size_t count) {
    return {&reals_[position * chunk_], count};
  }
  std::span<int64_t> integers(int position, size_t count) {
    return {&integers_[position * chunk_], count};
  }

  const ScalarProgram& program_;
  int64_t length_;
  /// Elements per instruction at a time.
  int64_t chunk_;
  std::vector<double> reals_;
  Ints integers_;
  Ints narrowed_;
};

}  // namespace fuselet
