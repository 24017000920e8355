// Pools and depthwise convolutions. A work-item takes a run of neighbouring pixels, whose windows
// share their loads.
#include "backends/opencl/code/windows.h"
#include "backends/opencl/kernels/anchors.h"

namespace fuselet::opencl {
namespace {

int64_t lanes_of(Value y) { return is_multiple(y.extent(-1), 4) ? 4 : 1; }

/// The longest run that leaves the device busy, and wastes little at the end of a row.
int64_t run_of(Value y, const Folding& folding, const Target& target) {
  const int64_t width = y.extent(-2).typical();
  // A large window gains so much from a run that fewer work-items will do.
  const int64_t wanted = target.busy_items() / (folding.is_short() ? 1 : 4);
  for (const int64_t run : {7, 4, 2}) {
    const bool fills = y.extent(-2).is_fixed() ? round_up(width, run) * 7 <= width * 8 : run < 7;
    if (fills && y.size().typical() / lanes_of(y) / run >= wanted &&
        (run < 7 || !folding.is_short() || width % 4 != 0))
      return run;
  }
  return 1;
}

}  // namespace

bool takes_whole_windows(const Node& node, const Folding& folding, const Target& target) {
  const Value y = node.outputs[0];
  return folding.window() != nullptr && !folding.window()->empty() &&
         (folding.is_short() || y.size().typical() / lanes_of(y) >= target.busy_items() / 4);
}

std::string write_windows(Writer& writer, const Folding& folding) {
  Code& code = writer.code;
  const Value y = writer.anchor.outputs[0];
  const int64_t lanes = lanes_of(y);
  const int64_t run = run_of(y, folding, writer.target);
  Extents items = y.shape();
  items.end()[-2] = ceil_div(y.extent(-2), run);
  items.back() = y.extent(-1) / lanes;
  Indices position = code.split(item_among(writer, element_count(items)), items);
  const Index channel = position.back() * lanes;
  position.pop_back();
  const auto pixel_at = [&](int64_t step) {
    Indices pixel = position;
    pixel.back() = pixel.back() * run + step;
    return pixel;
  };

  const std::string_view type = type_name(folding.dtype());
  std::vector<Scalar> totals;
  for (int64_t i = 0; i < run * lanes; ++i) totals.push_back(code.declare(type, folding.start()));
  // The taps that are written out. A loop goes over the rest, which keeps the source short.
  const int64_t taps = folding.count();
  const int64_t row = folding.window()->back().size;
  const int64_t spelled = folding.is_short() ? taps : row <= 11 ? row : 1;
  code.loop(0, taps / spelled, 1, [&](const Index& turn) {
    for (int64_t tap = 0; tap < spelled; ++tap) {
      for (int64_t i = 0; i < run * lanes; ++i) {
        code.line("{} = {};", totals[i],
                  folding.with_tap(writer, totals[i], pixel_at(i / lanes), channel + i % lanes,
                                   turn * spelled + tap, {}));
      }
    }
  });

  for (int64_t step = 0; step < run; ++step) {
    Indices pixel = pixel_at(step);
    code.when(code.within(pixel.back(), y.extent(-2)), [&] {
      if (!pixel.back().is_surely_below(y.extent(-2)))
        pixel.back() = code.index(to_text(pixel.back()), y.extent(-2));
      std::vector<Writer::Element> elements;
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const Index at = flat_index(pixel, pixels_of(y)) * y.extent(-1) + channel + lane;
        elements.push_back({at, {}, folding.result(writer, totals[step * lanes + lane], at)});
      }
      writer.finish(elements);
    });
  }
  return folding.name();
}

}  // namespace fuselet::opencl
