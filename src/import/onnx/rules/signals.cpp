// Fourier transforms, and the mel filter bank.

#include <algorithm>
#include <array>
#include <cmath>

#include "import/onnx/table.h"
#include "import/onnx/tensor.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/signal/fourier.h"

namespace fuselet::onnx {
namespace {

Value dft(const Node& node) {
  const Value x = node[0];
  const int64_t axis =
      node[2] ? node[2].integer() : node.integer("axis", node.opset() >= 20 ? -2 : 1);
  const bool one_sided = node.flag("onesided");
  const bool inverse = node.flag("inverse");
  if (one_sided && inverse) {
    require(x.extent(-1) == 2, "the inverse of a one-sided spectrum needs complex numbers, not {}",
            x);
    return real_inverse_fourier(x, axis, node[1] ? node[1].element() : 2 * (x.extent(axis) - 1));
  }
  return fourier(x, axis, {node[1] ? node[1].element() : x.extent(axis), one_sided, inverse});
}

Value stft(const Node& node) {
  // PyTorch leaves out the last axis of a real signal.
  const Value signal = node[0].rank() == 2 ? unsqueeze(node[0], {2}) : node[0];
  const Value window = node[2];
  Extent length = window ? window.size() : signal.extent(1);
  if (node[3]) length = node[3].integer();
  Value frames = frames_of(signal, length, node[1].integer());
  if (window) {
    require(window.size() == length, "the window {} must have {} elements", window, length);
    frames = frames * reshape(window, {length, 1});
  }
  return fourier(frames, 2, {length, node.flag("onesided", true)});
}

/// [bins of the spectrum, bands]: triangles whose corners are evenly spaced in mels, and then
/// rounded down to bins.
Value mel_weights(const Node& node) {
  const int64_t bands = node[0].integer();
  const int64_t length = node[1].integer();
  const Shape shape{length / 2 + 1, bands};
  require_memory(static_cast<int64_t>(byte_count(DataType::float64, shape)));
  const auto mel = [](Value hertz) { return std::log10(1 + hertz.real() / 700); };
  const double lowest = mel(node[3]);
  const double step = (mel(node[4]) - lowest) / static_cast<double>(bands + 2);
  const double rate = node[2].real();
  const auto corner = [&](int64_t index) {
    const double hertz = 700 * (std::pow(10, lowest + step * static_cast<double>(index)) - 1);
    const double bin = std::floor((static_cast<double>(length) + 1) * hertz / rate);
    require(step >= 0 && bin >= 0 && bin < static_cast<double>(shape[0]),
            "the band from {} to {} Hz lies outside the spectrum of a signal at {} Hz",
            node[3].real(), node[4].real(), rate);
    return static_cast<int64_t>(bin);
  };
  std::vector<double> weights(element_count(shape));
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t peak = corner(band + 1);
    weights[peak * bands + band] = 1;
    for (const int64_t foot : {corner(band), corner(band + 2)}) {
      for (int64_t bin = std::min(foot, peak) + 1; bin < std::max(foot, peak); ++bin) {
        weights[bin * bands + band] =
            static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
      }
    }
  }
  return node.graph().constant(element_type(node.integer("output_datatype", 1)), shape, weights);
}

constexpr auto signal_table = std::to_array<Rule>({
    {"DFT", 3, "axis inverse onesided", dft},
    {"MelWeightMatrix", 5, "output_datatype", mel_weights},
    {"STFT", 4, "onesided", stft},
});

}  // namespace

Rules signal_rules() { return signal_table; }

}  // namespace fuselet::onnx
