#include "backends/opencl/operands.h"

#include "ops/layers/product.h"

namespace fuselet::opencl {
namespace {

/// Copies a matrix in square blocks, which keeps a transposition within the cache.
template <class From, class To>
void pack_matrix(const std::byte* from, int64_t row_stride, int64_t column_stride, int64_t rows,
                 int64_t columns, To* to) {
  constexpr int64_t block = 16;
  const int64_t pitch = round_up(columns, 4);
  for (int64_t left = 0; left < columns; left += block) {
    const int64_t right = std::min(left + block, columns);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = left; column < right; ++column) {
        From element;
        std::memcpy(&element, from + (row * row_stride + column * column_stride) * sizeof(From),
                    sizeof(From));
        to[row * pitch + column] = To(element);
      }
    }
  }
}

Scalar centred(Writer& writer, const Node& node, const Scalar& element, const Scalar& zero_point,
               const Guard& guard) {
  const std::string_view type = sum_type(node);
  const Scalar difference =
      writer.code.let(type, text("({0}){1} - ({0}){2}", type, element, zero_point));
  return writer.code.choose(type, guard, difference, "0");
}

}  // namespace

Source source_of(Code& code, const Window& window, Value x, Value y, const Index& pixel,
                 const Index& tap, const Guard& guard) {
  const auto pixels_of = [](Value image) {
    return Shape(image.shape().begin(), image.shape().end() - 1);
  };
  if (std::ranges::count(window, WindowAxis{}) == std::ssize(window)) return {pixel, guard};
  Shape sizes;
  for (const WindowAxis& along : window) sizes.push_back(along.size);
  const Indices taps = code.split(tap, sizes);
  Indices position = code.split(pixel, pixels_of(y));
  Guard inside = guard;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis& along = window[axis];
    Index& at = position[axis + 1];
    at = at * along.stride + taps[axis] * along.dilation - along.pad_before;
    inside = code.within(at, x.shape()[axis + 1], inside);
  }
  return {flat_index(position, pixels_of(x)), inside};
}

std::string_view sum_type(const Node& node) {
  const DataType dtype = node.outputs[0].dtype();
  if (is_float(dtype)) return "float";
  return size_of(dtype) == 8 ? "ulong" : "uint";
}

Scalar input_factor(Writer& writer, const Node& node, const Index& at, const Guard& guard) {
  const Value x = node.inputs[0];
  if (is_float(x.dtype())) return writer.read_or_zero(x, at, guard);
  const Scalar element = writer.read(x, at, guard);
  return centred(writer, node, element, node.inputs[3] ? writer.read(node.inputs[3], 0) : "0",
                 guard);
}

WeightMatrices::WeightMatrices(const Writer& writer, const Node& node, int64_t count)
    : node_(node),
      columns_(node.outputs[0].extent(-1) / (node.op.as<Conv>() != nullptr ? count : 1)),
      depth_(node.inputs[1].size() / count / columns_),
      turned_(output_channel_axis(node) != node.inputs[1].rank() - 1),
      packed_type_(node.inputs[1].dtype()) {
  const Value weights = node.inputs[1];
  const int64_t size = static_cast<int64_t>(size_of(weights.dtype()));
  const int64_t packed_matrix = depth_ * round_up(columns_, 4);
  if (!weights.constant() || (size != 1 && size != 4) ||
      count * packed_matrix >
          std::min<int64_t>(writer.target.limits.buffer_bytes / size - 64, 1 << 30)) {
    return;
  }
  const bool halves = writer.target.fast_math && packed_type_ == DataType::float32;
  if (halves) packed_type_ = DataType::float16;
  const auto fill = [=, source = weights.constant(), rows = depth_, columns = columns_,
                     turned = turned_](std::byte* to) {
    const SharedBytes bytes = source->read_unaligned();
    const auto pack = [&]<class From, class To>(From, To) {
      for (int64_t matrix = 0; matrix < count; ++matrix) {
        pack_matrix<From>(bytes.get() + matrix * rows * columns * size, turned ? 1 : columns,
                          turned ? rows : 1, rows, columns,
                          reinterpret_cast<To*>(to) + matrix * packed_matrix);
      }
    };
    if (halves) return pack(float{}, Half{});
    size == 1 ? pack(uint8_t{}, uint8_t{}) : pack(uint32_t{}, uint32_t{});
  };
  packed_ = {
      Digest().add(weights.constant()->identity()).add({count, depth_, columns_, turned_, halves}),
      count * packed_matrix * (halves ? 2 : size), fill};
}

Scalar WeightMatrices::factor(Writer& writer, const Index& matrix, const Index& row,
                              const Index& column, const Guard& guard) const {
  Code& code = writer.code;
  const Guard exists = code.within(column, columns_, guard);
  Scalar element;
  if (packed_) {
    element = writer.read(*packed_, packed_type_,
                          (matrix * depth_ + row) * round_up(columns_, 4) + column, guard);
  } else {
    element = writer.read_or_zero(
        node_.inputs[1],
        matrix * (depth_ * columns_) + (turned_ ? column * depth_ + row : row * columns_ + column),
        exists);
  }
  if (is_float(packed_type_)) return element;
  const Value zero_points = node_.inputs[4];
  Scalar zero_point = "0";
  if (zero_points) {
    const Index channel = node_.op.as<Conv>() != nullptr ? matrix * columns_ + column : column;
    zero_point = zero_points.size() == 1 ? writer.read(zero_points, 0)
                                         : writer.read(zero_points, channel, exists);
  }
  return centred(writer, node_, element, zero_point, guard);
}

Scalar biased(Writer& writer, const Node& node, const Scalar& sum, const Index& channel,
              const Guard& guard) {
  const DataType dtype = node.outputs[0].dtype();
  if (!node.inputs[2]) return apply(writer.code, ScalarOp::cast, dtype, dtype, sum);
  return apply(writer.code, ScalarOp::add, dtype, dtype, sum,
               writer.read(node.inputs[2], channel, guard));
}

}  // namespace fuselet::opencl
