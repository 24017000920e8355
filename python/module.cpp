// The names that `fuselet._core` gives Python. `fuselet/_core.pyi` has their types.
#include <fuselet/fuselet.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "conversions.h"
#include "decoder.h"
#include "descriptions.h"
#include "device_array.h"
#include "frames.h"
#include "functions.h"
#include "session.h"

namespace fuselet::python {
namespace {

using namespace nb::literals;

/// A model with the session that `run` uses. That starts threads, so it is made on first use.
struct LoadedModel {
  Model model;
  /// For pickling: the absolute path or a builder's calls, if any, and the keywords of `load`.
  nb::object origin;
  nb::dict options;
  std::unique_ptr<LockedSession> default_session{};

  nb::dict run(nb::handle inputs, const std::optional<std::string>& signature,
               std::optional<double> timeout, nb::handle out, bool on_device) {
    if (!default_session) default_session = std::make_unique<LockedSession>(model);
    return default_session->run(inputs, signature, timeout, out, on_device);
  }

  void cancel() const {
    if (default_session) default_session->cancel();
  }

  void reset() const {
    if (default_session) default_session->reset();
  }

  /// The arguments of `fuselet._pickling.restore`.
  [[nodiscard]] nb::tuple recipe() const {
    const std::span bytes = model.bytes();
    return nb::make_tuple(bytes.empty() ? origin : nb::bytes(bytes.data(), bytes.size()),
                          options.attr("copy")());
  }

  [[nodiscard]] nb::dict signatures() const {
    nb::dict all;
    for (const std::string& name : model.signatures()) {
      all[to_str(name)] = Signature{model.inputs(name), model.outputs(name)};
    }
    return all;
  }

  [[nodiscard]] std::vector<PlanStep> plan() const {
    if (default_session) {
      if (auto latest = default_session->plan(); !latest.empty()) return latest;
    }
    const WithoutGil released;
    return model.plan();
  }
};

bool is_buffer(nb::handle source) {
  return !PyUnicode_Check(source.ptr()) && PyObject_CheckBuffer(source.ptr()) != 0;
}

std::filesystem::path to_path(nb::handle source) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(source.ptr(), static_cast<void*>(&encoded)) == 0) {
    throw nb::python_error();
  }
  return nb::steal<nb::bytes>(encoded).c_str();
}

/// Calls `use` with a path or a span of bytes, and without the GIL.
template <class Use>
auto with_source(nb::handle source, const Use& use) {
  if (is_buffer(source)) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(source.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
    const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&buffer, PyBuffer_Release);
    const WithoutGil released;
    return use(std::span(static_cast<const std::byte*>(buffer.buf), buffer.len));
  }
  const std::filesystem::path path = to_path(source);
  const WithoutGil released;
  return use(path);
}

LoadOptions load_options(std::string backend, std::optional<int> threads, bool strict,
                         bool fast_math, const DeviceChoice& device, bool tune) {
  if (threads && *threads < 1) {
    throw Error("threads must be at least 1, or None, but is " + std::to_string(*threads));
  }
  return {std::move(backend), threads.value_or(0), strict, fast_math, device_name(device), tune};
}

using LimitChoice = std::optional<std::map<std::string, std::int64_t>>;

Limits to_limits(const LimitChoice& given) {
  Limits limits;
  for (const auto& [name, value] : given.value_or(LimitChoice::value_type{}))
    limits.set(name, value);
  return limits;
}

using FrameChoice = std::optional<std::map<std::string, nb::dict>>;

void set_frames(const FrameChoice& frames, LoadOptions& options) {
  for (const auto& [name, keywords] : frames.value_or(FrameChoice::value_type{}))
    options.frames[name] = to_frame_options(keywords);
}

nb::object copy_of(const FrameChoice& frames) {
  return nb::module_::import_("copy").attr("deepcopy")(frames);
}

/// Those that loading and building share.
nb::dict keywords_of(const LoadOptions& options) {
  nb::dict keywords;
  keywords["backend"] = options.backend;
  if (options.threads > 0) keywords["threads"] = options.threads;
  keywords["strict"] = options.strict;
  keywords["fast_math"] = options.fast_math;
  if (options.half_precision) keywords["half_precision"] = true;
  if (!options.device.empty()) keywords["device"] = options.device;
  return keywords;
}

LoadedModel* load_model(nb::handle source, std::string backend, std::optional<int> threads,
                        bool strict, bool fast_math, const DeviceChoice& device, bool tune,
                        const std::vector<std::string>& extra_outputs,
                        const std::optional<std::map<std::string, Shape>>& input_shapes,
                        const LimitChoice& limits, bool map_files,
                        const std::optional<std::map<std::string, std::string>>& state,
                        std::optional<std::uint64_t> seed, const FrameChoice& frames,
                        nb::handle cache, bool half_precision,
                        std::optional<std::uintptr_t> opencl_context) {
  LoadOptions options = load_options(std::move(backend), threads, strict, fast_math, device, tune);
  options.half_precision = half_precision;
  options.opencl_context = to_handle(opencl_context);
  options.map_files = map_files;
  set_frames(frames, options);
  if (state) options.state = *state;
  if (!cache.is_none()) options.cache = to_path(cache);
  options.seed = seed;
  options.limits = to_limits(limits);
  options.extra_outputs = extra_outputs;
  if (input_shapes) options.input_shapes = *input_shapes;
  Model model = with_source(source, [&](const auto& file) { return load(file, options); });
  nb::dict keywords = keywords_of(options);
  keywords["extra_outputs"] = options.extra_outputs;
  keywords["input_shapes"] = options.input_shapes;
  if (state) keywords["state"] = *state;
  if (seed) keywords["seed"] = *seed;
  if (!cache.is_none()) keywords["cache"] = nb::module_::import_("os.path").attr("abspath")(cache);
  if (frames) keywords["frames"] = copy_of(frames);
  if (limits) keywords["limits"] = *limits;
  nb::object origin = nb::none();
  if (model.bytes().empty()) origin = nb::module_::import_("os.path").attr("abspath")(source);
  return new LoadedModel{std::move(model), origin, keywords};
}

LoadedModel* build_model(const GraphBuilder& builder, nb::tuple calls, std::string backend,
                         std::optional<int> threads, bool strict, bool fast_math,
                         const DeviceChoice& device, bool tune, const LimitChoice& limits,
                         const FrameChoice& frames, bool half_precision) {
  LoadOptions options = load_options(std::move(backend), threads, strict, fast_math, device, tune);
  options.half_precision = half_precision;
  options.limits = to_limits(limits);
  set_frames(frames, options);
  const nb::dict keywords = keywords_of(options);
  if (frames) keywords["frames"] = copy_of(frames);
  if (limits) keywords["limits"] = *limits;
  return new LoadedModel{builder.build(options), std::move(calls), keywords};
}

void open_decoder(LockedDecoder* self, nb::handle source, std::optional<std::int64_t> context,
                  std::optional<int> threads, std::string backend, bool strict, bool fast_math,
                  const DeviceChoice& device, bool tune,
                  const std::optional<std::map<std::string, Shape>>& input_shapes,
                  const LimitChoice& limits, bool map_files, std::optional<std::uint64_t> seed,
                  nb::handle cache, bool half_precision) {
  if (context && *context < 1)
    throw Error("context must be at least 1, or None, but is " + std::to_string(*context));
  LoadOptions options = load_options(std::move(backend), threads, strict, fast_math, device, tune);
  options.map_files = map_files;
  options.limits = to_limits(limits);
  if (input_shapes) options.input_shapes = *input_shapes;
  options.seed = seed;
  options.half_precision = half_precision;
  if (!cache.is_none()) options.cache = to_path(cache);
  const std::filesystem::path path = to_path(source);
  const WithoutGil released;
  new (self) LockedDecoder(Decoder(path, context.value_or(0), options));
}

/// Translators are tried from the latest, so bind a base before what derives from it.
template <class Exception>
nb::handle bind_error(nb::module_& module, const std::string& name, const char* doc,
                      nb::handle base) {
  const nb::object type =
      nb::steal(PyErr_NewExceptionWithDoc(("fuselet." + name).c_str(), doc, base.ptr(), nullptr));
  module.attr(name.c_str()) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& exception, void* python_type) {
        try {
          std::rethrow_exception(exception);
        } catch (const Exception& error) {
          PyErr_SetObject(static_cast<PyObject*>(python_type), to_str(error.what()).ptr());
        }
      },
      type.ptr());
  return type.ptr();
}

void bind_model(nb::module_& module) {
  constexpr const char* run_doc =
      "Runs on a dict of arrays by name, and returns one of new arrays.";

  nb::class_<LockedSession>(module, "Session", "One caller's memory, threads and variables.")
      .def("run", &LockedSession::run, "inputs"_a, "signature"_a = nb::none(), nb::kw_only(),
           "timeout"_a = nb::none(), "out"_a = nb::none(), "on_device"_a = false, run_doc)
      .def("cancel", &LockedSession::cancel, "Stops the run that another thread is in.")
      .def("plan", &LockedSession::plan, "The steps of the latest run. Empty before the first.")
      .def("preparation", &LockedSession::preparation,
           "What the latest run spent on planning and binding.")
      .def("set_profiling", &LockedSession::set_profiling, "on"_a,
           "Whether later runs time each step, for plan() to report.")
      .def("reset", &LockedSession::reset, "Returns the variables to their initial values.");

  nb::class_<LoadedModel>(module, "Model", "A loaded model, which threads may share.")
      .def_prop_ro("inputs", [](const LoadedModel& self) { return self.model.inputs(); })
      .def_prop_ro("outputs", [](const LoadedModel& self) { return self.model.outputs(); })
      .def_prop_ro("optional_inputs",
                   [](const LoadedModel& self) { return self.model.optional_inputs(); })
      .def_prop_ro("signatures", &LoadedModel::signatures)
      .def(
          "info", [](const LoadedModel& self) { return self.model.info(); }, "What its file holds.")
      .def("_recipe", &LoadedModel::recipe)
      .def("run", &LoadedModel::run, "inputs"_a, "signature"_a = nb::none(), nb::kw_only(),
           "timeout"_a = nb::none(), "out"_a = nb::none(), "on_device"_a = false, run_doc)
      .def(
          "output_shapes",
          [](const LoadedModel& self, const std::map<std::string, Shape>& shapes,
             const std::optional<std::string>& signature) {
            const WithoutGil released;
            return self.model.output_shapes(shapes, signature.value_or(""));
          },
          "shapes"_a, "signature"_a = nb::none(),
          "The outputs' shapes for these input shapes, or None if they depend on the data.")
      .def("reset", &LoadedModel::reset, "Returns run()'s variables to their initial values.")
      .def("cancel", &LoadedModel::cancel, "Stops the run() that another thread is in.")
      .def("plan", &LoadedModel::plan, "The steps of the latest run, or for the declared shapes.")
      .def(
          "session", [](const LoadedModel& self) { return new LockedSession(self.model); },
          "A session with its own state, which runs alongside the others.");

  module.def("load", load_model, "path_or_bytes"_a, "backend"_a = "cpu", "threads"_a = nb::none(),
             "strict"_a = false, "fast_math"_a = false, nb::kw_only(), "device"_a = nb::none(),
             "tune"_a = false, "extra_outputs"_a = nb::tuple(), "input_shapes"_a = nb::none(),
             "limits"_a = nb::none(), "map_files"_a = false, "state"_a = nb::none(),
             "seed"_a = nb::none(), "frames"_a = nb::none(), "cache"_a = nb::none(),
             "half_precision"_a = false, "opencl_context"_a = nb::none(),
             "Loads a TFLite or ONNX model.");
  module.def(
      "inspect",
      [](nb::handle source, const LimitChoice& limits) {
        return with_source(source,
                           [&](const auto& file) { return inspect(file, to_limits(limits)); });
      },
      "path_or_bytes"_a, nb::kw_only(), "limits"_a = nb::none(),
      "Describes a model, even one that cannot run.");
  module.def("devices", devices, "The OpenCL devices that can run a model.");
}

}  // namespace
}  // namespace fuselet::python

NB_MODULE(_core, module) {
  using namespace fuselet::python;
  // A model that is still alive at exit, as in a daemon thread, is no fault of the user's.
  nb::set_leak_warnings(false);
  import_numpy();
  watch_interpreter();
  const nb::handle error = bind_error<fuselet::Error>(
      module, "Error", "A fault in a model or an input.", PyExc_RuntimeError);
  bind_error<fuselet::Stopped>(module, "Stopped", "A run was cancelled, or timed out.", error);
  bind_descriptions(module);
  bind_frames(module);
  bind_device_array(module);
  bind_model(module);
  bind_decoder(module).def("__init__", open_decoder, "path"_a, "context"_a = nb::none(),
                           "threads"_a = nb::none(), nb::kw_only(), "backend"_a = "cpu",
                           "strict"_a = false, "fast_math"_a = false, "device"_a = nb::none(),
                           "tune"_a = false, "input_shapes"_a = nb::none(), "limits"_a = nb::none(),
                           "map_files"_a = false, "seed"_a = nb::none(), "cache"_a = nb::none(),
                           "half_precision"_a = false);
  bind_functions(module).def("build", build_model, nb::arg(), nb::arg(), nb::arg().none(),
                             nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
                             nb::arg().none(), nb::arg());
  module.attr("__version__") = to_str(fuselet::version());
  module.def(
      "cpu_tier", [] { return to_str(fuselet::cpu_tier()); },
      "The instruction-set tier that the CPU backend uses here.");
}
