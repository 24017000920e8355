// Short tensors whose elements are extents, which is what shape arithmetic folds to.
#pragma once

#include "graph/array.h"
#include "graph/value.h"

namespace fuselet {

/// It has no inputs. If all its elements are fixed, it folds to an ordinary constant.
struct ExtentList {
  static constexpr std::string_view name = "ExtentList";
  /// Enough for the pads of any real tensor.
  static constexpr int64_t longest = 64;

  DataType dtype = DataType::int64;
  Shape shape{};
  Extents elements{};

  [[nodiscard]] Types infer(const Values& /*inputs*/) const { return {{dtype, shape}}; }
  void reference(Inputs /*inputs*/, Outputs outputs) const { outputs[0].write(elements.seen()); }
};

/// The elements of an `ExtentList`, or of a short constant of whole numbers.
std::optional<Extents> known_elements(Value value);

}  // namespace fuselet
