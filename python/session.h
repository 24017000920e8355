// A session that takes and returns dicts of arrays, and that Python's threads may share.
#pragma once

#include <fuselet/fuselet.h>

#include <mutex>
#include <vector>

#include "conversions.h"

namespace fuselet::python {

/// Call every member with the GIL held.
class LockedSession {
 public:
  explicit LockedSession(const Model& model);

  nb::dict run(nb::handle inputs);
  std::vector<PlanStep> plan();
  void set_profiling(bool on);
  void reset();

 private:
  std::unique_lock<std::mutex> lock();
  void check_names(const nb::dict& inputs) const;

  Model model_;
  Session session_;
  std::mutex mutex_;
  // Kept between runs, so that a run allocates only what it returns.
  std::vector<nb::str> input_names_;
  std::vector<nb::str> output_names_;
  std::vector<TensorView> views_;
  std::vector<nb::object> viewed_arrays_;
};

}  // namespace fuselet::python
