// The scaling of inputs that a TFLite file states in its metadata.
#pragma once

#include <fuselet/descriptions.h>

#include <map>
#include <utility>

#include "import/tflite/file.h"

namespace fuselet::tflite {

class StatedScalings {
 public:
  /// A run does not need the metadata, so damaged metadata is no error: it states nothing.
  explicit StatedScalings(const FilePtr& file);

  /// Sets the scaling of each of the subgraph's `inputs` that has one.
  void describe(int64_t subgraph, std::vector<TensorInfo>& inputs) const;

 private:
  /// By the positions of the subgraph and of its tensor.
  std::map<std::pair<int64_t, int64_t>, InputScaling> scalings_;
};

}  // namespace fuselet::tflite
