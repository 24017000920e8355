// Replaces rows of a tensor, where it lies if the memory plan allows that.
#include <cstring>

#include "backends/cpu/matchers.h"
#include "ops/movement/gather.h"
#include "ops/movement/scatter.h"

namespace fuselet::cpu {
namespace {

class ScatterStep final : public OpenStep<ScatterStep> {
 public:
  explicit ScatterStep(const Node& node)
      : index_type_(node.inputs[1].dtype()),
        count_(node.inputs[1].size()),
        extent_(node.inputs[0].extent(0)),
        row_bytes_(product(node.inputs[0].shape(), 1, node.inputs[0].rank()) *
                   element_size(node.inputs[0])) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, count_, extent_, row_bytes_);
    return {.shared = count_ * 8};
  }

  void run(const StepContext& context) const override {
    const std::span rows(reinterpret_cast<int64_t*>(context.shared_scratch), count_);
    read_elements(index_type_, context.inputs[1].data, 1, rows);
    std::byte* const whole = context.outputs[0].data;
    if (whole != context.inputs[0].data)
      std::memcpy(whole, context.inputs[0].data, extent_ * row_bytes_);
    for (size_t first = 0, last = 1; first < rows.size(); first = last++) {
      if (rows[first] < 0) continue;
      // Neighbouring rows move together.
      checked_index<int64_t>(rows[first], extent_);
      while (last < rows.size() && rows[last] == rows[last - 1] + 1 && rows[last] < extent_) ++last;
      const std::span place(whole + rows[first] * row_bytes_, (last - first) * row_bytes_);
      if (context.undo != nullptr) context.undo->save(place);
      std::memcpy(place.data(), context.inputs[2].data + first * row_bytes_, place.size());
    }
  }

 private:
  DataType index_type_;
  BoundExtent count_;
  BoundExtent extent_;
  BoundExtent row_bytes_;
};

}  // namespace

Offer match_scatter(const Request& request) {
  if (const Merge merge = request.node.op.as<Scatter>()->merge)
    return Refusal{text("there is no kernel for a scatter with a {}", *merge)};
  Match match = match_node(request, "scatter", std::make_unique<ScatterStep>(request.node));
  match.inputs[0].in_place = match.inputs[0].is_updated = true;
  return match;
}

}  // namespace fuselet::cpu
