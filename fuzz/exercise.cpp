#include "exercise.h"

#include <fuselet/fuselet.h>

#include <algorithm>
#include <cstring>
#include <random>

namespace fuselet::fuzz {
namespace {

// Small, so that whatever is within them takes little time under the sanitizers.
constexpr Limits limits{
    .max_nodes = 2000, .max_folded_bytes = 1 << 18, .max_memory_bytes = 1 << 21};
constexpr std::int64_t most_input_elements = 1 << 16;
constexpr std::int64_t most_multiply_adds = 1 << 22;

std::vector<std::byte> elements_of(const TensorView& tensor, bool is_hostile,
                                   std::minstd_rand& random) {
  const std::size_t size = size_of(tensor.dtype);
  std::vector<std::byte> bytes(element_count(tensor.shape) * size);
  for (std::size_t at = 0; at < bytes.size(); at += size) {
    const std::int64_t integer =
        hostile_integers[random() % (is_hostile ? hostile_integers.size() : 2)];
    const float real = hostile_floats[random() % (is_hostile ? hostile_floats.size() : 6)];
    if (tensor.dtype == DataType::float32) {
      std::memcpy(&bytes[at], &real, size);
    } else {
      std::memcpy(&bytes[at], &integer, std::min(size, sizeof(integer)));
    }
  }
  return bytes;
}

/// With new sizes for the open extents.
void run(const Model& model, Session& session, const std::string& signature,
         std::minstd_rand& random) {
  std::vector<TensorView> inputs;
  std::map<std::string, Shape> shapes;
  // Most models need some extents to be equal.
  const auto common = static_cast<std::int64_t>(random() % 7);
  for (const TensorInfo& input : model.inputs(signature)) {
    Shape shape = input.shape;
    for (const int axis : input.dynamic_axes)
      shape[axis] = random() % 4 == 0 ? static_cast<std::int64_t>(random() % 7) : common;
    if (element_count(shape) > most_input_elements) return;
    inputs.push_back({{}, input.dtype, shapes[input.name] = shape});
  }
  for (const PlanStep& step : model.plan(shapes, signature)) {
    if (step.multiply_adds > most_multiply_adds) return;
  }
  for (const bool is_hostile : {true, false}) {
    std::vector<std::vector<std::byte>> elements;
    for (TensorView& input : inputs)
      input.data = elements.emplace_back(elements_of(input, is_hostile, random)).data();
    try {
      session.run(inputs, {}, signature);
    } catch (const Error&) {
      continue;  // The session must still work.
    }
  }
}

void run_shapes(const Model& model, const std::string& signature, std::minstd_rand& random) {
  Session session = model.session();
  session.set_timeout(std::chrono::milliseconds(50));
  const bool is_open = std::ranges::any_of(
      model.inputs(signature), [](const TensorInfo& input) { return !input.dynamic_axes.empty(); });
  for (int turn = 0; turn < (is_open ? 4 : 1); ++turn) {
    try {
      run(model, session, signature, random);
    } catch (const Error&) {
      continue;  // Other shapes may suit the model.
    }
  }
}

}  // namespace

void exercise(std::span<const std::uint8_t> file) try {
  const std::string_view content(reinterpret_cast<const char*>(file.data()), file.size());
  std::minstd_rand random(static_cast<unsigned>(std::hash<std::string_view>()(content)));
  const ModelInfo info = inspect(std::as_bytes(file), limits);
  LoadOptions options{
      .backend = random() % 4 == 0 ? "reference" : "cpu", .threads = 1, .limits = limits};
  if (!info.tensors.empty() && random() % 8 == 0)
    options.extra_outputs = {info.tensors[random() % info.tensors.size()].name};
  const std::size_t entry = random() % (info.signatures.size() + 1);
  run_shapes(load(std::as_bytes(file), options), entry == 0 ? "" : info.signatures[entry - 1],
             random);
} catch (const Error&) {
  return;
}

}  // namespace fuselet::fuzz
