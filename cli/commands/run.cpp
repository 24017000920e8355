// `fuselet run`: a model's answer to one set of inputs, to each part of a stream, or to each of
// many files.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <vector>

#include "commands/commands.h"
#include "commands/listing.h"
#include "commands/outputs.h"
#include "commands/runner.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

/// Prints the latest run as a line of JSON, after the keys that `line` has.
void print_json(Json line, const Runner& runner, const ModelOptions& model,
                const std::optional<std::string>& destination) {
  line.update(runner.json(destination));
  if (model.print_plan) line.update(json_of(runner.plan(), model.print_source));
  show_progress({});
  fmt::print("{}", dump(line, -1));
}

void flush_output() {
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
}

/// Prints part `number` of a stream at once, since a reader may be waiting for it.
void print_part(Json line, bool as_json, std::int64_t number, const Runner& runner,
                const ModelOptions& model, std::optional<std::string> folder) {
  if (folder) {
    if (names_array(*folder)) throw Error("a stream has many results, so -o takes a folder");
    *folder += fmt::format("/{:06}", number);
    runner.check_destination(*folder);
  }
  const InputFile& stream = *runner.stream();
  if (as_json || stream.is_video()) {
    const std::optional<double> seconds = stream.seconds();
    line[stream.is_video() ? "frame" : "window"] = number;
    line["seconds"] = seconds ? Json(*seconds) : Json();
    print_json(std::move(line), runner, model, folder);
  } else {
    runner.print_window(folder);
  }
  flush_output();
}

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
    if (names_array(*options.output_folder))
      throw Error("there are many files, so -o takes a folder");
    runner.protect(files);
    for (const std::string& stem : file_stems(names)) {
      // The slash marks it as a folder, even if it is named after an .npy file.
      runner.check_destination(folders.emplace_back(*options.output_folder + '/' + stem + '/'));
    }
  }
  std::size_t failures = 0;
  const Clock::time_point start = Clock::now();
  for (std::size_t i = 0; i < files.size(); ++i) {
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    show_progress(fmt::format(
        "{}/{} files, {} failed{}", i, files.size(), failures,
        i == 0 ? "" : fmt::format(", {:.0f} s left", seconds / i * (files.size() - i))));
    InputOptions inputs = batch.inputs;
    inputs.files[batch.position] += files[i];
    // A fault in this file ends only this file.
    const auto succeeds = [&](const auto& step) {
      try {
        return step();
      } catch (const UnknownScaling&) {
        // Every picture would fail in the same way.
        throw;
      } catch (const Error& error) {
        const std::string cause = error.what();
        note(cause.starts_with(files[i]) ? cause : files[i] + ": " + cause);
        fmt::print("{}", dump({{"file", files[i]}, {"error", cause}}, -1));
        ++failures;
        return false;
      }
    };
    const auto folder = folders.empty() ? std::nullopt : std::optional(folders[i]);
    bool has_result = succeeds([&] {
      runner.start(std::move(inputs));
      return true;
    });
    for (std::int64_t number = 0; has_result;
         ++number, has_result = succeeds([&] { return runner.advance(); })) {
      runner.check_labels();
      const Json line = {{"file", files[i]}};
      runner.stream() != nullptr ? print_part(line, true, number, runner, model, folder)
                                 : print_json(line, runner, model, folder);
    }
    flush_output();
  }
  if (!model.print_plan) note_fallbacks(runner.plan().steps);
  if (failures > 0) throw Error(fmt::format("{} of {} files failed", failures, files.size()));
}

}  // namespace

void run(const ModelOptions& model_options, RunOptions options) {
  if (std::error_code unknown; options.output_folder && names_picture(*options.output_folder) &&
                               !std::filesystem::is_directory(*options.output_folder, unknown)) {
    if (options.draw) throw Error("both -o and --draw name a picture");
    std::swap(options.draw, options.output_folder);
  }
  Runner runner(model_options, options);
  const std::optional<Batch> batch = find_batch(runner.inputs(), model_options.inputs, options);
  if (batch && options.draw) throw Error("--draw takes one picture, given with -i");
  if (batch) return run_batch(runner, *batch, model_options, options);
  if (options.output_folder) runner.check_destination(*options.output_folder);
  runner.start(model_options.inputs);
  if (runner.stream() != nullptr) {
    if (options.draw) throw Error("--draw takes one picture, not a stream");
    runner.check_labels();
    for (std::int64_t number = 0; number == 0 || runner.advance(); ++number)
      print_part(Json::object(), options.json, number, runner, model_options,
                 options.output_folder);
  } else if (options.json) {
    print_json(Json::object(), runner, model_options, options.output_folder);
  } else {
    runner.print(options.output_folder);
  }
  const bool is_text =
      !options.json && (runner.stream() == nullptr || !runner.stream()->is_video());
  if (model_options.print_plan && is_text) print_plan(runner.plan(), model_options.print_source);
  if (options.draw) runner.draw(*options.draw);
  if (!model_options.print_plan) note_fallbacks(runner.plan().steps);
  runner.check_labels();
}

}  // namespace fuselet::cli
