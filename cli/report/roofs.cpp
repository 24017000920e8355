#include "report/roofs.h"

#include <fuselet/graph_builder.h>

#include <algorithm>
#include <cmath>

#include "tensor.h"

namespace fuselet::cli {
namespace {

/// Runs a model of one input several times, and returns the sum of its steps in the fastest run.
PlanStep best_run(const GraphBuilder& graph, const LoadOptions& options) {
  const Model model = graph.build(options);
  const TensorInfo& input = model.inputs()[0];
  const std::vector<std::byte> zeros(byte_size(input.dtype, input.shape));
  const TensorView inputs[] = {{{}, input.dtype, input.shape, zeros.data()}};
  Session session = model.session();
  session.set_profiling(true);
  PlanStep best{.seconds = INFINITY};
  double spent = 0;
  for (int run = 0; run < 2 || (run < 200 && spent < 0.1); ++run) {
    session.run(inputs);
    PlanStep sum;
    for (const PlanStep& step : session.plan()) {
      sum.multiply_adds += step.multiply_adds;
      sum.bytes += step.bytes;
      sum.seconds += step.seconds;
    }
    spent += sum.seconds;
    if (sum.seconds < best.seconds) best = sum;
  }
  return best;
}

double product_rate(const LoadOptions& options, DataType dtype) {
  const std::int64_t size = options.backend == "opencl" ? 1024 : 384;
  const Quantization scale = dtype == DataType::int8 ? Quantization{{0.01F}, {0}} : Quantization{};
  const std::vector<std::byte> zeros(byte_size(dtype, {size, size}));
  GraphBuilder graph;
  const auto x = graph.input("x", {dtype, {2 * size, size}, scale});
  const auto weights = graph.constant({dtype, {size, size}, scale, zeros.data()});
  graph.output("y", graph.add(functions::MatMul{}, {x, weights}, scale));
  const PlanStep best = best_run(graph, options);
  return best.multiply_adds / best.seconds;
}

double byte_rate(const LoadOptions& options, std::int64_t elements) {
  GraphBuilder graph;
  const auto x = graph.input("x", {.shape = {elements}});
  graph.output("y", graph.add(functions::Elementwise{functions::Elementwise::Kind::add}, {x, x}));
  return 2 * sizeof(float) * elements / best_run(graph, options).seconds;
}

}  // namespace

Roofs measure_roofs(const LoadOptions& options, bool with_integers) {
  const LoadOptions plain{options.backend, options.threads, false, options.fast_math,
                          options.device};
  Roofs roofs{product_rate(plain, DataType::float32),
              with_integers ? product_rate(plain, DataType::int8) : 0, 0,
              byte_rate(plain, 1 << 24)};
  // Which size suits the caches and the threads differs from one machine to the next.
  for (const int elements : {1 << 15, 1 << 17, 1 << 19, 1 << 22})
    roofs.cache_bytes =
        std::max({roofs.cache_bytes, roofs.memory_bytes, byte_rate(plain, elements)});
  return roofs;
}

}  // namespace fuselet::cli
