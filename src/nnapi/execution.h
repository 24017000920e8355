// One set of inputs and outputs for a compilation, and the run on them.
#pragma once

#include <chrono>

#include "nnapi/compilation.h"
#include "nnapi/memory.h"

namespace fuselet::nnapi {

struct Argument {
  /// As the caller gave it.
  OperandType type;
  bool is_set = false;
  /// Without data if it is omitted.
  std::span<std::byte> bytes{};
  std::shared_ptr<Memory> memory{};
  /// For an output, as the latest run gave it.
  TensorType actual{};
  /// Stands in for `bytes` where those are not aligned.
  Buffer aligned{};

  [[nodiscard]] bool is_omitted() const { return bytes.data() == nullptr; }
  [[nodiscard]] bool is_too_short() const {
    return !is_omitted() && std::ssize(bytes) < actual.bytes();
  }
};

struct Execution {
  using Clock = std::chrono::steady_clock;
  enum State : uint8_t { preparing, computing, complete };
  static constexpr std::chrono::nanoseconds default_loop_timeout = std::chrono::seconds(2);
  static constexpr std::chrono::nanoseconds longest_loop_timeout = std::chrono::seconds(15);

  /// Throws unless the execution can compute now, and otherwise marks it as computing.
  void begin();
  /// Waits with `await`, runs, and completes. `limit` counts from the end of the wait.
  int compute(FunctionRef<void()> await, std::chrono::nanoseconds limit = {}) noexcept;

  std::shared_ptr<const Compilation> compilation;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  bool is_reusable = false;
  bool allows_padding = false;
  bool measures = false;
  std::chrono::nanoseconds timeout{};
  std::chrono::nanoseconds loop_timeout = default_loop_timeout;

  std::atomic<State> state = preparing;
  // The results of the latest computation.
  int result = ANEURALNETWORKS_NO_ERROR;
  Clock::time_point began;
  Clock::time_point awaited;
  Clock::time_point ended;

 private:
  void run(Executor& executor, size_t function);
};

/// A caller's duration, cut to what a clock can add.
inline std::chrono::nanoseconds nanoseconds_from(uint64_t duration) {
  return std::chrono::nanoseconds(std::min<uint64_t>(duration, INT64_MAX / 2));
}

}  // namespace fuselet::nnapi

struct ANeuralNetworksExecution : std::shared_ptr<fuselet::nnapi::Execution> {};
