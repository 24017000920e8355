#include "report/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

// These are the edges of a plot's area, within a drawing of 560 by 330 pixels.
constexpr double left = 78;
constexpr double right = 538;
constexpr double top = 12;
constexpr double bottom = 288;

std::string line(std::string_view kind, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", kind, x1, y1, x2,
                     y2);
}

std::string caption(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     text);
}

std::string x_tick(double x, std::string_view text) {
  return line("grid", x, top, x, bottom) + caption(x, bottom + 16, "middle", text);
}

std::string y_tick(double y, std::string_view text) {
  return line("grid", left, y, right, y) + caption(left - 6, y + 4, "end", text);
}

std::string plot(const std::string& content, std::string_view x_title, std::string_view y_title) {
  return fmt::format(
      R"svg(<svg viewBox="0 0 560 330" role="img">{}{}<g transform="rotate(-90)">{}</g></svg>)svg",
      content, caption((left + right) / 2, 324, "middle", x_title),
      caption(-(top + bottom) / 2, 12, "middle", y_title));
}

/// A logarithmic axis that starts and ends at whole powers of ten.
struct Decades {
  double from;
  double to;
  int lowest = 1000;
  int highest = -1000;

  void include(double value) {
    lowest = std::min(lowest, static_cast<int>(std::floor(std::log10(value))));
    highest = std::max(highest, static_cast<int>(std::floor(std::log10(value))) + 1);
  }
  [[nodiscard]] double at(double value) const {
    return std::lerp(from, to, (std::log10(value) - lowest) / (highest - lowest));
  }
};

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    result += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return result;
}

std::string_view kind_of(const PlanStep& step) {
  if (!step.reason.empty()) return "fallback";
  return step.multiply_adds > 0 ? "product" : "other";
}

std::string draw_graph(const Profile& profile) {
  constexpr double spine = 84;
  const auto height_of = [](std::size_t step) { return (step + 0.5) * line_height; };
  std::string edges;
  std::string dots;
  for (std::size_t i = 0; i < profile.steps.size(); ++i) {
    for (const std::size_t from : profile.steps[i].follows) {
      // The further an edge goes, the further out it bends.
      const double bend = spine - std::min(22 * std::log2(i - from), 108.0);
      edges += fmt::format(R"(<path class="edge" d="M{0} {1}C{3:.1f} {1} {3:.1f} {2} {0} {2}"/>)",
                           spine, height_of(from), height_of(i), bend);
    }
    dots += fmt::format(R"(<circle class="{}" cx="{}" cy="{}" r="5"/>)", kind_of(profile.steps[i]),
                        spine, height_of(i));
  }
  return fmt::format(R"(<svg width="96" height="{}" role="img">{}{}</svg>)",
                     profile.steps.size() * line_height, edges, dots);
}

std::string draw_roofline(const Profile& profile, const Roofs& roofs) {
  const auto is_plotted = [](const PlanStep& step) {
    return gmac_per_second(step) > 0 && step.bytes > 0;
  };
  const auto intensity = [](const PlanStep& step) { return 1.0 * step.multiply_adds / step.bytes; };
  const double peak = std::max(roofs.float_multiply_adds, roofs.integer_multiply_adds) * 1e-9;
  Decades x{left, right};
  Decades y{bottom, top};
  y.include(peak * 1.3);
  y.include(peak / 10);
  x.include(peak * 4e9 / roofs.memory_bytes);
  x.include(peak * 1e8 / roofs.cache_bytes);
  for (const PlanStep& step : profile.steps) {
    if (!is_plotted(step)) continue;
    x.include(intensity(step));
    y.include(gmac_per_second(step));
  }
  std::string content;
  for (int power = x.lowest; power <= x.highest; ++power)
    content += x_tick(x.at(std::pow(10, power)), fmt::format("{:g}", std::pow(10, power)));
  for (int power = y.lowest; power <= y.highest; ++power)
    content += y_tick(y.at(std::pow(10, power)), fmt::format("{:g}", std::pow(10, power)));
  for (const double bytes : {roofs.cache_bytes, roofs.memory_bytes}) {
    const double slope = bytes * 1e-9;
    const double start = std::max(std::pow(10, x.lowest), std::pow(10, y.lowest) / slope);
    content += line(bytes == roofs.memory_bytes ? "roof" : "roof cache", x.at(start),
                    y.at(start * slope), x.at(peak / slope), y.at(peak));
  }
  for (const auto& [name, rate] : {std::pair{"fp32", roofs.float_multiply_adds},
                                   std::pair{"int8", roofs.integer_multiply_adds}}) {
    if (rate == 0) continue;
    const double level = y.at(rate * 1e-9);
    content += line("roof", std::max(left, x.at(rate / roofs.cache_bytes)), level, right, level) +
               caption(right - 4, level - 5, "end", fmt::format("{} {:.0f}", name, rate * 1e-9));
  }
  for (std::size_t i = 0; i < profile.steps.size(); ++i) {
    const PlanStep& step = profile.steps[i];
    if (!is_plotted(step)) continue;
    content += fmt::format(
        R"(<a href="#step{0}"><circle class="{1} mark" cx="{2:.1f}" cy="{3:.1f}" r="{4:.1f}">)"
        "<title>Step {0}: {5}, {6:.1f} GMAC/s</title></circle></a>",
        i + 1, kind_of(step), x.at(intensity(step)), y.at(gmac_per_second(step)),
        2.5 + 14 * std::sqrt(profile.share(step)), escaped(step.kernel), gmac_per_second(step));
  }
  return plot(content, "multiply-adds per byte", "GMAC/s");
}

std::string draw_arena(const Profile& profile, Blocks blocks) {
  const double size = std::max<std::int64_t>(arena_bytes(profile.steps, blocks), 1);
  const std::size_t count = std::max<std::size_t>(profile.steps.size(), 1);
  const double width = (right - left) / count;
  const double scale = (bottom - top) / size;
  std::string content;
  for (int quarter = 0; quarter <= 4; ++quarter)
    content +=
        y_tick(bottom - scale * size * quarter / 4, in_units(std::llround(size * quarter / 4)));
  for (std::size_t i = 0; i < count; i += (count + 9) / 10)
    content += caption(left + (i + 0.5) * width, bottom + 16, "middle", std::to_string(i + 1));
  for (std::size_t i = 0; i < profile.steps.size(); ++i) {
    for (const ArenaBlock& block : profile.steps[i].*blocks) {
      content += fmt::format(
          R"(<a href="#step{0}"><rect class="{1} mark" x="{2:.2f}" y="{3:.2f}" width="{4:.2f}" )"
          R"(height="{5:.2f}"><title>{6}, from step {0} to {7}</title></rect></a>)",
          i + 1, kind_of(profile.steps[i]), left + i * width,
          bottom - scale * (block.offset + block.bytes), (block.last_step - i + 1) * width,
          scale * block.bytes, in_units(block.bytes), block.last_step + 1);
    }
  }
  return plot(content, "step", "");
}

}  // namespace fuselet::cli
