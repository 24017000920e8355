#include "session.h"

#include "device_array.h"
#include "frames.h"

#include <nanobind/stl/vector.h>
#include <algorithm>
#include <span>
#include <string>
#include <utility>

namespace fuselet::python {
namespace {

std::vector<nb::str> names_of(const std::vector<TensorInfo>& tensors) {
  std::vector<nb::str> names;
  names.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) names.push_back(to_str(tensor.name));
  return names;
}

nb::dict as_dict(nb::handle inputs) {
  if (PyDict_Check(inputs.ptr())) return nb::borrow<nb::dict>(inputs);
  if (!nb::hasattr(inputs, "keys")) {
    throw Error(std::string("run() takes a dict of arrays by input name, not ") +
                nb::inst_name(inputs).c_str());
  }
  nb::dict copy;
  if (PyDict_Merge(copy.ptr(), inputs.ptr(), 1) != 0) throw nb::python_error();
  return copy;
}

std::string text_of(const TensorView& tensor) {
  return nb::str("{}{}").format(to_dtype(tensor.dtype), nb::cast(tensor.shape)).c_str();
}

/// The arrays that a caller gave for some of the outputs.
class OutputArrays {
 public:
  OutputArrays(nb::handle out, const std::vector<TensorInfo>& outputs,
               const std::vector<nb::str>& names, bool on_device) {
    if (on_device) buffers.resize(names.size(), {.stays_on_device = true});
    if (out.is_none()) return;
    const nb::dict given = as_dict(out);
    arrays_.resize(names.size());
    views_.resize(names.size());
    buffers.resize(names.size());
    std::size_t found = 0;
    for (std::size_t i = 0; i < names.size(); ++i) {
      arrays_[i] = nb::borrow(PyDict_GetItem(given.ptr(), names[i].ptr()));
      if (!arrays_[i].is_valid()) continue;
      if (const DeviceArray* array = DeviceArray::of(arrays_[i])) {
        views_[i] = {.dtype = array->dtype, .shape = array->shape};
        buffers[i] = {.device_buffer = array->buffer};
      } else {
        buffers[i] = buffer_of(arrays_[i], outputs[i].name, views_[i]);
      }
      ++found;
    }
    if (found == given.size()) return;
    throw Error(nb::str("`out` has {}, but the model's outputs are {}")
                    .format(nb::list(given), nb::cast(names))
                    .c_str());
  }

  /// The array that a run has written this output to, or null. Throws if it is of another kind.
  [[nodiscard]] nb::handle written(std::size_t index, const TensorView& output) const {
    if (arrays_.empty() || !arrays_[index].is_valid()) return {};
    if (views_[index].dtype == output.dtype && views_[index].shape == output.shape)
      return arrays_[index];
    throw Error("output \"" + output.name + "\" is " + text_of(output) + ", but its array is " +
                text_of(views_[index]));
  }

  std::vector<OutputBuffer> buffers;

 private:
  std::vector<nb::object> arrays_;
  std::vector<TensorView> views_;
};

/// Returns what must outlive the view.
nb::object view_input(nb::handle value, const std::string& name, TensorView& view) {
  const DeviceArray* array = DeviceArray::of(value);
  const bool is_frame = nb::inst_check(value) && nb::isinstance<HeldFrame>(value);
  view.frame = is_frame ? &nb::cast<const HeldFrame&>(value).frame : nullptr;
  if (array == nullptr) return is_frame ? nb::borrow(value) : view_array(value, name, view);
  view = {.name = view.name,
          .dtype = array->dtype,
          .shape = array->shape,
          .device_buffer = array->buffer};
  return nb::borrow(value);
}

/// Lets go of the caller's arrays when a run ends, however it does.
struct ClearOnExit {
  std::vector<nb::object>& arrays;
  std::vector<TensorView>& views;
  ~ClearOnExit() {
    arrays.clear();
    for (TensorView& view : views) view.device_buffer = {};
  }
};

}  // namespace

LockedSession::LockedSession(const Model& model) : model_(model), session_(model.session()) {
  session_.set_stop_condition([this] { return interruption_.has_come(); });
}

LockedSession::Binding& LockedSession::binding(const std::string& signature) {
  if (const auto found = bindings_.find(signature); found != bindings_.end()) return found->second;
  const std::vector<TensorInfo>& inputs = model_.inputs(signature);
  return bindings_[signature] = {names_of(inputs), names_of(model_.outputs(signature)),
                                 std::vector<TensorView>(inputs.size())};
}

nb::dict LockedSession::run(nb::handle inputs, const std::optional<std::string>& signature,
                            std::optional<double> timeout, nb::handle out, bool on_device) {
  if (timeout && !(*timeout > 0)) throw Error("timeout must be above 0, or None");
  const nb::dict given = as_dict(inputs);
  const std::string chosen = signature.value_or("");
  const auto held = turns_.take();
  Binding& bound = binding(chosen);
  const ClearOnExit clear{viewed_arrays_, bound.views};
  bound.views.resize(bound.input_names.size());
  if (given.size() != bound.views.size()) view_optional_inputs(given, bound);
  for (std::size_t i = 0; i < bound.input_names.size(); ++i) {
    const std::string& name = model_.inputs(chosen)[i].name;
    const nb::object value = nb::borrow(PyDict_GetItem(given.ptr(), bound.input_names[i].ptr()));
    if (!value.is_valid()) {
      view_optional_inputs(given, bound);
      throw Error("input \"" + name + "\" is missing");
    }
    viewed_arrays_.push_back(view_input(value, name, bound.views[i]));
  }

  session_.set_timeout(std::chrono::duration<double>(timeout.value_or(0)));
  const OutputArrays arrays(out, model_.outputs(chosen), bound.output_names, on_device);
  const std::span outputs = interruption_.run_without_gil(
      [&] { return session_.run(bound.views, arrays.buffers, chosen); });
  nb::dict result;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (const nb::handle array = arrays.written(i, outputs[i])) {
      result[bound.output_names[i]] = array;
      continue;
    }
    if (outputs[i].device_buffer) {
      result[bound.output_names[i]] =
          DeviceArray{outputs[i].dtype, outputs[i].shape, outputs[i].device_buffer};
      continue;
    }
    // A small one is quicker to copy than to replace in the next run.
    constexpr std::int64_t least_elements = 16 << 10;
    std::shared_ptr<void> memory =
        element_count(outputs[i].shape) >= least_elements ? session_.take_output(i) : nullptr;
    result[bound.output_names[i]] =
        memory ? to_array(outputs[i], std::move(memory)) : to_array(outputs[i]);
  }
  return result;
}

std::vector<PlanStep> LockedSession::plan() {
  const auto held = turns_.take();
  return session_.plan();
}

Preparation LockedSession::preparation() {
  const auto held = turns_.take();
  return session_.preparation();
}

void LockedSession::set_profiling(bool on) {
  const auto held = turns_.take();
  session_.set_profiling(on);
}

void LockedSession::reset() {
  const auto held = turns_.take();
  session_.reset();
}

void LockedSession::view_optional_inputs(const nb::dict& given, Binding& bound) {
  nb::list names;
  for (const nb::str& name : bound.input_names) names.append(name);
  const std::vector<TensorInfo>& optional = model_.optional_inputs();
  for (const auto& [key, value] : given) {
    if (PySequence_Contains(names.ptr(), key.ptr()) == 1) continue;
    const auto found =
        std::ranges::find(optional, std::string(nb::str(key).c_str()), &TensorInfo::name);
    if (found == optional.end())
      throw Error(nb::str("the model has no input {!r}; it takes {}").format(key, names).c_str());
    TensorView& view = bound.views.emplace_back(TensorView{found->name});
    viewed_arrays_.push_back(view_input(value, found->name, view));
  }
}

}  // namespace fuselet::python
