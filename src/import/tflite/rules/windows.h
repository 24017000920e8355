// The sliding windows of convolution and pooling.
#pragma once

#include "import/tflite/file.h"
#include "ops/layers/window.h"

namespace fuselet::tflite {

/// `window` with the padding that the scheme gives it over `x`.
inline Window padded(Window window, schema::Padding padding, Value x) {
  if (padding == schema::Padding::valid) return window;
  require(padding == schema::Padding::same, "there is no padding scheme {}",
          static_cast<int>(padding));
  int64_t axis = 0;
  for (WindowAxis& along : window) along.pad_to_same(x.extent(++axis));
  return window;
}

}  // namespace fuselet::tflite
