// Scatters, whose updates take effect in their order however many share a row. Each has a phase
// that prepares its scratch, one that goes through the updates, and one that makes the result.
#include "backends/opencl/kernels/anchors.h"
#include "ops/movement/scatter.h"

namespace fuselet::opencl {
namespace {

/// Runs `body` with the row of an update, unless that is skipped.
void with_row(Writer& writer, const Index& update, FunctionRef<void(const Index&)> body) {
  const Scalar given = writer.read(writer.anchor.inputs[1], update);
  writer.code.when(writer.code.let("int", text("(wide){} >= 0", given)), [&] {
    body(writer.checked(given, writer.anchor.inputs[0].extent(0), false, {}));
  });
}

/// The scratch has the last update of each row.
void write_replacing(Writer& writer, Extent length) {
  Code& code = writer.code;
  const Values& inputs = writer.anchor.inputs;
  const std::string last = writer.scratch(0, "int", inputs[0].extent(0) * 4);
  if (writer.group.phase == 0)
    return code.line("{}[{}] = -1;", last, item_among(writer, inputs[0].extent(0)));
  if (writer.group.phase == 1) {
    const Index update = item_among(writer, inputs[1].size());
    return with_row(writer, update, [&](const Index& row) {
      code.line("atomic_max({} + {}, {});", last, row, update);
    });
  }
  const Index at = item_among(writer, inputs[0].size());
  const auto [row, column] = code.divide(at, length);
  const Scalar update = code.let("int", spell("{}[{}]", last, row));
  const Guard is_replaced = code.let("int", update + " >= 0");
  const Scalar fresh =
      writer.read(inputs[2], code.index(update, inputs[1].size()) * length + column, is_replaced);
  const Scalar element =
      code.choose(type_name(inputs[0].dtype()), is_replaced, fresh, writer.read(inputs[0], at));
  writer.finish(std::array{Writer::Element{at, {}, element}});
}

/// The scratch has the totals. A work-item owns one column of some rows, and reads all indices.
void write_merging(Writer& writer, Reduction kind, Extent length) {
  Code& code = writer.code;
  const Values& inputs = writer.anchor.inputs;
  const DataType dtype = inputs[0].dtype();
  const DataType held = is_float(dtype) ? DataType::float32 : dtype;
  const std::string totals = writer.scratch(0, type_name(held), inputs[0].size() * size_of(held));
  if (writer.group.phase != 1) {
    const Index at = item_among(writer, inputs[0].size());
    if (writer.group.phase == 0)
      return code.line("{}[{}] = {};", totals, at, writer.read(inputs[0], at));
    const Scalar total = apply(code, ScalarOp::cast, dtype, dtype, spell("{}[{}]", totals, at));
    return writer.finish(std::array{Writer::Element{at, {}, total}});
  }
  const int64_t owners = power_of_two_up_to(
      std::min(writer.target.busy_items() / 8 / std::max<int64_t>(length.typical(), 1),
               inputs[0].extent(0).typical()));
  const Code::Division item = code.divide(item_among(writer, length * owners), length);
  code.loop(0, inputs[1].size(), 1, [&](const Index& update) {
    with_row(writer, update, [&](const Index& row) {
      code.when(code.let("int", spell("({}) % {} == {}", row, owners, item.quotient)), [&] {
        const std::string total = spell("{}[{}]", totals, row * length + item.remainder);
        const ScalarOp op = kind == Reduction::max       ? ScalarOp::max
                            : kind == Reduction::min     ? ScalarOp::min
                            : kind == Reduction::product ? ScalarOp::mul
                                                         : ScalarOp::add;
        code.line("{} = {};", total,
                  apply(code, op, held, held, code.declare(type_name(held), total),
                        writer.read(inputs[2], update * length + item.remainder)));
      });
    });
  });
}

}  // namespace

std::string write_scatter(Writer& writer) {
  const Value x = writer.anchor.inputs[0];
  const Extent length = product(x.shape(), 1, x.rank());
  const Merge& merge = writer.anchor.op.as<Scatter>()->merge;
  merge ? write_merging(writer, *merge, length) : write_replacing(writer, length);
  return text("scatter, {}",
              std::array{"its start", "its updates", "its result"}[writer.group.phase]);
}

}  // namespace fuselet::opencl
