// Convolution and matrix products on a device's ordinary arithmetic.
#include "backends/opencl/code/operands.h"
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/product_tile.h"
#include "ops/layers/product.h"

namespace fuselet::opencl {
namespace {

// Operands and sums are held in fours: along the sum for the input, and along the columns for the
// rest. An operand is a word, which holds one term or four bytes. A work-item's rows and columns
// interleave with those of its neighbours.
class ProductWriter {
 public:
  ProductWriter(Writer& writer, const Tiling& tiling, bool packs_bytes)
      : writer_(writer),
        code_(writer.code),
        node_(writer.anchor),
        tiling_(tiling),
        packs_bytes_(packs_bytes),
        tile_(writer, tiling,
              packs_bytes ? WeightMatrices::Order::words : WeightMatrices::Order::rows),
        words_(tile_.shape.words()),
        type_(text("{}4", sum_type(node_))),
        quads_(tiling.columns / 4),
        local_(writer.local_index(tiling.group_size())) {
    const Indices item = code_.split(local_, {tiling.slices, tiling.down, tiling.across});
    slice_ = item[0];
    down_ = item[1];
    across_ = item[2];
  }

  void write() {
    if (writer_.group.normalization != nullptr) find_moments(writer_, local_, tiling_.group_size());
    if (const int64_t quads = tiling_.local_quads(tile_.shape); quads > 0)
      shared_ = code_.local_array(type_, quads);
    sums_ = code_.declare(type_, {}, text("[{}][{}]", tiling_.rows, quads_));
    for_sums([&](const Index& row, const Index& quad) { code_.line("{} = 0;", sum(row, quad)); });
    tiling_.depth > 0 ? add_from_local_memory() : add_from_registers();
    if (tiling_.slices > 1) return join_slices();
    for_sums([&](const Index& row, const Index& quad) {
      finish(row * tiling_.down + down_, quad * tiling_.across + across_, sum(row, quad));
    });
  }

 private:
  [[nodiscard]] Scalar sum(const Index& row, const Index& quad) const {
    return text("{}[{}][{}]", sums_, row, quad);
  }

  void for_sums(FunctionRef<void(const Index&, const Index&)> body) {
    code_.unrolled(tiling_.rows, [&](const Index& row) {
      code_.unrolled(quads_, [&](const Index& quad) { body(row, quad); });
    });
  }

  Scalar four(FunctionRef<Scalar(int64_t)> element) {
    std::vector<Scalar> lanes;
    for (int64_t lane = 0; lane < 4; ++lane) lanes.push_back(element(lane));
    return text("({})({})", type_, join(lanes));
  }

  // Rows and columns are counted within the tile. Beyond the matrix they repeat its last, and the
  // sum goes on with zeros.
  Scalar input_quad(const Index& row, const Index& word, const Guard& guard) {
    const Spot pixel{code_.at_most(tile_.top + row, tile_.shape.rows), guard};
    return four([&](int64_t lane) {
      if (!packs_bytes_) return input_factor(writer_, node_, tile_.input(pixel, word + lane));
      std::vector<Spot> bytes;
      for (int64_t byte = 0; byte < 4; ++byte)
        bytes.push_back(tile_.input(pixel, (word + lane) * 4 + byte));
      return packed_word(writer_, node_.inputs[0], bytes, padding_word(writer_, node_));
    });
  }

  Scalar weight_quad(const Index& word, const Index& quad, const Guard& guard) {
    const Index column =
        code_.at_most(tile_.left.parts(4).whole + quad, ceil_div(tile_.shape.columns, 4)) * 4;
    const Guard exists = code_.within(word, words_, guard);
    return four([&](int64_t lane) {
      return packs_bytes_
                 ? tile_.weights.word(writer_, tile_.weights_matrix, word, column + lane, exists)
                 : tile_.weights.factor(writer_, tile_.weights_matrix, word, column + lane, exists);
    });
  }

  void add_product(const Scalar& total, const Scalar& input, const Scalar& weights) {
    if (type_ == "float4")
      return code_.line("{0} = {3}((float4)({1}), {2}, {0});", total, input, weights,
                        writer_.target.family->multiply_add);
    if (!packs_bytes_) return code_.line("{} += {} * {};", total, input, weights);
    for (int lane = 0; lane < 4; ++lane)
      code_.line("{0}.s{3} = dot_{4}({1}, {2}.s{3}, {0}.s{3});", total, input, weights, lane,
                 type_name(node_.inputs[0].dtype()));
  }

  /// Adds the products of four words to every sum.
  void multiply(FunctionRef<Scalar(int64_t row)> input,
                FunctionRef<Scalar(int64_t word, int64_t quad)> weight) {
    std::vector<std::string> inputs;
    for (int64_t row = 0; row < tiling_.rows; ++row) inputs.push_back(input(row));
    const Scalar held = code_.declare(type_, text("{{{}}}", join(inputs)), "[]");
    if (writer_.target.adds_halves() && type_ == "float4") {
      for (int64_t quad = 0; quad < quads_; ++quad) {
        std::vector<Scalar> factors;
        for (int64_t word = 0; word < 4; ++word)
          factors.push_back(code_.declare(type_, weight(word, quad)));
        code_.unrolled(tiling_.rows, [&](const Index& row) {
          code_.line("{} += half_products({}[{}], {});", sum(row, quad), held, row, join(factors));
        });
      }
      return;
    }
    for (int64_t word = 0; word < 4; ++word) {
      for (int64_t quad = 0; quad < quads_; ++quad) {
        const Scalar factor = code_.declare(type_, weight(word, quad));
        code_.unrolled(tiling_.rows, [&](const Index& row) {
          add_product(sum(row, quad), text("{}[{}].s{}", held, row, word), factor);
        });
      }
    }
  }

  void add_from_registers() {
    code_.loop(slice_, ceil_div(words_, 4), tiling_.slices, [&](const Index& step) {
      multiply([&](int64_t row) { return input_quad(down_ + row * tiling_.down, step * 4, {}); },
               [&](int64_t word, int64_t quad) {
                 return weight_quad(step * 4 + word, across_ + quad * tiling_.across, {});
               });
    });
  }

  /// The fours of one operand that a work-item carries from global to local memory in each step.
  struct Carried {
    bool is_input;
    int64_t rows;
    int64_t quads;
    Scalar name{};
  };

  void for_carried(
      const Carried& part,
      FunctionRef<void(const Scalar&, const Index& row, const Index& quad, const Guard&)> body) {
    code_.unrolled(ceil_div(part.rows * part.quads, tiling_.group_size()), [&](const Index& turn) {
      const auto [row, quad] = code_.divide(local_ + turn * tiling_.group_size(), part.quads);
      body(text("{}[{}]", part.name, turn), row, quad, code_.within(row, part.rows));
    });
  }

  // The next step's operands are on their way to registers while this one's are multiplied. Two
  // stages take turns, so one barrier is enough. The first turn of the loop only fetches.
  void add_from_local_memory() {
    const Extent steps = ceil_div(words_, tiling_.step());
    const int64_t pitch = tiling_.step() / 4 + 1;
    std::array parts{Carried{true, tiling_.height(), tiling_.step() / 4},
                     Carried{false, tiling_.step(), tiling_.width() / 4}};
    for (Carried& part : parts)
      part.name = code_.declare(
          type_, "{}", text("[{}]", ceil_div(part.rows * part.quads, tiling_.group_size())));
    code_.loop(0, steps + 1, 1, [&](const Index& turn) {
      const Index stage = is_surely_at_most(steps, 1) ? Index() : code_.divide(turn, 2).remainder;
      const auto place = [&](bool is_input, const Index& row, const Index& quad) {
        const Index at =
            is_input ? row * pitch : row * (tiling_.width() / 4) + tiling_.height() * pitch;
        return spell("{}[{}]", shared_, stage * tiling_.stage_quads() + at + quad);
      };
      const Guard has_fetched = code_.within(turn - 1, steps);
      code_.when(has_fetched, [&] {
        for (const Carried& part : parts) {
          for_carried(part, [&](const Scalar& four, const Index& row, const Index& quad,
                                const Guard& guard) {
            code_.when(guard,
                       [&] { code_.line("{} = {};", place(part.is_input, row, quad), four); });
          });
        }
      });
      code_.barrier();
      code_.when(code_.within(turn, steps), [&] {
        const Index word = code_.index(to_text(turn), steps) * tiling_.step();
        for (const Carried& part : parts) {
          for_carried(part, [&](const Scalar& four, const Index& row, const Index& quad,
                                const Guard& guard) {
            code_.line("{} = {};", four,
                       part.is_input ? input_quad(row, word + quad * 4, guard)
                                     : weight_quad(word + row, quad, guard));
          });
        }
      });
      code_.when(has_fetched, [&] {
        code_.unrolled(tiling_.depth, [&](const Index& part) {
          const Index quad = part * tiling_.slices + slice_;
          multiply([&](int64_t row) { return place(true, down_ + row * tiling_.down, quad); },
                   [&](int64_t word, int64_t column) {
                     return place(false, quad * 4 + word, across_ + column * tiling_.across);
                   });
        });
      });
    });
  }

  void join_slices() {
    const int64_t width = tiling_.width() / 4;
    const int64_t tile = tiling_.height() * width;
    if (tiling_.depth > 0) code_.barrier();
    for_sums([&](const Index& row, const Index& quad) {
      code_.line(
          "{}[{}] = {};", shared_,
          slice_ * tile + (row * tiling_.down + down_) * width + quad * tiling_.across + across_,
          sum(row, quad));
    });
    code_.barrier();
    code_.loop(local_, tile, tiling_.group_size(), [&](const Index& at) {
      const Scalar total = code_.declare(type_, "0");
      code_.unrolled(tiling_.slices, [&](const Index& slice) {
        code_.line("{} += {}[{}];", total, shared_, slice * tile + at);
      });
      const auto [row, quad] = code_.divide(at, width);
      finish(row, quad, total);
    });
  }

  void finish(const Index& row, const Index& quad, const Scalar& sums) {
    tile_.finish(tile_.top + row, tile_.left + quad * 4,
                 std::array{sums + ".s0", sums + ".s1", sums + ".s2", sums + ".s3"});
  }

  Writer& writer_;
  Code& code_;
  const Node& node_;
  Tiling tiling_;
  bool packs_bytes_;
  ProductTile tile_;
  /// In each sum.
  Extent words_;
  std::string type_;
  /// In a work-item's row of sums.
  int64_t quads_;

  Index local_;
  Index slice_;
  Index down_;
  Index across_;
  Scalar shared_;
  Scalar sums_;
};

}  // namespace

std::string write_product(Writer& writer, const Tiling& tiling) {
  const Node& node = writer.anchor;
  const bool packs_bytes = product_shape(node, writer.fusion, writer.target).terms_in_a_word > 1;
  ProductWriter(writer, tiling, packs_bytes).write();
  return text("gemm_{}{} {}", name_of(node.inputs[0].dtype()),
              packs_bytes        ? "_dots"
              : is_product(node) ? ""
                                 : "_blocks",
              tiling);
}

}  // namespace fuselet::opencl
