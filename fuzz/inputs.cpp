// Any bytes, as an .npy file, a Y4M stream, a camera's frame, or damage to stored weights.
#include "inputs.h"

#include <cstdlib>

#include "cli/media/npy.h"
#include "cli/media/video.h"
#include "fuzzer.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  using namespace fuselet::cli;
  const std::string_view file(reinterpret_cast<const char*>(data), size);
  if (file.starts_with("F")) fuselet::fuzz::convert_frame(file.substr(1));
  if (file.starts_with("W")) fuselet::fuzz::damage_stored_weights(file.substr(1, 64));
  if (is_npy(file)) {
    const Tensor tensor = decode_npy(file);
    if (tensor.bytes.size() != byte_size(tensor.dtype, tensor.shape)) std::abort();
  }
  if (file.starts_with(y4m_magic)) {
    Video video(File(fmemopen(const_cast<std::uint8_t*>(data), size, "rb")));
    while (const fuselet::Frame* frame = video.next()) {
      if (frame->height * frame->width > std::ssize(file)) std::abort();
    }
  }
  return 0;
} catch (const fuselet::Error&) {
  return 0;
}
