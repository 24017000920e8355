#include "litert/graph.h"

#include <algorithm>
#include <array>

namespace fuselet::plugin::litert {

OwnedInts make_ints(const Indices& values) {
  OwnedInts list(static_cast<Ints*>(std::malloc(sizeof(Ints) + values.size() * sizeof(int))),
                 std::free);
  if (!list) throw std::bad_alloc();
  list->size = static_cast<int>(values.size());
  std::ranges::copy(values, reinterpret_cast<int*>(list.get() + 1));
  return list;
}

void check(Status status, const char* request) {
  if (status != Status::ok) throw Error(std::string("the host could not ") + request);
}

Operator operator_at(Context& context, int node) {
  Node* found = nullptr;
  Registration* registration = nullptr;
  check(context.find_node(&context, node, &found, &registration), "find a node");
  return {*found, static_cast<schema::Builtin>(registration->builtin_code),
          registration->custom_name};
}

std::string label_of(const Context& context, const Operator& op) {
  const std::span outputs = elements(op.node.outputs);
  const char* name = outputs.empty() || outputs[0] < 0 ? nullptr : context.tensors[outputs[0]].name;
  return std::string(name != nullptr ? name : "") + " (" +
         (op.custom_name != nullptr ? op.custom_name : schema::EnumNameBuiltin(op.code)) + ")";
}

std::optional<schema::ElementType> element_type(const Tensor& tensor) {
  using enum schema::ElementType;
  // By the host's numbers, from 1.
  constexpr std::array types{float32,   int32,  uint8,   int64,   string,     boolean, int16,
                             complex64, int8,   float16, float64, complex128, uint64,  resource,
                             variant,   uint32, uint16,  int4,    bfloat16,   int2,    uint4};
  if (tensor.type < 1 || tensor.type > std::ssize(types)) return std::nullopt;
  return types[tensor.type - 1];
}

Shape shape_of(const Tensor& tensor) {
  const std::span extents = elements(tensor.shape);
  return {extents.begin(), extents.end()};
}

}  // namespace fuselet::plugin::litert
