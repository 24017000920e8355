// A whole loop in one kernel, as a recurrent layer is. A work-group takes one row of the batch
// through all turns, with the state and the body's products in local memory.
#include <algorithm>

#include "backends/opencl/code/operands.h"
#include "backends/opencl/code/weights.h"
#include "backends/opencl/kernels/anchors.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"
#include "ops/sequence/scan.h"

namespace fuselet::opencl {
namespace {

/// Beyond this, one compute unit would take longer over a turn than launches on all of them do.
constexpr int64_t most_multiply_adds_of_a_turn = 4 << 20;
constexpr size_t most_nodes_of_a_body = 64;

/// Whether the node's result is put in local memory, and its first input too.
bool is_held(const Node& node) {
  return node.op.as<MatMul>() != nullptr || node.op.as<Reduce>() != nullptr;
}

/// Whether each of `rows` equal parts of the node's result needs only the same part of `x`.
bool keeps_rows(const Node& node, Value x, Extent rows) {
  const Value y = node.outputs[0];
  const std::optional<Extent> length = divide_exactly(x.size(), rows);
  if (!length || !divide_exactly(y.size(), rows)) return false;
  if (node.op.as<Reshape>() != nullptr) return true;
  if (node.op.as<MatMul>() != nullptr)
    return x == node.inputs[0] && divide_exactly(row_count(x), rows);
  if (const auto* op = node.op.as<StridedCopy>()) {
    Index rest = op->offset;
    for (size_t axis = 1; axis < op->extents.size(); ++axis)
      rest += Index::variable(static_cast<int>(axis), op->extents[axis]) * op->strides[axis];
    return !op->extents.empty() && same(op->extents[0], rows) && same(op->strides[0], *length) &&
           is_surely_at_most(0, rest.lowest()) && rest.is_surely_below(*length);
  }
  if (node.op.as<Elementwise>() != nullptr && same(x.size(), y.size())) return true;
  const auto* concat = node.op.as<Concat>();
  return x.rank() > 0 && x.rank() == y.rank() && same(x.extent(0), rows) &&
         same(y.extent(0), rows) && (concat == nullptr || concat->axis > 0);
}

/// The rows of the batch if they never meet, or else 1.
Extent independent_rows(const Scan& op) {
  const Graph& body = *op.body.graph;
  if (op.states == 0 || body.inputs()[0].rank() == 0) return 1;
  const Extent rows = body.inputs()[0].extent(0);
  std::vector<bool> is_own(body.value_count());
  for (size_t i = 0; i < op.states; ++i) is_own[body.inputs()[i].index()] = true;
  for (const Node& node : body.nodes()) {
    for (const Value input : node.inputs) {
      if (!input || !(is_own[input.index()] || (is_held(node) && input == node.inputs[0])))
        continue;
      if (!keeps_rows(node, input, rows)) return 1;
      is_own[node.outputs[0].index()] = true;
    }
  }
  const auto divides = [&](Value output) {
    return divide_exactly(output.size(), rows).has_value();
  };
  return std::ranges::all_of(body.outputs(), divides) ? rows : Extent(1);
}

/// The work-items that share each sum of a product.
int64_t slices_of(const Node& node, Extent rows, const Target& target) {
  const Extent quads = row_count(node.outputs[0]) / rows * ceil_div(node.outputs[0].extent(-1), 4);
  return std::clamp<int64_t>(
      std::min(target.largest_group() / quads.seen(), depth_of(node).seen() / 8), 1, 8);
}

class ScanWriter {
 public:
  explicit ScanWriter(Writer& writer)
      : writer_(writer),
        code_(writer.code),
        op_(*writer.anchor.op.as<Scan>()),
        body_(*op_.body.graph),
        rows_(independent_rows(op_)),
        size_(writer.target.largest_group()),
        local_(writer.local_index(size_)),
        row_(writer.group_index(rows_)) {}

  void write() {
    const Node& node = writer_.anchor;
    const Extent turns = node.inputs[op_.states].extent(0);
    // Each state has two copies, which take turns.
    std::vector<Scalar> states;
    for (size_t i = 0; i < op_.states; ++i) {
      const Value state = body_.inputs()[i];
      states.push_back(code_.local_array(type_name(state.dtype()), 2 * length_of(state)));
      for_elements(state, [&](const Index& own, const Index& at) {
        code_.line("{}[{}] = {};", states[i], own, writer_.read(node.inputs[i], at));
      });
    }
    code_.loop(0, turns, 1, [&](const Index& done) {
      code_.barrier();
      const Index turn = op_.is_backward ? Index(turns - 1) - done : done;
      const Index copy = code_.divide(done, 2).remainder;
      for (size_t i = 0; const Value input : body_.inputs()) {
        const Index start =
            i >= op_.states && i < op_.states + op_.sequences ? turn * input.size() : Index();
        writer_.body_values[input.index()] = [this, outer = node.inputs[i], start](
                                                 const Index& at, const Guard& guard) {
          return writer_.read(outer, start + at, guard);
        };
        if (i < op_.states) hold(input, states[i], copy * length_of(input));
        ++i;
      }
      for (const Node& inner : body_.nodes()) {
        if (is_held(inner)) compute(inner);
      }
      give_results(states, turn, Index(1) - copy);
    });
    code_.barrier();
    const Index last = code_.divide(turns, 2).remainder;
    for (size_t i = 0; i < op_.states; ++i) {
      const Value state = body_.inputs()[i];
      for_elements(state, [&](const Index& own, const Index& at) {
        writer_.write(node.outputs[i], at,
                      spell("{}[{}]", states[i], last * length_of(state) + own));
      });
    }
  }

 private:
  [[nodiscard]] int64_t length_of(Value value) const {
    return *divide_exactly(value.size(), rows_);
  }

  /// `body` gets each element's index in the row, and in the whole value.
  void for_elements(Value value, FunctionRef<void(const Index&, const Index&)> body) {
    code_.block("", [&] {
      code_.loop(local_, length_of(value), size_,
                 [&](const Index& own) { body(own, row_ * length_of(value) + own); });
    });
  }

  /// The place in the row of an element. It stays within that even where the guard fails.
  Index own_index(Value value, const Index& at) {
    return code_.divide(at, length_of(value)).remainder;
  }

  /// From now on, the value is read from `array`.
  void hold(Value value, const Scalar& array, const Index& start) {
    writer_.body_values[value.index()] = [=, this](const Index& at, const Guard& /*guard*/) {
      return code_.let(type_name(value.dtype()),
                       spell("{}[{}]", array, start + own_index(value, at)));
    };
    held_.push_back(value);
  }

  void put_in_local_memory(Value value, FunctionRef<Scalar(const Index&)> element) {
    const Scalar array = code_.local_array(type_name(value.dtype()), length_of(value));
    for_elements(value, [&](const Index& own, const Index& at) {
      code_.line("{}[{}] = {};", array, own, element(at));
    });
    code_.barrier();
    hold(value, array, 0);
  }

  void compute(const Node& node) {
    const Value x = behind_reshapes(node.inputs[0]);
    if (!x.constant() && std::ranges::count(held_, x) == 0)
      put_in_local_memory(x, [&](const Index& at) { return writer_.read(x, at); });
    const std::optional<Folding> folding = Folding::of(node);
    if (!folding) return multiply(node);
    put_in_local_memory(node.outputs[0], [&](const Index& at) {
      const Scalar total = code_.declare(type_name(folding->dtype()), folding->start());
      code_.loop(0, folding->count(), 1, [&](const Index& term) {
        code_.line("{} = {};", total, folding->with_term(writer_, total, at, term, {}));
      });
      return folding->result(writer_, total, at);
    });
  }

  /// Each slice leaves its own sums, which the readers add up.
  void multiply(const Node& node) {
    const Value y = node.outputs[0];
    const int64_t columns = y.extent(-1);
    const int64_t depth = depth_of(node);
    const Shape items{slices_of(node, rows_, writer_.target), length_of(y) / columns,
                      ceil_div(columns, 4)};
    const std::string type(sum_type(node));
    const Scalar partials = code_.local_array(type + "4", element_count(items));
    const WeightMatrices weights(writer_, node, 1);
    code_.loop(local_, element_count(items), size_, [&](const Index& number) {
      const Indices item = code_.split(number, items);
      const Scalar sums = code_.declare(type + "4", "0");
      if (depth >= 2 * items[0]) code_.line("#pragma unroll 16");
      code_.loop(item[0], depth, items[0], [&](const Index& term) {
        std::vector<Scalar> factors;
        for (int64_t lane = 0; lane < 4; ++lane)
          factors.push_back(weights.factor(writer_, 0, term, item[2] * 4 + lane, {}));
        code_.line(type == "float" ? "{0} = {4}(({1}4)({2}), ({1}4)({3}), {0});"
                                   : "{0} += {2} * ({1}4)({3});",
                   sums, type,
                   input_factor(writer_, node, {(row_ * items[1] + item[1]) * depth + term}),
                   join(factors), writer_.target.family->multiply_add);
      });
      code_.line("{}[{}] = {};", partials, number, sums);
    });
    code_.barrier();
    writer_.body_values[y.index()] = [=, this, &node](const Index& at, const Guard& /*guard*/) {
      const auto [line, column] = code_.divide(own_index(y, at), columns);
      std::vector<std::string> parts;
      for (int64_t slice = 0; slice < items[0]; ++slice)
        parts.push_back(spell("((local {}*){})[{}]", type, partials,
                              (line + slice * items[1]) * (4 * items[2]) + column));
      return biased(writer_, node, code_.let(type, join(parts, " + ")), column, {});
    };
  }

  /// Results of one size share a loop, and with it what they have in common.
  void give_results(std::span<const Scalar> states, const Index& turn, const Index& copy) {
    const Values& results = body_.outputs();
    for (size_t first = 0; first < results.size(); ++first) {
      const auto is_alike = [&](Value other) { return same(other.size(), results[first].size()); };
      if (std::ranges::any_of(std::span(results).first(first), is_alike)) continue;
      for_elements(results[first], [&](const Index& own, const Index& at) {
        for (size_t i = first; i < results.size(); ++i) {
          if (!is_alike(results[i])) continue;
          const Scalar element = writer_.read(results[i], at);
          i < states.size()
              ? code_.line("{}[{}] = {};", states[i], copy * length_of(results[i]) + own, element)
              : writer_.write(writer_.anchor.outputs[i], turn * results[i].size() + at, element);
        }
      });
    }
  }

  Writer& writer_;
  Code& code_;
  const Scan& op_;
  const Graph& body_;
  Extent rows_;
  int64_t size_;
  Index local_;
  Index row_;
  Values held_;
};

}  // namespace

std::string scan_fault(const Node& node, const Target& target) {
  const Scan& op = *node.op.as<Scan>();
  const Graph& body = *op.body.graph;
  if (body.nodes().size() > most_nodes_of_a_body) return "its body is too long for one kernel";
  // Each constant and each of the loop's own operands is a parameter.
  int64_t buffers = std::ssize(node.inputs) + std::ssize(node.outputs);
  for (const Node& inner : body.nodes()) {
    const bool is_view =
        inner.op.as<Elementwise>() != nullptr || inner.op.as<StridedCopy>() != nullptr ||
        inner.op.as<Concat>() != nullptr ||
        (inner.op.as<Reshape>() != nullptr && inner.inputs[0].dtype() == inner.outputs[0].dtype());
    if ((!is_view && !is_held(inner)) ||
        (inner.op.as<MatMul>() != nullptr && inner.inputs[1].rank() != 2))
      return text("no kernel runs {} within a loop", inner.op->name());
    buffers += std::ranges::count_if(inner.inputs,
                                     [](Value x) { return x && x.constant() && x.size() > 1; });
    if (const auto* program = inner.op.as<Elementwise>())
      buffers += std::ranges::count(program->program.code, ScalarOp::lookup, &Instruction::op);
  }
  if (buffers > target.most_buffers()) return "its body has too many operands for one kernel";

  const Extent rows = independent_rows(op);
  bool is_fixed = true;
  const auto length_of = [&](Value value) {
    const Extent length = *divide_exactly(value.size(), rows);
    is_fixed = is_fixed && length.is_fixed();
    return length.seen();
  };
  const auto bytes_of = [&](Value value) {
    return length_of(value) * std::max<int64_t>(size_of(value.dtype()), 4);
  };
  int64_t bytes = 64;
  int64_t multiply_adds = 0;
  for (size_t i = 0; i < body.outputs().size(); ++i)
    bytes += bytes_of(body.outputs()[i]) * (i < op.states ? 2 : 0);
  for (const Node& inner : body.nodes()) {
    if (!is_held(inner)) continue;
    const Value y = inner.outputs[0];
    const bool multiplies = inner.op.as<MatMul>() != nullptr;
    bytes += bytes_of(inner.inputs[0]) + bytes_of(y);
    if (!multiplies || !is_fixed) continue;
    const int64_t quads = length_of(y) / y.extent(-1).seen() * ceil_div(y.extent(-1).seen(), 4);
    bytes += slices_of(inner, rows, target) * quads * 4 * std::max<int64_t>(size_of(y.dtype()), 4) -
             bytes_of(y);
    multiply_adds += length_of(y) * depth_of(inner).seen();
  }
  if (!is_fixed) return "the size of its state depends on an open extent";
  return bytes > target.limits.local_bytes || multiply_adds > most_multiply_adds_of_a_turn
             ? "a turn is too large for one work-group"
             : "";
}

std::string write_scan(Writer& writer) {
  ScanWriter(writer).write();
  return "scan";
}

}  // namespace fuselet::opencl
