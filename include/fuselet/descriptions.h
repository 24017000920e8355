// What a model tells about its inputs, outputs and steps, and a device about itself.
#pragma once

#include <fuselet/tensor.h>

#include <cstdint>
#include <string>
#include <vector>

namespace fuselet {

/// An input or output as the model's file declares it.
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
};

/// One pass over memory in a run.
struct PlanStep {
  /// The file's nodes that the step covers, each as "name (Operator)".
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
