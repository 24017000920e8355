// A session that takes and returns dicts of arrays, and that Python's threads may share.
#pragma once

#include <fuselet/fuselet.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "conversions.h"
#include "threads.h"

namespace fuselet::python {

/// Call every member with the GIL held.
class LockedSession {
 public:
  explicit LockedSession(const Model& model);

  nb::dict run(nb::handle inputs, const std::optional<std::string>& signature,
               std::optional<double> timeout, nb::handle out, bool on_device);
  void cancel() { session_.cancel(); }
  std::vector<PlanStep> plan();
  Preparation preparation();
  void set_profiling(bool on);
  void reset();

 private:
  /// What the runs of one signature keep, so that each allocates only what it returns.
  struct Binding {
    std::vector<nb::str> input_names;
    std::vector<nb::str> output_names;
    std::vector<TensorView> views;
  };

  Binding& binding(const std::string& signature);
  /// Appends a view of each optional input that is given. Throws if a name is no input's.
  void view_optional_inputs(const nb::dict& given, Binding& bound);

  Model model_;
  Session session_;
  Turns turns_;
  Interruption interruption_;
  std::map<std::string, Binding> bindings_;
  std::vector<nb::object> viewed_arrays_;
};

}  // namespace fuselet::python
