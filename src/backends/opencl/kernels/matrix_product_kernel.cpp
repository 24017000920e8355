// Convolution and matrix products on matrix units, in fp16 with fp32 sums or exactly on bytes. The
// operands of the next few steps are on their way to local memory while this one's are multiplied.
#include "backends/opencl/code/operands.h"
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/matrix_units.h"
#include "backends/opencl/kernels/product_tile.h"
#include "ops/layers/product.h"

namespace fuselet::opencl {
namespace {

class MatrixProductWriter {
 public:
  MatrixProductWriter(Writer& writer, const Tiling& tiling)
      : writer_(writer),
        code_(writer.code),
        node_(writer.anchor),
        tiling_(tiling),
        tile_(writer, tiling, WeightMatrices::Order::columns),
        type_(text("{}4", sum_type(node_))),
        steps_(ceil_div(tile_.shape.chunks(), tiling.step())),
        local_(writer.local_index(tiling.group_size())),
        shared_(code_.local_array("uint4", tiling.local_quads(tile_.shape), 128)) {
    const Indices item =
        code_.split(local_, {tiling.slices, tiling.down, tiling.across, warp_items});
    slice_ = item[0];
    top_ = item[1] * (16 * tiling.rows);
    left_ = item[2] * (8 * tiling.columns);
    lane_ = item[3];
  }

  void write() {
    code_.line("EXCHANGE({});", tiling_.group_size());
    sums_ = code_.declare(type_, "{}", text("[{}][{}]", tiling_.rows, tiling_.columns));
    const int64_t ahead =
        std::min<int64_t>(tiling_.stages - 1, steps_.is_fixed() ? steps_.seen() : INT64_MAX);
    code_.loop(0, ahead, 1, [&](const Index& step) { fetch(step); });
    code_.loop(0, steps_, 1, [&](const Index& step) {
      code_.line("wait_for_copies({});", ahead - 1);
      code_.barrier();
      fetch(step + ahead);
      multiply(code_.divide(step, tiling_.stages).remainder);
    });
    if (tiling_.slices > 1) join_slices();
    code_.when(code_.within(slice_, 1), [&] { finish(); });
  }

 private:
  /// A chunk in local memory. A stage has the input's rows and then the weights' columns. The
  /// chunks of a row are shuffled, so that eight rows never share a bank.
  std::string cell(const Index& stage, const Index& row, const Index& chunk) {
    const int64_t chunks = tiling_.step();
    const Index phase =
        code_.divide(code_.divide(row, 8).remainder, std::max<int64_t>(8 / chunks, 1)).quotient;
    const Index shuffled = code_.index(spell("({}) ^ ({})", chunk, phase), chunks);
    return spell("{}[{}]", shared_, stage * tiling_.stage_quads() + row * chunks + shuffled);
  }

  void for_chunks(int64_t rows, FunctionRef<void(const Index& row, const Index& chunk)> body) {
    code_.unrolled(ceil_div(rows * tiling_.step(), tiling_.group_size()), [&](const Index& turn) {
      const Code::Division place =
          code_.divide(local_ + turn * tiling_.group_size(), tiling_.step());
      code_.when(code_.within(place.quotient, rows),
                 [&] { body(place.quotient, place.remainder); });
    });
  }

  void fetch(const Index& next) {
    code_.when(code_.within(next, steps_), [&] {
      const Index step = code_.index(to_text(next), steps_);
      const Index stage = code_.divide(step, tiling_.stages).remainder;
      const int64_t terms = tile_.shape.terms_in_a_chunk;
      for_chunks(tiling_.height(), [&](const Index& row, const Index& chunk) {
        const Spot pixel{tile_.top + row, code_.within(tile_.top + row, tile_.shape.rows)};
        const Index first = (step * tiling_.step() + chunk) * terms;
        stage_chunk(
            writer_, cell(stage, row, chunk), node_.inputs[0],
            [&](int64_t term) { return tile_.input(pixel, first + term); },
            padding_word(writer_, node_));
      });
      for_chunks(tiling_.width(), [&](const Index& row, const Index& chunk) {
        fetch_weights(cell(stage, row + tiling_.height(), chunk), row,
                      step * tiling_.step() + chunk);
      });
    });
    code_.line("commit_copies();");
  }

  /// The columns are dealt out to four tiles, so that a work-item gets the sums of eight
  /// neighbours.
  void fetch_weights(const std::string& to, const Index& row, const Index& chunk) {
    const Indices digits = code_.split(row, {tiling_.width() / 32, 4, 4, 2});
    const Index column = tile_.left + digits[0] * 32 + digits[2] * 8 + digits[1] * 2 + digits[3];
    const Guard exists = code_.within(column, tile_.shape.columns);
    if (const auto words =
            tile_.weights.chunk(writer_, tile_.weights_matrix, column, chunk, exists))
      return copy_chunk(writer_, to, *words, "0u");
    const auto guard_of = [&](int64_t term) {
      return code_.within(chunk * 8 + term, tile_.shape.depth, exists);
    };
    if (is_product(node_)) {
      return stage_chunk(writer_, to, node_.inputs[1], [&](int64_t term) {
        return Spot{tile_.weights.place_of(tile_.weights_matrix, chunk * 8 + term, column),
                    guard_of(term)};
      });
    }
    const auto weight = [&](int64_t term) {
      return tile_.weights.factor(writer_, 0, chunk * 8 + term, column, guard_of(term));
    };
    std::vector<std::string> words;
    for (int64_t term = 0; term < 8; term += 2)
      words.push_back(text("narrow_pair({}, {})", weight(term), weight(term + 1)));
    code_.line("{} = (uint4)({});", to, join(words));
  }

  void multiply(const Index& stage) {
    const TileCell of_input = TileCell::of_rows(code_, lane_);
    const TileCell of_weights = TileCell::of_columns(code_, lane_);
    const std::string_view element =
        type_ == "float4" ? "half" : type_name(node_.inputs[0].dtype());
    code_.unrolled(tiling_.depth / 2, [&](const Index& turn) {
      const Index first = (turn * tiling_.slices + slice_) * 2;
      const auto load = [&](int64_t count, const Index& row, const TileCell& own) {
        const Scalar tiles = code_.declare("uint4", {}, text("[{}]", count));
        code_.unrolled(count, [&](const Index& i) {
          code_.line("{}[{}] = load_tiles(&{});", tiles, i,
                     cell(stage, row + i * 16 + own.row, first + own.chunk));
        });
        return tiles;
      };
      const Scalar inputs = load(tiling_.rows, top_, of_input);
      const Scalar weights = load(tiling_.columns / 2, left_ + tiling_.height(), of_weights);
      for_sums([&](const Scalar& sum, const Index& row, const Index& column) {
        code_.line(
            "{0} = multiply_{1}_tiles({2}[{3}], {5} % 2 ? {4}[{5} / 2].hi : {4}[{5} / 2].lo, {0});",
            sum, element, inputs, row, weights, column);
      });
    });
  }

  void for_sums(FunctionRef<void(const Scalar& sum, const Index& row, const Index& column)> body) {
    code_.unrolled(tiling_.rows, [&](const Index& row) {
      code_.unrolled(tiling_.columns, [&](const Index& column) {
        body(text("{}[{}][{}]", sums_, row, column), row, column);
      });
    });
  }

  /// The first slice gets the sums of all.
  void join_slices() {
    const int64_t items = tiling_.group_size() / tiling_.slices;
    const int64_t others = tiling_.group_size() - items;
    const auto at = [&](const Index& row, const Index& column, const Index& item) {
      return spell("{}[{}]", shared_, (row * tiling_.columns + column) * others + item);
    };
    code_.barrier();
    code_.when(code_.within(slice_ - 1, tiling_.slices), [&] {
      for_sums([&](const Scalar& sum, const Index& row, const Index& column) {
        code_.line("{} = as_uint4({});", at(row, column, local_ - items), sum);
      });
    });
    code_.barrier();
    code_.when(code_.within(slice_, 1), [&] {
      code_.loop(0, tiling_.slices - 1, 1, [&](const Index& other) {
        for_sums([&](const Scalar& sum, const Index& row, const Index& column) {
          code_.line("{} += as_{}({});", sum, type_, at(row, column, local_ + other * items));
        });
      });
    });
  }

  void finish() {
    const Code::Division place = code_.divide(lane_, 4);
    code_.unrolled(tiling_.rows, [&](const Index& row) {
      code_.unrolled(2, [&](const Index& half) {
        code_.unrolled(tiling_.columns / 4, [&](const Index& run) {
          std::vector<Scalar> sums;
          for (int64_t lane = 0; lane < 8; ++lane) {
            const std::string tile = spell("{}[{}][{}]", sums_, row, run * 4 + lane / 2);
            sums.push_back(
                spell("({0} ? {1}.s{2} : {1}.s{3})", half, tile, 2 + lane % 2, lane % 2));
          }
          tile_.finish(tile_.top + top_ + row * 16 + half * 8 + place.quotient,
                       tile_.left + left_ + run * 32 + place.remainder * 8, sums);
        });
      });
    });
  }

  Writer& writer_;
  Code& code_;
  const Node& node_;
  Tiling tiling_;
  ProductTile tile_;
  std::string type_;
  Extent steps_;
  Index local_;
  Scalar shared_;
  Scalar sums_;
  /// The warp's share of the sum, its first row and column within the tile, and the place in it.
  Index slice_;
  Index top_;
  Index left_;
  Index lane_;
};

}  // namespace

std::string write_matrix_product(Writer& writer, const Tiling& tiling) {
  MatrixProductWriter(writer, tiling).write();
  const DataType dtype = writer.anchor.inputs[0].dtype();
  return text("gemm_{}_matrix_units {}", is_float(dtype) ? DataType::float16 : dtype, tiling);
}

}  // namespace fuselet::opencl
