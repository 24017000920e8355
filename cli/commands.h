// The subcommands, and what the command line gives them.
#pragma once

#include <fuselet/fuselet.h>

#include <optional>
#include <string>

#include "inputs.h"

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
};

struct RunOptions {
  std::optional<std::string> output_folder{};
  std::optional<std::string> labels{};
};

struct BenchOptions {
  /// How many runs to time. Without it, as many as fit in `seconds`.
  std::optional<int> runs{};
  double seconds = 1;
  bool json = false;
  bool profile = false;
};

void run(const ModelOptions& model_options, const RunOptions& options);
void bench(const ModelOptions& model_options, const BenchOptions& options);
void tune(const ModelOptions& model_options);
void list_devices();

}  // namespace fuselet::cli
