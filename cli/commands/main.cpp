// The command line of `fuselet`.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <new>
#include <string>

#include "commands/commands.h"
#include "commands/model_folder.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

constexpr int failure = 1;
constexpr int usage_error = 2;
constexpr int sides_differ = 3;

void add_model_options(CLI::App& command, ModelOptions& options) {
  command.add_option("MODEL", options.path, "A TFLite or ONNX file, or a Hugging Face folder")
      ->type_name("")
      ->required();
  command
      .add_option(
          "-i,--input", options.inputs.files,
          "An array, picture, sound or Y4M video, or - for a pipe; repeat it for each input")
      ->option_text("[NAME=]FILE")
      ->allow_extra_args(false);
  command
      .add_option("--shape", options.inputs.shapes,
                  "The shape of an input that has open extents; repeat it for each")
      ->option_text("[NAME=]1x3x320x320")
      ->allow_extra_args(false);
  command.add_option("--signature", options.signature, "Run this signature of a TFLite file")
      ->option_text("NAME");
  InputScaling& scaling = options.inputs.pixels.flags;
  command
      .add_option("--mean", scaling.mean,
                  "Subtracted from pixels of 0 to 255: one value, or one per channel")
      ->option_text("M")
      ->delimiter(',');
  command
      .add_option("--std", scaling.deviation,
                  "Then divides them. Both default to what the model's file states")
      ->option_text("S")
      ->delimiter(',');
  PixelOptions& pixels = options.inputs.pixels;
  command.add_flag("--bgr", pixels.bgr, "The model takes blue, green, red");
  const auto set_fit = [&pixels](const std::string& name) {
    pixels.fit = name == "stretch" ? Fit::stretch : (name == "crop" ? Fit::crop : Fit::letterbox);
  };
  command
      .add_option_function<std::string>(
          "--fit", set_fit, "How a picture meets other proportions: stretch, crop or letterbox")
      ->option_text("F")
      ->check(CLI::IsMember({"stretch", "crop", "letterbox"}));
  command.add_flag("--bt709", pixels.is_bt709, "A video's colours follow BT.709, and not BT.601");
  command
      .add_option("--rate", options.inputs.sound.rate,
                  "The model's rate for sound, if it states none (default 16000)")
      ->option_text("HZ")
      ->check(CLI::Range(1000, 1'000'000));
  command.add_option("--backend", options.load.backend, "cpu (default), opencl or reference")
      ->option_text("B");
  command
      .add_option(
          "--device", options.load.device,
          "For opencl, which it implies: a number from `fuselet devices`, or part of a name")
      ->option_text("D");
  command.add_option("--threads", options.load.threads, "Default: the cores that it may use")
      ->option_text("N")
      ->check(CLI::Range(1, 1 << 16));
  command.add_flag("--strict", options.load.strict, "Fail if a step falls back to another backend");
  command.add_flag("--fast-math", options.load.fast_math,
                   "Allow products in fp16 or bf16, and the FFT for large windows");
  command.add_flag("--half-precision", options.load.half_precision,
                   "Allow products and their sums in fp16, on Arm cores and GPUs that have it");
  command.add_option_function<std::uint64_t>(
      "--seed", [&options](std::uint64_t seed) { options.load.seed = seed; },
      "Makes the model's random operators draw the same numbers in every run");
  command.add_flag("--map-files", options.load.map_files,
                   "For read-only storage: map the model's files in place of copying them");
  command
      .add_option_function<std::string>(
          "--cache", [&options](const std::string& folder) { options.load.cache = folder; },
          "Store packed weights here, for later loads to map")
      ->option_text("DIR");
  command.add_option("--timeout", options.timeout, "Stop a run that takes longer")
      ->option_text("S")
      ->check(CLI::PositiveNumber);
  using Settings = std::vector<std::pair<std::string, std::int64_t>>;
  const auto set_limits = [&](const Settings& settings) {
    for (const auto& [name, value] : settings) options.load.limits.set(name, value);
  };
  command
      .add_option_function<Settings>(
          "--limit", set_limits,
          "Set max_rank, max_nodes, max_nesting, max_folded_bytes or max_memory_bytes")
      ->option_text("NAME=N")
      ->delimiter('=')
      ->allow_extra_args(false);
  command.add_flag("--plan", options.print_plan, "Also print the fused steps, and where each ran");
  command.add_flag("--source", options.print_source,
                   "The same, with each generated kernel's source");
  command.parse_complete_callback([&] {
    options.print_plan |= options.print_source;
    read_model_folder(options);
    const bool needs_device = !options.load.device.empty() || command.get_name() == "tune";
    if (needs_device && command.count("--backend") == 0) options.load.backend = "opencl";
  });
}

void add_state_option(CLI::App& command, ModelOptions& options) {
  const auto add_pairs = [&](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const std::size_t equals = pair.find('=');
      if (equals == std::string::npos)
        throw CLI::ValidationError("--state", "it takes INPUT=OUTPUT, not " + pair);
      const std::string input = pair.substr(0, equals);
      if (!options.load.state.emplace(input, pair.substr(equals + 1)).second)
        throw CLI::ValidationError("--state", "the input " + input + " is given twice");
    }
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--state", add_pairs,
          "Feed an output to an input of the next run; repeat it for each pair")
      ->option_text("INPUT=OUTPUT")
      ->allow_extra_args(false);
}

CLI::App* add_run(CLI::App& app, ModelOptions& model, RunOptions& options) {
  CLI::App* command =
      app.add_subcommand("run", "Run a model on one input or many, and print its outputs");
  add_model_options(*command, model);
  add_state_option(*command, model);
  command
      ->add_option("FILES", options.many,
                   "Files, folders or patterns: a run and a line of JSON for each file")
      ->type_name("");
  command->add_flag("--json", options.json, "Print JSON for a single run too");
  command
      ->add_option("--tensor", model.load.extra_outputs,
                   "Also give this inner tensor; repeat it for each")
      ->option_text("NAME")
      ->allow_extra_args(false);
  command->add_option("-o,--output", options.output_folder, "Write an .npy file per output here")
      ->option_text("DIR");
  command->add_option("--labels", options.labels, "The names of the classes")->option_text("FILE");
  command->add_option("--draw", options.draw, "Paint the boxes, the mask or the output picture")
      ->option_text("FILE");
  command
      ->add_option("--layout", options.layout,
                   "What the outputs mean, if the model does not tell:\nssd, yolo, yolo_v5, "
                   "yolo_nms, detr, pixel_scores or picture")
      ->option_text("L")
      ->check(
          CLI::IsMember({"ssd", "yolo", "yolo_v5", "yolo_nms", "detr", "pixel_scores", "picture"}));
  command
      ->add_option("--threshold", options.threshold,
                   "The least score of a box (default 0.25 for YOLO, or else 0.5)")
      ->option_text("T")
      ->check(CLI::Range(0.0, 1.0));
  return command->footer(
      "Examples:\n  fuselet run mobilenet.tflite -i cat.jpg --labels labels.txt\n"
      "  fuselet run yolo11n.onnx -i street.jpg --draw boxes.png\n"
      "  fuselet run mobilenet.tflite -i photos/ --labels labels.txt > answers.jsonl");
}

CLI::App* add_bench(CLI::App& app, ModelOptions& model, BenchOptions& options) {
  CLI::App* command = app.add_subcommand("bench", "Measure a model's latency and memory");
  add_model_options(*command, model);
  add_state_option(*command, model);
  CLI::Option* runs = command->add_option("--runs", options.runs, "Time this many runs")
                          ->option_text("N")
                          ->check(CLI::Range(1, 100'000'000));
  command->add_option("--seconds", options.seconds, "Or time runs for this long (default 1)")
      ->option_text("S")
      ->check(CLI::Range(0.0, 86400.0))
      ->excludes(runs);
  command->add_flag("--profile", options.profile, "Then time each step");
  command->add_option("--trace", options.trace, "Write the steps' times as a trace for Perfetto")
      ->option_text("FILE");
  command
      ->add_option("--report", options.report,
                   "Write a page with the graph, times, roofline and memory")
      ->option_text("FILE");
  command->add_flag("--json", options.json, "Print JSON");
  return command->footer(
      "An input without a file gets seeded random values. An extent in --shape may be a range,\n"
      "such as 100..400 or 160..320:32 with a step: each run then has a new shape.\n\n"
      "Examples:\n  fuselet bench mobilenet.tflite --threads 1 --report out.html\n"
      "  fuselet bench ocr.onnx --shape 1x3x48x100..400");
}

CLI::App* add_inspect(CLI::App& app, ModelOptions& model, InspectOptions& options) {
  CLI::App* command = app.add_subcommand(
      "inspect", "Describe a model and its plan, or list what it needs and we lack");
  add_model_options(*command, model);
  command->add_flag("--tensors", options.tensors, "Also list the inner tensors");
  command->add_flag("--json", options.json, "Print JSON");
  return command->footer("Example:\n  fuselet inspect mobilenet.tflite");
}

CLI::App* add_compare(CLI::App& app, ModelOptions& model, CompareOptions& options) {
  CLI::App* command = app.add_subcommand(
      "compare", "Name the first tensor in which two backends or settings differ");
  add_model_options(*command, model);
  command
      ->add_option("--against", options.against,
                   "The other side: a backend, fast-math, device=D and threads=N,\n"
                   "with commas between (default reference)")
      ->option_text("LIST");
  command
      ->add_option(
          "--bound", options.bound,
          "Of the relative L2 error (default 1e-4, or 1e-2 for float16, 0.05 if quantised)")
      ->option_text("E")
      ->check(CLI::NonNegativeNumber);
  command->add_flag("--all", options.all, "List each tensor's error");
  command->add_flag("--json", options.json, "Print JSON");
  return command->footer(
      "An input without a file gets seeded random values. The exit status is 3 if the sides "
      "differ.\n\n"
      "Example:\n  fuselet compare mobilenet.tflite -i cat.jpg --backend opencl --against cpu");
}

CLI::App* add_tune(CLI::App& app, ModelOptions& model) {
  CLI::App* command = app.add_subcommand(
      "tune", "Search for a model's best tilings on an OpenCL device, and store them");
  add_model_options(*command, model);
  return command->footer("Later loads use them.\n\nExample:\n  fuselet tune mobilenet.tflite");
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Runs TFLite and ONNX models.", "fuselet");
  app.set_version_flag("--version",
                       "fuselet " + std::string(version()) + " (" + std::string(cpu_tier()) + ")");
  app.require_subcommand(0, 1);
  app.footer("Example:\n  fuselet inspect mobilenet.tflite");
  ModelOptions model;
  RunOptions run_options;
  BenchOptions bench_options;
  InspectOptions inspect_options;
  CompareOptions compare_options;
  int status = 0;
  add_run(app, model, run_options)->callback([&] { run(model, run_options); });
  add_bench(app, model, bench_options)->callback([&] { bench(model, bench_options); });
  add_inspect(app, model, inspect_options)->callback([&] { inspect(model, inspect_options); });
  add_compare(app, model, compare_options)->callback([&] {
    if (!compare(model, compare_options)) status = sides_differ;
  });
  add_tune(app, model)->callback([&] { tune(model); });
  app.add_subcommand("devices", "List the OpenCL devices")
      ->footer("Example:\n  fuselet devices")
      ->callback(list_devices);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : usage_error;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return usage_error;
  }
  if (std::fflush(stdout) != 0) throw Error("cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace fuselet::cli

int main(int argc, char** argv) {
  try {
    return fuselet::cli::run_command_line(argc, argv);
  } catch (const std::bad_alloc&) {
    fuselet::cli::note("error: out of memory");
  } catch (const std::exception& error) {
    std::fflush(stdout);
    fuselet::cli::note(std::string("error: ") + error.what());
  }
  return fuselet::cli::failure;
}
