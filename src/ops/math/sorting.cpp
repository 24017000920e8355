#include "ops/math/sorting.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace fuselet {
namespace {

/// Integers that are ordered as the elements are.
Ints order_keys(const Array& x) {
  if (!is_float(x.dtype())) {
    Ints keys = x.read<int64_t>();
    if (x.dtype() != DataType::uint64) return keys;
    for (int64_t& key : keys) key ^= INT64_MIN;
    return keys;
  }
  Ints keys(x.size());
  std::ranges::transform(x.read<double>(), keys.begin(), [](double element) {
    const auto magnitude = std::bit_cast<int64_t>(std::fabs(element));
    if (std::isnan(element)) return INT64_MAX;
    return element < 0 ? -magnitude : magnitude;
  });
  return keys;
}

void require_order(Value x) { require(!is_complex(x.dtype()), "{} has no order", x); }

}  // namespace

Types TopK::infer(const Values& inputs) const {
  const Value x = inputs[0];
  require_order(x);
  require(count >= 0 && count <= x.extent(-1), "k = {} is outside an axis of extent {}", count,
          x.extent(-1));
  require(is_integer(index_type) && x.extent(-1) - 1 <= highest_integer(index_type),
          "the indices of {} do not fit {}", x, index_type);
  Extents shape = x.shape();
  shape.back() = count;
  return {x.type().with_shape(shape), {index_type, shape}};
}

void TopK::reference(Inputs inputs, Outputs outputs) const {
  const Ints keys = order_keys(inputs[0]);
  const int64_t length = inputs[0].shape().back();
  const auto size = static_cast<int64_t>(size_of(inputs[0].dtype()));
  std::vector<std::pair<int64_t, int64_t>> row(length);
  Ints indices;
  std::byte* to = outputs[0].data;
  for (int64_t first = 0; first < std::ssize(keys); first += length) {
    for (int64_t i = 0; i < length; ++i)
      row[i] = {greatest ? ~keys[first + i] : keys[first + i], i};
    std::ranges::nth_element(row, row.begin() + count);
    std::sort(row.begin(), row.begin() + count);
    for (const auto& [key, index] : std::span(row).first(count)) {
      indices.push_back(index);
      to = std::copy_n(inputs[0].data + (first + index) * size, size, to);
    }
  }
  outputs[1].write(indices);
}

Types Distinct::infer(const Values& inputs) {
  require_order(inputs[0]);
  const TensorType vector{DataType::int64, {inputs[0].extent(0)}};
  return {{DataType::int64}, vector, vector, vector};
}

void Distinct::reference(Inputs inputs, Outputs outputs) const {
  const Ints keys = order_keys(inputs[0]);
  const Shape& shape = inputs[0].shape();
  const int64_t length = product(shape, 1, shape.size());
  const auto slice = [&](int64_t index) { return std::span(keys).subspan(index * length, length); };
  Ints order(shape[0]);
  std::iota(order.begin(), order.end(), int64_t{0});
  std::ranges::stable_sort(order, std::ranges::lexicographical_compare, slice);

  std::vector<std::span<const int64_t>> groups;
  for (auto first = order.begin(); first != order.end();) {
    const auto last = std::find_if_not(first, order.end(), [&](int64_t index) {
      return std::ranges::equal(slice(index), slice(*first));
    });
    groups.emplace_back(first, last);
    first = last;
  }
  if (!sorted) std::ranges::sort(groups, {}, [](auto group) { return group[0]; });

  Ints numbers(shape[0]);
  Ints firsts(shape[0]);
  Ints counts(shape[0]);
  for (int64_t number = 0; number < std::ssize(groups); ++number) {
    for (const int64_t index : groups[number]) numbers[index] = number;
    firsts[number] = groups[number][0];
    counts[number] = std::ssize(groups[number]);
  }
  outputs[0].write(Ints{std::ssize(groups)});
  outputs[1].write(numbers);
  outputs[2].write(firsts);
  outputs[3].write(counts);
}

}  // namespace fuselet
