// The names that `fuselet._core` gives Python. `fuselet/_core.pyi` has their types.
#include <fuselet/fuselet.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include "conversions.h"
#include "functions.h"
#include "session.h"

namespace fuselet::python {
namespace {

using namespace nb::literals;

struct Signature {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
};

/// A model with the session that `run` uses. That starts threads, so it is made on first use.
struct LoadedModel {
  Model model;
  std::unique_ptr<LockedSession> default_session{};

  nb::dict run(nb::handle inputs, const std::optional<std::string>& signature) {
    if (!default_session) default_session = std::make_unique<LockedSession>(model);
    return default_session->run(inputs, signature);
  }

  void reset() const {
    if (default_session) default_session->reset();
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
    const nb::gil_scoped_release released;
    return model.plan();
  }
};

Model load_path(nb::handle source, const LoadOptions& options) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(source.ptr(), static_cast<void*>(&encoded)) == 0) {
    throw nb::python_error();
  }
  const std::filesystem::path path = nb::steal<nb::bytes>(encoded).c_str();
  const nb::gil_scoped_release released;
  return load(path, options);
}

Model load_buffer(nb::handle source, const LoadOptions& options) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(source.ptr(), &buffer, PyBUF_SIMPLE) != 0) throw nb::python_error();
  const std::unique_ptr<Py_buffer, decltype(&PyBuffer_Release)> held(&buffer, PyBuffer_Release);
  const nb::gil_scoped_release released;
  return load(std::span(static_cast<const std::byte*>(buffer.buf), buffer.len), options);
}

using DeviceChoice = std::optional<std::variant<int, std::string>>;

LoadOptions load_options(std::string backend, std::optional<int> threads, bool strict,
                         bool fast_math, const DeviceChoice& device, bool tune) {
  if (threads && *threads < 1) {
    throw Error("threads must be at least 1, or None, but is " + std::to_string(*threads));
  }
  LoadOptions options{std::move(backend), threads.value_or(0), strict, fast_math, {}, tune};
  if (device) {
    const int* number = std::get_if<int>(&*device);
    options.device = number != nullptr ? std::to_string(*number) : std::get<std::string>(*device);
  }
  return options;
}

LoadedModel* load_model(nb::handle source, std::string backend, std::optional<int> threads,
                        bool strict, bool fast_math, const DeviceChoice& device, bool tune) {
  const LoadOptions options =
      load_options(std::move(backend), threads, strict, fast_math, device, tune);
  const bool is_buffer = !PyUnicode_Check(source.ptr()) && PyObject_CheckBuffer(source.ptr()) != 0;
  return new LoadedModel{is_buffer ? load_buffer(source, options) : load_path(source, options)};
}

LoadedModel* build_model(const GraphBuilder& builder, std::string backend,
                         std::optional<int> threads, bool strict, bool fast_math,
                         const DeviceChoice& device, bool tune) {
  return new LoadedModel{
      builder.build(load_options(std::move(backend), threads, strict, fast_math, device, tune))};
}

template <class T>
nb::tuple to_tuple(const std::vector<T>& values) {
  return nb::tuple(nb::cast(values));
}

/// A `__repr__` that shows the named attributes.
template <class... Names>
auto repr_of(Names... names) {
  return [=](nb::handle self) {
    nb::list fields;
    (fields.append(nb::str("{}={!r}").format(names, self.attr(names))), ...);
    return nb::str("{}({})").format(self.type().attr("__name__"),
                                    nb::str(", ").attr("join")(fields));
  };
}

void bind_error(nb::module_& module) {
  const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
      "fuselet.Error", "A fault in a model or an input.", PyExc_RuntimeError, nullptr));
  module.attr("Error") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& exception, void* python_type) {
        try {
          std::rethrow_exception(exception);
        } catch (const Error& error) {
          PyErr_SetObject(static_cast<PyObject*>(python_type), to_str(error.what()).ptr());
        }
      },
      type.ptr());
}

void bind_descriptions(nb::module_& module) {
  nb::class_<Quantization>(module, "Quantization", "real = scale * (stored - zero_point)")
      .def_prop_ro("scales", [](const Quantization& self) { return to_tuple(self.scales); })
      .def_prop_ro("zero_points",
                   [](const Quantization& self) { return to_tuple(self.zero_points); })
      .def_ro("axis", &Quantization::axis)
      .def("__repr__", repr_of("scales", "zero_points", "axis"));

  nb::class_<TensorInfo>(module, "TensorInfo", "An input or output as the file declares it.")
      .def_prop_ro("name", [](const TensorInfo& self) { return to_str(self.name); })
      .def_prop_ro("shape", [](const TensorInfo& self) { return to_tuple(self.shape); })
      .def_prop_ro("dtype", [](const TensorInfo& self) { return to_dtype(self.dtype); })
      .def_prop_ro("quantization",
                   [](const TensorInfo& self) {
                     return self.quantization.scales.empty() ? nullptr : &self.quantization;
                   })
      .def_prop_ro("dynamic_axes",
                   [](const TensorInfo& self) { return to_tuple(self.dynamic_axes); })
      .def_ro("has_rank", &TensorInfo::has_rank)
      .def("__repr__", repr_of("name", "shape", "dtype", "quantization"));

  nb::class_<Signature>(module, "Signature", "A named way into a model.")
      .def_ro("inputs", &Signature::inputs)
      .def_ro("outputs", &Signature::outputs)
      .def("__repr__", repr_of("inputs", "outputs"));

  nb::class_<PlanStep>(module, "PlanStep", "One pass over memory in a run.")
      .def_prop_ro("nodes",
                   [](const PlanStep& self) {
                     nb::list nodes;
                     for (const std::string& node : self.nodes) nodes.append(to_str(node));
                     return nodes;
                   })
      .def_ro("backend", &PlanStep::backend)
      .def_ro("kernel", &PlanStep::kernel)
      .def_prop_ro("reason",
                   [](const PlanStep& self) -> nb::object {
                     if (self.reason.empty()) return nb::none();
                     return to_str(self.reason);
                   })
      .def_ro("multiply_adds", &PlanStep::multiply_adds)
      .def_ro("bytes", &PlanStep::bytes)
      .def_ro("seconds", &PlanStep::seconds)
      .def_prop_ro("source",
                   [](const PlanStep& self) -> nb::object {
                     if (self.source.empty()) return nb::none();
                     return to_str(self.source);
                   })
      .def("__repr__", repr_of("nodes", "backend", "kernel", "reason"));

  nb::class_<DeviceInfo>(module, "DeviceInfo", "An OpenCL device.")
      .def_prop_ro("name", [](const DeviceInfo& self) { return to_str(self.name); })
      .def_prop_ro("platform", [](const DeviceInfo& self) { return to_str(self.platform); })
      .def_prop_ro("driver", [](const DeviceInfo& self) { return to_str(self.driver); })
      .def_ro("is_gpu", &DeviceInfo::is_gpu)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def("__repr__", repr_of("name", "platform", "driver", "is_gpu"));
}

void bind_model(nb::module_& module) {
  constexpr const char* run_doc =
      "Runs on a dict of arrays by name, and returns one of new arrays.";

  nb::class_<LockedSession>(module, "Session", "One caller's memory, threads and variables.")
      .def("run", &LockedSession::run, "inputs"_a, "signature"_a = nb::none(), run_doc)
      .def("plan", &LockedSession::plan, "The steps of the latest run. Empty before the first.")
      .def("set_profiling", &LockedSession::set_profiling, "on"_a,
           "Whether later runs time each step, for plan() to report.")
      .def("reset", &LockedSession::reset, "Returns the variables to their initial values.");

  nb::class_<LoadedModel>(module, "Model", "A loaded model, which threads may share.")
      .def_prop_ro("inputs", [](const LoadedModel& self) { return self.model.inputs(); })
      .def_prop_ro("outputs", [](const LoadedModel& self) { return self.model.outputs(); })
      .def_prop_ro("signatures", &LoadedModel::signatures)
      .def("run", &LoadedModel::run, "inputs"_a, "signature"_a = nb::none(), run_doc)
      .def("reset", &LoadedModel::reset, "Returns run()'s variables to their initial values.")
      .def("plan", &LoadedModel::plan, "The steps of the latest run, or for the declared shapes.")
      .def(
          "session", [](const LoadedModel& self) { return new LockedSession(self.model); },
          "A session with its own state, which runs alongside the others.");

  module.def("load", load_model, "path_or_bytes"_a, "backend"_a = "cpu", "threads"_a = nb::none(),
             "strict"_a = false, "fast_math"_a = false, nb::kw_only(), "device"_a = nb::none(),
             "tune"_a = false, "Loads a TFLite or ONNX model.");
  module.def("devices", devices, "The OpenCL devices that can run a model.");
}

}  // namespace
}  // namespace fuselet::python

NB_MODULE(_core, module) {
  using namespace fuselet::python;
  // A model that is still alive at exit, as in a daemon thread, is no fault of the user's.
  nb::set_leak_warnings(false);
  import_numpy();
  bind_error(module);
  bind_descriptions(module);
  bind_model(module);
  bind_functions(module).def("build", build_model, nb::arg(), nb::arg().none(), nb::arg(),
                             nb::arg(), nb::arg().none(), nb::arg());
  module.attr("__version__") = to_str(fuselet::version());
  module.def(
      "cpu_tier", [] { return to_str(fuselet::cpu_tier()); },
      "The instruction-set tier that the CPU backend uses here.");
}
