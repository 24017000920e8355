#include "backends/opencl/kernels/matrix_units.h"

#include "backends/opencl/code/operands.h"

namespace fuselet::opencl {

void copy_chunk(Writer& writer, const std::string& to, const Writer::Words& from,
                const Scalar& padding) {
  Code& code = writer.code;
  const std::string source =
      spell("(global const uint4*){} + ({})", from.pointer, from.first.parts(4).whole);
  if (from.guard.empty() || padding == "0u") {
    code.line("copy_later(&{}, {}, {});", to, source, from.guard.empty() ? "1" : from.guard);
  } else {
    code.line("if ({}) copy_later(&{}, {}, 1); else {} = (uint4){};", from.guard, to, source, to,
              padding);
  }
}

void stage_chunk(Writer& writer, const std::string& to, Value x, FunctionRef<Spot(int64_t)> element,
                 const Scalar& padding) {
  const DataType dtype = is_float(x.dtype()) ? DataType::float16 : x.dtype();
  const size_t per_word = 4 / size_of(dtype);
  std::vector<Spot> spots;
  while (spots.size() < 4 * per_word) spots.push_back(element(std::ssize(spots)));
  if (const auto words = writer.words_of(x, dtype, spots))
    return copy_chunk(writer, to, *words, padding);
  std::vector<Scalar> words;
  for (size_t word = 0; word < 4; ++word)
    words.push_back(
        packed_word(writer, x, std::span(spots).subspan(word * per_word, per_word), padding));
  writer.code.line("{} = (uint4)({});", to, join(words));
}

TileCell TileCell::of_rows(Code& code, const Index& lane) {
  const auto [chunk, row] = code.divide(lane, 16);
  return {row, chunk};
}

TileCell TileCell::of_columns(Code& code, const Index& lane) {
  const Indices place = code.split(lane, {2, 2, 8});
  return {place[0] * 8 + place[2], place[1]};
}

}  // namespace fuselet::opencl
