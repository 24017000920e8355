// Descriptors from Python's values. Enumerations are spelled as strings.
#include <nanobind/stl/array.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <tuple>

#include "functions.h"

namespace fuselet::python {
namespace {

using namespace functions;

// In the order of the enumerators.
const char* spellings(Layout) { return "nhwc nchw"; }
const char* spellings(Rounding) { return "floor ceil"; }
const char* spellings(Pooling) { return "max average l2"; }
const char* spellings(Pad::Mode) { return "constant edge reflect symmetric wrap"; }
const char* spellings(Norm) { return "backward ortho forward"; }
const char* spellings(Resize::Method) { return "nearest bilinear cubic area"; }
const char* spellings(Resize::Sampling) { return "top_left half_pixel align_corners"; }
const char* spellings(Resize::Border) { return "replicate constant"; }
const char* spellings(Reduce::Kind) { return "sum mean max min product argmax argmin"; }
const char* spellings(Activation::Kind) {
  return "none relu relu6 clamp leaky_relu elu sigmoid tanh swish hard_swish gelu";
}
const char* spellings(Elementwise::Kind) {
  return "identity negate abs floor ceil round sqrt rsqrt exp log sin cos erf logical_not add "
         "subtract "
         "multiply divide minimum maximum power squared_difference prelu equal not_equal less "
         "less_equal greater greater_equal logical_and logical_or select";
}

template <class T>
void read(nb::handle value, T& to) {
  if constexpr (std::is_same_v<T, DataType>) {
    to = from_dtype(value);
  } else if constexpr (std::is_same_v<T, Quantization>) {
    to = to_quantization(value);
  } else if constexpr (std::is_enum_v<T>) {
    to = static_cast<T>(position_among(spellings(to), value));
  } else if constexpr (std::is_same_v<T, Activation>) {
    read(value[0], to.kind);
    read(value[1], to.min);
    read(value[2], to.max);
    read(value[3], to.slope);
  } else if constexpr (std::is_same_v<T, Padding2d> || std::is_same_v<T, Padding3d>) {
    std::array<std::int64_t, sizeof(T) / 8> sides{};
    read(value, sides);
    to = std::apply([](auto... side) { return T{side...}; }, sides);
  } else if (!nb::try_cast(value, to)) {
    throw Error(nb::str("{!r} has the wrong type, length or range").format(value).c_str());
  }
}

template <class Op>
Operation described(const nb::dict& fields) {
  Op op;
#define FUSELET_FIELD(name)                                \
  if constexpr (requires { op.name; }) {                   \
    try {                                                  \
      read(fields[#name], op.name);                        \
    } catch (const Error& error) {                         \
      throw Error(std::string(#name ": ") + error.what()); \
    }                                                      \
  }
  // clang-format off
  FUSELET_FIELD(activation) FUSELET_FIELD(axes) FUSELET_FIELD(axis) FUSELET_FIELD(beta)
  FUSELET_FIELD(border) FUSELET_FIELD(border_value) FUSELET_FIELD(count_padding)
  FUSELET_FIELD(dilation) FUSELET_FIELD(dtype) FUSELET_FIELD(fast_math) FUSELET_FIELD(groups)
  FUSELET_FIELD(inverse) FUSELET_FIELD(keep_axes) FUSELET_FIELD(kind) FUSELET_FIELD(layout)
  FUSELET_FIELD(length) FUSELET_FIELD(lengths) FUSELET_FIELD(log) FUSELET_FIELD(method)
  FUSELET_FIELD(multiplier) FUSELET_FIELD(norm) FUSELET_FIELD(order) FUSELET_FIELD(output_padding)
  FUSELET_FIELD(padding) FUSELET_FIELD(quantization) FUSELET_FIELD(real) FUSELET_FIELD(rounding)
  FUSELET_FIELD(sampling) FUSELET_FIELD(shape) FUSELET_FIELD(size) FUSELET_FIELD(stride)
  FUSELET_FIELD(transpose_a) FUSELET_FIELD(transpose_b) FUSELET_FIELD(start) FUSELET_FIELD(stop)
  FUSELET_FIELD(step) FUSELET_FIELD(before) FUSELET_FIELD(after) FUSELET_FIELD(mode)
  FUSELET_FIELD(value) FUSELET_FIELD(count) FUSELET_FIELD(least) FUSELET_FIELD(indices)
  FUSELET_FIELD(limit) FUSELET_FIELD(max_overlap) FUSELET_FIELD(min_score)
      // clang-format on
      return op;
}

}  // namespace

Operation to_operation(const std::string& name, const nb::dict& fields) {
#define FUSELET_KIND(Op) \
  if (name == #Op) return described<Op>(fields);
  // clang-format off
  FUSELET_KIND(Conv2d) FUSELET_KIND(TransposedConv2d) FUSELET_KIND(DepthwiseConv2d)
  FUSELET_KIND(Conv3d) FUSELET_KIND(Pool2d) FUSELET_KIND(Pool3d) FUSELET_KIND(Resize)
  FUSELET_KIND(Elementwise) FUSELET_KIND(Fft1d) FUSELET_KIND(Fft2d) FUSELET_KIND(MatMul)
  FUSELET_KIND(Softmax) FUSELET_KIND(Reduce) FUSELET_KIND(Permute) FUSELET_KIND(Reshape)
  FUSELET_KIND(Concat) FUSELET_KIND(Cast) FUSELET_KIND(Quantize) FUSELET_KIND(Dequantize)
  FUSELET_KIND(Slice) FUSELET_KIND(Pad) FUSELET_KIND(TopK) FUSELET_KIND(Gather)
  FUSELET_KIND(WarpAffine) FUSELET_KIND(NonMaxSuppression)
      // clang-format on
      throw Error("there is no operation " + name);
}

}  // namespace fuselet::python
