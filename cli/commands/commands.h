// The subcommands, and what the command line gives them.
#pragma once

#include <fuselet/fuselet.h>

#include <optional>
#include <string>

#include "commands/inputs.h"

namespace fuselet::cli {

/// The options of every subcommand that loads a model.
struct ModelOptions {
  std::string path{};
  LoadOptions load{};
  /// The name of the TFLite signature to run. It is empty for the main graph.
  std::string signature{};
  InputOptions inputs{};
  /// What a `config.json` beside the model states: the names of the classes, and a layout.
  std::vector<std::string> stated_labels{};
  std::string stated_layout{};
  bool print_plan = false;
  bool print_source = false;
  /// The most seconds that a run may take, or 0 for no limit.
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
  /// The picture to draw the answer in.
  std::optional<std::string> draw{};
  /// What the outputs mean, where the model does not tell.
  std::string layout{};
  /// The least score of a box.
  std::optional<double> threshold{};
  /// Files, folders or patterns. The model runs once on each file that they stand for.
  std::vector<std::string> many{};
  bool json = false;
};

struct BenchOptions {
  /// How many runs to time. If it is not given, runs are timed until `seconds` have passed.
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
  /// The backend and settings to compare with, such as "opencl,fast-math".
  std::string against = "reference";
  /// The largest relative L2 error that counts as agreement. The default depends on the model's
  /// types.
  std::optional<double> bound{};
  bool all = false;
  bool json = false;
};

void run(const ModelOptions& model_options, RunOptions options);
void bench(const ModelOptions& model_options, const BenchOptions& options);
void inspect(const ModelOptions& model_options, const InspectOptions& options);
/// Returns whether the two sides agree.
bool compare(const ModelOptions& model_options, const CompareOptions& options);
void tune(const ModelOptions& model_options);
void list_devices();

}  // namespace fuselet::cli
