// Sequences of NNAPI calls. The input is 32-bit words: a call's number, then its arguments.
#include <NeuralNetworks.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "base/budget.h"
#include "fuzzer.h"

namespace {

using Words = std::vector<uint32_t>;

/// Handles of one kind, which live to the end. The latest is null before the first.
template <class T, auto release>
class Handles {
 public:
  ~Handles() { std::ranges::for_each(all_, release); }
  T** add() { return &all_.emplace_back(); }
  /// Counted back from the latest.
  T* operator[](uint32_t age) const {
    return age < all_.size() ? all_[all_.size() - 1 - age] : nullptr;
  }

 private:
  std::deque<T*> all_;
};

class Caller {
 public:
  explicit Caller(std::span<const uint8_t> input) : rest_(input) {}

  /// tests/python/corpus.py writes seeds with these numbers.
  void call_all() {
    for (int calls = 0; !rest_.empty() && calls < 2000; ++calls) {
      const uint32_t call = word() % 32;
      if (call < 12) {
        call_on_model(call, models_[0]);
      } else if (call < 24) {
        call_on_execution(call, executions_[0]);
      } else {
        call_on_memory(call, descriptions_[0]);
      }
    }
  }

 private:
  uint32_t word() {
    uint32_t value = 0;
    const size_t size = std::min(rest_.size(), sizeof(value));
    std::copy_n(rest_.data(), size, reinterpret_cast<uint8_t*>(&value));
    rest_ = rest_.subspan(size);
    return value;
  }
  int32_t integer() { return static_cast<int32_t>(word()); }

  Words& list() {
    Words& words = lists_.emplace_back(word() % 128);
    std::ranges::generate(words, [this] { return word(); });
    return words;
  }

  std::span<uint8_t> buffer(bool is_filled) {
    std::vector<uint8_t>& bytes = buffers_.emplace_back(word() % (1 << 16));
    for (size_t at = 0; is_filled && at < bytes.size(); at += 4) {
      const uint32_t next = word();
      std::memcpy(&bytes[at], &next, std::min<size_t>(4, bytes.size() - at));
    }
    return bytes;
  }

  ANeuralNetworksOperandType type() {
    const int32_t code = integer();
    const Words& extents = list();
    return {code, count(extents), extents.data(), std::bit_cast<float>(word()), integer()};
  }

  static uint32_t count(const Words& words) { return static_cast<uint32_t>(words.size()); }

  void call_on_model(uint32_t call, ANeuralNetworksModel* model) {
    const int32_t index = integer();
    if (call == 0) {
      ANeuralNetworksModel_create(models_.add());
    } else if (call == 1) {
      const ANeuralNetworksOperandType operand = type();
      ANeuralNetworksModel_addOperand(model, &operand);
    } else if (call == 2) {
      const uint32_t axis = word();
      const Words& scales = list();
      std::vector<float> floats(scales.size());
      std::ranges::transform(scales, floats.begin(),
                             [](uint32_t bits) { return std::bit_cast<float>(bits); });
      const ANeuralNetworksSymmPerChannelQuantParams channels{axis, count(scales), floats.data()};
      ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, index, &channels);
    } else if (call == 3) {
      const std::span value = buffer(true);
      ANeuralNetworksModel_setOperandValue(model, index, value.data(), value.size());
    } else if (call == 4) {
      ANeuralNetworksModel_setOperandValueFromModel(model, index, models_[word() % 8]);
    } else if (call == 5 || call == 6) {
      const Words& in = list();
      const Words& out = list();
      if (call == 5)
        ANeuralNetworksModel_addOperation(model, index, count(in), in.data(), count(out),
                                          out.data());
      if (call == 6)
        ANeuralNetworksModel_identifyInputsAndOutputs(model, count(in), in.data(), count(out),
                                                      out.data());
    } else if (call == 7) {
      ANeuralNetworksModel_finish(model);
    } else if (call == 8) {
      ANeuralNetworksCompilation_create(model, compilations_.add());
      ANeuralNetworksCompilation_setPreference(compilations_[0], ANEURALNETWORKS_PREFER_LOW_POWER);
    } else if (call == 9) {
      ANeuralNetworksCompilation_finish(compilations_[0]);
    } else if (call == 10) {
      ANeuralNetworksModel_relaxComputationFloat32toFloat16(model, index != 0);
    } else {
      ANeuralNetworksExecution_create(compilations_[index % 4], executions_.add());
      ANeuralNetworksExecution_setLoopTimeout(executions_[0], 20'000'000);
    }
  }

  void call_on_execution(uint32_t call, ANeuralNetworksExecution* execution) {
    const int32_t index = integer();
    if (call < 16) {
      const ANeuralNetworksOperandType operand = call >= 14 ? type() : ANeuralNetworksOperandType{};
      const ANeuralNetworksOperandType* given = call >= 14 ? &operand : nullptr;
      const std::span bytes = buffer(call % 2 == 0);
      if (call % 2 == 0)
        ANeuralNetworksExecution_setInput(execution, index, given, bytes.data(), bytes.size());
      if (call % 2 == 1)
        ANeuralNetworksExecution_setOutput(execution, index, given, bytes.data(), bytes.size());
    } else if (call == 16) {
      has_computed_ = ANeuralNetworksExecution_compute(execution) == ANEURALNETWORKS_NO_ERROR;
    } else if (call == 17 && has_computed_) {
      // Another thread is not under our budget, so it only repeats what was within that.
      ANeuralNetworksEvent* event = nullptr;
      ANeuralNetworksExecution_startCompute(execution, &event);
      ANeuralNetworksEvent_wait(event);
      ANeuralNetworksEvent_free(event);
    } else if (call == 18) {
      ANeuralNetworksBurst_create(compilations_[index % 4], bursts_.add());
      ANeuralNetworksExecution_burstCompute(execution, bursts_[0]);
    } else if (uint32_t rank = 0; call == 19) {
      ANeuralNetworksExecution_getOutputOperandRank(execution, index, &rank);
      ANeuralNetworksExecution_getOutputOperandDimensions(execution, index, Words(rank).data());
    } else if (call == 20) {
      ANeuralNetworksExecution_setReusable(execution, index != 0);
    } else if (call == 21) {
      ANeuralNetworksExecution_enableInputAndOutputPadding(execution, index != 0);
    } else if (call == 22) {
      ANeuralNetworksExecution_setMeasureTiming(execution, index != 0);
    } else {
      uint64_t duration = 0;
      ANeuralNetworksExecution_getDuration(execution, index, &duration);
    }
    has_computed_ &= call >= 16;
  }

  void call_on_memory(uint32_t call, ANeuralNetworksMemoryDesc* description) {
    const uint32_t index = word();
    if (call == 24) {
      ANeuralNetworksMemoryDesc_create(descriptions_.add());
    } else if (call == 25) {
      ANeuralNetworksMemoryDesc_addInputRole(description, compilations_[0], index, 1);
    } else if (call == 26) {
      ANeuralNetworksMemoryDesc_addOutputRole(description, compilations_[0], index, 1);
    } else if (call == 27) {
      const Words& extents = list();
      ANeuralNetworksMemoryDesc_setDimensions(description, count(extents), extents.data());
    } else if (call == 28) {
      ANeuralNetworksMemoryDesc_finish(description);
      ANeuralNetworksMemory_createFromDesc(description, memories_.add());
    } else if (call == 29) {
      ANeuralNetworksMemory_copy(memories_[index % 4], memories_[0]);
    } else {
      const auto set = call == 30 ? ANeuralNetworksExecution_setInputFromMemory
                                  : ANeuralNetworksExecution_setOutputFromMemory;
      set(executions_[0], static_cast<int32_t>(index), nullptr, memories_[0], 0, word());
    }
  }

  std::span<const uint8_t> rest_;
  bool has_computed_ = false;
  std::deque<Words> lists_;
  std::deque<std::vector<uint8_t>> buffers_;
  Handles<ANeuralNetworksModel, ANeuralNetworksModel_free> models_;
  Handles<ANeuralNetworksCompilation, ANeuralNetworksCompilation_free> compilations_;
  Handles<ANeuralNetworksMemoryDesc, ANeuralNetworksMemoryDesc_free> descriptions_;
  Handles<ANeuralNetworksMemory, ANeuralNetworksMemory_free> memories_;
  Handles<ANeuralNetworksBurst, ANeuralNetworksBurst_free> bursts_;
  Handles<ANeuralNetworksExecution, ANeuralNetworksExecution_free> executions_;
};

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto budget = std::make_shared<fuselet::Budget>(
      fuselet::Limits{.max_folded_bytes = 1 << 18, .max_memory_bytes = 1 << 21});
  const fuselet::BudgetScope scope(budget);
  Caller({data, size}).call_all();
  return 0;
}
