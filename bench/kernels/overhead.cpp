// Prints what a configured function adds to its kernel, on operands so small that little else
// shows.
#include <fuselet/functions.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

namespace fn = fuselet::functions;

namespace {

void report(const char* name, const fn::Operation& operation,
            const std::vector<fn::Description>& inputs) {
  constexpr int calls = 100'000;
  const std::array<float, 16> x{};
  std::array<float, 16> y{};
  const std::vector<const void*> given(
      std::ranges::count(inputs, nullptr, &fn::Description::constant), x.data());
  fn::Function function(operation, inputs);
  std::array<double, 15> rounds{};
  for (double& nanoseconds : rounds) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) function.run(given, y.data());
    nanoseconds =
        std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() /
        calls;
  }
  std::ranges::sort(rounds);
  std::printf("| %s | %.0f |\n", name, rounds[rounds.size() / 2]);
}

}  // namespace

int main() {
  const std::array<float, 16> weights{};
  const fn::Description picture{.shape = {1, 2, 2, 4}};
  std::puts("| A whole run on 16 floats | Nanoseconds |\n| --- | ---: |");
  report("Add", fn::Elementwise{}, {picture, picture});
  report("Conv2d", fn::Conv2d{}, {picture, {.shape = {4, 1, 1, 4}, .constant = weights.data()}});
  report("Pool2d", fn::Pool2d{}, {picture});
  report("Resize", fn::Resize{}, {picture});
}
