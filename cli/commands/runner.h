// The model of `fuselet run`, with its latest inputs and outputs.
#pragma once

#include "answers/answer.h"
#include "commands/commands.h"
#include "commands/overwriting.h"
#include "report/json.h"

namespace fuselet::cli {

class Runner {
 public:
  Runner(const ModelOptions& model_options, const RunOptions& options);

  [[nodiscard]] std::vector<TensorInfo> inputs() const {
    return inputs_to_feed(model_, model_options_.signature, model_options_.inputs);
  }
  [[nodiscard]] Plan plan() const { return latest_plan(session_); }

  /// Protects more input files than those that the flags name.
  void protect(const std::vector<std::string>& files);
  /// Throws if saving the outputs there would replace a file that the command reads.
  void check_destination(const std::string& destination) const;

  /// Runs the model on these files, from its initial state unless `--state` carries that on.
  void start(InputOptions files);
  /// Runs it on the next window or frame of a stream. Returns false at the end.
  bool advance();
  /// The input that is a stream, or null.
  [[nodiscard]] const InputFile* stream() const;

  // These save the outputs if there is a `destination`: a folder, or an .npy file for one output.
  void print(const std::optional<std::string>& destination) const;
  /// One line of text for a window of sound.
  void print_window(const std::optional<std::string>& destination) const;
  /// Returns "outputs", and "detections" or "segments" if the answer is one of those.
  [[nodiscard]] Json json(const std::optional<std::string>& destination) const;

  void draw(const std::string& path) const;
  /// Throws if `--labels` suits no output.
  void check_labels() const;

 private:
  void run();
  [[nodiscard]] std::vector<std::string> save(const std::optional<std::string>& destination) const;
  /// A label for each class of an output that is a list of scores, or else none.
  [[nodiscard]] std::vector<std::string> labels_for(std::size_t output) const;
  [[nodiscard]] Labels answer_labels() const;
  /// The first input that is a picture or a video, or null.
  [[nodiscard]] const InputFile* picture() const;

  const ModelOptions& model_options_;
  const RunOptions& options_;
  /// From `--labels`.
  Labels labels_;
  Model model_ = load(model_options_.path, model_options_.load);
  Session session_ = model_options_.session_of(model_);
  ProtectedFiles protected_{model_options_, model_};
  ModelInfo info_ = model_.info();
  /// With the meanings and labels from all sources.
  std::vector<TensorInfo> described_ = model_.outputs(model_options_.signature);
  std::vector<InputFile> files_;
  std::span<const TensorView> outputs_;
  Answer answer_;
  bool has_met_nan_ = false;
};

}  // namespace fuselet::cli
