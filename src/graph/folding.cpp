#include "graph/folding.h"
#include <algorithm>

namespace fuselet {
namespace {

constexpr int64_t largest_eager_bytes = 256;
/// Bounds both the recursion and the repeated work behind one read.
constexpr int most_deferred_work = 16;

/// Reads each computed constant to which several paths lead, so that it is computed only once.
void hold_shared_sources(const Evaluation& evaluation, std::vector<const Constant*>& seen,
                         std::vector<SharedBytes>& held) {
  for (const ConstantPtr& input : evaluation.inputs) {
    if (!input || input->work() == 0) continue;
    if (std::ranges::count(seen, input.get()) > 0) {
      held.push_back(input->read());
      continue;
    }
    seen.push_back(input.get());
    if (input->evaluation() != nullptr) hold_shared_sources(*input->evaluation(), seen, held);
  }
}

}  // namespace

Buffer Evaluation::run(size_t which) const {
  // Such as the matrix of which each input is a slice.
  std::vector<const Constant*> seen;
  std::vector<SharedBytes> shared;
  hold_shared_sources(*this, seen, shared);
  std::vector<SharedBytes> held(inputs.size());
  std::vector<Array> from(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    held[i] = inputs[i]->read();
    from[i] = {&input_types[i], held[i].get()};
  }
  std::vector<Buffer> buffers;
  std::vector<MutableArray> to;
  to.reserve(output_types.size());
  for (const TensorType& type : output_types) {
    to.push_back({&type, buffers.emplace_back(type.bytes()).data()});
  }
  op->reference(from, to);
  return std::move(buffers[which]);
}

ConstantPtr deferred(Evaluation evaluation, size_t which) {
  Digest digest;
  evaluation.op->digest(digest);
  int work = 1;
  for (size_t i = 0; const ConstantPtr& input : evaluation.inputs) {
    const TensorType& type = evaluation.input_types[i++];
    digest.add(input ? input->identity() : 0)
        .add(static_cast<uint64_t>(type.dtype))
        .add(type.shape);
    if (input) work += input->work();
  }
  if (work > most_deferred_work) return Constant::owning(evaluation.run(which));
  const auto held = std::make_shared<const Evaluation>(std::move(evaluation));
  return Constant::computed(
      digest.add(which).value(), work, [held, which] { return held->run(which).share(); }, held);
}

ConstantPtr fold(const Operator& op, const Values& inputs, const Values& outputs, size_t which) {
  require(outputs[which].type().bytes() <= limits().max_folded_bytes,
          "the constant {} is past the limit of {} bytes (max_folded_bytes)", outputs[which].type(),
          limits().max_folded_bytes);
  Evaluation evaluation{op.bound({})};
  for (const Value input : inputs) {
    evaluation.input_types.push_back(input ? TensorType{input.dtype(), input.shape().seen()}
                                           : TensorType{});
    evaluation.inputs.push_back(input ? input.constant() : nullptr);
  }
  for (const Value output : outputs) evaluation.output_types.push_back(output.type());
  return outputs[which].type().bytes() <= largest_eager_bytes
             ? Constant::owning(evaluation.run(which))
             : deferred(std::move(evaluation), which);
}

}  // namespace fuselet
