// The functions that prepare an execution and read its results.
#include "nnapi/execution.h"

#include <sys/mman.h>

#include <algorithm>

using namespace fuselet;
using namespace fuselet::nnapi;

namespace {

Execution& prepared(ANeuralNetworksExecution* execution) {
  require_state((*execution)->state == Execution::preparing, "the execution has been started");
  return **execution;
}

void set_argument(Execution& execution, bool is_output, int32_t index,
                  const ANeuralNetworksOperandType* given, std::span<std::byte> bytes,
                  std::shared_ptr<Memory> memory = {}) {
  OperandType type = execution.compilation->operand_type(is_output, index);
  Argument& argument = (is_output ? execution.outputs : execution.inputs)[index];
  require_state(!argument.is_set, "that input or output has been set already");
  if (given != nullptr) type = type.merged(OperandType(*given));
  if (memory && memory->type) type = type.merged(*memory->type);
  require(bytes.size() <= UINT32_MAX, "{} bytes are past NNAPI's limit of 4 GiB", bytes.size());
  if (bytes.data() != nullptr && (!is_output || type.is_known())) {
    require(type.is_known(), "the input {} has an unknown dimension", type);
    const int64_t needed = type.tensor().bytes();
    require(execution.allows_padding ? std::ssize(bytes) >= needed : std::ssize(bytes) == needed,
            "{} needs {} bytes, not {}", type, needed, bytes.size());
  }
  argument = {type, true, bytes, std::move(memory), type.tensor()};
}

int set_from_buffer(const char* function, ANeuralNetworksExecution* execution, bool is_output,
                    int32_t index, const ANeuralNetworksOperandType* type, const void* buffer,
                    size_t length) {
  return guarded(function, {{execution, "execution"}, {buffer, "buffer", length}}, [&] {
    set_argument(prepared(execution), is_output, index, type,
                 {static_cast<std::byte*>(const_cast<void*>(buffer)), length});
  });
}

int set_from_memory(const char* function, ANeuralNetworksExecution* execution, bool is_output,
                    int32_t index, const ANeuralNetworksOperandType* type,
                    const ANeuralNetworksMemory* memory, size_t offset, size_t length) {
  return guarded(function, {{execution, "execution"}, {memory, "memory"}}, [&] {
    Execution& own = prepared(execution);
    if ((*memory)->type) {
      require(offset == 0 && length == 0,
              "memory from a descriptor takes an offset and a length of 0");
      require((*memory)->roles.contains({own.compilation, is_output, static_cast<uint32_t>(index)}),
              "the memory was not described for that role");
      length = (*memory)->size;
    }
    set_argument(own, is_output, index, type,
                 {(*memory)->part(offset, length, is_output ? PROT_WRITE : PROT_READ), length},
                 *memory);
  });
}

/// Reports a short buffer only after `read` has had the shape.
void read_shape(const Execution& execution, int32_t index,
                FunctionRef<void(const Argument&)> read) {
  require_state(execution.state == Execution::complete &&
                    (execution.result == ANEURALNETWORKS_NO_ERROR ||
                     execution.result == ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE),
                "the execution is not complete, or has failed");
  const Argument& output = element_at(execution.outputs, index, "output");
  read(output);
  if (output.is_too_short())
    throw Failure(ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE, "the output's buffer was too short");
}

}  // namespace

int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution) {
  return created(__func__, execution, {{compilation, "compilation"}}, [&] {
    (*compilation)->require_finished();
    auto made = std::make_shared<Execution>();
    made->compilation = *compilation;
    const Network& network = *made->compilation->network;
    for (const uint32_t input : network.inputs)
      made->inputs.push_back({network.operands[input].type});
    for (const uint32_t output : network.outputs)
      made->outputs.push_back({network.operands[output].type});
    return made;
  });
}

int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length) {
  return set_from_buffer(__func__, execution, false, index, type, buffer, length);
}

int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length) {
  return set_from_memory(__func__, execution, false, index, type, memory, offset, length);
}

int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length) {
  return set_from_buffer(__func__, execution, true, index, type, buffer, length);
}

int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length) {
  return set_from_memory(__func__, execution, true, index, type, memory, offset, length);
}

int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable) {
  return guarded(__func__, {{execution, "execution"}}, [&] {
    Execution& own = prepared(execution);
    require_state(std::ranges::none_of(own.inputs, &Argument::is_set) &&
                      std::ranges::none_of(own.outputs, &Argument::is_set),
                  "an input or output has been set already");
    own.allows_padding = enable;
  });
}

int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable) {
  return guarded(__func__, {{execution, "execution"}},
                 [&] { prepared(execution).is_reusable = reusable; });
}

int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure) {
  return guarded(__func__, {{execution, "execution"}}, [&] {
    (*execution)->compilation->require_one_device();
    prepared(execution).measures = measure;
  });
}

int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration) {
  return guarded(__func__, {{execution, "execution"}}, [&] {
    (*execution)->compilation->require_one_device();
    prepared(execution).timeout = nanoseconds_from(duration);
  });
}

int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution,
                                            uint64_t duration) {
  return guarded(__func__, {{execution, "execution"}}, [&] {
    prepared(execution).loop_timeout = std::clamp(
        nanoseconds_from(duration), std::chrono::nanoseconds(1), Execution::longest_loop_timeout);
  });
}

uint64_t ANeuralNetworks_getDefaultLoopTimeout() { return Execution::default_loop_timeout.count(); }
uint64_t ANeuralNetworks_getMaximumLoopTimeout() { return Execution::longest_loop_timeout.count(); }

int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank) {
  return guarded(__func__, {{execution, "execution"}, {rank, "rank"}}, [&] {
    read_shape(**execution, index, [&](const Argument& output) { *rank = output.actual.rank(); });
  });
}

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions) {
  return guarded(__func__, {{execution, "execution"}, {dimensions, "dimensions"}}, [&] {
    read_shape(**execution, index, [&](const Argument& output) {
      require(output.type.is_tensor(), "a scalar has no dimensions");
      std::ranges::copy(output.actual.shape, dimensions);
    });
  });
}

int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution,
                                         int32_t durationCode, uint64_t* duration) {
  return guarded(__func__, {{execution, "execution"}, {duration, "duration"}}, [&] {
    const Execution& own = **execution;
    *duration = UINT64_MAX;
    require(durationCode >= 0 && durationCode <= ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER,
            "there is no duration {}", durationCode);
    require_state(own.state == Execution::complete && own.result == ANEURALNETWORKS_NO_ERROR,
                  "the execution is not complete, or has failed");
    require_state(own.measures, "the execution was not asked to measure");
    const auto start = durationCode == ANEURALNETWORKS_DURATION_IN_DRIVER ? own.began : own.awaited;
    *duration = std::chrono::nanoseconds(own.ended - start).count();
  });
}

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution) { delete execution; }
