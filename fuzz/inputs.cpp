// Any bytes, as an .npy or a WAV file.
#include <cstdlib>

#include "cli/media/npy.h"
#include "cli/media/wav.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace fuselet::cli;
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  if (is_npy(file)) {
    const Tensor tensor = decode_npy(file);
    if (tensor.bytes.size() != byte_size(tensor.dtype, tensor.shape)) std::abort();
  }
  if (is_wav(file) && decode_wav(file).samples.size() > size) std::abort();
  return 0;
} catch (const fuselet::Error&) {
  return 0;
}
