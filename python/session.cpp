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

LockedSession::LockedSession(const Model& model)
    : model_(model),
      session_(model.session()),
      input_names_(names_of(model.inputs())),
      output_names_(names_of(model.outputs())),
      views_(input_names_.size()) {}

nb::dict LockedSession::run(nb::handle inputs) {
  const nb::dict given = as_dict(inputs);
  if (given.size() != views_.size()) check_names(given);

  const auto held = lock();
  const ClearOnExit clear{viewed_arrays_};
  for (std::size_t i = 0; i < views_.size(); ++i) {
    const std::string& name = model_.inputs()[i].name;
    const nb::object value = nb::borrow(PyDict_GetItem(given.ptr(), input_names_[i].ptr()));
    if (!value.is_valid()) {
      check_names(given);
      throw Error("input \"" + name + "\" is missing");
    }
    viewed_arrays_.push_back(view_array(value, name, views_[i]));
  }

  std::span<const TensorView> outputs;
  {
    const nb::gil_scoped_release released;
    outputs = session_.run(views_);
  }
  // Copied, since their shapes are only known now.
  nb::dict result;
  for (std::size_t i = 0; i < outputs.size(); ++i) result[output_names_[i]] = to_array(outputs[i]);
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

void LockedSession::check_names(const nb::dict& inputs) const {
  nb::list names;
  for (const nb::str& name : input_names_) names.append(name);
  for (const nb::handle key : inputs.keys()) {
    if (PySequence_Contains(names.ptr(), key.ptr()) != 1) {
      throw Error(nb::str("the model has no input {!r}; it takes {}").format(key, names).c_str());
    }
  }
}

}  // namespace fuselet::python
