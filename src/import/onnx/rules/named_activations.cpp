#include "import/onnx/rules/named_activations.h"

#include <algorithm>
#include <array>

#include "import/onnx/rules/common.h"
#include "ops/math/activations.h"
#include "ops/math/elementwise.h"
#include "ops/sequence/recurrent.h"

namespace fuselet::onnx {
namespace {

constexpr auto named_activations = std::to_array<NamedActivation>({
    {"Affine", [](Value x, double a, double b) { return x * a + b; }, 1, 0},
    {"Elu", [](Value x, double a, double) { return elu(x, a); }, 1},
    {"HardSigmoid", hard_sigmoid, 0.2, 0.5},
    {"LeakyRelu", [](Value x, double a, double) { return leaky_relu(x, scalar_like(x, a)); }, 0.01},
    {"ParametricSoftplus", [](Value x, double a, double b) { return softplus(x * b) * a; }, 1, 1},
    {"Relu", [](Value x, double, double) { return clamp(x, 0, infinity); }},
    {"ScaledTanh", [](Value x, double a, double b) { return hyperbolic_tangent(x * b) * a; }, 1, 1},
    {"Selu", [](Value x, double a, double b) { return elu(x, a) * b; }, 1.6732632423543772,
     1.0507009873554805},
    {"Sigmoid", [](Value x, double, double) { return logistic(x); }},
    {"Softplus", [](Value x, double, double) { return softplus(x); }},
    {"Softsign", [](Value x, double, double) { return softsign(x); }},
    {"Tanh", [](Value x, double, double) { return hyperbolic_tangent(x); }},
    {"ThresholdedRelu", [](Value x, double a, double) { return thresholded_relu(x, a); }, 1},
});

}  // namespace

const NamedActivation& named_activation(std::string_view name) {
  const auto* found = std::ranges::find_if(named_activations, [&](const NamedActivation& known) {
    return lower_case(known.name) == lower_case(name);
  });
  require(found != named_activations.end(), "there is no activation \"{}\"", name);
  return *found;
}

}  // namespace fuselet::onnx
