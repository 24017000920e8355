// Runs an execution on the caller's thread.
#include <algorithm>

#include "api/state.h"
#include "nnapi/execution.h"

using namespace fuselet;
using namespace fuselet::nnapi;

struct ANeuralNetworksBurst {
  std::shared_ptr<const Compilation> compilation;
  std::unique_ptr<std::mutex> in_use = std::make_unique<std::mutex>();
};

void Execution::begin() {
  State before = state;
  require_state(before == preparing || (before == complete && is_reusable),
                "the execution has been started, and is not reusable or not complete");
  require(std::ranges::all_of(inputs, &Argument::is_set) &&
              std::ranges::all_of(outputs, &Argument::is_set),
          "an input or output has not been set");
  require_state(state.compare_exchange_strong(before, computing), "the execution has been started");
  began = Clock::now();
}

void Execution::run(Executor& executor, size_t function) {
  std::vector<Slot> slots;
  for (Argument& input : inputs) {
    if (input.is_omitted()) continue;
    require(!input.memory || input.memory->has_content,
            "nothing has written the memory of an input");
    slots.push_back({&input.actual, input.bytes.data()});
    if (is_aligned(input.bytes.data(), input.actual.dtype)) continue;
    input.aligned.reserve(input.actual.bytes());
    std::copy_n(input.bytes.data(), input.actual.bytes(), input.aligned.data());
    slots.back().data = input.aligned.data();
  }
  const auto target_of = [&](size_t index, const TensorType& type) {
    const std::span<std::byte> bytes = outputs[index].bytes;
    const bool fits = std::ssize(bytes) >= std::max<int64_t>(type.bytes(), 1);
    return ResultMemory{fits && is_aligned(bytes.data(), type.dtype) ? bytes.data() : nullptr};
  };
  const Targets targets(target_of);
  const std::span<const Slot> results = executor.run(function, slots, &targets);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Argument& output = outputs[i];
    output.actual = *results[i].type;
    if (output.is_omitted()) continue;
    require(output.type.allows(output.actual.shape),
            "output {} is given as {}, but has the shape {}", i, output.type, output.actual.shape);
    if (!output.is_too_short() && results[i].data != output.bytes.data())
      std::copy_n(results[i].data, output.actual.bytes(), output.bytes.data());
  }
}

int Execution::compute(FunctionRef<void()> await, std::chrono::nanoseconds limit) noexcept {
  const int code = guarded("the computation", {}, [&] {
    try {
      await();
      awaited = Clock::now();
      if (timeout.count() > 0) {
        const auto left = std::max(timeout - (awaited - began), std::chrono::nanoseconds(1));
        limit = limit.count() > 0 ? std::min(limit, left) : left;
      }
      std::vector<bool> omitted(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) omitted[i] = inputs[i].is_omitted();
      const std::shared_ptr<Variant> variant = compilation->variant(omitted);
      variant->with_executor([&](Executor& executor) {
        executor.watchdog().timeout = limit;
        executor.watchdog().loop_timeout = loop_timeout;
        run(executor, variant->function());
      });
    } catch (const Watchdog::Stop& stop) {
      throw Failure(ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT, stop.reason);
    } catch (const Error& error) {
      throw Failure(ANEURALNETWORKS_OP_FAILED, error.what());
    }
    if (const auto found = std::ranges::find_if(outputs, &Argument::is_too_short);
        found != outputs.end()) {
      throw Failure(ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE,
                    text("output {} is {}, but its buffer has {} bytes", found - outputs.begin(),
                         found->actual, found->bytes.size()));
    }
  });
  for (const Argument& output : outputs) {
    if (output.memory && output.memory->type)
      output.memory->has_content = code == ANEURALNETWORKS_NO_ERROR;
  }
  result = code;
  ended = Clock::now();
  state = complete;
  return code;
}

int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution) {
  const int code = guarded(__func__, {{execution, "execution"}}, [&] { (*execution)->begin(); });
  return code != ANEURALNETWORKS_NO_ERROR ? code : (*execution)->compute([] {});
}

int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst) {
  std::unique_lock<std::mutex> lock;
  const int code = guarded(__func__, {{execution, "execution"}, {burst, "burst"}}, [&] {
    require(burst->compilation == (*execution)->compilation, "the burst is of another compilation");
    lock = {*burst->in_use, std::try_to_lock};
    require_state(lock.owns_lock(), "the burst is running another execution");
    (*execution)->begin();
  });
  return code != ANEURALNETWORKS_NO_ERROR ? code : (*execution)->compute([] {});
}

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst) {
  return created(__func__, burst, {{compilation, "compilation"}}, [&] {
    (*compilation)->require_finished();
    return *compilation;
  });
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst) { delete burst; }
