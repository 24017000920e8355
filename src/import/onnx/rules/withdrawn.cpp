// Experimental operators that ONNX has withdrawn. Files converted from Core ML and Caffe have them.

#include <array>

#include "import/onnx/rules/common.h"
#include "import/onnx/rules/named_activations.h"
#include "import/onnx/table.h"
#include "ops/math/elementwise.h"

namespace fuselet::onnx {
namespace {

Value with_alpha_and_beta(const Node& node, std::string_view name) {
  const NamedActivation& activation = named_activation(name);
  return activation.apply(node[0], node.real("alpha", activation.alpha.value_or(0)),
                          node.real("beta", activation.beta.value_or(0)));
}

Value scale_image(const Node& node) {
  const Value scaled = node[0] * node.real("scale", 1);
  if (!node.has("bias")) return scaled;
  const std::vector<double>& bias = node.reals("bias");
  return scaled +
         along_axis(node.graph().constant(scaled.dtype(), {std::ssize(bias)}, bias), scaled, 1);
}

/// The border is left, top, right and bottom. `scale`, if given, is the result's height and width.
Value crop_image(const Node& node) {
  Value x = node[0];
  const Ints& border = node.ints("border");
  const Ints size = node.ints("scale", {});
  require(x.rank() == 4 && border.size() == 4 && (size.empty() || size.size() == 2),
          "the border {} and the scale {} do not fit the image {}", border, size, x);
  for (const int axis : {2, 3}) {
    const int64_t first = border[3 - axis];
    const Extent count =
        size.empty() ? x.extent(axis) - first - border[5 - axis] : Extent(size[axis - 2]);
    x = slice(x, axis, first, count);
  }
  return x;
}

constexpr auto withdrawn_table = std::to_array<Rule>({
    {"Affine", 1, "alpha beta", [](const Node& n) { return with_alpha_and_beta(n, "Affine"); }},
    {"Crop", 1, "border scale", crop_image},
    {"ImageScaler", 1, "bias scale", scale_image},
    {"ParametricSoftplus", 1, "alpha beta",
     [](const Node& n) { return with_alpha_and_beta(n, "ParametricSoftplus"); }},
    {"ScaledTanh", 1, "alpha beta",
     [](const Node& n) { return with_alpha_and_beta(n, "ScaledTanh"); }},
});

}  // namespace

Rules withdrawn_rules() { return withdrawn_table; }

}  // namespace fuselet::onnx
