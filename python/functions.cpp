#include "functions.h"

#include <fuselet/functions.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include "threads.h"

namespace fuselet::python {
namespace {

using functions::Description;

// A description crosses as (dtype, shape, quantisation).

Description to_description(nb::handle given) {
  Description description{from_dtype(given[0]), {}, to_quantization(given[2])};
  if (!nb::try_cast(given[1], description.shape))
    throw Error(nb::str("{!r} is not a shape").format(given[1]).c_str());
  return description;
}

nb::tuple to_tuple(const Description& description) {
  const auto& [scales, zero_points, axis] = description.quantization;
  const nb::object quantization =
      scales.empty()
          ? nb::object(nb::none())
          : nb::make_tuple(nb::tuple(nb::cast(scales)), nb::tuple(nb::cast(zero_points)), axis);
  return nb::make_tuple(to_dtype(description.dtype), nb::tuple(nb::cast(description.shape)),
                        quantization);
}

/// A function that Python's threads may share.
class SharedFunction {
 public:
  SharedFunction(const std::string& name, const nb::dict& fields, const nb::tuple& inputs,
                 nb::handle output, const std::string& backend, int threads, bool strict,
                 const std::string& device) {
    const functions::Operation operation = to_operation(name, fields);
    for (const nb::handle input : inputs) inputs_.push_back(to_description(input));
    const functions::Options options{to_quantization(output), backend, threads, strict, device};
    const WithoutGil released;
    function_.emplace(operation, inputs_, options);
  }

  [[nodiscard]] nb::tuple output() const { return to_tuple(function_->output()); }

  nb::object run(const nb::list& arrays) {
    if (arrays.size() != inputs_.size()) throw Error("the number of inputs has changed");
    std::vector<nb::object> owners;
    std::vector<const void*> pointers;
    TensorView view;
    for (const Description& input : inputs_) {
      owners.push_back(view_array(arrays[pointers.size()], "x", view));
      if (view.dtype != input.dtype || view.shape != input.shape)
        throw Error("an input has changed its type or shape");
      pointers.push_back(view.data);
    }
    void* data = nullptr;
    nb::object result = new_array(function_->output().dtype, function_->output().shape, data);
    const auto held = turns_.take();
    const WithoutGil released;
    function_->run(pointers, data);
    return result;
  }

 private:
  std::vector<Description> inputs_;
  std::optional<functions::Function> function_;
  Turns turns_;
};

}  // namespace

nb::class_<GraphBuilder> bind_functions(nb::module_& module) {
  using Tensor = GraphBuilder::Tensor;
  nb::class_<SharedFunction>(module, "Function")
      .def(nb::init<const std::string&, const nb::dict&, const nb::tuple&, nb::handle,
                    const std::string&, int, bool, const std::string&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg())
      .def("output", &SharedFunction::output)
      .def("run", &SharedFunction::run);
  [[maybe_unused]] const nb::class_<Tensor> handle(module, "Handle");
  return nb::class_<GraphBuilder>(module, "Builder")
      .def(nb::init<>())
      .def("input", [](GraphBuilder& self, const std::string& name,
                       nb::handle given) { return self.input(name, to_description(given)); })
      .def(
          "constant",
          [](GraphBuilder& self, nb::handle array, nb::handle quantization) {
            TensorView view;
            const nb::object owner = view_array(array, "constant", view);
            return self.constant(
                {view.dtype, view.shape, to_quantization(quantization), view.data});
          },
          nb::arg(), nb::arg().none())
      .def(
          "add",
          [](GraphBuilder& self, const std::string& name, const nb::dict& fields,
             const std::vector<Tensor>& inputs, nb::handle output) {
            return self.add(to_operation(name, fields), inputs, to_quantization(output));
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("output", &GraphBuilder::output)
      .def("describe",
           [](const GraphBuilder& self, Tensor tensor) { return to_tuple(self.describe(tensor)); });
}

}  // namespace fuselet::python
