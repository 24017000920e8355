// A decoder that takes and returns arrays, and that Python's threads may share.
#pragma once

#include <fuselet/decoder.h>

#include "conversions.h"
#include "threads.h"

namespace fuselet::python {

/// Call every member with the GIL held.
class LockedDecoder {
 public:
  explicit LockedDecoder(Decoder decoder);

  nb::object feed(nb::handle tokens);
  void set_encoder_output(nb::handle output);

  /// Calls `use` with the decoder, once no other thread does.
  template <class Use>
  auto with_turn(const Use& use) {
    const auto held = turns_.take();
    return use(decoder_);
  }

 private:
  Decoder decoder_;
  Turns turns_;
  Interruption interruption_;
};

/// All but its constructor, which shares the options of `load`.
nb::class_<LockedDecoder> bind_decoder(nb::module_& module);

}  // namespace fuselet::python
