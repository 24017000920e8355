// Samples a frame into a tensor, as `SampleFrame` defines it. Each work-item computes one pixel.
#include <cstddef>

#include "backends/opencl/code/scalars.h"
#include "backends/opencl/kernels/anchors.h"
#include "ops/layers/frame.h"

namespace fuselet::opencl {
namespace {

/// Follows the reference, with `g` as the geometry, and `y`, `u` and `v` as the planes. It leaves
/// the pixel at `column` and `row` in `color`, unless that shows the fill.
constexpr std::string_view sampling = R"(
  const float2 at = (float2)(g[POSITION], g[POSITION + 3]) * column +
                    ((float2)(g[POSITION + 1], g[POSITION + 4]) * row + (float2)(g[POSITION + 2], g[POSITION + 5]));
  const float4 content = vload4(0, g + CONTENT), inside = vload4(0, g + INSIDE), window = vload4(0, g + WINDOW);
  const float2 own = (float2)(column, row), radius = vload2(0, g + RADIUS), slope = vload2(0, g + SLOPE);
  if (all(own >= content.even & own <= content.odd & at >= inside.even & at <= inside.odd)) {
    const float2 centre = select(at, clamp(at, window.even, window.odd), radius == 1.0f);
    const float2 first = max(floor(centre - radius) + 1.0f, window.even);
    const float2 last = min(floor(centre + radius), window.odd);
    const int packing = g[0], swap = g[1];
    const int3 strides = convert_int3(vload3(0, g + STRIDES));
    float2 total = 0.0f;
    color = 0.0f;
    for (int r = first.y; r <= last.y; ++r) {
      global const uchar* line = y + r * strides.x;
      float3 sum = 0.0f;
      total.x = 0.0f;
      for (int c = first.x; c <= last.x; ++c) {
        float3 pixel;
        if (packing == 0) {
          pixel = line[c];
        } else if (packing <= 2) {
          pixel = convert_float3(vload3(0, line + c * (packing + 2)));
          if (swap) pixel = pixel.zyx;
        } else {
          float2 chroma;
          if (packing == 3) chroma = convert_float4(vload4(c / 2, line)).odd;
          if (packing == 4) chroma = convert_float2(vload2(c / 2, u + r / 2 * strides.y));
          if (packing == 5) chroma = (float2)(u[r / 2 * strides.y + c / 2], v[r / 2 * strides.z + c / 2]);
          chroma = (swap ? chroma.yx : chroma) - 128.0f;
          global const float* k = g + BLACK;
          const float luma = max(line[packing == 3 ? 2 * c : c] - k[0], 0.0f) * k[1];
          pixel = (float3)(chroma.y * k[2], chroma.x * k[3] + chroma.y * k[4], chroma.x * k[5]);
          pixel = clamp(luma + pixel, 0.0f, 255.0f);
        }
        const float weight = max(1.0f - fabs(c - centre.x) * slope.x, 0.0f);
        sum += pixel * weight;
        total.x += weight;
      }
      const float weight = max(1.0f - fabs(r - centre.y) * slope.y, 0.0f);
      color += sum * weight;
      total.y += weight;
    }
    if (any(radius != 1.0f)) color /= total.x * total.y;
  })";

/// The names by which that text finds the geometry's fields.
std::string geometry_fields() {
  const auto at = [](size_t bytes) { return bytes / sizeof(float); };
  return spell(
      "enum {{ STRIDES = {}, POSITION = {}, CONTENT = {}, INSIDE = {}, WINDOW = {}, RADIUS = {}, "
      "SLOPE = {}, BLACK = {} }};",
      at(offsetof(FrameGeometry, strides)), at(offsetof(FrameGeometry, position)),
      at(offsetof(FrameGeometry, content)), at(offsetof(FrameGeometry, inside)),
      at(offsetof(FrameGeometry, window)), at(offsetof(FrameGeometry, radius)),
      at(offsetof(FrameGeometry, slope)), at(offsetof(FrameGeometry, black)));
}

}  // namespace

std::string write_frame(Writer& writer) {
  const SampleFrame& op = *writer.anchor.op.as<SampleFrame>();
  const Values& inputs = writer.anchor.inputs;
  Code& code = writer.code;
  const int64_t area = op.height * op.width;
  const Index pixel = item_among(writer, area);
  const auto [row, column] = code.divide(pixel, op.width);
  const Scalar result = code.declare("float3");
  code.line("{{\n  {}", geometry_fields());
  code.line("global const float* g = {};", writer.pointer_to(inputs[0]));
  code.line("global const uchar *y = {}, *u = {}, *v = {};", writer.pointer_to(inputs[1]),
            writer.pointer_to(inputs[2]), writer.pointer_to(inputs[3]));
  code.line("const float column = {}, row = {};", column, row);
  code.line("float3 color = (float3)({}, {}, {});{}", literal(op.fill[0]), literal(op.fill[1]),
            literal(op.fill[2]), sampling);
  code.line("{} = color;\n  }}", result);
  const int64_t channels = std::ssize(op.mean);
  std::vector<Writer::Element> elements;
  for (int64_t c = 0; c < channels; ++c) {
    const std::string color = channels == 1
                                  ? spell("{0}.y + (({0}.x - {0}.y) * {1} + ({0}.z - {0}.y) * {2})",
                                          result, literal(luma_of_red), literal(luma_of_blue))
                                  : spell("{}.s{}", result, op.is_bgr ? 2 - c : c);
    std::string value = spell("({} - {}) * {}", color, literal(op.mean[c]), literal(op.gain[c]));
    if (op.dtype != DataType::float32)
      value = spell("convert_{}_sat(rint({}) + {})", type_name(op.dtype), value, op.zero_point);
    elements.push_back({op.is_planar ? pixel + c * area : pixel * channels + c,
                        {},
                        code.let(type_name(op.dtype), value)});
  }
  writer.finish(elements);
  return "from_frame";
}

}  // namespace fuselet::opencl
