// Inputs whose open extents the command line does not give. The commands take each such extent as
// 1, at which a valid model need not work.
#pragma once

#include <fuselet/fuselet.h>

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace fuselet::cli {

/// Returns a sentence that names these inputs and asks for `--shape`.
std::string ask_for_shapes(const std::vector<TensorInfo>& unshaped);

/// Calls `run`, which runs `session` and returns the outputs. If some inputs are `unshaped`, and
/// the run fails or has nothing to compute, the error asks for `--shape`.
void run_or_ask_for_shapes(const std::vector<TensorInfo>& unshaped, const Session& session,
                           const std::function<std::span<const TensorView>()>& run);

/// Whether the input leaves more open than the size of a batch, which is the first of several axes.
bool is_open_beyond_batch(const TensorInfo& input);

/// The outcome of planning a model whose open extents may have to be guessed.
struct TrialPlan {
  std::vector<PlanStep> steps{};
  /// The inputs' shapes for which `steps` were planned. Inputs of a fixed shape may be left out.
  std::map<std::string, Shape> shapes{};
  /// Why there are no steps. It is empty if planning succeeded.
  std::string failure{};
  /// True if the failure depends on the guessed extents, and so need not be a fault of the model.
  bool needs_shape = false;
};

/// Plans with the `given` shapes, and 1 for the open extents of the `unshaped` inputs. If that
/// fails or gives no steps, it tries a few larger extents.
TrialPlan plan_by_trial(const Model& model, const std::string& signature,
                        const std::map<std::string, Shape>& given,
                        const std::vector<TensorInfo>& unshaped);

}  // namespace fuselet::cli
