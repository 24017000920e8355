// A model made ready for its devices.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "nnapi/devices.h"
#include "runtime/executor.h"

namespace fuselet::nnapi {

/// The plans for one set of omitted inputs, and the executors that no execution is using.
class Variant {
 public:
  Variant(Module module, PlanOptions options, int threads)
      : program_(std::move(module), std::move(options)), threads_(threads) {}

  [[nodiscard]] size_t function() const { return program_.module().entry_points[0].function; }
  void plan(const TensorTypes& inputs);
  /// Calls `use` with an executor that no other thread is using.
  void with_executor(FunctionRef<void(Executor&)> use);

 private:
  /// Each device appears only once.
  void log_fallbacks(const std::vector<PlanStep>& steps);

  Program program_;
  int threads_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Executor>> idle_;
  std::set<std::string> logged_;
};

struct Compilation {
  /// These throw unless the compilation is finished.
  void require_finished() const;
  [[nodiscard]] const OperandType& operand_type(bool is_output, int64_t index) const;
  /// Throws unless it was created for exactly one device, as timing and timeouts need.
  void require_one_device() const;
  [[nodiscard]] std::shared_ptr<Variant> variant(const std::vector<bool>& omitted) const;

  std::shared_ptr<const Network> network;
  Devices devices;
  bool names_devices = false;
  bool saves_power = false;
  std::string cache;
  Network::State state = Network::open;
  PlanOptions options;

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::vector<bool>, std::shared_ptr<Variant>> variants_;
};

}  // namespace fuselet::nnapi

struct ANeuralNetworksCompilation : std::shared_ptr<fuselet::nnapi::Compilation> {};
