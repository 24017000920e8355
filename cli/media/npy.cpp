#include "media/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <utility>

#include "files.h"
#include "media/bytes.h"

namespace fuselet::cli {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr char native_order = std::endian::native == std::endian::little ? '<' : '>';
constexpr char foreign_order = native_order == '<' ? '>' : '<';
constexpr std::size_t max_rank = 64;  // NumPy's own limit.

using TypeCode = std::pair<std::string_view, DataType>;
constexpr auto type_codes = std::to_array<TypeCode>({
    {"b1", DataType::boolean},
    {"i1", DataType::int8},
    {"u1", DataType::uint8},
    {"i2", DataType::int16},
    {"u2", DataType::uint16},
    {"i4", DataType::int32},
    {"u4", DataType::uint32},
    {"i8", DataType::int64},
    {"u8", DataType::uint64},
    {"f2", DataType::float16},
    {"f4", DataType::float32},
    {"f8", DataType::float64},
    {"c8", DataType::complex64},
    {"c16", DataType::complex128},
});

struct Header {
  DataType dtype = DataType::float32;
  bool swapped = false;
  bool fortran_order = false;
  Shape shape{};
};

/// Parses the Python dict literal that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse() {
    unsigned seen = 0;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        seen |= 1;
        parse_type();
      } else if (key == "fortran_order") {
        seen |= 2;
        header_.fortran_order = accept("True");
        if (!header_.fortran_order) expect("False");
      } else if (key == "shape") {
        seen |= 4;
        parse_shape();
      } else {
        fail("a known key");
      }
      accept(",");
    }
    if (seen != 7) fail("the keys descr, fortran_order and shape");
    return header_;
  }

 private:
  [[noreturn]] static void fail(std::string_view expected) {
    throw Error(fmt::format("the .npy header is damaged: expected {}", expected));
  }

  void skip_space() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("\"{}\"", token));
  }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) fail("a closing quote");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void parse_type() {
    if (accept("[")) throw Error("the array holds records, not plain numbers");
    const std::string_view descr = string();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* found = std::ranges::find(type_codes, code, &TypeCode::first);
    if (found == type_codes.end()) {
      throw Error(fmt::format("the array's type \"{:.20}\" is not one that a model takes", descr));
    }
    header_.dtype = found->second;
    header_.swapped = descr.starts_with(foreign_order);
  }

  void parse_shape() {
    expect("(");
    header_.shape.clear();
    while (!accept(")")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (error != std::errc() || extent < 0) fail("an extent");
      if (header_.shape.size() == max_rank) fail(fmt::format("at most {} axes", max_rank));
      rest_.remove_prefix(end - rest_.data());
      header_.shape.push_back(extent);
      accept("L");  // Python 2's long integers.
      accept(",");
    }
  }

  std::string_view rest_;
  Header header_;
};

/// Removes the first `count` bytes of `file` and returns them.
std::string_view take(std::string_view& file, std::size_t count) {
  if (file.size() < count) throw Error("the .npy file is cut off in its header");
  const std::string_view taken = file.substr(0, count);
  file.remove_prefix(count);
  return taken;
}

Header take_header(std::string_view& file) {
  const int version = static_cast<unsigned char>(take(file, magic.size() + 2)[magic.size()]);
  if (version < 1 || version > 3) {
    throw Error(fmt::format("the .npy version is {}, but only 1 to 3 are known", version));
  }
  const std::size_t size = version == 1 ? 2 : 4;
  const auto length = static_cast<std::size_t>(Bytes{take(file, size)}.number(0, size));
  return HeaderParser(take(file, length)).parse();
}

void copy_from_column_major(const char* source, Tensor& tensor) {
  const Shape& shape = tensor.shape;
  const std::size_t size = size_of(tensor.dtype);
  std::vector<std::size_t> strides(shape.size(), size);
  for (std::size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  Shape index(shape.size());
  std::size_t from = 0;
  for (std::size_t to = 0; to < tensor.bytes.size(); to += size) {
    std::memcpy(&tensor.bytes[to], source + from, size);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= strides[axis] * shape[axis];
      index[axis] = 0;
    }
  }
}

void swap_byte_order(Tensor& tensor) {
  const bool complex = tensor.dtype == DataType::complex64 || tensor.dtype == DataType::complex128;
  const std::size_t size = size_of(tensor.dtype) / (complex ? 2 : 1);
  for (auto number = tensor.bytes.begin(); number != tensor.bytes.end(); number += size) {
    std::reverse(number, number + size);
  }
}

}  // namespace

bool is_npy(std::string_view file) { return file.starts_with(magic); }

Tensor decode_npy(std::string_view file) {
  const Header header = take_header(file);
  const std::size_t bytes = byte_size(header.dtype, header.shape);
  if (file.size() != bytes) {
    throw Error(fmt::format("the .npy file {}: {} takes {} bytes, but it holds {}",
                            file.size() < bytes ? "is cut off" : "holds more than its array",
                            describe(header.dtype, header.shape), bytes, file.size()));
  }
  Tensor tensor{header.dtype, header.shape, std::vector<std::byte>(bytes)};
  if (header.fortran_order) {
    copy_from_column_major(file.data(), tensor);
  } else {
    std::ranges::copy(std::as_bytes(std::span(file)), tensor.bytes.begin());
  }
  if (header.swapped) swap_byte_order(tensor);
  return tensor;
}

void write_npy(const std::filesystem::path& path, const TensorView& tensor) {
  // The format has no code for bfloat16, and float32 holds it exactly.
  if (tensor.dtype == DataType::bfloat16) {
    const std::vector<double> values = real_values(tensor, {});
    const std::vector<float> floats(values.begin(), values.end());
    return write_npy(path, {.shape = tensor.shape, .data = floats.data()});
  }
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  size_of(tensor.dtype) == 1 ? '|' : native_order,
                  std::ranges::find(type_codes, tensor.dtype, &TypeCode::second)->first,
                  fmt::join(tensor.shape, ", "), tensor.shape.size() == 1 ? "," : "");
  // The format pads the header so that the data starts at a multiple of 64 bytes.
  text.append(63 - (magic.size() + 4 + text.size()) % 64, ' ').push_back('\n');
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 0xff),
                                       static_cast<char>(text.size() >> 8)};
  const std::string_view data(static_cast<const char*>(tensor.data),
                              byte_size(tensor.dtype, tensor.shape));
  write_file(path, {magic, version_and_length, text, data});
}

}  // namespace fuselet::cli
