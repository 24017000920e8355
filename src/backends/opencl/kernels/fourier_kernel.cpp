#include "backends/opencl/kernels/fourier_kernel.h"

#include <numbers>

#include "base/portable_math.h"
#include "ops/signal/fourier.h"

namespace fuselet::opencl {
namespace {

/// A pass takes this many products for each point, at most.
constexpr int64_t largest_radix = 2048;

Ints radices_of(int64_t length) {
  Ints radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (int64_t radix = 2; radix * radix <= length; ++radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  if (length > 1) radices.push_back(length);
  return radices;
}

Extent signals_of(const Node& node) {
  return product(node.outputs[0].shape(), 0, node.outputs[0].rank() - 2);
}

Table roots_of_unity(const Fourier& op) {
  return {Digest().add("roots").add({op.length, op.inverse}), op.length * 8, [op](std::byte* to) {
            auto* parts = reinterpret_cast<float*>(to);
            for (int64_t i = 0; i < op.length; ++i) {
              const double angle = (op.inverse ? 2 : -2) * std::numbers::pi *
                                   static_cast<double>(i) / static_cast<double>(op.length);
              parts[2 * i] = static_cast<float>(portable::cos(angle));
              parts[2 * i + 1] = static_cast<float>(portable::sin(angle));
            }
          }};
}

}  // namespace

std::string fourier_fault(const Node& node, const DeviceLimits& limits) {
  const int64_t length = node.op.as<Fourier>()->length;
  const Ints radices = radices_of(length);
  if (!radices.empty() && radices.back() > largest_radix)
    return spell("the length {} has a prime factor above {}", length, largest_radix);
  if (signals_of(node) > std::min<int64_t>(limits.buffer_bytes / 16, 1 << 29) / length)
    return "the signals are larger than the device can allocate or index";
  return {};
}

std::string write_fourier(Writer& writer) {
  Code& code = writer.code;
  const Fourier& op = *writer.anchor.op.as<Fourier>();
  const Value x = writer.anchor.inputs[0];
  const Value y = writer.anchor.outputs[0];
  const int64_t length = op.length;
  const int64_t size = std::min(writer.target.largest_group(), length);
  const Index item = writer.local_index(size);
  const Index signal = writer.group_index(signals_of(writer.anchor));

  // Two copies of the signal take turns.
  const bool fits = length * 16 <= writer.target.limits.local_bytes / 2;
  const std::string points =
      fits ? code.local_array("float2", 2 * length)
           : writer.scratch(0, "float2", signals_of(writer.anchor) * length * 16);
  int64_t turn = 0;
  const auto point = [&](int64_t copy, const Index& at) {
    return spell("{}[{}]", points, (fits ? 0 : signal * (2 * length)) + at + copy % 2 * length);
  };
  const auto for_points = [&](FunctionRef<std::string(const Index&)> value) {
    code.loop(item, length, size,
              [&](const Index& at) { code.line("{} = {};", point(turn, at), value(at)); });
    code.barrier(fits ? "LOCAL" : "GLOBAL");
    ++turn;
  };

  for_points([&](const Index& at) {
    const Guard exists = code.within(at, x.extent(-2));
    const Index first = (signal * x.extent(-2) + at) * x.extent(-1);
    const Scalar real = writer.read_or_zero(x, first, exists);
    return spell("(float2)({}, {})", real,
                 x.extent(-1) == 2 ? writer.read_or_zero(x, first + 1, exists) : "0");
  });
  // After a pass, the signal is transforms of `done` points, interleaved `left` ways.
  const Table roots = roots_of_unity(op);
  int64_t done = 1;
  for (const int64_t radix : radices_of(length)) {
    const int64_t left = length / (done * radix);
    for_points([&](const Index& at) {
      const Code::Division place = code.divide(at, left);
      const Index first =
          code.divide(place.quotient, done).remainder * (radix * left) + place.remainder;
      Scalar sum = code.declare("float2", point(turn - 1, first));
      const Scalar angle = code.declare("int", "0");
      code.loop(1, radix, 1, [&](const Index& term) {
        code.line("{0} += {1}; if ({0} >= {2}) {0} -= {2};", angle, place.quotient * left, length);
        const Index root = code.index(code.declare("int", angle), length) * 2;
        const Scalar next = code.declare("float2", point(turn - 1, first + term * left));
        const Scalar cosine = writer.read(roots, DataType::float32, root);
        code.line("{0} += {1} * {2} + (float2)(-{1}.y, {1}.x) * {3};", sum, next, cosine,
                  writer.read(roots, DataType::float32, root + 1));
      });
      return sum;
    });
    done *= radix;
  }
  code.loop(item, y.extent(-2), size, [&](const Index& bin) {
    const Scalar result =
        code.declare("float2", point(turn - 1, bin) +
                                   (op.inverse ? " / " + literal(static_cast<float>(length)) : ""));
    const Index first = (signal * y.extent(-2) + bin) * 2;
    const auto part = [&](const char* name) {
      return apply(code, ScalarOp::cast, y.dtype(), y.dtype(), result + name);
    };
    writer.finish(std::array{Writer::Element{first, {}, part(".x")},
                             Writer::Element{first + 1, {}, part(".y")}});
  });
  return "fourier";
}

}  // namespace fuselet::opencl
