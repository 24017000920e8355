#include "base/dtype.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/text.h"
#include "base/typed.h"

namespace fuselet {
namespace {

struct Description {
  std::string_view name;
  size_t size;
};

constexpr std::array<Description, 15> descriptions{{{"bool", 1},
                                                    {"int8", 1},
                                                    {"uint8", 1},
                                                    {"int16", 2},
                                                    {"uint16", 2},
                                                    {"int32", 4},
                                                    {"uint32", 4},
                                                    {"int64", 8},
                                                    {"uint64", 8},
                                                    {"float16", 2},
                                                    {"float32", 4},
                                                    {"float64", 8},
                                                    {"complex64", 8},
                                                    {"complex128", 16},
                                                    {"bfloat16", 2}}};

const Description& describe(DataType dtype) {
  const auto index = static_cast<size_t>(dtype);
  require(index < descriptions.size(), "{} is not an element type", index);
  return descriptions[index];
}

bool is_signed(DataType dtype) {
  return dtype == DataType::int8 || dtype == DataType::int16 || dtype == DataType::int32 ||
         dtype == DataType::int64;
}

/// Without branches, so that a loop over it becomes vectors.
float widened(uint16_t half) {
  const int32_t body = half & 0x7fff;
  const int32_t rebiased = (body << 13) + (body >= 0x7c00 ? 255 - 31 : 127 - 15) * (1 << 23);
  const int32_t subnormal = -static_cast<int32_t>(body < 0x400);
  const auto small = std::bit_cast<int32_t>(static_cast<float>(body) * 0x1p-24F);
  return std::bit_cast<float>((small & subnormal) | (rebiased & ~subnormal) |
                              (half & 0x8000) << 16);
}

template <class Visitor>
void visit(DataType dtype, const Visitor& visitor) {
  require(visit_among<float, int8_t, uint8_t, int32_t, int64_t, bool, int16_t, uint16_t, uint32_t,
                      uint64_t, Half, Bfloat, double>(dtype, visitor),
          "{} elements are not supported here", dtype);
}

template <class Wide>
void read(DataType dtype, const std::byte* data, int64_t stride, std::span<Wide> to) {
  visit(dtype, [&]<class T>(T) {
    const ptrdiff_t step = stride * static_cast<int64_t>(sizeof(T));
    for (ptrdiff_t i = 0; i < std::ssize(to); ++i) {
      if constexpr (std::is_same_v<T, bool>) {
        to[i] = data[i * step] != std::byte{0} ? 1 : 0;
      } else {
        T element;
        std::memcpy(&element, data + i * step, sizeof(T));
        to[i] = convert<Wide>(element);
      }
    }
  });
}

template <class Wide>
void write(std::span<const Wide> from, DataType dtype, std::byte* data) {
  visit(dtype, [&]<class T>(T) {
    for (size_t i = 0; i < from.size(); ++i) {
      const T element = convert<T>(from[i]);
      std::memcpy(data + i * sizeof(T), &element, sizeof(T));
    }
  });
}

}  // namespace

size_t size_of(DataType dtype) { return describe(dtype).size; }
std::string_view name_of(DataType dtype) { return describe(dtype).name; }

Half::Half(double value) : bits(std::signbit(value) ? 0x8000 : 0) {
  const double magnitude = std::fabs(value);
  if (std::isnan(value)) {
    bits |= 0x7e00;
  } else if (magnitude >= 65520) {
    bits |= 0x7c00;
  } else {
    // A significand that rounds up to 2048 carries into the exponent, as it should.
    const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
    const auto significand = static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
    bits |= static_cast<uint16_t>(((exponent + 14) << 10) + significand);
  }
}

Half::operator double() const { return widened(bits); }

Bfloat::Bfloat(double value) {
  // Rounding to float32 first would round twice.
  if (std::isfinite(value) && value != 0) {
    const int exponent = std::max(std::ilogb(value), -126);
    value = std::ldexp(std::nearbyint(std::ldexp(value, 7 - exponent)), exponent - 7);
  }
  bits = static_cast<uint16_t>(std::bit_cast<uint32_t>(static_cast<float>(value)) >> 16);
}

Bfloat::operator double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

void widen_floats(DataType dtype, const std::byte* from, std::span<float> to) {
  const auto widen_all = [&](auto widen) {
    for (size_t i = 0; i < to.size(); ++i) {
      uint16_t bits = 0;
      std::memcpy(&bits, from + 2 * i, 2);
      to[i] = widen(bits);
    }
  };
  if (dtype == DataType::float16) return widen_all([](uint16_t bits) { return widened(bits); });
  widen_all([](uint32_t bits) { return std::bit_cast<float>(bits << 16); });
}

double largest_finite(DataType floats) {
  if (is_16_bit_float(floats)) return floats == DataType::float16 ? 65504 : 0x1.fep127;
  return floats == DataType::float32 ? std::numeric_limits<float>::max()
                                     : std::numeric_limits<double>::max();
}

int64_t highest_integer(DataType dtype) {
  if (dtype == DataType::boolean) return 1;
  const size_t bits = 8 * size_of(dtype) - (is_signed(dtype) ? 1 : 0);
  return bits >= 63 ? std::numeric_limits<int64_t>::max() : (int64_t{1} << bits) - 1;
}

int64_t lowest_integer(DataType dtype) {
  return is_signed(dtype) ? -highest_integer(dtype) - 1 : 0;
}

void read_elements(DataType dtype, const std::byte* data, int64_t stride, std::span<double> to) {
  read(dtype, data, stride, to);
}
void read_elements(DataType dtype, const std::byte* data, int64_t stride, std::span<int64_t> to) {
  read(dtype, data, stride, to);
}
void write_elements(std::span<const double> from, DataType dtype, std::byte* data) {
  write(from, dtype, data);
}
void write_elements(std::span<const int64_t> from, DataType dtype, std::byte* data) {
  write(from, dtype, data);
}

}  // namespace fuselet
