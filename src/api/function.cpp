#include <fuselet/functions.h>

#include <new>

#include "api/options.h"
#include "api/state.h"
#include "base/float_mode.h"
#include "functions/lowering.h"

namespace fuselet::functions {
namespace {

LoadOptions load_options(const Operation& operation, const Options& options) {
  return {options.backend, options.threads, options.strict,
          allows_fast_math(operation).value_or(false), options.device};
}

void check_buffer(const void* data, const TensorType& type, std::string_view what) {
  require(data != nullptr || type.size() == 0, "{} is null", what);
  require(is_aligned(data, type.dtype), "{} is not aligned as {} needs", what, type.dtype);
}

}  // namespace

struct Configuration {
  Configuration(const Operation& operation, const std::vector<Description>& descriptions,
                const Options& options, bool only_checks) try
      : threads(thread_count(load_options(operation, options))) {
    const FloatMode mode(false);
    const std::string label(name_of(operation));
    auto graph = std::make_unique<Graph>();
    graph->origin = {&label};
    Values inputs;
    for (const Description& description : descriptions) {
      const TensorType type = type_of(description);
      if (description.constant == nullptr) input_types.push_back(type);
      inputs.push_back(description.constant == nullptr
                           ? graph->add_input(type)
                           : graph->add_constant(type, constant_of(description, inputs.size())));
      inputs.back().set_name(text("input {}", inputs.size() - 1));
    }
    const Value y = lower(operation, inputs, options.output);
    output = {y.dtype(), y.shape(), y.type().quantization};
    graph->finish({y});
    PlanOptions planning = plan_options(load_options(operation, options));
    planning.only_checks = only_checks;
    WeightCache weights;
    plan = Plan(std::move(graph), planning, weights);
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    const std::string prefix = text("{}: ", name_of(operation));
    fail("{}{}", cause.starts_with(prefix) ? "" : prefix, cause);
  } catch (const std::bad_alloc&) {
    fail("{}: out of memory", name_of(operation));
  }

  /// It is copied when it is read, which is only while the plan is made.
  static ConstantPtr constant_of(const Description& description, size_t position) {
    const std::span bytes(static_cast<const std::byte*>(description.constant),
                          byte_count(description.dtype, description.shape));
    return Constant::computed(Digest().add("input").add(position).value(), 0, [bytes] {
      Buffer copy(std::ssize(bytes));
      std::ranges::copy(bytes, copy.data());
      return std::move(copy).share();
    });
  }

  int threads;
  TensorTypes input_types;
  Description output;
  Plan plan;
};

struct Function::State {
  Configuration configuration;
  Workspace workspace{configuration.threads};
  TensorType output_type = type_of(configuration.output);
  std::vector<const std::byte*> inputs =
      std::vector<const std::byte*>(configuration.input_types.size());
};

Status validate(const Operation& operation, const std::vector<Description>& inputs,
                const Options& options) try {
  const Configuration checked(operation, inputs, options, true);
  return {};
} catch (const Error& error) {
  return {error.what()};
}

Function::Function(const Operation& operation, const std::vector<Description>& inputs,
                   const Options& options)
    : state_(new State{Configuration(operation, inputs, options, false)}) {
  state_->configuration.plan.reserve(state_->workspace);
  state_->workspace.pool.start();
}

Function::Function(Function&&) noexcept = default;
Function& Function::operator=(Function&&) noexcept = default;
Function::~Function() = default;

const Description& Function::output() const { return state_->configuration.output; }

std::vector<PlanStep> Function::plan() const {
  std::vector<PlanStep> steps;
  state_->configuration.plan.describe(steps);
  return steps;
}

void Function::run(std::span<const void* const> inputs, void* output) {
  const Configuration& configured = state_->configuration;
  require(inputs.size() == configured.input_types.size(),
          "the function takes {} inputs that are not constant, not {}",
          configured.input_types.size(), inputs.size());
  std::vector<const std::byte*>& pointers = state_->inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_buffer(inputs[i], configured.input_types[i], "an input");
    pointers[i] = static_cast<const std::byte*>(inputs[i]);
  }
  check_buffer(output, state_->output_type, "the output");
  auto* result = static_cast<std::byte*>(output);
  configured.plan.run(pointers, {&result, 1}, state_->workspace);
}

}  // namespace fuselet::functions
