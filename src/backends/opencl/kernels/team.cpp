#include "backends/opencl/kernels/team.h"

#include "backends/opencl/code/folding.h"

namespace fuselet::opencl {

void Neighbours::join(Writer& writer, Reduction kind, DataType dtype,
                      std::span<const Scalar> totals) const {
  Code& code = writer.code;
  const std::string_view type = type_name(dtype);
  const auto add = [&](const Scalar& total, const std::string& other) {
    code.line("{} = {};", total, combined(kind, dtype, total, code.declare(type, other)));
  };
  int64_t left = count;
  int64_t distance = step;
  for (; left > 1 && distance < writer.target.sub_group() && size_of(dtype) == 4;
       left /= 2, distance *= 2) {
    for (const Scalar& total : totals)
      add(total, spell("as_{}(neighbour(as_uint({}), {}))", type, total, distance));
  }
  if (left == 1) return;

  const Scalar shared = code.local_array(type, std::ssize(totals) * size);
  const Index slice = code.divide(code.divide(local, distance).quotient, left).remainder;
  const auto cell = [&](int64_t lane, const Index& at) {
    return spell("{}[{}]", shared, at + lane * size);
  };
  const auto publish = [&] {
    for (int64_t lane = 0; lane < std::ssize(totals); ++lane)
      code.line("{} = {};", cell(lane, local), totals[lane]);
  };
  const auto gather = [&](const Index& first, int64_t ways, int64_t stride) {
    for (int64_t lane = 0; lane < std::ssize(totals); ++lane) {
      code.line("{} = {};", totals[lane], cell(lane, first));
      for (int64_t way = 1; way < ways; ++way) add(totals[lane], cell(lane, first + way * stride));
    }
  };
  publish();
  code.barrier();
  // Eight at a time, which takes fewer barriers than two.
  while (left > 8) {
    const int64_t ways = std::min<int64_t>(left / 4, 8);
    left /= ways;
    code.when(code.within(slice, left), [&] {
      gather(local, ways, left * distance);
      publish();
    });
    code.barrier();
  }
  gather(local - slice * distance, left, distance);
}

Team::Team(Writer& writer, Extent results, Extent terms, bool along_rows, int64_t lanes)
    : writer_(writer), terms_(terms) {
  const Target& target = writer.target;
  Code& code = writer.code;
  const int64_t usual_results = std::max<int64_t>(results.typical(), 1);
  const int64_t largest = power_of_two_up_to(
      std::min(target.largest_group(), target.limits.local_bytes / (lanes * 32)));
  const int64_t wanted =
      std::max<int64_t>(2 * target.busy_items() / usual_results, along_rows ? 32 : 1);
  // Two results side by side fill a sector of memory.
  const int64_t slices = power_of_two_up_to(std::min(
      {wanted, terms.typical() / 2, along_rows || usual_results == 1 ? largest : largest / 2}));
  const int64_t columns = std::min(
      std::max<int64_t>(std::min(target.family->group_size, largest) / slices, along_rows ? 1 : 2),
      std::min(largest / slices, power_of_two_up_to(2 * usual_results - 1)));
  members = {writer.local_index(columns * slices), columns * slices, slices,
             along_rows ? 1 : columns};
  const auto [high, low] = code.divide(members.local, along_rows ? slices : columns);
  slice = along_rows ? low : high;
  const Index number =
      writer.group_index(ceil_div(results, columns)) * columns + (along_rows ? high : low);
  exists = code.within(number, results);
  result = code.at_most(number, results);
}

}  // namespace fuselet::opencl
