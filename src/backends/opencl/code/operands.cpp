#include "backends/opencl/code/operands.h"

#include "ops/layers/product.h"

namespace fuselet::opencl {

Extent depth_of(const Node& node) {
  if (node.op.as<Conv>() == nullptr) return node.inputs[0].extent(-1);
  return product(node.inputs[1].shape(), 1, node.inputs[1].rank());
}

std::string_view sum_type(const Node& node) {
  const DataType dtype = node.outputs[0].dtype();
  if (is_float(dtype)) return "float";
  return size_of(dtype) == 8 ? "ulong" : "uint";
}

bool has_zero_point(const Node& node) {
  const Value zero_point = node.inputs[3];
  return !is_float(node.inputs[0].dtype()) && zero_point &&
         !(zero_point.constant() && zero_point.integer() == 0);
}

Scalar centred(Writer& writer, const Node& node, const Scalar& element, const Scalar& zero_point,
               const Guard& guard) {
  const std::string_view type = sum_type(node);
  const Scalar difference =
      writer.code.let(type, text("({0}){1} - ({0}){2}", type, element, zero_point));
  return writer.code.choose(type, guard, difference, "0");
}

Scalar input_factor(Writer& writer, const Node& node, const Spot& spot) {
  const Value x = node.inputs[0];
  if (is_float(x.dtype())) return writer.read_or_zero(x, spot.at, spot.guard);
  const Scalar element = writer.read(x, spot.at, spot.guard);
  return centred(writer, node, element, has_zero_point(node) ? writer.read(node.inputs[3], 0) : "0",
                 spot.guard);
}

Scalar padding_word(Writer& writer, const Node& node) {
  if (!has_zero_point(node)) return "0u";
  return writer.code.let("uint", text("(uchar){} * 0x01010101u", writer.read(node.inputs[3], 0)));
}

Scalar packed_word(Writer& writer, Value x, std::span<const Spot> elements, const Scalar& padding) {
  Code& code = writer.code;
  const bool is_real = is_float(x.dtype());
  if (const auto words = writer.words_of(x, is_real ? DataType::float16 : x.dtype(), elements)) {
    const Scalar word = writer.load(words->pointer, DataType::uint32, words->first, words->guard);
    return padding == "0u" ? word : code.choose("uint", words->guard, word, padding);
  }
  std::vector<Scalar> parts;
  for (const auto& [at, guard] : elements) {
    parts.push_back(is_real ? writer.read_or_zero(x, at, guard)
                            : "(uchar)" +
                                  code.choose("uchar", guard, writer.read(x, at, guard), padding));
  }
  return code.let("uint", text(is_real ? "narrow_pair({})" : "as_uint((uchar4)({}))", join(parts)));
}

Scalar biased(Writer& writer, const Node& node, const Scalar& sum, const Index& channel,
              const Guard& guard) {
  const DataType dtype = node.outputs[0].dtype();
  const Value bias = node.inputs[is_product(node) ? 2 : 4];
  if (!bias) return apply(writer.code, ScalarOp::cast, dtype, dtype, sum);
  return apply(writer.code, ScalarOp::add, dtype, dtype, sum, writer.read(bias, channel, guard));
}

}  // namespace fuselet::opencl
