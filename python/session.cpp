#include "session.h"

#include <span>
#include <string>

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

/// Lets go of the caller's arrays when a run ends, however it does.
struct ClearOnExit {
  std::vector<nb::object>& arrays;
  ~ClearOnExit() { arrays.clear(); }
};

}  // namespace

LockedSession::LockedSession(const Model& model) : model_(model), session_(model.session()) {}

LockedSession::Binding& LockedSession::binding(const std::string& signature) {
  if (const auto found = bindings_.find(signature); found != bindings_.end()) return found->second;
  const std::vector<TensorInfo>& inputs = model_.inputs(signature);
  return bindings_[signature] = {names_of(inputs), names_of(model_.outputs(signature)),
                                 std::vector<TensorView>(inputs.size())};
}

nb::dict LockedSession::run(nb::handle inputs, const std::optional<std::string>& signature) {
  const nb::dict given = as_dict(inputs);
  const std::string chosen = signature.value_or("");
  const auto held = lock();
  Binding& bound = binding(chosen);
  if (given.size() != bound.views.size()) bound.check_names(given);

  const ClearOnExit clear{viewed_arrays_};
  for (std::size_t i = 0; i < bound.views.size(); ++i) {
    const std::string& name = model_.inputs(chosen)[i].name;
    const nb::object value = nb::borrow(PyDict_GetItem(given.ptr(), bound.input_names[i].ptr()));
    if (!value.is_valid()) {
      bound.check_names(given);
      throw Error("input \"" + name + "\" is missing");
    }
    viewed_arrays_.push_back(view_array(value, name, bound.views[i]));
  }

  std::span<const TensorView> outputs;
  {
    const nb::gil_scoped_release released;
    outputs = session_.run(bound.views, {}, chosen);
  }
  // Copied, since their shapes are only known now.
  nb::dict result;
  for (std::size_t i = 0; i < outputs.size(); ++i)
    result[bound.output_names[i]] = to_array(outputs[i]);
  return result;
}

std::vector<PlanStep> LockedSession::plan() {
  const auto held = lock();
  return session_.plan();
}

void LockedSession::set_profiling(bool on) {
  const auto held = lock();
  session_.set_profiling(on);
}

void LockedSession::reset() {
  const auto held = lock();
  session_.reset();
}

std::unique_lock<std::mutex> LockedSession::lock() {
  std::unique_lock held(mutex_, std::try_to_lock);
  if (!held) {
    // The mutex's owner needs the GIL to finish.
    const nb::gil_scoped_release released;
    held.lock();
  }
  return held;
}

void LockedSession::Binding::check_names(const nb::dict& inputs) const {
  nb::list names;
  for (const nb::str& name : input_names) names.append(name);
  for (const nb::handle key : inputs.keys()) {
    if (PySequence_Contains(names.ptr(), key.ptr()) != 1) {
      throw Error(nb::str("the model has no input {!r}; it takes {}").format(key, names).c_str());
    }
  }
}

}  // namespace fuselet::python
