// Prints each tier's peak on this core and the kernels' shares of it, as Markdown.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <exception>

#include "kernels/dispatch.h"
#include "trials.h"

namespace fuselet::kernels {
namespace {

constexpr int rounds = 25;
constexpr Index multiply_adds_per_round = 20'000'000;

#define FUSELET_PEAKS(tier) tier::peak_loops,
constexpr PeakLoops (*peak_loops[])() = {FUSELET_FOR_TIERS(FUSELET_PEAKS)};

/// In GMAC/s. The trials take turns and each keeps its best round, since noise only slows them.
std::vector<double> best_rates(const std::vector<Trial>& trials) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> rates(trials.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < trials.size(); ++i) {
      const Index calls = ceil_div(multiply_adds_per_round, trials[i].multiply_adds);
      const auto start = Clock::now();
      for (Index call = 0; call < calls; ++call) trials[i].run();
      const std::chrono::duration<double, std::nano> time = Clock::now() - start;
      rates[i] = std::max(rates[i], calls * trials[i].multiply_adds / time.count());
    }
  }
  return rates;
}

void print_table() {
  std::vector<std::string> lines{"| Kernel |", "| --- |"};
  for (int number = 0; number <= static_cast<int>(chosen_tier()); ++number) {
    const auto tier = static_cast<Tier>(number);
    const Kernels table = kernels_for(tier);
    const PeakLoops peaks = peak_loops[number]();
    for (const Words& words : {Words{"floats", 1, table.floats, peaks.floats},
                               Words{"pairs", 2, table.pairs, peaks.pairs},
                               Words{"quads", 4, table.quads, peaks.quads}}) {
      if (words.peak.run == nullptr) continue;
      const std::vector<Trial> trials = make_trials(table, words);
      const std::vector<double> rates = best_rates(trials);
      for (std::size_t i = lines.size() - 2; i < trials.size(); ++i) {
        lines.push_back(fmt::format("| {} |", trials[i].name));
      }
      lines[0] += fmt::format(" {} {} |", table.name, words.name);
      lines[1] += " ---: |";
      lines[2] += fmt::format(" {:.1f} |", rates[0]);
      for (std::size_t i = 1; i < trials.size(); ++i) {
        lines[i + 2] += fmt::format(" {:.0f}% |", 100 * rates[i] / rates[0]);
      }
    }
  }
  fmt::print("{}\n", fmt::join(lines, "\n"));
}

}  // namespace
}  // namespace fuselet::kernels

int main() {
  try {
    fuselet::kernels::print_table();
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}
