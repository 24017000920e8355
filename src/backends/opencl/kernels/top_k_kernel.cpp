// The greatest elements of each row. An element's key is its value and then its position, so no two
// are equal. A work-group finds the least chosen key byte by byte, and then ranks the chosen ones.
#include "backends/opencl/kernels/anchors.h"
#include "ops/math/sorting.h"

namespace fuselet::opencl {
namespace {

/// Ranking compares each chosen element with every other.
constexpr int64_t most_chosen = 4096;

/// Greater for the element that comes first.
Scalar key_at(Writer& writer, const Index& row, const Index& position) {
  const Value x = writer.anchor.inputs[0];
  const Scalar element = writer.read(x, row * x.extent(-1) + position);
  const char* pattern =
      is_float(x.dtype()) ? "({0} != {0} ? ~0u : {0} < 0 ? ~as_uint({0}) : as_uint({0}) | 1u << 31)"
      : lowest_integer(x.dtype()) < 0 ? "((uint){0} ^ 1u << 31)"
                                      : "(uint){0}";
  return writer.code.let(
      "uint2", spell("(uint2)({}{}, ~({}))", writer.anchor.op.as<TopK>()->greatest ? "" : "~",
                     text(pattern, element), position));
}

std::string is_greater(const std::string& a, const std::string& b) {
  return text("({0}.x > {1}.x | {0}.x == {1}.x & {0}.y > {1}.y)", a, b);
}

}  // namespace

std::string top_k_fault(const Node& node, const Target& target) {
  if (size_of(node.inputs[0].dtype()) > 4)
    return "there is no OpenCL kernel for the top k of 64-bit elements";
  if (node.op.as<TopK>()->count > most_chosen) return text("k is above {}", most_chosen);
  return target.limits.local_bytes < 2048 ? "the device has too little local memory" : "";
}

std::string write_top_k(Writer& writer) {
  Code& code = writer.code;
  const Node& node = writer.anchor;
  const Value x = node.inputs[0];
  const int64_t count = node.op.as<TopK>()->count;
  const int64_t size = writer.target.largest_group();
  const Index local = writer.local_index(size);
  const Index row = writer.group_index(row_count(x));
  const auto for_keys = [&](FunctionRef<void(const Scalar&)> body) {
    code.loop(local, x.extent(-1), size,
              [&](const Index& position) { body(key_at(writer, row, position)); });
  };
  const Scalar counts = code.local_array("int", 256);
  // The next byte of the least key, how many are still wanted with it, how many there are, and then
  // how many have been gathered.
  const Scalar found = code.local_array("int", 4);
  code.line("uint2 least = 0, known = 0;\n  int wanted = {}, spare = 1;", count);
  code.block("for (int shift = 56; spare > 0; shift -= 8)", [&] {
    code.loop(local, 256, size, [&](const Index& bin) { code.line("{}[{}] = 0;", counts, bin); });
    code.barrier();
    for_keys([&](const Scalar& key) {
      code.line(
          "if (all(({0} & known) == least)) atomic_inc({1} + ((shift < 32 ? {0}.y : {0}.x) >> "
          "shift % 32 & 255));",
          key, counts);
    });
    code.barrier();
    code.loop(local, 256, size, [&](const Index& bin) {
      code.line(
          "int above = 0;\n    for (int other = {1} + 1; other < 256; ++other) above += "
          "{0}[other];",
          counts, bin);
      code.line(
          "if (above < wanted & above + {0}[{1}] >= wanted) vstore4((int4)({1}, wanted - above, "
          "{0}[{1}], 0), 0, {2});",
          counts, bin, found);
    });
    code.barrier();
    code.line("uint2 place = shift < 32 ? (uint2)(0, 1u << shift) : (uint2)(1u << shift % 32, 0);");
    code.line(
        "least |= place * (uint){0}[0];\n    known |= place * 255u;\n    wanted = {0}[1];\n    "
        "spare = {0}[2] - wanted;",
        found);
  });

  const std::string chosen =
      spell("({} + {})", writer.scratch(0, "uint2", row_count(x) * (8 * count)), row * count);
  for_keys([&](const Scalar& key) {
    code.line("if (!{}) {}[atomic_inc({} + 3)] = {};", is_greater("least", key), chosen, found,
              key);
  });
  code.barrier("GLOBAL");
  code.loop(local, count, size, [&](const Index& own) {
    const Scalar key = code.let("uint2", spell("{}[{}]", chosen, own));
    const Scalar rank = code.declare("int", "0");
    code.loop(0, count, 1, [&](const Index& other) {
      code.line("{} += {};", rank,
                is_greater(code.let("uint2", spell("{}[{}]", chosen, other)), key));
    });
    const Index to = row * count + code.index(rank, count);
    const Index position = code.index(text("~{}.y", key), x.extent(-1));
    writer.write(node.outputs[0], to, writer.read(x, row * x.extent(-1) + position));
    writer.write(node.outputs[1], to, to_text(position));
  });
  return "top_k";
}

}  // namespace fuselet::opencl
