// What a TFLite file tells about the meaning of its inputs and outputs.
#pragma once

#include <fuselet/descriptions.h>

#include <map>
#include <utility>

#include "import/common/archive.h"
#include "import/tflite/file.h"

namespace fuselet::tflite {

class TensorDescriptions {
 public:
  /// A run does not need the metadata, so damaged metadata is no error: it states nothing.
  explicit TensorDescriptions(const FilePtr& file);
  TensorDescriptions(const TensorDescriptions&) = delete;
  TensorDescriptions& operator=(const TensorDescriptions&) = delete;

  /// Adds to a subgraph's tensors what the metadata states, and what their operators imply.
  void describe(int64_t subgraph, std::vector<TensorInfo>& inputs,
                std::vector<TensorInfo>& outputs);

 private:
  /// By the positions of the subgraph and of its tensor.
  using Stated = std::map<std::pair<int64_t, int64_t>, const schema::TensorMetadata*>;

  void describe_output(const schema::TensorMetadata& stated, TensorInfo& output);
  /// Whether there is room for so many more bytes, which it then takes.
  bool take_room(size_t bytes);

  const schema::Model& model_;
  /// A copy of the metadata is aligned, which the buffer in the file need not be.
  std::vector<uint8_t> copy_;
  Stated inputs_;
  Stated outputs_;
  std::vector<ArchiveEntry> packed_files_;
  /// Many tensors may share one text in a file, so this bounds the memory that their copies take.
  size_t room_ = size_t{64} << 20;
};

}  // namespace fuselet::tflite
