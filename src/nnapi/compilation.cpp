#include "nnapi/compilation.h"

#include <algorithm>

#include "base/cores.h"
#include "nnapi/lowering.h"

using namespace fuselet;
using namespace fuselet::nnapi;

void Variant::plan(const TensorTypes& inputs) {
  std::vector<Slot> slots;
  for (const TensorType& type : inputs) slots.push_back({&type});
  log_fallbacks(program_.outline(function(), slots).steps);
}

void Variant::with_executor(FunctionRef<void(Executor&)> use) {
  std::unique_ptr<Executor> executor;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    executor = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!executor) executor = std::make_unique<Executor>(program_, threads_);
  use(*executor);
  if (is_logging()) log_fallbacks(executor->steps());
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(executor));
}

void Variant::log_fallbacks(const std::vector<PlanStep>& steps) {
  const std::lock_guard lock(mutex_);
  for (const PlanStep& step : steps) {
    if (step.reason.empty()) continue;
    const auto [line, is_new] = logged_.insert(
        text("{} falls back to {}: {}", join(step.nodes), step.backend, step.reason));
    if (is_new) log_line(*line);
  }
}

void Compilation::require_finished() const {
  require_state(state == Network::finished, "the compilation is not finished, or has failed");
}

const OperandType& Compilation::operand_type(bool is_output, int64_t index) const {
  require_finished();
  const uint32_t operand = is_output ? element_at(network->outputs, index, "output")
                                     : element_at(network->inputs, index, "input");
  return network->operands[operand].type;
}

void Compilation::require_one_device() const {
  require(names_devices && devices.size() == 1,
          "it needs a compilation that was created for one device");
}

std::shared_ptr<Variant> Compilation::variant(const std::vector<bool>& omitted) const {
  constexpr size_t most_variants = 16;
  const std::lock_guard lock(mutex_);
  if (const auto found = variants_.find(omitted); found != variants_.end()) return found->second;
  auto made = std::make_shared<Variant>(module_of(*network, omitted), options,
                                        saves_power ? 1 : usable_cores());
  if (variants_.size() >= most_variants) variants_.erase(std::prev(variants_.end()));
  return variants_[omitted] = made;
}

namespace {

std::shared_ptr<Compilation> new_compilation(const ANeuralNetworksModel& model, Devices devices,
                                             bool names_devices) {
  require_state(model->state == Network::finished, "the model is not finished");
  auto compilation = std::make_shared<Compilation>();
  compilation->network = model;
  compilation->devices = std::move(devices);
  compilation->names_devices = names_devices;
  return compilation;
}

Compilation& open_compilation(ANeuralNetworksCompilation* compilation) {
  require_state((*compilation)->state == Network::open, "the compilation can no longer be changed");
  return **compilation;
}

/// Where all shapes are known, the model's faults show now, and the first execution is ready.
void plan_ahead(const Compilation& compilation) {
  const Network& network = *compilation.network;
  const std::shared_ptr<Variant> variant =
      compilation.variant(std::vector<bool>(network.inputs.size()));
  TensorTypes types;
  for (const uint32_t input : network.inputs) {
    if (!network.operands[input].type.is_known()) return;
    types.push_back(network.operands[input].type.tensor());
  }
  try {
    variant->plan(types);
  } catch (const Error&) {
    const auto may_differ = [&](const OperationEntry& entry) {
      return may_omit_inputs(network, entry);
    };
    if (std::ranges::none_of(network.operations, may_differ)) throw;
  }
}

int prefer_lines(const char* function, const ANeuralNetworksCompilation* compilation,
                 bool is_output, uint32_t index, uint32_t* bytes) {
  return guarded(function, {{compilation, "compilation"}, {bytes, "the place for the result"}},
                 [&] {
                   std::ignore = (*compilation)->operand_type(is_output, index);
                   *bytes = buffer_alignment;
                 });
}

}  // namespace

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation) {
  return created(__func__, compilation, {{model, "model"}},
                 [&] { return new_compilation(*model, default_devices(), false); });
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation** compilation) {
  return created(__func__, compilation, {{model, "model"}, {devices, "devices"}},
                 [&] { return new_compilation(*model, devices_from(devices, numDevices), true); });
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference) {
  return guarded(__func__, {{compilation, "compilation"}}, [&] {
    Compilation& open = open_compilation(compilation);
    require(preference >= 0 && preference <= ANEURALNETWORKS_PREFER_SUSTAINED_SPEED,
            "there is no preference {}", preference);
    open.saves_power = preference == ANEURALNETWORKS_PREFER_LOW_POWER;
  });
}

int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority) {
  return guarded(__func__, {{compilation, "compilation"}}, [&] {
    open_compilation(compilation);
    require(priority == ANEURALNETWORKS_PRIORITY_LOW ||
                priority == ANEURALNETWORKS_PRIORITY_MEDIUM ||
                priority == ANEURALNETWORKS_PRIORITY_HIGH,
            "there is no priority {}", priority);
  });
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* cacheDir, const uint8_t* token) {
  return guarded(__func__, {{compilation, "compilation"}, {cacheDir, "cacheDir"}, {token, "token"}},
                 [&] { open_compilation(compilation).cache = cacheDir; });
}

int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t /*duration*/) {
  return guarded(__func__, {{compilation, "compilation"}},
                 [&] { open_compilation(compilation).require_one_device(); });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return guarded(__func__, {{compilation, "compilation"}}, [&] {
    Compilation& open = open_compilation(compilation);
    open.state = Network::invalid;
    if (open.names_devices) {
      for (const std::string& reason : refusals(*open.network, open.devices))
        require(reason.empty(), "the devices cannot run {}", reason);
    }
    open.options = plan_options_for(open.devices, open.network->is_relaxed, open.cache);
    plan_ahead(open);
    open.state = Network::finished;
  });
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return prefer_lines(__func__, compilation, false, index, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return prefer_lines(__func__, compilation, false, index, padding);
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return prefer_lines(__func__, compilation, true, index, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return prefer_lines(__func__, compilation, true, index, padding);
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) {
  delete compilation;
}
