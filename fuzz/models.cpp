// Any bytes, as a TFLite or ONNX file.
#include "exercise.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  fuselet::fuzz::exercise({data, size});
  return 0;
}
