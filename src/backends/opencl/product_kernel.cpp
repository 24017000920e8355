// Convolution and matrix products, as a tiled GEMM whose operands are gathered as they are needed.
#include "backends/opencl/anchors.h"
#include "backends/opencl/operands.h"
#include "base/odometer.h"
#include "ops/layers/product.h"

namespace fuselet::opencl {
namespace {

/// A product with one matrix of weights takes all rows of its input as one matrix too.
int64_t weight_matrices(const Node& node) {
  const auto* conv = node.op.as<Conv>();
  return conv != nullptr ? Extent(conv->groups)
                         : element_count(leading_axes(node.inputs[1].shape()));
}

// Operands and sums are held in fours: along the sum for the input, and along the columns for the
// rest. A work-item's rows and columns interleave with those of its neighbours.
class ProductWriter {
 public:
  ProductWriter(Writer& writer, const Tiling& tiling)
      : writer_(writer),
        code_(writer.code),
        node_(writer.anchor),
        conv_(node_.op.as<Conv>()),
        tiling_(tiling),
        shape_(product_shape(node_, writer.fusion)),
        weights_(writer, node_, weight_matrices(node_)),
        type_(text("{}4", sum_type(node_))),
        quads_(tiling.columns / 4),
        local_(writer.local_index(tiling.group_size())) {
    const Indices item = code_.split(local_, {tiling.slices, tiling.down, tiling.across});
    slice_ = item[0];
    down_ = item[1];
    across_ = item[2];
    const Shape tiles{shape_.count, ceil_div(shape_.rows, tiling.height()),
                      ceil_div(shape_.columns, tiling.width())};
    const Indices tile = code_.split(writer.group_index(element_count(tiles)), tiles);
    matrix_ = tile[0];
    top_ = tile[1] * tiling.height();
    left_ = tile[2] * (tiling.width() / 4);
  }

  void write() {
    if (const int64_t quads = tiling_.local_quads(shape_.depth); quads > 0)
      shared_ = code_.declare("local " + type_, {}, text("[{}]", quads));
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

  /// Which of an operand's own matrices this product takes.
  Index matrix_of(Value operand) {
    if (conv_ != nullptr || shape_.count == 1) return matrix_;
    const Shape batch = leading_axes(node_.outputs[0].shape());
    const Ints strides = broadcast_strides(leading_axes<Shape>(operand.shape()), batch);
    const Indices position = code_.split(matrix_, batch);
    Index own;
    for (size_t axis = 0; axis < batch.size(); ++axis) own += position[axis] * strides[axis];
    return own;
  }

  Scalar four(FunctionRef<Scalar(int64_t)> element) {
    std::vector<Scalar> lanes;
    for (int64_t lane = 0; lane < 4; ++lane) lanes.push_back(element(lane));
    return text("({})({})", type_, join(lanes));
  }

  // Rows and columns are counted within the tile. Beyond the matrix they repeat its last, and the
  // sum goes on with zeros.

  Scalar input_quad(const Index& row, const Index& depth, const Guard& guard) {
    const Value x = node_.inputs[0];
    const Index pixel = code_.at_most(top_ + row, shape_.rows);
    return four([&](int64_t lane) {
      const Index at = depth + lane;
      const Guard exists = code_.within(at, shape_.depth, guard);
      if (exists == never) return Scalar("0");
      if (conv_ == nullptr)
        return input_factor(writer_, node_,
                            (matrix_of(x) * shape_.rows + pixel) * shape_.depth + at, exists);
      const int64_t channels = x.extent(-1) / conv_->groups;
      const auto [tap, channel] =
          channels == shape_.depth ? Code::Division{0, at} : code_.divide(at, channels);
      const Source source =
          source_of(code_, conv_->window, x, node_.outputs[0], pixel, tap, exists);
      return input_factor(writer_, node_,
                          source.pixel * x.extent(-1) + matrix_ * channels + channel,
                          source.inside);
    });
  }

  Scalar weight_quad(const Index& depth, const Index& quad, const Guard& guard) {
    const Index column = code_.at_most(left_ + quad, ceil_div(shape_.columns, 4)) * 4;
    const Guard exists = code_.within(depth, shape_.depth, guard);
    return four([&](int64_t lane) {
      return weights_.factor(writer_, matrix_of(node_.inputs[1]), depth, column + lane, exists);
    });
  }

  /// Adds four terms to every sum.
  void multiply(FunctionRef<Scalar(int64_t row)> input,
                FunctionRef<Scalar(int64_t term, int64_t quad)> weight) {
    std::vector<std::string> inputs;
    for (int64_t row = 0; row < tiling_.rows; ++row) inputs.push_back(input(row));
    const Scalar held = code_.declare(type_, text("{{{}}}", join(inputs)), "[]");
    for (int64_t term = 0; term < 4; ++term) {
      for (int64_t quad = 0; quad < quads_; ++quad) {
        const Scalar factor = code_.declare(type_, weight(term, quad));
        code_.unrolled(tiling_.rows, [&](const Index& row) {
          const std::string spread = text("({})({}[{}].s{})", type_, held, row, term);
          code_.line(type_ == "float4" ? "{0} = {3}({1}, {2}, {0});" : "{0} += {1} * {2};",
                     sum(row, quad), spread, factor, writer_.target.family->multiply_add);
        });
      }
    }
  }

  void add_from_registers() {
    code_.loop(slice_, ceil_div(shape_.depth, 4), tiling_.slices, [&](const Index& step) {
      multiply([&](int64_t row) { return input_quad(down_ + row * tiling_.down, step * 4, {}); },
               [&](int64_t term, int64_t quad) {
                 return weight_quad(step * 4 + term, across_ + quad * tiling_.across, {});
               });
    });
  }

  /// One four that a work-item carries from global to local memory in each step.
  struct Carried {
    bool is_input;
    Index row;
    Index quad;
    Guard guard;
    Scalar name;
  };

  std::vector<Carried> share_out_stage() {
    std::vector<Carried> all;
    for (const bool is_input : {true, false}) {
      const int64_t rows = is_input ? tiling_.height() : tiling_.step();
      const int64_t quads = (is_input ? tiling_.step() : tiling_.width()) / 4;
      for (int64_t first = 0; first < rows * quads; first += tiling_.group_size()) {
        const auto [row, quad] = code_.divide(local_ + first, quads);
        all.push_back({is_input, row, quad, code_.within(row, rows), code_.declare(type_)});
      }
    }
    return all;
  }

  // The next step's operands are on their way to registers while this one's are multiplied. Two
  // stages take turns, so one barrier is enough.
  void add_from_local_memory() {
    const int64_t steps = ceil_div(shape_.depth, tiling_.step());
    const int64_t pitch = tiling_.step() / 4 + 1;
    const auto place = [&](const Index& stage, bool is_input, const Index& row, const Index& quad) {
      const Index at =
          is_input ? row * pitch : row * (tiling_.width() / 4) + tiling_.height() * pitch;
      return text("{}[{}]", shared_, stage * tiling_.stage_quads() + at + quad);
    };
    const std::vector<Carried> carried = share_out_stage();
    const auto fetch = [&](const Index& step) {
      const Index depth = step * tiling_.step();
      for (const Carried& one : carried) {
        code_.line("{} = {};", one.name,
                   one.is_input ? input_quad(one.row, depth + one.quad * 4, one.guard)
                                : weight_quad(depth + one.row, one.quad, one.guard));
      }
    };
    fetch(0);
    code_.loop(0, steps, 1, [&](const Index& step) {
      const Index stage = code_.divide(step, 2).remainder;
      for (const Carried& one : carried)
        code_.when(one.guard, [&] {
          code_.line("{} = {};", place(stage, one.is_input, one.row, one.quad), one.name);
        });
      code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
      code_.when(code_.within(step + 1, steps),
                 [&] { fetch(code_.index(to_text(step + 1), steps)); });
      code_.unrolled(tiling_.depth, [&](const Index& turn) {
        const Index quad = turn * tiling_.slices + slice_;
        multiply([&](int64_t row) { return place(stage, true, down_ + row * tiling_.down, quad); },
                 [&](int64_t term, int64_t column) {
                   return place(stage, false, quad * 4 + term, across_ + column * tiling_.across);
                 });
      });
    });
  }

  void join_slices() {
    const int64_t width = tiling_.width() / 4;
    const int64_t tile = tiling_.height() * width;
    if (tiling_.depth > 0) code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
    for_sums([&](const Index& row, const Index& quad) {
      code_.line(
          "{}[{}] = {};", shared_,
          slice_ * tile + (row * tiling_.down + down_) * width + quad * tiling_.across + across_,
          sum(row, quad));
    });
    code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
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
    const Guard exists = code_.within(left_ + quad, ceil_div(shape_.columns, 4),
                                      code_.within(top_ + row, shape_.rows));
    code_.when(exists, [&] {
      const Index pixel = code_.index(to_text(top_ + row), shape_.rows);
      const Index first = code_.index(to_text(left_ + quad), ceil_div(shape_.columns, 4)) * 4;
      const int64_t channels = node_.outputs[0].extent(-1);
      std::vector<Writer::Element> elements;
      for (int64_t lane = 0; lane < 4; ++lane) {
        const Guard guard = code_.within(first + lane, shape_.columns);
        const Index channel = first + lane + (conv_ != nullptr ? matrix_ * shape_.columns : 0);
        const Index at =
            (conv_ != nullptr ? pixel : matrix_ * shape_.rows + pixel) * channels + channel;
        elements.push_back(
            {at, guard, biased(writer_, node_, text("{}.s{}", sums, lane), channel, guard)});
      }
      writer_.finish(elements);
    });
  }

  Writer& writer_;
  Code& code_;
  const Node& node_;
  /// Null for a `MatMul`.
  const Conv* conv_;
  Tiling tiling_;
  ProductShape shape_;
  WeightMatrices weights_;
  std::string type_;
  /// In a work-item's row of sums.
  int64_t quads_;
  Index local_;
  Index slice_;
  Index down_;
  Index across_;
  /// The tile's matrix, its first row and its first four of columns.
  Index matrix_;
  Index top_;
  Index left_;
  Scalar shared_;
  Scalar sums_;
};

}  // namespace

ProductShape product_shape(const Node& node, const Fusion& fusion) {
  const Value y = node.outputs[0];
  ProductShape shape{.columns = y.extent(-1),
                     .input_loads = fusion.loads(node.inputs[0]),
                     .sum_bytes = sum_type(node) == "ulong" ? 8 : 4};
  if (const auto* conv = node.op.as<Conv>()) {
    shape.count = conv->groups;
    shape.depth = node.inputs[1].size() / shape.columns;
    shape.columns /= conv->groups;
  } else {
    if (weight_matrices(node) > 1) shape.count = element_count(leading_axes(y.shape()));
    shape.depth = node.inputs[0].extent(-1);
  }
  shape.rows = y.size() / shape.count / shape.columns;
  return shape;
}

std::string write_product(Writer& writer, const Tiling& tiling) {
  ProductWriter(writer, tiling).write();
  return text("gemm_{} {}", name_of(writer.anchor.inputs[0].dtype()), tiling);
}

}  // namespace fuselet::opencl
