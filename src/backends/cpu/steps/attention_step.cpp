// Attention, in memory that is linear in the number of tokens. All queries that share a head of
// keys and values are taken together. Many of them divide into blocks, and for a few, the keys
// divide into spans. Both have fixed sizes, so no result depends on the number of threads.
#include <array>
#include <cstring>

#include "backends/cpu/parallel.h"
#include "backends/cpu/steps/strided_input.h"
#include "kernels/attention.h"
#include "ops/sequence/attention.h"

namespace fuselet::cpu {
namespace {

using kernels::Query;

class AttentionStep final : public OpenStep<AttentionStep> {
 public:
  AttentionStep(const Request& request, Match& match) : kernels_(request.target.kernels) {
    const Attention& op = *request.node.op.as<Attention>();
    const AttentionInputs in = AttentionInputs::of(request.node.inputs);
    const bool halves = is_widened(in.keys) && is_widened(in.values);
    queries_ = {request, in.queries, match};
    keys_ = {request, in.keys, match, halves};
    values_ = {request, in.values, match, halves};
    bias_ = {request, in.bias, match};
    firsts_ = {request, in.firsts, match};
    ends_ = {request, in.ends, match};
    sinks_ = {request, in.sinks, match};
    batch_ = in.queries.extent(0);
    shared_heads_ = in.keys.extent(1);
    group_ = in.queries.extent(1) / in.keys.extent(1);
    tokens_ = in.queries.extent(2);
    length_ = in.keys.extent(2);
    size_ = in.keys.extent(3);
    value_size_ = in.values.extent(3);
    common_ = {.are_halves = halves,
               .scale = static_cast<float>(op.scale),
               .cap = static_cast<float>(op.cap),
               .zeros_if_empty = op.nan_rows != NanRows::stay,
               .zeros_if_nan = op.nan_rows == NanRows::zero};
  }

  [[nodiscard]] bool reads_halves() const { return common_.are_halves; }

  Scratch bind(const Binding& binding) override {
    bind_all(binding, queries_, keys_, values_, bias_, firsts_, ends_, sinks_);
    bind_all(binding, batch_, shared_heads_, group_, tokens_, length_, size_, value_size_);
    require(length_ < 1 << 30, "{} keys are too many", int64_t{length_});
    common_.key_stride = keys_.stride(2);
    common_.value_stride = values_.stride(2);
    common_.size = size_;
    common_.value_size = value_size_;
    if (has_few_queries())
      return {.shared = query_bytes() + query_count() * spans() * result_bytes()};
    return {.per_thread =
                (kernels::most_queries + kernels::chunk_keys) * (size_ + value_size_) * 4};
  }

  void run(const StepContext& context) const override {
    has_few_queries() ? run_in_spans(context) : run_in_blocks(context);
  }

 private:
  [[nodiscard]] int64_t heads() const { return batch_ * shared_heads_; }
  [[nodiscard]] int64_t queries_per_head() const { return tokens_ * group_; }
  [[nodiscard]] int64_t query_count() const { return heads() * queries_per_head(); }
  [[nodiscard]] bool has_few_queries() const {
    return queries_per_head() <= 2 * kernels::most_span_queries;
  }
  [[nodiscard]] int64_t spans() const { return ceil_div(length_, kernels::span_keys); }
  [[nodiscard]] int64_t query_bytes() const {
    return round_up(query_count() * int64_t{sizeof(Query)}, buffer_alignment);
  }
  [[nodiscard]] int64_t result_bytes() const {
    return round_up(int64_t{sizeof(kernels::SpanResult)} + value_size_ * 4, buffer_alignment);
  }

  [[nodiscard]] kernels::AttentionHead head_at(const StepContext& context, int64_t head) const {
    kernels::AttentionHead all = common_;
    all.keys = keys_.at(context, head / shared_heads_, head % shared_heads_, 0);
    all.values = values_.at(context, head / shared_heads_, head % shared_heads_, 0);
    return all;
  }

  /// Describes the queries of `head` from `first` on. Those of one token are neighbours.
  void describe(const StepContext& context, int64_t head, int64_t first,
                std::span<Query> all) const {
    const int64_t sequence = head / shared_heads_;
    const int64_t first_head = head % shared_heads_ * group_;
    int64_t token = first / group_;
    int64_t member = first % group_;
    Query untrimmed{.end = -1};
    Query trimmed;
    for (Query& query : all) {
      const auto at = [&](const StridedInput& input) {
        return input.at(context, sequence, first_head + member, token);
      };
      const auto bound = [&](const StridedInput& input, int64_t otherwise) {
        if (!input) return otherwise;
        return std::clamp<int64_t>(*reinterpret_cast<const int64_t*>(at(input)), 0, length_);
      };
      query = {.bias = bias_ ? at(bias_) : nullptr,
               .first = bound(firsts_, 0),
               .end = bound(ends_, length_)};
      if (bias_) {
        if (query.bias != untrimmed.bias || query.first != untrimmed.first ||
            query.end != untrimmed.end) {
          untrimmed = trimmed = query;
          kernels_.attention.trim_bias(trimmed);
        }
        query = trimmed;
      }
      query.data = at(queries_);
      if (sinks_) query.sink = *reinterpret_cast<const float*>(at(sinks_));
      const int64_t row =
          (sequence * tokens_ + token) * shared_heads_ * group_ + first_head + member;
      query.output = context.outputs[0].data + row * value_size_ * 4;
      if (++member < group_) continue;
      member = 0;
      ++token;
    }
  }

  /// Runs `count` tasks, on all threads if the whole step is worth it.
  template <class Task>
  void share(const StepContext& context, int64_t count, const Task& task) const {
    const int64_t cycles = query_count() * length_ * (size_ + value_size_) / kernels_.lanes;
    if (task_count(context, cycles) > 1) return context.pool.run(count, task);
    for (int64_t i = 0; i < count; ++i) task(i, 0);
  }

  void run_in_blocks(const StepContext& context) const {
    const int64_t blocks = ceil_div(queries_per_head(), kernels::most_queries);
    share(context, heads() * blocks, [&](int64_t task, int thread) {
      // Under a causal mask the last blocks take longest, so they go first.
      const int64_t first = (blocks - 1 - task % blocks) * kernels::most_queries;
      std::array<Query, kernels::most_queries> queries;
      const int64_t count = std::min(kernels::most_queries, queries_per_head() - first);
      describe(context, task / blocks, first, std::span(queries).first(count));
      kernels_.attention.attend_to_all(head_at(context, task / blocks), queries.data(), count,
                                       context.scratch(thread));
    });
  }

  void run_in_spans(const StepContext& context) const {
    auto* const queries = reinterpret_cast<Query*>(context.shared_scratch);
    std::byte* const results = context.shared_scratch + query_bytes();
    const int64_t per_head = queries_per_head();
    const int64_t stride = spans() * result_bytes();
    for (int64_t head = 0; head < heads(); ++head)
      describe(context, head, 0, std::span(queries + head * per_head, per_head));
    share(context, heads() * spans(), [&](int64_t task, int /*thread*/) {
      const int64_t head = task / spans();
      const int64_t span = task % spans();
      for (int64_t first = head * per_head, end = first + per_head; first < end;
           first += kernels::most_span_queries) {
        kernels_.attention.attend_to_span(head_at(context, head), queries + first,
                                          std::min(kernels::most_span_queries, end - first), span,
                                          results + first * stride + span * result_bytes(), stride);
      }
    });
    for (int64_t i = 0; i < query_count(); ++i)
      kernels_.attention.join_spans(common_, queries[i], results + i * stride, spans(),
                                    result_bytes());
  }

  const kernels::Kernels& kernels_;
  StridedInput queries_;
  StridedInput keys_;
  StridedInput values_;
  StridedInput bias_;
  StridedInput firsts_;
  StridedInput ends_;
  StridedInput sinks_;
  BoundExtent batch_;
  /// Of the keys and values, and the heads of queries for each of them.
  BoundExtent shared_heads_;
  BoundExtent group_;
  /// Of the queries, and of the keys.
  BoundExtent tokens_;
  BoundExtent length_;
  BoundExtent size_;
  BoundExtent value_size_;
  /// All of a head but its addresses.
  kernels::AttentionHead common_;
};

}  // namespace

Offer match_attention(const Request& request) {
  const Value y = request.node.outputs[0];
  if (y.dtype() != DataType::float32) return refuse_type(y);
  Match match{.nodes = {&request.node}, .outputs = {{y}}};
  auto step = std::make_unique<AttentionStep>(request, match);
  match.kernel =
      text("attention_{}_{}", step->reads_halves() ? "f16" : "f32", request.target.kernels.name);
  match.step = std::move(step);
  return match;
}

}  // namespace fuselet::cpu
