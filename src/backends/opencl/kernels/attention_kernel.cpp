// Attention in fp32, without a matrix of scores in memory. For each chunk of keys, the work-items
// of a row first share out the keys, and then the features of the values.
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/attention_block.h"

namespace fuselet::opencl {
namespace {

struct AttentionTiling {
  /// The queries and the keys of one work-item.
  int64_t rows = 1;
  int64_t keys = 1;
  int64_t down = 1;
  int64_t across = 1;
  /// In fours: of a query or a key, and of a value.
  int64_t key_quads = 0;
  int64_t value_quads = 0;

  /// Keys go through local memory where several work-items read each.
  [[nodiscard]] bool stages_keys() const { return down > 1; }
  [[nodiscard]] int64_t height() const { return rows * down; }
  [[nodiscard]] int64_t chunk() const { return keys * across; }
  /// The work-items of a row that take different features. The others take different keys.
  [[nodiscard]] int64_t columns() const {
    return std::min(across, power_of_two_up_to(2 * value_quads - 1));
  }
  [[nodiscard]] int64_t sums() const { return ceil_div(value_quads, columns()); }

  [[nodiscard]] int64_t local_bytes() const {
    const int64_t joined = rows * (2 + (columns() < across ? 4 : 0)) * down * across;
    return 16 * (height() + (stages_keys() ? chunk() : 0)) * (key_quads + 1) +
           4 * (height() * (chunk() + 4) + joined);
  }
};

std::optional<AttentionTiling> attention_tiling(const Node& node, const Target& target) {
  const AttentionInputs in = AttentionInputs::of(node.inputs);
  const int64_t key_quads = ceil_div(in.keys.extent(3), 4);
  const int64_t value_quads = ceil_div(in.values.extent(3), 4);
  const int64_t size = power_of_two_up_to(target.usual_group());
  const int64_t across = std::min<int64_t>(size >= 128 ? 16 : 8, size);
  const int64_t queries = product(in.queries.shape(), 0, 3).typical();
  const bool is_busy = queries / (4 * size / across) >= 2 * target.limits.compute_units;
  std::vector<AttentionTiling> choices{{1, 1, 1, power_of_two_up_to(target.largest_group())},
                                       {1, 1, 1, size}};
  if (in.queries.extent(2).typical() >= 4)
    choices.insert(choices.begin(),
                   {{is_busy ? 4 : 2, 4, size / across, across}, {2, 2, size / across, across}});
  for (AttentionTiling& choice : choices) {
    choice.key_quads = key_quads;
    choice.value_quads = value_quads;
    if (choice.chunk() >= 4 && choice.rows * choice.sums() <= 16 &&
        choice.local_bytes() + 64 <= target.limits.local_bytes)
      return choice;
  }
  return {};
}

class AttentionWriter {
 public:
  AttentionWriter(Writer& writer, const AttentionTiling& tiling)
      : writer_(writer),
        code_(writer.code),
        tiling_(tiling),
        block_(writer, tiling.height(), tiling.chunk()),
        sharers_{writer.local_index(tiling.down * tiling.across), tiling.down * tiling.across,
                 tiling.across},
        item_(code_.divide(sharers_.local, tiling.across)),
        part_(code_.divide(item_.remainder, tiling.columns())),
        pitch_(tiling.key_quads + 1),
        queries_(code_.local_array("float4", tiling.height() * pitch_)),
        weights_(code_.local_array("float4", tiling.height() * (tiling.chunk() / 4 + 1))) {}

  void write() {
    stage(queries_, tiling_.height(), [&](const Index& row, const Index& quad) {
      return four(block_.in.queries,
                  [&](int64_t lane) { return block_.query(row, quad * 4 + lane); });
    });
    for (int64_t i = 0; i < tiling_.rows; ++i) rows_.push_back(block_.start(row_of(i)));
    for (int64_t i = 0; i < tiling_.rows * tiling_.sums(); ++i)
      sums_.push_back(code_.declare("float4", "0"));
    block_.for_chunks([&](const Index& chunk) {
      code_.barrier();
      weigh_keys(chunk * tiling_.chunk());
      code_.barrier();
      add_values(chunk * tiling_.chunk());
    });
    finish();
  }

 private:
  [[nodiscard]] Index row_of(int64_t own) const { return item_.quotient * tiling_.rows + own; }
  [[nodiscard]] Index feature_of(int64_t sum) const {
    return (part_.remainder + sum * tiling_.columns()) * 4;
  }

  Scalar four(Value x, FunctionRef<Spot(int64_t)> element) {
    std::vector<Scalar> lanes;
    for (int64_t lane = 0; lane < 4; ++lane) {
      const Spot spot = element(lane);
      lanes.push_back(writer_.read_or_zero(x, spot.at, spot.guard));
    }
    return text("(float4)({})", join(lanes));
  }

  Scalar token_quad(Value x, const Index& key, const Index& feature) {
    return four(x, [&](int64_t lane) { return block_.token(x, key, feature + lane); });
  }

  void stage(const Scalar& to, int64_t rows,
             FunctionRef<Scalar(const Index& row, const Index& quad)> quad_at) {
    code_.loop(sharers_.local, rows * tiling_.key_quads, sharers_.size, [&](const Index& at) {
      const auto [row, quad] = code_.divide(at, tiling_.key_quads);
      code_.line("{}[{}] = {};", to, row * pitch_ + quad, quad_at(row, quad));
    });
  }

  /// The products of the work-item's queries with its keys, row by row.
  std::vector<Scalar> dot_products(const Index& first) {
    const Scalar keys =
        tiling_.stages_keys() ? code_.local_array("float4", tiling_.chunk() * pitch_) : Scalar();
    if (tiling_.stages_keys()) {
      stage(keys, tiling_.chunk(), [&](const Index& row, const Index& quad) {
        return token_quad(block_.in.keys, first + row, quad * 4);
      });
      code_.barrier();
    }
    std::vector<Scalar> dots;
    for (int64_t i = 0; i < tiling_.rows * tiling_.keys; ++i)
      dots.push_back(code_.declare("float", "0"));
    code_.line("#pragma unroll {}", tiling_.stages_keys() ? 2 : 8);
    code_.block(text("for (int quad = 0; quad < {}; ++quad)", tiling_.key_quads), [&] {
      const Index quad = code_.index("quad", tiling_.key_quads);
      for (int64_t i = 0; i < std::ssize(dots); ++i) {
        const Index key = item_.remainder + i % tiling_.keys * tiling_.across;
        code_.line(
            "{0} = {1}({2}.w, {3}.w, {1}({2}.z, {3}.z, {1}({2}.y, {3}.y, {1}({2}.x, {3}.x, "
            "{0}))));",
            dots[i], writer_.target.family->multiply_add,
            code_.let("float4",
                      spell("{}[{}]", queries_, row_of(i / tiling_.keys) * pitch_ + quad)),
            code_.let("float4", tiling_.stages_keys()
                                    ? spell("{}[{}]", keys, key * pitch_ + quad)
                                    : token_quad(block_.in.keys, first + key, quad * 4)));
      }
    });
    return dots;
  }

  void weigh_keys(const Index& first) {
    std::vector<Scalar> scores = dot_products(first);
    const auto key_of = [&](int64_t i) {
      return item_.remainder + i % tiling_.keys * tiling_.across;
    };
    std::vector<Scalar> highest;
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      scores[i] = block_.score(rows_[i / tiling_.keys], first + key_of(i), scores[i]);
      if (i % tiling_.keys == 0) highest.push_back(code_.declare("float", "-INFINITY"));
      code_.line("{0} = fmax({0}, {1});", highest.back(), scores[i]);
    }
    const std::vector<Scalar> factors = block_.raise(rows_, highest, sharers_);
    for (int64_t i = 0; i < std::ssize(sums_); ++i)
      code_.line("{} *= {};", sums_[i], factors[i / tiling_.sums()]);
    for (int64_t i = 0; i < std::ssize(scores); ++i) {
      code_.line("((local float*){})[{}] = {};", weights_,
                 row_of(i / tiling_.keys) * (tiling_.chunk() + 4) + key_of(i),
                 block_.weigh(rows_[i / tiling_.keys], scores[i]));
    }
  }

  void add_values(const Index& first) {
    const int64_t quads = tiling_.chunk() / 4;
    code_.loop(part_.quotient, quads, tiling_.across / tiling_.columns(), [&](const Index& quad) {
      for (int64_t key = 0; key < 4; ++key) {
        for (int64_t i = 0; i < std::ssize(sums_); ++i) {
          code_.line("{0} = {1}((float4)({2}.s{3}), {4}, {0});", sums_[i],
                     writer_.target.family->multiply_add,
                     code_.let("float4", spell("{}[{}]", weights_,
                                               row_of(i / tiling_.sums()) * (quads + 1) + quad)),
                     key,
                     code_.let("float4", token_quad(block_.in.values, first + quad * 4 + key,
                                                    feature_of(i % tiling_.sums()))));
        }
      }
    });
  }

  void finish() {
    const std::vector<Scalar> totals = block_.finish_totals(rows_, sharers_);
    std::vector<Scalar> lanes;
    for (const Scalar& sum : sums_) {
      for (int lane = 0; lane < 4; ++lane) lanes.push_back(text("{}.s{}", sum, lane));
    }
    Neighbours{sharers_.local, sharers_.size, tiling_.across / tiling_.columns(), tiling_.columns()}
        .join(writer_, Reduction::sum, DataType::float32, lanes);
    code_.when(code_.within(part_.quotient, 1), [&] {
      for (int64_t i = 0; i < std::ssize(sums_); ++i) {
        std::vector<Scalar> results;
        for (int64_t lane = 0; lane < 4; ++lane)
          results.push_back(block_.result(lanes[4 * i + lane], totals[i / tiling_.sums()]));
        block_.finish(row_of(i / tiling_.sums()), feature_of(i % tiling_.sums()), results);
      }
    });
  }

  Writer& writer_;
  Code& code_;
  AttentionTiling tiling_;
  AttentionBlock block_;
  /// The work-items of a row.
  Neighbours sharers_;
  /// The work-item's row and its place there, and that place as a share of keys and of features.
  Code::Division item_;
  Code::Division part_;
  int64_t pitch_;
  Scalar queries_;
  Scalar weights_;
  std::vector<AttentionBlock::Row> rows_;
  /// Row by row.
  std::vector<Scalar> sums_;
};

}  // namespace

std::string attention_fault(const Node& node, const Target& target) {
  return attention_tiling(node, target) ? ""
                                        : "its heads are too wide for the device's local memory";
}

std::string write_attention(Writer& writer) {
  const std::optional<AttentionTiling> tiling = attention_tiling(writer.anchor, writer.target);
  if (!tiling) fail("{} has too few registers for attention", writer.target.device->info().name);
  AttentionWriter(writer, *tiling).write();
  return text("attention_float32 {}x{}", tiling->height(), tiling->chunk());
}

}  // namespace fuselet::opencl
