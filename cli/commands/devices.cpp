// `fuselet devices` and `fuselet tune`.
#include <fmt/format.h>

#include <algorithm>

#include "commands/commands.h"
#include "commands/open_extents.h"
#include "report/profile.h"
#include "report/text.h"
#include "terminal.h"

namespace fuselet::cli {
namespace {

/// Returns the total time of a run's steps, as the device's timers measure it.
double milliseconds_of(const ModelOptions& options) {
  const Model model = load(options.path, options.load);
  const auto inputs =
      read_inputs(model.inputs(options.signature), options.inputs, Missing::generate);
  Session session = options.session_of(model);
  const auto run = [&] { return session.run(views_of(inputs), {}, options.signature); };
  run_or_ask_for_shapes(unshaped_inputs(model.inputs(options.signature), options.inputs), session,
                        run);
  const Profile profile = take_profile(session, run, 15);
  if (options.print_plan) print_plan(latest_plan(session), options.print_source);
  return profile.seconds * 1e3;
}

}  // namespace

void list_devices() {
  const std::vector<DeviceInfo> all = devices();
  if (all.empty()) {
    throw Error(
        "there is no OpenCL device. Install the package ocl-icd-libopencl1 and your GPU's OpenCL "
        "driver, or pocl-opencl-icd to run OpenCL on the CPU");
  }
  const auto gpu = std::ranges::find_if(all, &DeviceInfo::is_gpu);
  const DeviceInfo& usual = gpu != all.end() ? *gpu : all[0];
  for (int number = 0; const DeviceInfo& device : all) {
    fmt::print("{}  {}{}\n   {}, {} MiB, {}, {}\n", number++, printable(device.name),
               &device == &usual ? "  (default)" : "", device.is_gpu ? "GPU" : "not a GPU",
               device.memory_bytes >> 20, printable(device.platform), printable(device.driver));
  }
}

void tune(const ModelOptions& model_options) {
  ModelOptions before = model_options;
  before.print_plan = false;
  ModelOptions after = model_options;
  after.load.tune = true;
  const double usual = milliseconds_of(before);
  note("timing other tilings, which can take minutes");
  const double tuned = milliseconds_of(after);
  fmt::print("steps before  {:.3f} ms\nsteps after   {:.3f} ms\n", usual, tuned);
}

}  // namespace fuselet::cli
