// What a TFLite model keeps between runs: resource variables, and tensors marked as variable.
#pragma once

#include <map>

#include "graph/module.h"
#include "import/tflite/options.h"

namespace fuselet::tflite {

class Variables {
 public:
  /// Finds and numbers the variables of all subgraphs.
  explicit Variables(const schema::Model& model);

  [[nodiscard]] size_t size() const { return initial_.size(); }

  /// The variable that a VAR_HANDLE operator names.
  [[nodiscard]] size_t of_handle(OptionsReader& options) const;
  /// The variable that a tensor is, if any.
  [[nodiscard]] std::optional<size_t> of_tensor(const schema::Tensor& tensor) const;

  /// Says that a variable is read as `tensor`, which gives it a type and a value to start from.
  void note_read(size_t variable, const Local& tensor);
  /// The constant that a variable is until it is assigned: its stored elements, or else zeros.
  [[nodiscard]] Local initial(size_t variable) const;

 private:
  std::map<std::pair<std::string, std::string>, size_t> names_;
  std::map<const schema::Tensor*, size_t> tensors_;
  std::vector<std::optional<Local>> initial_;
};

}  // namespace fuselet::tflite
