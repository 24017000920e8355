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

std::string_view text_of(const flatbuffers::String* stored) {
  return stored != nullptr ? stored->string_view() : std::string_view();
}

std::vector<std::string> lines_of(std::string_view file) {
  if (file.starts_with("\xef\xbb\xbf")) file.remove_prefix(3);
  file = file.substr(0, file.find_last_not_of("\r\n") + 1);
  std::vector<std::string> lines;
  while (!file.empty()) {
    file.remove_prefix(lines.emplace_back(file.substr(0, file.find_first_of("\r\n"))).size());
    file.remove_prefix(std::min<size_t>(file.starts_with("\r\n") ? 2 : 1, file.size()));
  }
  return lines;
}

/// Only corners, as shares of the picture's size, have a word.
std::string_view meaning_of(const schema::BoundingBoxes& boxes) {
  if (boxes.kind() != 1 || boxes.counts_pixels()) return {};
  const Ints order = length(boxes.order()) == 0 ? Ints{0, 1, 2, 3} : numbers(boxes.order());
  if (order == Ints{1, 0, 3, 2}) return "boxes_yxyx";
  return order == Ints{0, 1, 2, 3} ? "boxes_xyxy" : "";
}

/// For the outputs of the operator that decodes and suppresses a detector's boxes.
void describe_detections(const schema::Model& model, const schema::Subgraph& subgraph,
                         std::vector<TensorInfo>& outputs) {
  constexpr std::array meanings{"boxes_yxyx", "box_classes", "box_scores", "box_count"};
  for (int64_t i = length(subgraph.operators()); i-- > 0;) {
    const schema::Operator& op = entry(subgraph.operators(), i, "operator");
    if (length(op.outputs()) != std::ssize(meanings) ||
        operator_name(model, op) != "CUSTOM:TFLite_Detection_PostProcess")
      continue;
    for (size_t position = 0; const int64_t id : numbers(op.outputs())) {
      const auto output = std::ranges::find(outputs, id, &TensorInfo::index);
      if (output != outputs.end()) output->meaning = meanings[position];
      ++position;
    }
    return;
  }
}

}  // namespace

TensorDescriptions::TensorDescriptions(const FilePtr& file)
    : model_(*schema::GetModel(file->bytes().data())) {
  const std::span<const std::byte> stored = metadata_bytes(file);
  copy_.resize(stored.size());
  std::ranges::copy(stored, reinterpret_cast<std::byte*>(copy_.data()));
  const schema::ModelMetadata* metadata = verified_metadata(copy_);
  if (metadata == nullptr) return;
  for (int64_t index = 0;
       index < std::min(length(model_.subgraphs()), length(metadata->subgraphs())); ++index) {
    const auto tie = [&](const auto* ids, const auto* tensors, Stated& to) {
      // Only its position ties a description to a tensor, so a list of another length is of no use.
      if (length(tensors) != length(ids)) return;
      for (int64_t position = 0; const int64_t id : numbers(ids))
        to[{index, id}] = &entry(tensors, position++, "tensor");
    };
    const schema::Subgraph& subgraph = entry(model_.subgraphs(), index, "subgraph");
    const schema::SubgraphMetadata& described = entry(metadata->subgraphs(), index, "subgraph");
    tie(subgraph.inputs(), described.inputs(), inputs_);
    tie(subgraph.outputs(), described.outputs(), outputs_);
  }
  try {
    packed_files_ = archive_entries(file->bytes());
  } catch (const Error&) {
    packed_files_.clear();
  }
}

bool TensorDescriptions::take_room(size_t bytes) {
  if (bytes > room_) return false;
  room_ -= bytes;
  return true;
}

void TensorDescriptions::describe_output(const schema::TensorMetadata& stated, TensorInfo& output) {
  const schema::Content* content = stated.content();
  if (content != nullptr && content->kind_as_Picture() != nullptr) output.meaning = "picture";
  if (content != nullptr && content->kind_as_BoundingBoxes() != nullptr)
    output.meaning = meaning_of(*content->kind_as_BoundingBoxes());
  // The format's own readers find a detector's outputs by these names.
  const std::string_view name = text_of(stated.name());
  if (name == "category") output.meaning = "box_classes";
  if (name == "score" && output.shape.size() == 2) output.meaning = "box_scores";
  if (name == "number of detections") output.meaning = "box_count";
  // Later files of labels are translations of the first.
  for (int64_t i = 0;
       i < length(stated.files()) && output.labels.empty() && take_room(packed_files_.size());
       ++i) {
    const schema::PackedFile& named = entry(stated.files(), i, "file");
    const auto file = std::ranges::find(packed_files_, text_of(named.name()), &ArchiveEntry::name);
    const bool names_axis = named.role() == schema::FileRole::axis_labels;
    if (file == packed_files_.end() || file->is_compressed ||
        (!names_axis && named.role() != schema::FileRole::value_labels))
      continue;
    const std::string_view lines(reinterpret_cast<const char*>(file->bytes.data()),
                                 file->bytes.size());
    if (!take_room(lines.size() * 16)) return;
    output.labels = lines_of(lines);
    if (names_axis) output.meaning = output.meaning == "picture" ? "pixel_scores" : "class_scores";
  }
}

void TensorDescriptions::describe(int64_t subgraph, std::vector<TensorInfo>& inputs,
                                  std::vector<TensorInfo>& outputs) {
  const auto stated_for = [&](const Stated& all,
                              TensorInfo& tensor) -> const schema::TensorMetadata* {
    const auto found = all.find({subgraph, tensor.index});
    if (found == all.end()) return nullptr;
    const std::string_view description = text_of(found->second->description());
    if (take_room(description.size())) tensor.description = description;
    return found->second;
  };
  for (TensorInfo& input : inputs) {
    const schema::TensorMetadata* stated = stated_for(inputs_, input);
    if (stated == nullptr) continue;
    input.scaling = scaling_of(*stated);
    if (stated->content() == nullptr) continue;
    if (stated->content()->kind_as_Picture() != nullptr) input.meaning = "picture";
    if (const schema::Sound* sound = stated->content()->kind_as_Sound()) {
      input.meaning = "sound";
      if (sound->sample_rate() <= 1'000'000)
        input.sample_rate = static_cast<int>(sound->sample_rate());
    }
  }
  for (TensorInfo& output : outputs) {
    if (const schema::TensorMetadata* stated = stated_for(outputs_, output))
      describe_output(*stated, output);
  }
  if (std::ranges::count(outputs, "box_classes", &TensorInfo::meaning) == 0) {
    for (TensorInfo& output : outputs) {
      if (output.meaning == "box_scores") output.meaning.clear();
    }
  }
  if (outputs.size() >= 3 &&
      take_room(length(entry(model_.subgraphs(), subgraph, "subgraph").operators())))
    describe_detections(model_, entry(model_.subgraphs(), subgraph, "subgraph"), outputs);
}

}  // namespace fuselet::tflite
