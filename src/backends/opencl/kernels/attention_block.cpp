#include "backends/opencl/kernels/attention_block.h"

#include "backends/opencl/code/elements.h"

namespace fuselet::opencl {

AttentionBlock::AttentionBlock(Writer& writer, int64_t rows, int64_t chunk_keys)
    : in(AttentionInputs::of(writer.anchor.inputs)),
      writer_(writer),
      code_(writer.code),
      op_(*writer.anchor.op.as<Attention>()),
      chunk_keys_(chunk_keys) {
  const Extent keys = in.keys.extent(2);
  const Extents blocks{in.queries.extent(0), in.queries.extent(1),
                       ceil_div(in.queries.extent(2), rows)};
  const Indices block = code_.split(writer.group_index(element_count(blocks)), blocks);
  batch_ = block[0];
  head_ = block[1];
  top_ = block[2] * rows;
  const auto over_rows = [&](Value bounds, const char* function, Extent start, Extent otherwise) {
    if (!bounds) return expression_of(otherwise);
    Scalar extreme = code_.declare("int", expression_of(start));
    code_.loop(0, same(bounds.extent(2), 1) ? 1 : rows, 1, [&](const Index& row) {
      code_.line("{0} = {1}({0}, {2});", extreme, function,
                 bound(bounds, code_.at_most(top_ + row, in.queries.extent(2)), 0));
    });
    return extreme;
  };
  end_key_ = over_rows(in.ends, "max", 0, keys);
  if (in.firsts)
    first_chunk = code_.index(spell("{} / {}", over_rows(in.firsts, "min", keys, 0), chunk_keys),
                              ceil_div(keys, chunk_keys) + 1);
}

Scalar AttentionBlock::bound(Value bounds, const Index& query, Extent otherwise) {
  if (!bounds) return expression_of(otherwise);
  return code_.let("int",
                   spell("clamp({}, 0L, (long){})",
                         writer_.read(bounds, broadcast_index(bounds, {batch_, 0, query, 0})),
                         in.keys.extent(2)));
}

std::string AttentionBlock::exponential(const std::string& x) const {
  return text("{}exp({})", writer_.target.fast_math ? "native_" : "", x);
}

Spot AttentionBlock::query(const Index& row, const Index& feature) {
  const Value x = in.queries;
  return {flat_index({batch_, head_, top_ + row, feature}, x.shape()),
          code_.within(feature, x.extent(3), code_.within(top_ + row, x.extent(2)))};
}

Spot AttentionBlock::token(Value x, const Index& key, const Index& feature) {
  const Index head = code_.divide(head_, in.queries.extent(1) / x.extent(1)).quotient;
  const Index known = code_.index(to_text(key), x.extent(2));
  return {flat_index({batch_, head, known, feature}, x.shape()),
          code_.within(feature, x.extent(3), code_.let("int", spell("{} < {}", key, end_key_)))};
}

Guard AttentionBlock::has_chunk(const Index& chunk) const {
  return code_.let("int", spell("{} < {}", chunk * chunk_keys_, end_key_));
}

void AttentionBlock::for_chunks(FunctionRef<void(const Index&)> body) {
  code_.block(
      spell("for (int chunk = {}; chunk * {} < {}; ++chunk)", first_chunk, chunk_keys_, end_key_),
      [&] { body(code_.index("chunk", ceil_div(in.keys.extent(2), chunk_keys_))); });
}

AttentionBlock::Row AttentionBlock::start(const Index& row) {
  const Index query = code_.at_most(top_ + row, in.queries.extent(2));
  const Scalar sink =
      in.sinks ? writer_.read(in.sinks, broadcast_index(in.sinks, {0, head_, 0, 0})) : "-INFINITY";
  return {query, bound(in.firsts, query, 0), bound(in.ends, query, in.keys.extent(2)),
          code_.declare("float", sink), code_.declare("float", "0")};
}

Scalar AttentionBlock::score(const Row& row, const Index& key, const Scalar& dot) {
  Guard is_seen =
      code_.let("int", spell("{0} >= {1} & {0} < {2}", key, row.first_key, row.end_key));
  std::string score = text("{} * {}", dot, literal(static_cast<float>(op_.scale)));
  if (op_.cap > 0)
    score = text("tanh({0} / {1}) * {1}", score, literal(static_cast<float>(op_.cap)));
  if (in.bias) {
    const Index known = code_.index(to_text(key), in.keys.extent(2));
    const Scalar bias =
        writer_.read(in.bias, broadcast_index(in.bias, {batch_, head_, row.query, known}), is_seen);
    is_seen = code_.let("int", text("{} & {} != -INFINITY", is_seen, bias));
    score += " + " + bias;
  }
  return code_.declare("float", text("{} ? {} : -INFINITY", is_seen, score));
}

// While a row has seen no key, its weights are taken against a finite number, and are 0.
std::vector<Scalar> AttentionBlock::raise(std::span<const Row> rows,
                                          std::span<const Scalar> highest,
                                          const Neighbours& sharers) {
  sharers.join(writer_, Reduction::max, DataType::float32, highest);
  std::vector<Scalar> factors;
  for (size_t i = 0; i < rows.size(); ++i) {
    code_.line("{0} = fmax(fmax({0}, {1}), -FLT_MAX);", highest[i], rows[i].highest);
    factors.push_back(code_.declare("float", exponential(rows[i].highest + " - " + highest[i])));
    code_.line("{} = {};", rows[i].highest, highest[i]);
    code_.line("{} *= {};", rows[i].total, factors[i]);
  }
  return factors;
}

Scalar AttentionBlock::weigh(const Row& row, const Scalar& score) {
  Scalar weight = code_.declare("float", exponential(score + " - " + row.highest));
  code_.line("{} += {};", row.total, weight);
  return weight;
}

std::vector<Scalar> AttentionBlock::finish_totals(std::span<const Row> rows,
                                                  const Neighbours& sharers) {
  std::vector<Scalar> totals;
  for (const Row& row : rows) totals.push_back(row.total);
  sharers.join(writer_, Reduction::sum, DataType::float32, totals);
  for (const Row& row : in.sinks ? rows : std::span<const Row>()) {
    const Scalar sink = writer_.read(in.sinks, broadcast_index(in.sinks, {0, head_, 0, 0}));
    code_.line("{} += exp({} - fmax({}, -FLT_MAX));", row.total, sink, row.highest);
  }
  return totals;
}

std::string AttentionBlock::result(const Scalar& sum, const Scalar& total) const {
  const char* is_zero = op_.nan_rows == NanRows::zero   ? "!({1} > 0)"
                        : op_.nan_rows == NanRows::stay ? "0"
                                                        : "{1} == 0";
  return text(std::string("(") + is_zero + " ? 0 : {0} * (1 / {1}))", sum, total);
}

void AttentionBlock::finish(const Index& row, const Index& feature,
                            std::span<const Scalar> results) {
  const Value y = writer_.anchor.outputs[0];
  code_.when(code_.within(top_ + row, y.extent(1)), [&] {
    const Index query = code_.index(to_text(top_ + row), y.extent(1));
    std::vector<Writer::Element> elements;
    for (int64_t lane = 0; lane < std::ssize(results); ++lane) {
      elements.push_back({flat_index({batch_, query, head_, feature + lane}, y.shape()),
                          code_.within(feature + lane, y.extent(3)),
                          apply(code_, ScalarOp::cast, y.dtype(), y.dtype(), results[lane])});
    }
    writer_.finish(elements);
  });
}

}  // namespace fuselet::opencl
