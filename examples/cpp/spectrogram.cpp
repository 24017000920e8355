// Prints the loudest frequency in each frame of a rising tone, with two configured functions.
#include <fuselet/functions.h>

#include <algorithm>
#include <cmath>
#include <complex>
#include <iostream>
#include <numbers>

namespace fn = fuselet::functions;

int main() try {
  constexpr int rate = 16'000;
  constexpr int frames = 4;
  constexpr int length = 400;
  constexpr double turn = 2 * std::numbers::pi;
  std::vector<float> hann;
  std::vector<float> sound;
  for (int i = 0; i < length; ++i)
    hann.push_back(static_cast<float>(0.5 - std::cos(turn * i / length) / 2));
  for (int frame = 1; frame <= frames; ++frame) {
    for (int i = 0; i < length; ++i)
      sound.push_back(static_cast<float>(std::sin(turn * 440 * frame * i / rate)));
  }

  const fn::Description framed{.shape = {frames, length}};
  const fn::Fft1d spectrum{.real = true};
  if (const fuselet::Status status = fn::validate(spectrum, {framed}); !status)
    throw fuselet::Error(status.reason);
  fn::Function window(fn::Elementwise{fn::Elementwise::Kind::multiply},
                      {framed, {.shape = {length}, .constant = hann.data()}});
  fn::Function transform(spectrum, {window.output()});

  std::vector<float> windowed(sound.size());
  std::vector<std::complex<float>> bins(fuselet::element_count(transform.output().shape));
  window.run({sound.data()}, windowed.data());
  transform.run({windowed.data()}, bins.data());

  for (auto frame = bins.begin(); frame != bins.end(); frame += length / 2 + 1) {
    const auto loudest = std::ranges::max_element(frame, frame + length / 2 + 1, {},
                                                  [](auto bin) { return std::norm(bin); });
    std::cout << (loudest - frame) * rate / length << " Hz\n";
  }
} catch (const fuselet::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
