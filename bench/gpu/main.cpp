// Times a model of one float input on the default OpenCL device, in ways that the public interface
// does not offer. Prints a name and a number of milliseconds on each line.
//
//   fuselet_gpu_bench MODEL MEASURE...
//
//   resident   a run whose input is already on the device
//   transfers  an ordinary run
//   unfused    as `resident`, with a kernel for each node
//   ready      from opening the file to the first output, after the driver has started
//   tilings    every tiling of each product, by the device's timers
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>

#include "api/formats.h"
#include "api/state.h"
#include "backends/opencl/opencl_backend.h"

namespace fuselet {
namespace {

double milliseconds_of(FunctionRef<void()> action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

void report(const std::string& name, double milliseconds) {
  std::puts(text("{} {:.5f}", name, milliseconds).c_str());
}

Model load_on(const std::filesystem::path& path, const opencl::Target& target) {
  Module module = import_model(std::make_shared<const MappedFile>(path), path);
  return Model(std::make_shared<const Model::State>(
      std::move(module), PlanOptions{.backends = {make_opencl_backend(target)}, .strict = true},
      1));
}

void measure(const std::filesystem::path& path, const std::string& what, opencl::Target target) {
  require(what == "resident" || what == "transfers" || what == "unfused" || what == "ready" ||
              what == "tilings",
          "there is no measure \"{}\"", what);
  target.keeps_inputs = what == "resident" || what == "unfused";
  target.fuses = what != "unfused";
  target.tunes = what == "tilings";
  target.observer = [](const opencl::ProductShape& shape, const opencl::Tiling& tiling,
                       double seconds) {
    report(text("{}, {} loads: {}:", Shape{shape.count, shape.rows, shape.depth, shape.columns},
                shape.input_loads, tiling),
           seconds * 1e3);
  };
  std::optional<Model> model;
  double ready = milliseconds_of([&] { model = load_on(path, target); });
  if (target.tunes) return;

  const TensorInfo& input = model->inputs()[0];
  std::vector<float> elements(element_count(input.shape));
  std::mt19937 random(1);
  std::ranges::generate(elements,
                        [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  const TensorView view{.dtype = DataType::float32, .shape = input.shape, .data = elements.data()};
  Session session = model->session();
  const auto run = [&] { session.run({&view, 1}); };
  ready += milliseconds_of(run);
  if (what == "ready") return report(what, ready);

  std::vector<double> times;
  for (double total = 0; total < 500 || times.size() < 20; total += times.back())
    times.push_back(milliseconds_of(run));
  std::ranges::sort(times);
  report(what, times[times.size() / 2]);
}

}  // namespace
}  // namespace fuselet

int main(int argc, char** argv) try {
  fuselet::require(argc > 2, "usage: fuselet_gpu_bench MODEL MEASURE...");
  const fuselet::opencl::Target target = fuselet::opencl::target_for({});
  for (int i = 2; i < argc; ++i) fuselet::measure(argv[1], argv[i], target);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
