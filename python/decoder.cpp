#include "decoder.h"

#include <nanobind/stl/vector.h>

#include <utility>

namespace fuselet::python {

using namespace nb::literals;

LockedDecoder::LockedDecoder(Decoder decoder) : decoder_(std::move(decoder)) {
  decoder_.set_stop_condition([this] { return interruption_.has_come(); });
}

nb::object LockedDecoder::feed(nb::handle tokens) {
  TensorView view;
  nb::object array = view_array(tokens, "tokens", view);
  const auto count = static_cast<std::size_t>(element_count(view.shape));
  if (count > 0 && (view.dtype < DataType::int8 || view.dtype > DataType::uint64))
    throw Error("tokens must be integers, not " + std::string(name_of(view.dtype)));
  if (!view.shape.empty() && std::cmp_not_equal(view.shape.back(), count))
    throw Error("tokens must be one sequence, not a batch");
  if (view.dtype != DataType::int64)
    array = view_array(array.attr("astype")("int64"), "tokens", view);
  const auto held = turns_.take();
  const std::span logits = interruption_.run_without_gil(
      [&] { return decoder_.feed({static_cast<const std::int64_t*>(view.data), count}); });
  return to_array({.shape = {std::ssize(logits)}, .data = logits.data()});
}

void LockedDecoder::set_encoder_output(nb::handle output) {
  TensorView view;
  const nb::object array = view_array(output, "output", view);
  with_turn([&](Decoder& decoder) { decoder.set_encoder_output(view); });
}

nb::class_<LockedDecoder> bind_decoder(nb::module_& module) {
  return nb::class_<LockedDecoder>(module, "Decoder", "One sequence of tokens in a language model.")
      .def("feed", &LockedDecoder::feed, "tokens"_a,
           "Appends the tokens, and returns the logits that follow the last.")
      .def_prop_ro(
          "length",
          [](LockedDecoder& self) { return self.with_turn(std::mem_fn(&Decoder::length)); },
          "The tokens that it holds.")
      .def(
          "rewind",
          [](LockedDecoder& self, std::int64_t length) {
            self.with_turn([&](Decoder& decoder) { decoder.rewind(length); });
          },
          "length"_a, "Forgets all but the first `length` tokens.")
      .def("set_encoder_output", &LockedDecoder::set_encoder_output, "output"_a,
           "Gives an encoder-decoder model its encoder's output, and starts a new sequence.")
      .def(
          "plan", [](LockedDecoder& self) { return self.with_turn(std::mem_fn(&Decoder::plan)); },
          "The steps of the latest run. Empty before the first.")
      .def(
          "preparation",
          [](LockedDecoder& self) { return self.with_turn(std::mem_fn(&Decoder::preparation)); },
          "What the latest run spent on planning and binding.")
      .def(
          "set_profiling",
          [](LockedDecoder& self, bool on) {
            self.with_turn([&](Decoder& decoder) { decoder.set_profiling(on); });
          },
          "on"_a, "Whether later runs time each step, for plan() to report.");
}

}  // namespace fuselet::python
