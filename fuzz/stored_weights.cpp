#include <fuselet/fuselet.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "inputs.h"

namespace fuselet::fuzz {
namespace {

/// Enough for the weights to be stored.
constexpr int side = 136;

/// The ONNX file of y = x * w, in the field numbers of onnx.proto.
std::string product_model() {
  std::vector<float> weights(side * side);
  std::iota(weights.begin(), weights.end(), 0.3F);
  std::string file;
  protozero::pbf_writer model(file);
  model.add_int64(1, 8);
  protozero::pbf_writer(model, 8).add_int64(2, 17);
  protozero::pbf_writer graph(model, 7);
  {
    protozero::pbf_writer node(graph, 1);
    for (const auto& [field, word] : {std::pair(1U, "x"), {1U, "w"}, {2U, "y"}, {4U, "MatMul"}})
      node.add_string(field, word);
  }
  {
    protozero::pbf_writer tensor(graph, 5);
    for (const auto& [field, number] : {std::pair(1U, side), {1U, side}, {2U, 1}})
      tensor.add_int64(field, number);
    tensor.add_string(8, "w");
    tensor.add_packed_float(4, weights.begin(), weights.end());
  }
  for (const auto& [field, name] : {std::pair(11U, "x"), {12U, "y"}}) {
    protozero::pbf_writer value(graph, field);
    value.add_string(1, name);
    protozero::pbf_writer type(value, 2);
    protozero::pbf_writer(type, 1).add_int64(1, 1);
  }
  graph.commit();
  return file;
}

std::vector<float> answer(const std::filesystem::path& cache) {
  static const std::string file = product_model();
  LoadOptions options;
  options.threads = 1;
  options.cache = cache;
  Session session = load(std::as_bytes(std::span(file)), options).session();
  const std::vector<float> ones(side, 1);
  const TensorView input{.shape = {1, side}, .data = ones.data()};
  const auto* sums = static_cast<const float*>(session.run({&input, 1})[0].data);
  return {sums, sums + side};
}

struct Damage {
  std::uint32_t place;
  /// What is written there. 255 cuts the file off instead, or lengthens it.
  std::uint8_t byte;
};

}  // namespace

void damage_stored_weights(std::string_view bytes) try {
  static const std::filesystem::path cache = "stored-weights-" + std::to_string(getpid());
  const std::vector<float> expected = answer(cache);
  const std::filesystem::directory_iterator models(cache);
  const std::filesystem::path entry = *std::filesystem::directory_iterator(*models);
  for (Damage damage{}; bytes.size() >= sizeof damage; bytes.remove_prefix(sizeof damage)) {
    std::memcpy(&damage, bytes.data(), sizeof damage);
    const std::uint32_t place = damage.place % (side * side * 5);
    if (damage.byte == 255) {
      resize_file(entry, place);
    } else {
      std::fstream(entry).seekp(place).put(static_cast<char>(damage.byte));
    }
  }
  if (answer(cache) != expected) std::abort();
  remove_all(cache);
} catch (const Error&) {
  std::abort();  // A damaged cache may only cost time.
}

}  // namespace fuselet::fuzz
