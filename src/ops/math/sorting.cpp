#include "ops/math/sorting.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace fuselet {
namespace {

/// Integers that are ordered as the elements are.
void write_keys(DataType dtype, const std::byte* elements, std::span<int64_t> keys) {
  if (!is_float(dtype)) {
    read_elements(dtype, elements, 1, keys);
    for (int64_t& key : keys) key ^= dtype == DataType::uint64 ? INT64_MIN : 0;
    return;
  }
  std::array<double, 256> reals;
  for (size_t first = 0; first < keys.size(); first += reals.size()) {
    const std::span some = std::span(reals).first(std::min(reals.size(), keys.size() - first));
    read_elements(dtype, elements + first * size_of(dtype), 1, some);
    std::ranges::transform(some, &keys[first], [](double element) {
      const auto magnitude = std::bit_cast<int64_t>(std::fabs(element));
      if (std::isnan(element)) return INT64_MAX;
      return element < 0 ? -magnitude : magnitude;
    });
  }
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
  Ints keys(inputs[0].size());
  write_keys(inputs[0].dtype(), inputs[0].data, keys);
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
  const ValueType vector{DataType::int64, {inputs[0].extent(0)}};
  return {{DataType::int64}, vector, vector, vector};
}

void Distinct::reference(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[0].shape();
  Ints room(inputs[0].size() + 2 * shape[0]);
  find(inputs[0].dtype(), inputs[0].data, shape[0], product(shape, 1, shape.size()), room.data(),
       {outputs[0].as<int64_t>(), outputs[1].as<int64_t>(), outputs[2].as<int64_t>(),
        outputs[3].as<int64_t>()});
}

void Distinct::find(DataType dtype, const std::byte* slices, int64_t count, int64_t length,
                    int64_t* room, const std::array<int64_t*, output_count>& outputs) const {
  const auto [total, numbers, firsts, counts] = outputs;
  const std::span order(room, count);
  // For each slice, the first that equals it.
  const std::span leaders(room + count, count);
  const std::span keys(room + 2 * count, count * length);
  write_keys(dtype, slices, keys);
  const auto compare = [&](int64_t a, int64_t b) {
    const auto start = [&](int64_t index) { return keys.begin() + index * length; };
    return std::lexicographical_compare_three_way(start(a), start(a + 1), start(b), start(b + 1));
  };
  std::iota(order.begin(), order.end(), int64_t{0});
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    const auto relation = compare(a, b);
    return std::is_eq(relation) ? a < b : std::is_lt(relation);
  });
  for (int64_t i = 0; i < count; ++i)
    leaders[order[i]] =
        i > 0 && std::is_eq(compare(order[i - 1], order[i])) ? leaders[order[i - 1]] : order[i];
  std::fill_n(firsts, count, 0);
  std::fill_n(counts, count, 0);
  *total = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t index = sorted ? order[i] : i;
    if (leaders[index] == index) firsts[numbers[index] = (*total)++] = index;
    ++counts[numbers[index] = numbers[leaders[index]]];
  }
}

}  // namespace fuselet
