#include "litert/kernel.h"

#include <algorithm>

namespace fuselet::plugin::litert {
namespace {

void resize(Context& context, Tensor& tensor, const Shape& shape) {
  if (!std::ranges::all_of(shape, std::in_range<int, std::int64_t>))
    throw Error("an output is too large for the host");
  check(context.resize_tensor(&context, &tensor, make_ints({shape.begin(), shape.end()}).release()),
        "resize an output");
}

/// Opens each axis of `signature` that does not allow `shape`. Returns whether there was one.
bool widen(Shape& signature, const Shape& shape) {
  const Shape before = signature;
  if (signature.size() != shape.size()) signature = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (signature[axis] != shape[axis]) signature[axis] = -1;
  }
  return signature != before;
}

}  // namespace

void Kernel::follow_host(const Context& context) {
  inputs_.resize(part_.inputs.size());
  bool is_stale = !model_ || (settings_.load.threads == 0 && context.threads != host_threads_);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Tensor& tensor = context.tensors[part_.inputs[i]];
    inputs_[i].data = tensor.data;
    if (model_ && std::ranges::equal(elements(tensor.shape), inputs_[i].shape)) continue;
    inputs_[i].shape = shape_of(tensor);
    output_shapes_.reset();
    // The host lets any axis change. One that the file fixes stays so here until it does.
    Shape& signature = part_.signatures.at(part_.inputs[i]);
    if (model_) {
      is_stale |= widen(signature, inputs_[i].shape);
      continue;
    }
    signature.resize(inputs_[i].shape.size());
    for (std::size_t axis = 0; axis < signature.size(); ++axis) {
      if (signature[axis] >= 0) signature[axis] = inputs_[i].shape[axis];
    }
  }
  if (!is_stale) return;
  session_.reset();
  model_.reset();
  LoadOptions options = settings_.load;
  host_threads_ = context.threads;
  if (options.threads == 0 && host_threads_ >= 0) options.threads = std::max(host_threads_, 1);
  const Model model = write_model(context, part_).load(options);
  for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].dtype = model.inputs().at(i).dtype;
  session_ = model.session();
  model_ = model;
}

void Kernel::prepare(Context& context) {
  follow_host(context);
  if (!output_shapes_) {
    std::map<std::string, Shape> shapes;
    for (std::size_t i = 0; i < inputs_.size(); ++i)
      shapes[model_.value().inputs()[i].name] = inputs_[i].shape;
    output_shapes_.emplace(model_.value().output_shapes(shapes));
  }
  for (std::size_t i = 0; i < part_.outputs.size(); ++i) {
    Tensor& tensor = context.tensors[part_.outputs[i]];
    if (tensor.is_variable) continue;
    if (const auto& known = output_shapes_.value()) {
      resize(context, tensor, known.value()[i]);
    } else if (tensor.allocation != Allocation::dynamic) {
      tensor.allocation = Allocation::dynamic;
      tensor.data = nullptr;
    }
  }
}

void Kernel::invoke(Context& context) {
  follow_host(context);
  const auto allocate = [this, &context](std::size_t index, DataType dtype, const Shape& shape) {
    Tensor& tensor = context.tensors[part_.outputs[index]];
    const auto fits = [&] { return std::ranges::equal(elements(tensor.shape), shape); };
    if (tensor.allocation == Allocation::dynamic && (tensor.data == nullptr || !fits()))
      resize(context, tensor, shape);
    if (tensor.bytes < element_count(shape) * size_of(dtype) || !(fits() || tensor.is_variable))
      throw Error("the host has not made room for output " + std::to_string(index));
    return tensor.data;
  };
  session_.value().run_into(inputs_, allocate);
}

}  // namespace fuselet::plugin::litert
