// `fuselet run`: a model's answer to one set of inputs, or to each of many files.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "commands/commands.h"
#include "commands/listing.h"
#include "commands/outputs.h"
#include "commands/overwriting.h"
#include "media/labels.h"
#include "report/json.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

/// The classes lie along the last axis whose extent is not 1, since some classifiers end in [1,
/// classes, 1, 1].
std::size_t class_count(const Shape& shape) {
  const auto found = std::find_if(shape.rbegin(), shape.rend(), [](auto n) { return n != 1; });
  return found == shape.rend() ? 1 : *found;
}

/// Lists the best labels for each row of scores.
Json ranking(std::span<const double> values, const std::vector<std::string>& labels) {
  Json rows = Json::array();
  for (; !values.empty(); values = values.subspan(labels.size())) {
    Json& row = rows.emplace_back(Json::array());
    for (const std::size_t index : best_of(values.first(labels.size())))
      row.push_back({{"label", labels[index]}, {"index", index}, {"score", values[index]}});
  }
  return rows;
}

class Runner {
 public:
  Runner(const ModelOptions& model_options, const RunOptions& options)
      : options_(model_options),
        labels_path_(options.labels),
        labels_(labels_path_ ? read_labels(*labels_path_) : Labels()) {}

  [[nodiscard]] std::vector<TensorInfo> inputs() const {
    return inputs_to_feed(model_, options_.signature, options_.inputs);
  }
  [[nodiscard]] Plan plan() const { return latest_plan(session_); }

  /// Throws if saving the outputs in any of `folders` would replace a file that the command reads.
  /// `batch` has the input files that the flags do not name.
  void check_folders(const std::vector<std::string>& folders,
                     const std::vector<std::string>& batch) const {
    ProtectedFiles files(options_, model_);
    if (labels_path_) files.add(*labels_path_, "the labels");
    for (const std::string& file : batch) files.add(file, "the input");
    std::vector<std::string> names;
    for (const TensorInfo& output : model_.outputs(options_.signature))
      names.push_back(output.name);
    for (const std::string& folder : folders) {
      for (const std::string& path : output_paths(folder, names)) files.check(path);
    }
  }

  /// Runs the model on these files, from its initial state unless `--state` carries that on.
  void run(InputOptions files) {
    files.pixels.may_assume_scaling = false;
    const auto tensors = read_inputs(inputs(), files, Missing::refuse);
    if (options_.load.state.empty()) session_.reset();
    outputs_ = session_.run(views_of(tensors), {}, options_.signature);
  }

  void print(const std::optional<std::string>& folder) const {
    const auto paths = folder ? save_outputs(*folder, outputs_) : std::vector<std::string>();
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (folder) note(fmt::format("wrote \"{}\" to {}", outputs_[i].name, paths[i]));
      if (const auto fitted = labels_for(outputs_[i]); fitted.empty()) {
        print_summary(outputs_[i], quantization(i));
      } else {
        print_best_labels(outputs_[i], quantization(i), fitted);
      }
    }
  }

  [[nodiscard]] Json json(const std::optional<std::string>& folder) const {
    const auto paths = folder ? save_outputs(*folder, outputs_) : std::vector<std::string>();
    Json all = Json::object();
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const TensorView& output = outputs_[i];
      Json& entry = all[output.name] = {{"dtype", name_of(output.dtype)}, {"shape", output.shape}};
      if (folder) entry["file"] = paths[i];
      if (const auto fitted = labels_for(output); !fitted.empty()) {
        entry["labels"] = ranking(real_values(output, quantization(i)), fitted);
      } else if (!folder) {
        entry["values"] = real_values(output, quantization(i));
      }
    }
    return all;
  }

  void check_labels() const {
    const auto fits = [&](const TensorView& output) { return !labels_for(output).empty(); };
    if (!labels_path_ || std::ranges::any_of(outputs_, fits)) return;
    const std::size_t last = labels_.rbegin()->first;
    throw Error(fmt::format(
        "{} has {} labels{}, but no output has that many classes", *labels_path_, last + 1,
        last + 1 == labels_.size() ? "" : fmt::format(", going by its highest number, {}", last)));
  }

 private:
  [[nodiscard]] std::vector<std::string> labels_for(const TensorView& output) const {
    return fit_labels(labels_, class_count(output.shape));
  }
  [[nodiscard]] const Quantization& quantization(std::size_t output) const {
    return model_.outputs(options_.signature)[output].quantization;
  }

  const ModelOptions& options_;
  Model model_ = load(options_.path, options_.load);
  Session session_ = options_.session_of(model_);
  std::optional<std::string> labels_path_;
  Labels labels_;
  std::span<const TensorView> outputs_;
};

/// Files that take turns as one input.
struct Batch {
  /// The arguments for all inputs. Each file's path is appended in turn to the one at `position`.
  InputOptions inputs;
  std::size_t position = 0;
  std::vector<std::string> files{};
};

std::optional<Batch> find_batch(const std::vector<TensorInfo>& inputs, const InputOptions& given,
                                const RunOptions& options) {
  Batch batch{given};
  std::vector<std::string>& arguments = batch.inputs.files;
  const auto is_many = [&](const std::string& argument) {
    return stands_for_many(split_argument(inputs, argument).second);
  };
  if (std::ranges::count_if(arguments, is_many) > 1)
    throw Error("only one input can be a folder or a pattern");
  batch.position = std::ranges::find_if(arguments, is_many) - arguments.begin();
  std::vector<std::string> paths = options.many;
  if (batch.position == arguments.size()) {
    if (paths.empty()) return {};
    // Where the shell has expanded `-i *.png`, the flag has taken the first file.
    if (arguments.size() >= inputs.size() && !arguments.empty()) --batch.position;
  }
  if (batch.position < arguments.size()) {
    const auto [name, path] = split_argument(inputs, arguments[batch.position]);
    arguments[batch.position] = name;
    paths.insert(paths.begin(), path);
  } else {
    arguments.emplace_back();
  }
  check_arguments(inputs, batch.inputs);
  for (const std::string& path : paths) {
    const std::vector<std::string> files = list_files(path, options.output_folder);
    batch.files.insert(batch.files.end(), files.begin(), files.end());
  }
  return batch;
}

void run_batch(Runner& runner, const Batch& batch, const ModelOptions& model,
               const RunOptions& options) {
  using Clock = std::chrono::steady_clock;
  const std::vector<std::string>& files = batch.files;
  std::vector<std::string> names;
  for (const std::filesystem::path file : files) names.push_back(file.filename());
  std::vector<std::string> folders;
  if (options.output_folder) {
    for (const std::string& stem : file_stems(names))
      folders.push_back(*options.output_folder + '/' + stem);
    runner.check_folders(folders, files);
  }
  std::size_t failures = 0;
  const Clock::time_point start = Clock::now();
  for (std::size_t i = 0; i < files.size(); ++i) {
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    show_progress(fmt::format(
        "{}/{} files, {} failed{}", i, files.size(), failures,
        i == 0 ? "" : fmt::format(", {:.0f} s left", seconds / i * (files.size() - i))));
    Json line = {{"file", files[i]}};
    InputOptions inputs = batch.inputs;
    inputs.files[batch.position] += files[i];
    try {
      runner.run(std::move(inputs));
    } catch (const UnknownScaling&) {
      // Every picture would fail in the same way.
      throw;
    } catch (const Error& error) {
      const std::string cause = error.what();
      line["error"] = cause;
      note(cause.starts_with(files[i]) ? cause : files[i] + ": " + cause);
      ++failures;
    }
    if (!line.contains("error")) {
      runner.check_labels();
      line["outputs"] = runner.json(folders.empty() ? std::nullopt : std::optional(folders[i]));
      if (model.print_plan) line.update(json_of(runner.plan(), model.print_source));
    }
    show_progress({});
    fmt::print("{}", dump(line, -1));
    if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
  }
  if (!model.print_plan) note_fallbacks(runner.plan().steps);
  if (failures > 0) throw Error(fmt::format("{} of {} files failed", failures, files.size()));
}

}  // namespace

void run(const ModelOptions& model_options, const RunOptions& options) {
  Runner runner(model_options, options);
  if (const auto batch = find_batch(runner.inputs(), model_options.inputs, options))
    return run_batch(runner, *batch, model_options, options);
  if (options.output_folder) runner.check_folders({*options.output_folder}, {});
  runner.run(model_options.inputs);
  if (options.json) {
    Json line = {{"outputs", runner.json(options.output_folder)}};
    if (model_options.print_plan) line.update(json_of(runner.plan(), model_options.print_source));
    fmt::print("{}", dump(line, -1));
  } else {
    runner.print(options.output_folder);
    if (model_options.print_plan) print_plan(runner.plan(), model_options.print_source);
  }
  if (!model_options.print_plan) note_fallbacks(runner.plan().steps);
  runner.check_labels();
}

}  // namespace fuselet::cli
