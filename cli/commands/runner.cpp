#include "commands/runner.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "answers/drawing.h"
#include "commands/nan_source.h"
#include "commands/outputs.h"
#include "media/npy.h"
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

Labels numbered(const std::vector<std::string>& names) {
  Labels labels;
  for (const std::string& name : names) labels.emplace(labels.size(), name);
  return labels;
}

/// Suggests the nearest sides that are multiples of 32, which most networks take.
std::string ask_for_sides(const std::string& input, const Placement& placement) {
  Shape shape = placement.chosen_shape;
  for (std::int64_t& side : std::span(shape).subspan(placement.height_axis, 2))
    side = std::max<std::int64_t>((side + 16) / 32, 1) * 32;
  return fmt::format(
      "input \"{}\" took the picture's own size of {} x {}. --shape resizes it to one that the "
      "model takes, such as --shape {}={}",
      input, placement.picture_width, placement.picture_height, input, fmt::join(shape, "x"));
}

}  // namespace

Runner::Runner(const ModelOptions& model_options, const RunOptions& options)
    : model_options_(model_options),
      options_(options),
      labels_(options.labels ? read_labels(*options.labels) : Labels()) {
  if (options.labels) protected_.add(*options.labels, "the labels");
  if (!described_.empty() && described_[0].labels.empty())
    described_[0].labels = model_options.stated_labels;
  if (!options.layout.empty()) {
    apply_layout(described_, options.layout);
  } else if (!model_options.stated_layout.empty() && !described_.empty() &&
             described_[0].name == "logits") {
    apply_layout(described_, model_options.stated_layout);
  }
  if (!options.draw) return;
  protected_.check(*options.draw);
  check_encoding(*options.draw);
  if (!has_answer(described_)) {
    throw Error(
        fmt::format("cannot draw {}: the model does not tell what its outputs mean. Name that with "
                    "--layout, such as pixel_scores for a mask, or picture",
                    *options.draw));
  }
}

void Runner::protect(const std::vector<std::string>& files) {
  for (const std::string& file : files) protected_.add(file, "the input");
}

void Runner::check_destination(const std::string& destination) const {
  if (names_array(destination)) {
    if (described_.size() != 1)
      throw Error(fmt::format("the model has {} outputs, so -o takes a folder, not {}",
                              described_.size(), destination));
    return protected_.check(destination);
  }
  std::vector<std::string> names;
  names.reserve(described_.size());
  for (const TensorInfo& output : described_) names.push_back(output.name);
  for (const std::string& path : output_paths(destination, names)) protected_.check(path);
}

void Runner::start(InputOptions files) {
  PixelOptions& pixels = files.pixels;
  pixels.may_assume_scaling = false;
  // These are the ways in which Ultralytics prepares a picture.
  if (!described_.empty() && described_[0].meaning.starts_with("yolo")) {
    pixels.fit = pixels.fit.value_or(Fit::letterbox);
    pixels.fill = 114;
  } else if (!described_.empty() && described_[0].meaning == "class_scores" &&
             info_.format == "onnx") {
    pixels.fit = pixels.fit.value_or(Fit::crop);
  }
  files_.clear();
  files_ = open_inputs(inputs(), files);
  if (model_options_.load.state.empty()) session_.reset();
  run();
}

bool Runner::advance() {
  bool has_more = stream() != nullptr;
  for (InputFile& file : files_) has_more = has_more && (!file.is_stream() || file.advance());
  if (has_more) run();
  return has_more;
}

const InputFile* Runner::stream() const {
  const auto found = std::ranges::find_if(files_, &InputFile::is_stream);
  return found != files_.end() ? &*found : nullptr;
}

const InputFile* Runner::picture() const {
  const auto found = std::ranges::find_if(
      files_, [](const InputFile& file) { return file.placement() != nullptr; });
  return found != files_.end() ? &*found : nullptr;
}

void Runner::run() {
  std::vector<TensorView> views;
  for (const TensorInfo& input : inputs())
    views.push_back(view_of(files_[views.size()].tensor, input.name));
  const InputFile* const shown = picture();
  try {
    outputs_ = session_.run(views, {}, model_options_.signature);
  } catch (const Stopped&) {
    throw;
  } catch (const Error& error) {
    if (shown == nullptr || shown->placement()->chosen_shape.empty()) throw;
    throw Error(fmt::format("{}\n{}", error.what(),
                            ask_for_sides(views[shown - files_.data()].name, *shown->placement())));
  }
  if (!has_met_nan_ && std::ranges::any_of(outputs_, has_nan)) {
    has_met_nan_ = true;
    note_nan_source(model_options_, model_, views);
  }
  answer_ = {};
  if (shown == nullptr) return;
  std::vector<Output> outputs;
  for (const TensorView& output : outputs_) outputs.push_back({output, described_[outputs.size()]});
  answer_ =
      read_answer(outputs, *shown->placement(), {options_.threshold, info_.format == "tflite"});
}

std::vector<std::string> Runner::save(const std::optional<std::string>& destination) const {
  if (!destination) return {};
  if (!names_array(*destination)) return save_outputs(*destination, outputs_);
  write_npy(*destination, outputs_[0]);
  return {*destination};
}

std::vector<std::string> Runner::labels_for(std::size_t output) const {
  if (answer_.detections || answer_.segments) return {};
  const TensorInfo& info = described_[output];
  const bool has_scores = info.meaning.empty() || info.meaning == "class_scores";
  return fit_labels(options_.labels || !has_scores ? labels_ : numbered(info.labels),
                    class_count(outputs_[output].shape));
}

Labels Runner::answer_labels() const {
  Labels labels = labels_;
  for (const TensorInfo& output : described_) {
    if (labels.empty() && !output.meaning.empty()) labels = numbered(output.labels);
  }
  const bool is_mask = answer_.segments && answer_.segments->class_count == 1;
  if (is_mask && labels.size() < 2)
    return {{0, "background"}, {1, labels.empty() ? "foreground" : labels.begin()->second}};
  // The lists of TensorFlow's detectors start with a placeholder that their classes do not count.
  if (!answer_.detections || name_among(labels, 0) != "???") return labels;
  Labels shifted;
  for (const auto& [number, name] : labels) {
    if (number > 0) shifted[number - 1] = name;
  }
  return shifted;
}

void Runner::print(const std::optional<std::string>& destination) const {
  const std::vector<std::string> paths = save(destination);
  for (std::size_t i = 0; i < paths.size(); ++i)
    note(fmt::format("wrote \"{}\" to {}", outputs_[i].name, paths[i]));
  const Labels labels = answer_labels();
  if (answer_.detections) {
    fmt::print("{} found, with left, top, right and bottom in pixels\n",
               answer_.detections->size());
    for (const auto& [label, score, box] : *answer_.detections)
      fmt::print("  {:8.4f}  {}  [{:.0f}]\n", score, printable(name_among(labels, label)),
                 fmt::join(box, ", "));
  } else if (answer_.segments) {
    fmt::print("shares of the picture\n");
    for (const auto& [label, share] : shares_of(*answer_.segments, *picture()->placement()))
      fmt::print("  {:7.2f}%  {}\n", 100 * share, printable(name_among(labels, label)));
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const bool is_wanted =
        std::ranges::count(model_options_.load.extra_outputs, outputs_[i].name) > 0;
    if ((answer_.detections || answer_.segments) && !is_wanted) continue;
    if (const auto fitted = labels_for(i); fitted.empty()) {
      print_summary(outputs_[i], described_[i].quantization);
    } else {
      print_best_labels(outputs_[i], described_[i].quantization, fitted);
    }
  }
}

void Runner::print_window(const std::optional<std::string>& destination) const {
  std::ignore = save(destination);
  std::string line = fmt::format("{:9.3f} s", stream()->seconds().value_or(0));
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const std::vector<double> values = real_values(outputs_[i], described_[i].quantization);
    const std::vector<std::string> labels = labels_for(i);
    if (!labels.empty() && labels.size() == values.size()) {
      std::vector<std::size_t> best = best_of(values);
      best.resize(std::min<std::size_t>(best.size(), 3));
      for (const std::size_t index : best)
        line += fmt::format("  {:.4f} {}", values[index], labels[index]);
    } else {
      const auto shown = std::span(values).first(std::min<std::size_t>(values.size(), 4));
      line += fmt::format("  {}: {:.6g}{}", outputs_[i].name, fmt::join(shown, " "),
                          shown.size() < values.size() ? " ..." : "");
    }
  }
  fmt::print("{}\n", printable(line));
}

Json Runner::json(const std::optional<std::string>& destination) const {
  const std::vector<std::string> paths = save(destination);
  Json result = Json::object();
  const Labels labels = answer_labels();
  if (answer_.detections) {
    Json& list = result["detections"] = Json::array();
    for (const auto& [label, score, box] : *answer_.detections)
      list.push_back(
          {{"label", name_among(labels, label)}, {"index", label}, {"score", score}, {"box", box}});
  } else if (answer_.segments) {
    Json& list = result["segments"] = Json::array();
    for (const auto& [label, share] : shares_of(*answer_.segments, *picture()->placement()))
      list.push_back({{"label", name_among(labels, label)}, {"index", label}, {"share", share}});
  }
  const bool is_answered = !result.empty();
  Json& all = result["outputs"] = Json::object();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const TensorView& output = outputs_[i];
    Json& entry = all[output.name] = {{"dtype", name_of(output.dtype)}, {"shape", output.shape}};
    if (destination) entry["file"] = paths[i];
    const std::vector<std::string> fitted = labels_for(i);
    if (!fitted.empty())
      entry["labels"] = ranking(real_values(output, described_[i].quantization), fitted);
    const bool is_replaced =
        stream() != nullptr ? is_answered || !fitted.empty() : options_.labels && !fitted.empty();
    if (!destination && !is_replaced)
      entry["values"] = real_values(output, described_[i].quantization);
  }
  return result;
}

void Runner::draw(const std::string& path) const {
  const InputFile* const shown = picture();
  if (shown == nullptr) throw Error(fmt::format("cannot draw {}: no input is a picture", path));
  write_to(path, encode_image(
                     cli::draw(shown->image, answer_, *shown->placement(), answer_labels()), path));
  note(fmt::format("drew {}", path));
}

void Runner::check_labels() const {
  bool fits = answer_.detections || answer_.segments;
  for (std::size_t i = 0; i < outputs_.size(); ++i) fits = fits || !labels_for(i).empty();
  if (!options_.labels || fits) return;
  const std::size_t last = labels_.rbegin()->first;
  throw Error(fmt::format(
      "{} has {} labels{}, but no output has that many classes", *options_.labels, last + 1,
      last + 1 == labels_.size() ? "" : fmt::format(", going by its highest number, {}", last)));
}

}  // namespace fuselet::cli
