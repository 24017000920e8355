// What a model tells about its file, its tensors and its steps, and a device about itself.
#pragma once

#include <fuselet/tensor.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fuselet {

/// The model expects `(x - mean) / deviation`, quantised if its input is. For a picture, `x` is a
/// pixel from 0 to 255. Each list has one value, or one for each channel in the input's order.
struct InputScaling {
  std::vector<float> mean{};
  std::vector<float> deviation{};
};

/// A tensor as the model's file declares it.
struct TensorInfo {
  std::string name{};
  /// -1 stands for an extent that the file leaves open.
  Shape shape{};
  DataType dtype = DataType::float32;
  Quantization quantization{};
  /// The axes whose extent may differ from run to run. `shape` has -1 or a default there.
  std::vector<int> dynamic_axes{};
  /// False if the file does not even give the rank. `shape` is then empty.
  bool has_rank = true;
  /// ONNX's names for open extents, such as "batch": none, or one for each axis, perhaps empty.
  std::vector<std::string> axis_names{};
  /// Its position among the tensors of a TFLite subgraph, or else -1.
  int index = -1;
  /// In `ModelInfo::tensors`: the node that computes it. Empty for inputs and constants.
  std::string node{};
  /// Its name within a TFLite subgraph, in place of which a signature has its own.
  std::string inner_name{};
  /// The scaling that the file's metadata states for an input. Both lists are empty if it has none.
  InputScaling scaling{};
  /// True if the metadata states that a picture's channels come as blue, green, red.
  bool is_bgr = false;
  /// What the elements stand for, where the metadata or the operator that makes them tells. It is
  /// empty, or one of the words in docs/models.md, such as "sound", "class_scores" or "yolo".
  std::string meaning{};
  /// The metadata's own words on the tensor.
  std::string description{};
  /// The names of an output's classes, from the metadata.
  std::vector<std::string> labels{};
  /// Of an input that is sound, in hertz. 0 if the metadata does not state it.
  int sample_rate = 0;
};

/// What a file holds, which is known even if it cannot run.
struct ModelInfo {
  /// "tflite", "onnx", or "task" for a bundle of several models. Empty for a model that was built
  /// in code.
  std::string format{};
  /// Of the main graph, without those of a type that `DataType` lacks.
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  /// All of the main graph: inputs and constants, then the others in the order of computing. ONNX
  /// declares no type for those, so they have no rank, and `dtype` says nothing.
  std::vector<TensorInfo> tensors{};
  std::vector<std::string> signatures{};
  /// How often the file uses each operator.
  std::map<std::string, std::int64_t> operators{};
  std::int64_t weight_bytes = 0;
  bool is_quantized = false;
  /// Each operator or feature that keeps the model from loading.
  std::vector<std::string> missing{};
  /// ONNX's "producer_name", "graph_name", "graph_description", "domain", "description" and
  /// "version", where the file gives them, and the pairs that its author added. For TFLite, the
  /// property "subgraph of NAME" is the index of a signature's subgraph, and "subgraphs" is their
  /// count.
  std::map<std::string, std::string> properties{};
  std::map<std::string, std::string> metadata{};
  /// The files that hold an ONNX model's external data, relative to the model's folder.
  std::vector<std::string> external_files{};
  /// As `Model::optional_inputs`.
  std::vector<TensorInfo> optional_inputs{};
  /// The models in a bundle. To choose one, append a slash and its name to the bundle's path.
  std::vector<std::string> bundled_models{};
};

/// Bytes of a session's arena that hold a tensor, from the step that lists them to `last_step`.
struct ArenaBlock {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::size_t last_step = 0;
};

/// One pass over memory in a run.
struct PlanStep {
  /// The file's nodes that the step covers, each as "name (Operator)". Of more than 256, the last.
  std::vector<std::string> nodes{};
  std::string backend{};
  std::string kernel{};
  /// Why the chosen backend refused the step. Empty unless it fell back.
  std::string reason{};
  /// Those of its convolutions and matrix products, by their definitions.
  std::int64_t multiply_adds = 0;
  /// Of the tensors and weights that it reads and writes.
  std::int64_t bytes = 0;
  /// Its time in a profiled run, or else 0.
  double seconds = 0;
  /// The kernel in OpenCL C, if it was generated.
  std::string source{};
  /// The positions of the earlier steps whose results it reads.
  std::vector<std::size_t> follows{};
  std::vector<ArenaBlock> blocks{};
  /// The same in a device's memory, and the weights there that it is the first to use.
  std::vector<ArenaBlock> device_blocks{};
  std::int64_t device_weight_bytes = 0;
};

/// What a run spent before its steps could start.
struct Preparation {
  /// A plan serves a whole family of shapes, and is bound to each new shape of that family.
  std::int64_t plans = 0;
  std::int64_t bindings = 0;
  double planning_seconds = 0;
  double binding_seconds = 0;
  /// A sentence for each open extent that the run's plans need as a fixed number, with the node
  /// that needs it. Each new value of such an extent takes a new plan.
  std::vector<std::string> pins{};
};

/// An OpenCL device.
struct DeviceInfo {
  std::string name{};
  std::string platform{};
  /// The versions of OpenCL and of the driver.
  std::string driver{};
  bool is_gpu = false;
  std::int64_t memory_bytes = 0;
};

}  // namespace fuselet
