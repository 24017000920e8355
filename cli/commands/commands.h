// The subcommands, and what the command line gives them.
#pragma once

#include <fuselet/fuselet.h>

#include <optional>
#include <string>

#include "commands/inputs.h"

namespace fuselet::cli {

/// What every subcommand takes.
struct ModelOptions {
  std::string path{};
  LoadOptions load{};
  /// Empty for the main graph.
  std::string signature{};
  InputOptions inputs{};
  bool print_plan = false;
  bool print_source = false;
  /// Of each run, in seconds, or 0.
  double timeout = 0;

  [[nodiscard]] Session session_of(const Model& model) const {
    Session session = model.session();
    session.set_timeout(std::chrono::duration<double>(timeout));
    return session;
  }
};

struct RunOptions {
  std::optional<std::string> output_folder{};
  std::optional<std::string> labels{};
  /// Files, folders or patterns, for a run on each file.
  std::vector<std::string> many{};
  bool json = false;
};

struct BenchOptions {
  /// How many runs to time. Without it, as many as fit in `seconds`.
  std::optional<int> runs{};
  double seconds = 1;
  bool json = false;
  bool profile = false;
  /// Files to write the profile to.
  std::optional<std::string> trace{};
  std::optional<std::string> report{};
};

struct InspectOptions {
  bool json = false;
  bool tensors = false;
};

struct CompareOptions {
  /// The other side, such as "opencl,fast-math".
  std::string against = "reference";
  /// Of the relative L2 error. By default, what suits the model's types.
  std::optional<double> bound{};
  bool all = false;
  bool json = false;
};

void run(const ModelOptions& model_options, const RunOptions& options);
void bench(const ModelOptions& model_options, const BenchOptions& options);
void inspect(const ModelOptions& model_options, const InspectOptions& options);
/// Returns whether the two sides agree.
bool compare(const ModelOptions& model_options, const CompareOptions& options);
void tune(const ModelOptions& model_options);
void list_devices();

}  // namespace fuselet::cli
