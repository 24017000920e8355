#include "backends/opencl/families.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace fuselet::opencl {
namespace {

// Rows, columns, down, across, slices, depth.

// clang-format off
constexpr auto desktop_tilings = std::to_array<Tiling>({
    {8, 16, 16, 8, 1, 2}, {8, 16, 16, 8, 1, 4}, {8, 8, 16, 16, 1, 8}, {8, 4, 8, 8, 4, 4},
    {8, 8, 4, 8, 8, 2}, {8, 8, 8, 8, 4, 2}, {8, 12, 16, 8, 1, 4}, {1, 4, 1, 4, 64, 0},
    {8, 8, 16, 16, 1, 2}, {8, 8, 16, 16, 1, 4}, {8, 8, 16, 8, 1, 2}, {8, 8, 16, 8, 1, 4},
    {8, 8, 8, 16, 1, 4}, {8, 8, 8, 8, 1, 4}, {8, 8, 8, 8, 2, 2}, {8, 4, 8, 16, 1, 4},
    {8, 4, 16, 8, 1, 4}, {8, 4, 8, 16, 2, 4}, {8, 4, 4, 16, 4, 2}, {4, 4, 16, 16, 1, 4},
    {4, 4, 16, 8, 1, 4}, {4, 4, 16, 8, 2, 4}, {4, 4, 32, 4, 1, 4}, {4, 4, 32, 6, 1, 4},
    {4, 8, 16, 12, 1, 4}, {4, 4, 8, 8, 4, 4}, {4, 4, 8, 8, 4, 2}, {4, 4, 4, 16, 4, 4},
    {4, 4, 4, 8, 8, 2}, {4, 4, 4, 4, 16, 2}, {4, 4, 2, 8, 16, 2}, {2, 4, 16, 8, 2, 4},
    {2, 4, 8, 8, 4, 2}, {2, 4, 4, 8, 8, 2}, {2, 4, 2, 8, 16, 2}, {2, 4, 2, 16, 8, 4},
    {4, 4, 16, 8, 1, 0}, {2, 4, 16, 8, 1, 0}, {1, 4, 16, 8, 1, 0}, {2, 16, 64, 2, 1, 0},
    {4, 4, 4, 8, 4, 0}, {2, 4, 4, 8, 8, 0}, {4, 4, 1, 8, 32, 0}, {1, 4, 4, 8, 8, 0},
    {1, 4, 1, 8, 32, 0}, {1, 4, 1, 2, 64, 0}, {1, 16, 8, 1, 16, 0}, {1, 16, 2, 2, 32, 0},
});

// The same, and then the stages.
constexpr auto desktop_matrix_tilings = std::to_array<Tiling>({
    {4, 8, 2, 4, 1, 8, 3}, {4, 8, 2, 2, 1, 8, 3}, {4, 8, 2, 2, 1, 4, 4}, {4, 4, 2, 4, 1, 8, 3},
    {4, 4, 2, 4, 1, 4, 4}, {2, 8, 4, 1, 1, 8, 3}, {2, 12, 4, 1, 1, 4, 3}, {2, 8, 2, 2, 1, 8, 3},
    {2, 8, 2, 2, 1, 4, 3}, {2, 4, 2, 2, 1, 8, 4}, {2, 4, 2, 2, 1, 4, 3}, {2, 4, 4, 1, 1, 4, 3},
    {2, 4, 2, 2, 2, 8, 4}, {2, 4, 2, 1, 4, 4, 4}, {2, 4, 1, 2, 4, 4, 4}, {2, 4, 1, 1, 8, 4, 4},
    {2, 4, 1, 1, 4, 4, 4}, {1, 4, 2, 2, 1, 4, 3}, {1, 4, 2, 1, 2, 4, 4}, {1, 4, 1, 1, 8, 4, 4},
    {1, 4, 1, 1, 4, 2, 4},
});

/// Local memory there is the same cache as any other, so operands go straight to registers.
constexpr auto mobile_tilings = std::to_array<Tiling>({
    {4, 8, 16, 4}, {4, 4, 16, 4}, {4, 8, 8, 8}, {2, 8, 16, 4}, {2, 4, 16, 4}, {1, 16, 64, 1},
    {1, 4, 8, 8}, {1, 4, 1, 64},
});

constexpr auto processor_tilings = std::to_array<Tiling>({
    {4, 8, 4, 4, 1, 4}, {4, 4, 8, 2, 1, 4}, {1, 4, 1, 8},
});
// clang-format on

constexpr auto all_families = std::to_array<Family>({
    {128, 256, 8, 768, 4'000'000, 10'000'000, 64, "fma", desktop_tilings, desktop_matrix_tilings},
    {64, 64, 4, 256, 1'000'000, 0, 16, "mad", mobile_tilings},
    {32, 32, 4, 32, 100'000, INT64_MAX, 32, "mad", processor_tilings},
});

double real(int64_t number) { return static_cast<double>(number); }

/// The work-groups that the busiest compute unit gets.
double groups_per_unit(const Tiling& tiling, const DeviceLimits& limits,
                       const ProductShape& shape) {
  return std::ceil(real(shape.count) * real(ceil_div(shape.rows, tiling.height())) *
                   real(ceil_div(shape.columns, tiling.width())) / real(limits.compute_units));
}

/// The shape must be fixed. The constants were fitted so that the lowest estimate picks a fast
/// tiling for the layers of image networks on an H200. They are no measure of time.
double estimate_on_matrix_units(const Tiling& tiling, const DeviceLimits& limits,
                                const ProductShape& shape) {
  const double per_unit = groups_per_unit(tiling, limits, shape);
  const double steps = real(ceil_div(shape.chunks(), tiling.step()));
  const double items = real(tiling.group_size());
  const double tiles = tiling.rows * tiling.columns;
  const double resident = std::max(
      std::floor(std::min(65536 / (items * (tiles * 5 + 64)),
                          real(limits.local_bytes) / real(tiling.local_quads(shape) * 16))),
      1.0);
  // Of the whole group in one step.
  const double products = items / 32 * tiles * tiling.depth * 1.5;
  const double reads = items / 32 * (tiling.rows + tiling.columns / 2.0) * tiling.depth * 0.14;
  const double quads = real(tiling.stage_quads());
  const double busy =
      per_unit * (steps * (std::max(products, quads * 0.23) + reads) + items * tiles * 4.7);
  const double wait_in_a_step = 51 + 600.0 / (tiling.stages - 1) + quads / items * 2.3;
  return busy + std::ceil(per_unit / resident) * (steps * wait_in_a_step + 20'000);
}

/// In cycles of a desktop GPU, whose proportions serve for the others too. The shape must be fixed.
double estimate(const Tiling& tiling, const Family& family, const DeviceLimits& limits,
                const ProductShape& shape) {
  if (tiling.is_for_matrix_units()) return estimate_on_matrix_units(tiling, limits, shape);
  const double per_unit = groups_per_unit(tiling, limits, shape);
  const double steps = real(ceil_div(shape.words(), tiling.step()));
  const double items = real(tiling.group_size());
  const double outputs = tiling.rows * tiling.columns;
  // Of one work-item in one step.
  const double quads = std::max(tiling.depth, 1);
  const double products = outputs * 4 * quads;
  const double reads = (tiling.rows + tiling.columns) * quads;
  const double loads =
      tiling.depth == 0 ? real(tiling.rows * shape.input_loads + tiling.columns)
                        : real(ceil_div(tiling.height() * tiling.step() / 4, tiling.group_size()) *
                                   shape.input_loads +
                               ceil_div(tiling.width() * tiling.step() / 4, tiling.group_size()));
  const double step = products + (tiling.depth > 0 ? reads * 4 : 0) + loads * 20;
  const double work = steps * step + outputs * (tiling.slices > 1 ? 6 : 4) + 100;
  const double busy = per_unit * items * work / 128;
  const double resident =
      std::max(real(family.items_per_unit) * 32 / (outputs + 16) / items / 1.5, 1.0);
  const double waiting = std::max(per_unit / resident, 1.0) * (steps * 400 + work + 1500);
  return std::max(busy, waiting) + std::min(busy, waiting) / 2;
}

/// One kernel serves all values of an open extent, so it should be slow neither for usual ones nor
/// for much smaller ones.
double score(const Tiling& tiling, const Family& family, const DeviceLimits& limits,
             const ProductShape& shape) {
  double product = 1;
  for (const int64_t shrink : {1, 8, 64}) {
    ProductShape fixed = shape;
    for (Extent* extent : {&fixed.count, &fixed.depth, &fixed.columns})
      *extent = std::max<int64_t>(extent->typical(), 1);
    const int64_t rows = shape.rows.typical();
    fixed.rows = shape.rows.is_fixed() ? rows
                                       : std::max(std::min<int64_t>(rows, 8192) / shrink,
                                                  std::min<int64_t>(rows, 32));
    product *= estimate(tiling, family, limits, fixed);
  }
  return product;
}

}  // namespace

int64_t Tiling::stage_quads() const {
  if (is_for_matrix_units()) return (height() + width()) * step();
  // A spare four in each row of the first operand keeps its rows out of each other's banks.
  return depth == 0 ? 0 : height() * (step() / 4 + 1) + step() * width() / 4;
}

int64_t Tiling::local_quads(const ProductShape& shape) const {
  const Extent steps = ceil_div(is_for_matrix_units() ? shape.chunks() : shape.words(), step());
  const int64_t most = is_for_matrix_units() ? stages : 2;
  return std::max(stage_quads() * (steps.is_fixed() ? std::min(steps.seen(), most) : most),
                  slices > 1 ? slices * height() * width() / 4 : 0);
}

std::string to_text(const Tiling& tiling) {
  return text("{}x{} in {}x{}x{}{}", tiling.rows, tiling.columns, tiling.down, tiling.across,
              tiling.slices, tiling.depth > 0 ? text(", depth {}", tiling.depth * 4) : "") +
         (tiling.stages > 0 ? text(" in {} stages", tiling.stages) : "");
}

std::span<const Family> families() { return all_families; }

const Family& family_of(const DeviceInfo& device) {
  if (!device.is_gpu) return all_families[2];
  const std::string name = lower_case(device.name + " " + device.platform);
  const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
  // Mesa's Rusticl calls an Adreno 643 "FD643".
  const bool mobile = (name.starts_with("fd") && name.find_first_of("0123456789") == 2) ||
                      std::ranges::any_of(std::array{"mali", "immortalis", "adreno", "qualcomm",
                                                     "powervr", "vivante", "v3d"},
                                          mentions);
  return all_families[mobile ? 1 : 0];
}

std::vector<Tiling> ranked_tilings(const Family& family, const DeviceLimits& limits,
                                   const ProductShape& shape) {
  std::vector<std::pair<double, Tiling>> fitting;
  for (const std::span list :
       {shape.terms_in_a_chunk > 0 ? family.matrix_tilings : std::span<const Tiling>(),
        family.tilings}) {
    if (!fitting.empty()) break;
    for (const Tiling& tiling : list) {
      // Drivers keep a little local memory for themselves, and plain matrix units need some.
      const int64_t kept =
          128 + (tiling.is_for_matrix_units() && limits.matrix_units == Dialect::plain
                     ? 32 * tiling.group_size()
                     : 0);
      if (tiling.group_size() <= limits.group_size &&
          tiling.local_quads(shape) * 4 * shape.sum_bytes <=
              std::max<int64_t>(limits.local_bytes - kept, 0))
        fitting.emplace_back(score(tiling, family, limits, shape), tiling);
    }
  }
  std::ranges::stable_sort(fitting, {}, &std::pair<double, Tiling>::first);
  std::vector<Tiling> tilings;
  tilings.reserve(fitting.size());
  for (const auto& [cycles, tiling] : fitting) tilings.push_back(tiling);
  if (tilings.empty())
    tilings.push_back({.across = static_cast<int>(std::min<int64_t>(limits.group_size, 32))});
  return tilings;
}

}  // namespace fuselet::opencl
