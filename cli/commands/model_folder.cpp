#include "commands/model_folder.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "terminal.h"

namespace fuselet::cli {
namespace {

using Config = nlohmann::json;

/// A number, or a list of them.
std::vector<float> stated_numbers(const Config& config, const char* key, float usual) {
  const Config value = config.value(key, Config(usual));
  return value.is_array() ? value.get<std::vector<float>>() : std::vector{value.get<float>()};
}

/// A height and a width from a number or an object. Empty if it gives only a bound.
Shape stated_size(const Config& size) {
  if (size.is_number()) return {size, size};
  return size.contains("height") ? Shape{size.at("height"), size.at("width")} : Shape{};
}

void read_picture_settings(const Config& config, PixelOptions& pixels) {
  const bool normalizes = config.value("do_normalize", config.contains("image_mean"));
  InputScaling scaling{{0, 0, 0}, {1}};
  if (normalizes)
    scaling = {stated_numbers(config, "image_mean", 0.5F),
               stated_numbers(config, "image_std", 0.5F)};
  const float range =
      config.value("do_rescale", true) ? 1 / config.value("rescale_factor", 1 / 255.0F) : 1;
  for (float& value : scaling.mean) value *= range;
  for (float& value : scaling.deviation) value *= range;
  pixels.scaling = scaling;
  pixels.bgr |= config.value("do_flip_channel_order", false);

  const Config size = config.value("size", Config());
  pixels.size = stated_size(size);
  const std::int64_t shortest =
      size.is_number() ? size.get<std::int64_t>()
                       : (size.contains("shortest_edge") ? size.value("shortest_edge", 0) : 0);
  float kept_share = 0;
  if (config.value("do_center_crop", false) && config.contains("crop_size")) {
    const Shape crop = stated_size(config["crop_size"]);
    const std::int64_t side = pixels.size.empty() ? shortest : pixels.size[0];
    if (!crop.empty() && side > 0)
      kept_share = static_cast<float>(crop[0]) / static_cast<float>(side);
    pixels.size = crop;
  } else if (shortest > 0 && !size.contains("longest_edge") && !config.contains("max_size")) {
    // ConvNeXt's processor, which ResNets share, crops below a size of 384.
    if (shortest < 384 && config.value("crop_pct", Config()).is_number())
      kept_share = config["crop_pct"];
    pixels.size = {shortest, shortest};
  }
  if (kept_share > 0 && !pixels.fit) {
    pixels.fit = Fit::crop;
    pixels.kept_share = kept_share;
  }
}

void read_preprocessing(const Config& config, ModelOptions& options) {
  if (config.contains("sampling_rate")) {
    SoundOptions& sound = options.inputs.sound;
    if (sound.rate == 0)
      sound.rate = std::clamp(config["sampling_rate"].get<int>(), 1000, 1'000'000);
    sound.standardizes = config.value("do_normalize", false);
  } else if (config.contains("image_mean") || config.contains("do_rescale") ||
             config.contains("image_processor_type")) {
    read_picture_settings(config, options.inputs.pixels);
  }
}

void read_classes(const Config& config, ModelOptions& options) {
  const Config names = config.value("id2label", Config::object());
  std::vector<std::string> labels;
  labels.reserve(names.size());
  for (std::size_t number = 0; number < names.size(); ++number)
    labels.push_back(names.value(std::to_string(number), fmt::format("class {}", number)));
  options.stated_labels = std::move(labels);
  for (const std::string& architecture :
       config.value("architectures", std::vector<std::string>())) {
    if (architecture.ends_with("ForSemanticSegmentation")) options.stated_layout = "pixel_scores";
    if (architecture.ends_with("ForObjectDetection")) options.stated_layout = "detr";
  }
}

/// A file of that name may well belong to something else, so one that makes no sense is passed
/// over.
void read_config(const std::filesystem::path& path, ModelOptions& options,
                 void (*use)(const Config&, ModelOptions&)) try {
  if (std::error_code unknown; !is_regular_file(path, unknown)) return;
  constexpr int deepest = 16;
  const auto is_shallow = [](int depth, Config::parse_event_t /*event*/, const Config& /*value*/) {
    return depth < deepest;
  };
  ModelOptions changed = options;
  use(Config::parse(read_file(path), is_shallow), changed);
  options = std::move(changed);
} catch (const std::exception& error) {
  note(fmt::format("{} is passed over: {}", path.string(), error.what()));
}

}  // namespace

void read_model_folder(ModelOptions& options) {
  std::error_code unknown;
  for (const std::filesystem::path given = options.path;
       const char* name : {"onnx/model.onnx", "model.onnx"}) {
    if (is_regular_file(given / name, unknown)) options.path = given / name;
  }
  std::filesystem::path folder =
      std::filesystem::absolute(options.path, unknown).lexically_normal().parent_path();
  if (folder.filename() == "onnx" && !exists(folder / "config.json", unknown) &&
      !exists(folder / "preprocessor_config.json", unknown))
    folder = folder.parent_path();
  read_config(folder / "preprocessor_config.json", options, read_preprocessing);
  read_config(folder / "config.json", options, read_classes);
}

}  // namespace fuselet::cli
