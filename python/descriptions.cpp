#include "descriptions.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace fuselet::python {
namespace {

nb::object str_or_none(const std::string& text) {
  return text.empty() ? nb::object(nb::none()) : to_str(text);
}

nb::list to_list(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_str(text));
  return list;
}

template <class T>
nb::dict to_dict(const std::map<std::string, T>& pairs) {
  nb::dict dict;
  for (const auto& [key, value] : pairs) {
    if constexpr (std::is_same_v<T, std::string>) {
      dict[to_str(key)] = to_str(value);
    } else {
      dict[to_str(key)] = value;
    }
  }
  return dict;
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

}  // namespace

void bind_descriptions(nb::module_& module) {
  nb::class_<Quantization>(module, "Quantization", "real = scale * (stored - zero_point)")
      .def_prop_ro("scales", [](const Quantization& self) { return to_tuple(self.scales); })
      .def_prop_ro("zero_points",
                   [](const Quantization& self) { return to_tuple(self.zero_points); })
      .def_ro("axis", &Quantization::axis)
      .def("__repr__", repr_of("scales", "zero_points", "axis"));

  nb::class_<InputScaling>(module, "InputScaling", "The model expects (x - mean) / deviation.")
      .def_prop_ro("mean", [](const InputScaling& self) { return to_tuple(self.mean); })
      .def_prop_ro("deviation", [](const InputScaling& self) { return to_tuple(self.deviation); })
      .def("__repr__", repr_of("mean", "deviation"));

  nb::class_<TensorInfo>(module, "TensorInfo", "A tensor as the file declares it.")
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
      .def_prop_ro("axis_names",
                   [](const TensorInfo& self) { return nb::tuple(to_list(self.axis_names)); })
      .def_ro("index", &TensorInfo::index)
      .def_prop_ro("node", [](const TensorInfo& self) { return str_or_none(self.node); })
      .def_prop_ro("inner_name",
                   [](const TensorInfo& self) { return str_or_none(self.inner_name); })
      .def_prop_ro("scaling",
                   [](const TensorInfo& self) {
                     return self.scaling.mean.empty() ? nullptr : &self.scaling;
                   })
      .def_ro("is_bgr", &TensorInfo::is_bgr)
      .def_prop_ro("meaning", [](const TensorInfo& self) { return str_or_none(self.meaning); })
      .def_prop_ro("description",
                   [](const TensorInfo& self) { return str_or_none(self.description); })
      .def_prop_ro("labels", [](const TensorInfo& self) { return to_list(self.labels); })
      .def_prop_ro("sample_rate",
                   [](const TensorInfo& self) {
                     return self.sample_rate > 0 ? nb::cast(self.sample_rate) : nb::none();
                   })
      .def("__repr__", repr_of("name", "shape", "dtype", "quantization"));

  nb::class_<Signature>(module, "Signature", "A named way into a model.")
      .def_ro("inputs", &Signature::inputs)
      .def_ro("outputs", &Signature::outputs)
      .def("__repr__", repr_of("inputs", "outputs"));

  nb::class_<PlanStep>(module, "PlanStep", "One pass over memory in a run.")
      .def_prop_ro("nodes", [](const PlanStep& self) { return to_list(self.nodes); })
      .def_ro("backend", &PlanStep::backend)
      .def_ro("kernel", &PlanStep::kernel)
      .def_prop_ro("reason", [](const PlanStep& self) { return str_or_none(self.reason); })
      .def_ro("multiply_adds", &PlanStep::multiply_adds)
      .def_ro("bytes", &PlanStep::bytes)
      .def_ro("seconds", &PlanStep::seconds)
      .def_ro("follows", &PlanStep::follows)
      .def_prop_ro("source", [](const PlanStep& self) { return str_or_none(self.source); })
      .def("__repr__", repr_of("nodes", "backend", "kernel", "reason"));

  nb::class_<ModelInfo>(module, "ModelInfo", "What a file holds.")
      .def_ro("format", &ModelInfo::format)
      .def_ro("inputs", &ModelInfo::inputs)
      .def_ro("outputs", &ModelInfo::outputs)
      .def_ro("tensors", &ModelInfo::tensors)
      .def_ro("optional_inputs", &ModelInfo::optional_inputs)
      .def_prop_ro("bundled_models",
                   [](const ModelInfo& self) { return to_list(self.bundled_models); })
      .def_prop_ro("signatures", [](const ModelInfo& self) { return to_list(self.signatures); })
      .def_prop_ro("operators", [](const ModelInfo& self) { return to_dict(self.operators); })
      .def_ro("weight_bytes", &ModelInfo::weight_bytes)
      .def_ro("is_quantized", &ModelInfo::is_quantized)
      .def_prop_ro("missing", [](const ModelInfo& self) { return to_list(self.missing); })
      .def_prop_ro("properties", [](const ModelInfo& self) { return to_dict(self.properties); })
      .def_prop_ro("metadata", [](const ModelInfo& self) { return to_dict(self.metadata); })
      .def_prop_ro("external_files",
                   [](const ModelInfo& self) { return to_list(self.external_files); })
      .def("__repr__", repr_of("format", "inputs", "outputs", "operators", "missing"));

  nb::class_<Preparation>(module, "Preparation", "What a run spent before its steps could start.")
      .def_ro("plans", &Preparation::plans)
      .def_ro("bindings", &Preparation::bindings)
      .def_ro("planning_seconds", &Preparation::planning_seconds)
      .def_ro("binding_seconds", &Preparation::binding_seconds)
      .def_prop_ro("pins",
                   [](const Preparation& self) {
                     nb::list pins;
                     for (const std::string& pin : self.pins) pins.append(to_str(pin));
                     return pins;
                   })
      .def("__repr__", repr_of("plans", "bindings", "planning_seconds", "binding_seconds", "pins"));

  nb::class_<DeviceInfo>(module, "DeviceInfo", "An OpenCL device.")
      .def_prop_ro("name", [](const DeviceInfo& self) { return to_str(self.name); })
      .def_prop_ro("platform", [](const DeviceInfo& self) { return to_str(self.platform); })
      .def_prop_ro("driver", [](const DeviceInfo& self) { return to_str(self.driver); })
      .def_ro("is_gpu", &DeviceInfo::is_gpu)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def("__repr__", repr_of("name", "platform", "driver", "is_gpu"));
}

}  // namespace fuselet::python
