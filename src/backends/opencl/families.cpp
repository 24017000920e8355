#include "backends/opencl/families.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace fuselet::opencl {
namespace {

// Rows, columns, down, across, slices, depth.

// clang-format off
constexpr auto desktop_tilings = std::to_array<Tiling>({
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
    {128, 256, 768, 4'000'000, 10'000'000, 64, "fma", desktop_tilings},
    {64, 64, 256, 1'000'000, 0, 16, "mad", mobile_tilings},
    {32, 32, 32, 100'000, INT64_MAX, 32, "mad", processor_tilings},
});

/// In cycles of a desktop GPU, whose proportions serve for the others too.
double estimate(const Tiling& tiling, const Family& family, const DeviceLimits& limits,
                const ProductShape& shape) {
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const int64_t groups =
      shape.count * ceil_div(shape.rows, tiling.height()) * ceil_div(shape.columns, tiling.width());
  const double per_unit = real(ceil_div(groups, limits.compute_units));
  const double steps = real(ceil_div(shape.depth, tiling.step()));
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

}  // namespace

int64_t Tiling::stage_quads() const {
  // A spare four in each row of the first operand keeps its rows out of each other's banks.
  return depth == 0 ? 0 : height() * (step() / 4 + 1) + step() * width() / 4;
}

int64_t Tiling::local_quads(int64_t sum_length) const {
  return std::max(stage_quads() * (sum_length > step() ? 2 : 1),
                  slices > 1 ? slices * height() * width() / 4 : 0);
}

std::string to_text(const Tiling& tiling) {
  return text("{}x{} in {}x{}x{}{}", tiling.rows, tiling.columns, tiling.down, tiling.across,
              tiling.slices, tiling.depth > 0 ? text(", depth {}", tiling.depth * 4) : "");
}

std::span<const Family> families() { return all_families; }

const Family& family_of(const DeviceInfo& device) {
  if (!device.is_gpu) return all_families[2];
  const std::string name = lower_case(device.name + " " + device.platform);
  const auto mentions = [&](const char* word) { return name.find(word) != std::string::npos; };
  const bool mobile = std::ranges::any_of(
      std::array{"mali", "immortalis", "adreno", "qualcomm", "powervr", "vivante", "v3d"},
      mentions);
  return all_families[mobile ? 1 : 0];
}

std::vector<Tiling> ranked_tilings(const Family& family, const DeviceLimits& limits,
                                   const ProductShape& shape) {
  std::vector<std::pair<double, Tiling>> fitting;
  for (const Tiling& tiling : family.tilings) {
    // Drivers keep a little local memory for themselves.
    if (tiling.group_size() <= limits.group_size &&
        tiling.local_quads(shape.depth) * 4 * shape.sum_bytes <=
            std::max<int64_t>(limits.local_bytes - 64, 0)) {
      fitting.emplace_back(estimate(tiling, family, limits, shape), tiling);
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
