// Attention on matrix units. A warp takes 16 queries, and the weights that its first product leaves
// in registers lie just as the second one wants them.
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/attention_block.h"
#include "backends/opencl/kernels/matrix_units.h"

namespace fuselet::opencl {
namespace {

constexpr int64_t attention_warps = 4;
constexpr int64_t block_rows = 16 * attention_warps;
constexpr int64_t chunk_keys = 64;

/// Local memory has the queries, and two stages of keys and values, in chunks. A spare chunk in
/// each row keeps eight rows out of each other's banks.
struct AttentionMemory {
  explicit AttentionMemory(const AttentionInputs& in)
      : key_pitch(round_up(in.keys.extent(3), 16) / 8 + 1),
        value_pitch(round_up(in.values.extent(3), 16) / 8 + 1) {}

  [[nodiscard]] int64_t stage() const { return chunk_keys * (key_pitch + value_pitch); }
  [[nodiscard]] int64_t size() const { return 2 * stage() + block_rows * key_pitch; }

  int64_t key_pitch;
  int64_t value_pitch;
};

class MatrixAttentionWriter {
 public:
  explicit MatrixAttentionWriter(Writer& writer)
      : writer_(writer),
        code_(writer.code),
        block_(writer, block_rows, chunk_keys),
        memory_(block_.in),
        sharers_{writer.local_index(attention_warps * warp_items), attention_warps * warp_items, 4},
        warp_(code_.divide(sharers_.local, warp_items)),
        cell_(code_.divide(warp_.remainder, 4)),
        shared_(code_.local_array("uint4", memory_.size(), 128)) {}

  void write() {
    code_.line("EXCHANGE({});", sharers_.size);
    stage(2 * memory_.stage(), memory_.key_pitch, block_.in.queries,
          [&](const Index& row, const Index& feature) { return block_.query(row, feature); });
    fetch(block_.first_chunk);
    for (const int64_t half : {0, 8})
      rows_.push_back(block_.start(warp_.quotient * 16 + cell_.quotient + half));
    sums_ = code_.declare("float4", "{}", text("[{}]", memory_.value_pitch - 1));
    block_.for_chunks([&](const Index& chunk) {
      code_.line("wait_for_copies(0);");
      code_.barrier();
      fetch(chunk + 1);
      const Index keys = stage_of(chunk);
      add_values(weigh_keys(chunk * chunk_keys, keys), keys + chunk_keys * memory_.key_pitch);
    });
    finish();
  }

 private:
  Index stage_of(const Index& chunk) { return code_.divide(chunk, 2).remainder * memory_.stage(); }

  void stage(const Index& start, int64_t pitch, Value x,
             FunctionRef<Spot(const Index& row, const Index& feature)> element) {
    static_assert(block_rows == chunk_keys);
    code_.unrolled(block_rows * (pitch - 1) / sharers_.size, [&](const Index& turn) {
      const Code::Division place = code_.divide(sharers_.local + turn * sharers_.size, pitch - 1);
      stage_chunk(
          writer_, spell("{}[{}]", shared_, start + place.quotient * pitch + place.remainder), x,
          [&](int64_t lane) { return element(place.quotient, place.remainder * 8 + lane); });
    });
  }

  void fetch(const Index& chunk) {
    code_.when(block_.has_chunk(chunk), [&] {
      const auto tokens = [&](const Index& start, int64_t pitch, Value x) {
        stage(start, pitch, x, [&](const Index& row, const Index& feature) {
          return block_.token(x, chunk * chunk_keys + row, feature);
        });
      };
      tokens(stage_of(chunk), memory_.key_pitch, block_.in.keys);
      tokens(stage_of(chunk) + chunk_keys * memory_.key_pitch, memory_.value_pitch,
             block_.in.values);
    });
    code_.line("commit_copies();");
  }

  Scalar tiles(const char* function, const Index& start, int64_t pitch, const TileCell& own) {
    return code_.declare(
        "uint4", spell("{}(&{}[{}])", function, shared_, start + own.row * pitch + own.chunk));
  }

  /// Adds to tiles `2 * pair` and the next of `sums`.
  void multiply(const Scalar& sums, const Index& pair, const Scalar& first, const Scalar& second) {
    code_.unrolled(2, [&](const Index& half) {
      code_.line("{0}[{1}] = multiply_half_tiles({2}, {4} ? {3}.hi : {3}.lo, {0}[{1}]);", sums,
                 pair * 2 + half, first, second, half);
    });
  }

  /// Returns the array of weights. `keys` is their place in local memory.
  Scalar weigh_keys(const Index& first, const Index& keys) {
    const int64_t pitch = memory_.key_pitch;
    Scalar scores = code_.declare("float4", "{}", text("[{}]", chunk_keys / 8));
    code_.unrolled(pitch / 2, [&](const Index& step) {
      const Scalar queries =
          tiles("load_tiles", warp_.quotient * (16 * pitch) + step * 2 + 2 * memory_.stage(), pitch,
                TileCell::of_rows(code_, warp_.remainder));
      code_.unrolled(chunk_keys / 16, [&](const Index& pair) {
        multiply(scores, pair, queries,
                 tiles("load_tiles", keys + pair * (16 * pitch) + step * 2, pitch,
                       TileCell::of_columns(code_, warp_.remainder)));
      });
    });
    const auto for_scores =
        [&](FunctionRef<void(const Scalar& score, int64_t row, const Index& key)> body) {
          code_.unrolled(chunk_keys / 8, [&](const Index& tile) {
            for (int64_t lane = 0; lane < 4; ++lane)
              body(text("{}[{}].s{}", scores, tile, lane), lane / 2,
                   first + tile * 8 + cell_.remainder * 2 + lane % 2);
          });
        };
    const std::array highest{code_.declare("float", "-INFINITY"),
                             code_.declare("float", "-INFINITY")};
    for_scores([&](const Scalar& score, int64_t row, const Index& key) {
      code_.line("{0} = {1}; {2} = fmax({2}, {0});", score, block_.score(rows_[row], key, score),
                 highest[row]);
    });
    const std::vector<Scalar> factors = block_.raise(rows_, highest, sharers_);
    code_.unrolled(memory_.value_pitch - 1, [&](const Index& tile) {
      code_.line("{0}[{1}] *= (float4)({2}, {2}, {3}, {3});", sums_, tile, factors[0], factors[1]);
    });
    for_scores([&](const Scalar& score, int64_t row, const Index& /*key*/) {
      code_.line("{} = {};", score, block_.weigh(rows_[row], score));
    });
    return scores;
  }

  void add_values(const Scalar& weights, const Index& values) {
    const int64_t pitch = memory_.value_pitch;
    code_.unrolled(chunk_keys / 16, [&](const Index& step) {
      std::vector<std::string> words;
      for (int64_t i = 0; i < 4; ++i)
        words.push_back(spell("narrow_pair({0}[{1}].s{2}, {0}[{1}].s{3})", weights,
                              step * 2 + i / 2, i % 2 * 2, i % 2 * 2 + 1));
      const Scalar halves = code_.declare("uint4", text("(uint4)({})", join(words)));
      code_.unrolled(pitch / 2, [&](const Index& pair) {
        multiply(sums_, pair, halves,
                 tiles("load_turned_tiles", values + step * (16 * pitch) + pair * 2, pitch,
                       TileCell::of_rows(code_, warp_.remainder)));
      });
    });
  }

  /// The results pass through local memory, so that each work-item stores eight neighbours.
  void finish() {
    const int64_t chunks = memory_.value_pitch - 1;
    const int64_t pitch = 8 * chunks + 8;
    const std::vector<Scalar> totals = block_.finish_totals(rows_, sharers_);
    code_.line("wait_for_copies(0);");
    code_.barrier();
    code_.unrolled(chunks, [&](const Index& tile) {
      for (int64_t lane = 0; lane < 4; ++lane) {
        code_.line("((local float*){})[{}] = {};", shared_,
                   (warp_.quotient * 16 + cell_.quotient + lane / 2 * 8) * pitch + tile * 8 +
                       cell_.remainder * 2 + lane % 2,
                   block_.result(text("{}[{}].s{}", sums_, tile, lane), totals[lane / 2]));
      }
    });
    code_.barrier();
    code_.loop(sharers_.local, block_rows * chunks, sharers_.size, [&](const Index& at) {
      const auto [row, chunk] = code_.divide(at, chunks);
      const Scalar eight =
          code_.let("float8", spell("((local float8*){})[{}]", shared_, row * (pitch / 8) + chunk));
      std::vector<Scalar> results;
      for (int lane = 0; lane < 8; ++lane) results.push_back(text("{}.s{}", eight, lane));
      block_.finish(row, chunk * 8, results);
    });
  }

  Writer& writer_;
  Code& code_;
  AttentionBlock block_;
  AttentionMemory memory_;
  /// The work-items that share two rows.
  Neighbours sharers_;
  /// The warp and the place in it, and that place as a row and a pair of columns.
  Code::Division warp_;
  Code::Division cell_;
  Scalar shared_;
  std::vector<AttentionBlock::Row> rows_;
  Scalar sums_;
};

}  // namespace

bool suits_matrix_attention(const Node& node, const Target& target) {
  const AttentionInputs in = AttentionInputs::of(node.inputs);
  // The joins and the plain form of the units need some local memory too.
  constexpr int64_t spare_bytes = 8 << 10;
  return target.fast_math && target.limits.matrix_units != Dialect::absent &&
         in.queries.extent(2).typical() >= 8 && in.values.extent(3) <= 128 &&
         target.limits.group_size >= attention_warps * warp_items &&
         AttentionMemory(in).size() * 16 + spare_bytes <= target.limits.local_bytes;
}

std::string write_matrix_attention(Writer& writer) {
  MatrixAttentionWriter(writer).write();
  return "attention_float16_matrix_units";
}

}  // namespace fuselet::opencl
