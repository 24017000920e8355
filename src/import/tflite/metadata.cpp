#include "import/tflite/metadata.h"

#include <algorithm>

#include "import/common/scaling.h"

namespace fuselet::tflite {
namespace {

/// Empty if the file has no metadata, or names a buffer that it lacks.
std::span<const std::byte> metadata_bytes(const FilePtr& file) try {
  const schema::Model& model = *schema::GetModel(file->bytes().data());
  for (int64_t i = 0; i < length(model.metadata()); ++i) {
    const schema::NamedBuffer& named = entry(model.metadata(), i, "metadata");
    if (named.name() != nullptr && named.name()->string_view() == "TFLITE_METADATA")
      return buffer_bytes(file, named.buffer());
  }
  return {};
} catch (const Error&) {
  return {};
}

/// Null unless every offset in the metadata stays within it.
const schema::ModelMetadata* verified_metadata(std::span<const uint8_t> bytes) {
  if (bytes.empty()) return nullptr;
  flatbuffers::Verifier verifier = verifier_of(std::as_bytes(bytes));
  if (!verifier.VerifyBuffer<schema::ModelMetadata>("M001")) return nullptr;
  return flatbuffers::GetRoot<schema::ModelMetadata>(bytes.data());
}

InputScaling scaling_of(const schema::TensorMetadata& tensor) {
  for (int64_t i = 0; i < length(tensor.process_units()); ++i) {
    const auto* stated = entry(tensor.process_units(), i, "unit").options_as_MeanAndDeviation();
    if (stated == nullptr) continue;
    if (std::max(length(stated->mean()), length(stated->deviation())) > max_scaled_channels) break;
    return usable_scaling(numbers<float>(stated->mean()), numbers<float>(stated->deviation()));
  }
  return {};
}

}  // namespace

StatedScalings::StatedScalings(const FilePtr& file) {
  const std::span<const std::byte> stored = metadata_bytes(file);
  // A copy is aligned, which the buffer in the file need not be.
  std::vector<uint8_t> copy(stored.size());
  std::ranges::copy(stored, reinterpret_cast<std::byte*>(copy.data()));
  const schema::ModelMetadata* metadata = verified_metadata(copy);
  if (metadata == nullptr) return;
  const auto* subgraphs = schema::GetModel(file->bytes().data())->subgraphs();
  const auto* described = metadata->subgraphs();
  for (int64_t index = 0; index < std::min(length(subgraphs), length(described)); ++index) {
    const auto* ids = entry(subgraphs, index, "subgraph").inputs();
    const auto* inputs = entry(described, index, "subgraph").inputs();
    // Only its position ties a description to an input, so a list of another length is of no use.
    if (length(inputs) != length(ids)) continue;
    for (int64_t position = 0; const int64_t id : numbers(ids))
      scalings_[{index, id}] = scaling_of(entry(inputs, position++, "input"));
  }
}

void StatedScalings::describe(int64_t subgraph, std::vector<TensorInfo>& inputs) const {
  for (TensorInfo& input : inputs) {
    const auto found = scalings_.find({subgraph, input.index});
    if (found != scalings_.end()) input.scaling = found->second;
  }
}

}  // namespace fuselet::tflite
