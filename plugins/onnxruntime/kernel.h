// One part of the host's graph, loaded as a model. The host may run it on several threads at once.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>

#include "common/settings.h"
#include "onnxruntime/writer.h"

namespace fuselet::plugin::ort {

class Kernel : public OrtNodeComputeInfo {
 public:
  /// `fused` is the node that stands for `graph` in the host. The host may free both afterwards,
  /// and the weights too.
  Kernel(const Host& host, const Settings& settings, const OrtGraph* graph, const OrtNode* fused);

 private:
  /// The host passes an optional input in each run, without saying whether that is its default.
  struct Default {
    [[nodiscard]] bool is(std::span<const std::byte> bytes, const Shape& given);

    Shape shape;
    std::size_t digest = 0;
    /// Where the host kept it at load, and whether a run has found it there too.
    const std::byte* address = nullptr;
    std::atomic<bool> is_kept_there = false;
  };

  struct Input {
    std::string name;
    /// Among the fused node's inputs.
    std::size_t position = 0;
    std::unique_ptr<Default> initial{};
  };

  /// What one run at a time uses.
  struct Runner {
    Session session;
    std::vector<TensorView> inputs{};
  };

  Kernel(const Host& host, const Settings& settings, const OrtGraph* graph, const OrtNode* fused,
         const Subgraph& part);
  void run(OrtKernelContext* context);
  void run(OrtKernelContext* context, Runner& runner);

  const Host& host_;
  Model model_;
  std::deque<Input> inputs_;
  std::vector<std::optional<DataType>> output_types_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Runner>> idle_;
};

}  // namespace fuselet::plugin::ort
