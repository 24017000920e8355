#include "ops/math/reduce.h"

#include <algorithm>
#include <array>

#include <numeric>
#include "base/odometer.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

ValueType reduced_type(Reduction kind, Value x, Extents shape) {
  require(!is_complex(x.dtype()) && (kind != Reduction::mean || is_float(x.dtype())),
          "the {} of {} is not supported", kind, x);
  if (kind == Reduction::max || kind == Reduction::min)
    return x.type().with_shape(std::move(shape));
  const bool widens = kind == Reduction::sum && size_of(x.dtype()) <= 2;
  return {widens ? accumulator_type(x.dtype()) : x.dtype(), std::move(shape)};
}

/// The reduction of no elements.
template <class Wide>
Wide identity(Reduction kind, DataType dtype) {
  if (kind != Reduction::max && kind != Reduction::min) return kind == Reduction::product ? 1 : 0;
  if constexpr (std::is_floating_point_v<Wide>) {
    return kind == Reduction::max ? -infinity : infinity;
  } else {
    if (kind == Reduction::max) return lowest_integer(dtype);
    return dtype == DataType::uint64 ? -1 : highest_integer(dtype);
  }
}

}  // namespace

std::string_view to_text(Reduction kind) {
  return std::array{"sum", "mean", "max", "min", "product"}[static_cast<size_t>(kind)];
}

Types Reduce::infer(const Values& inputs) const {
  Extents shape = inputs[0].shape();
  for (const int64_t axis : axes) shape[axis] = 1;
  return {reduced_type(kind, inputs[0], std::move(shape))};
}

void Reduce::reference(Inputs inputs, Outputs outputs) const {
  const DataType dtype = inputs[0].dtype();
  const Ints strides = broadcast_strides(outputs[0].shape(), inputs[0].shape());
  with_wide_type(dtype, [&]<class Wide>(Wide) {
    const auto x = inputs[0].read<Wide>();
    std::vector<Wide> result(outputs[0].size(), identity<Wide>(kind, dtype));
    auto next = x.begin();
    for_each_position(inputs[0].shape(), [&](const Ints& position) {
      Wide& total = result[offset_of(position, strides)];
      total = combine(kind, dtype, total, *next++);
    });
    if (kind == Reduction::mean) {
      const size_t count = x.size() / result.size();
      for (Wide& total : result) total /= static_cast<Wide>(count);
    }
    outputs[0].write(result);
  });
}

std::optional<Extents> Reduce::fold_extents(const Values& inputs) const {
  const std::optional<Extents> elements = known_elements(inputs[0]);
  if (!elements || kind == Reduction::mean || infer(inputs)[0].size() != 1) return {};
  if (kind == Reduction::max) return Extents{*std::ranges::max_element(*elements)};
  if (kind == Reduction::min) return Extents{*std::ranges::min_element(*elements)};
  if (kind == Reduction::product) return Extents{product(*elements, 0, elements->size())};
  return Extents{std::accumulate(elements->begin(), elements->end(), Extent())};
}

Types Pool::infer(const Values& inputs) const {
  return {reduced_type(kind, inputs[0], windowed_shape(inputs[0], window))};
}

void Pool::reference(Inputs inputs, Outputs outputs) const {
  const DataType dtype = inputs[0].dtype();
  const int64_t channels = inputs[0].shape().back();
  const Ints divisors = cell_counts(inputs[0].shape(), count_padding);
  with_wide_type(dtype, [&]<class Wide>(Wide) {
    const auto x = inputs[0].read<Wide>();
    std::vector<Wide> result;
    result.reserve(outputs[0].size());
    for_each_window(inputs[0].shape(), outputs[0].shape(), window,
                    [&](const std::vector<Cell>& cells) {
                      const int64_t divisor = divisors[result.size() / channels % divisors.size()];
                      for (int64_t channel = 0; channel < channels; ++channel) {
                        Wide total = identity<Wide>(kind, dtype);
                        for (const Cell& cell : cells) {
                          total = combine(kind, dtype, total, x[cell.pixel * channels + channel]);
                        }
                        if (kind == Reduction::mean && divisor > 0)
                          total /= static_cast<Wide>(divisor);
                        result.push_back(total);
                      }
                    });
    outputs[0].write(result);
  });
}

Ints Pool::cell_counts(const Shape& input, bool with_padding) const {
  Ints counts{1};
  for (size_t axis = 0; axis < window.size(); ++axis) {
    const WindowAxis along = window[axis].over(input[axis + 1]);
    const int64_t first = with_padding ? -along.pad_before : 0;
    const int64_t last = input[axis + 1] + (with_padding ? along.pad_after : 0);
    const int64_t extent = along.output_extent(input[axis + 1]);
    require_memory(std::ssize(counts) * extent * 8);
    Ints finer;
    for (const int64_t count : counts) {
      for (int64_t at = 0; at < extent; ++at) {
        finer.push_back(count * (along.first_tap_from(at, last) - along.first_tap_from(at, first)));
      }
    }
    counts = std::move(finer);
  }
  return counts;
}

Value reduce(Reduction kind, Value x, const Ints& axes, bool keep_axes) {
  Ints reduced;
  for (const int64_t axis : axes) {
    if (x.extent(axis) != 1) reduced.push_back(x.axis(axis));
  }
  std::ranges::sort(reduced);
  reduced.erase(std::unique(reduced.begin(), reduced.end()), reduced.end());
  if (!reduced.empty()) x = cast(emit(Reduce{kind, std::move(reduced)}, {x}), x.dtype());
  return keep_axes ? x : squeeze(x, axes);
}

}  // namespace fuselet
