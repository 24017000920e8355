// Running sums and products. Each member of a team takes a stretch of a line: it finds the total of
// that, learns those of the stretches before it, and then goes through its own again.
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/team.h"
#include "ops/math/counting.h"

namespace fuselet::opencl {

std::string write_accumulate(Writer& writer) {
  Code& code = writer.code;
  const Accumulate& op = *writer.anchor.op.as<Accumulate>();
  const Value x = writer.anchor.inputs[0];
  const Extent extent = x.extent(op.axis);
  const Extent inner = product(x.shape(), op.axis + 1, x.rank());
  const Team team(writer, product(x.shape(), 0, op.axis) * inner, extent, same(inner, 1), 1);
  const Neighbours& members = team.members;
  const Extent stretch = ceil_div(extent, members.count);
  const Code::Division line = code.divide(team.result, inner);

  const DataType dtype = is_float(x.dtype()) ? DataType::float32 : x.dtype();
  const std::string_view type = type_name(dtype);
  const Scalar start = literal(dtype, op.multiplies ? 1 : 0, op.multiplies ? 1 : 0);
  const Scalar total = code.declare(type, start);
  // Kahan's method keeps what the rounding of a float sum loses.
  const bool compensates = is_float(dtype) && !op.multiplies;
  const Scalar lost = compensates ? code.declare(type, start) : Scalar();
  const auto add = [&](const Scalar& term) {
    if (!compensates)
      return code.line(
          "{} = {};", total,
          combined(op.multiplies ? Reduction::product : Reduction::sum, dtype, total, term));
    code.line(
        "{{ float term = {2} + {1}, sum = {0} + term; {1} = isfinite(sum) ? term - (sum - {0}) : "
        "0; {0} = sum; }}",
        total, lost, term);
  };
  const auto for_elements = [&](FunctionRef<void(const Index&)> body) {
    code.loop(0, stretch, 1, [&](const Index& own) {
      const Index step = team.slice * stretch + own;
      code.when(code.within(step, extent), [&] {
        const Index along =
            code.index(to_text(op.backward ? Index(extent - 1) - step : step), extent);
        body((line.quotient * extent + along) * inner + line.remainder);
      });
    });
  };

  if (members.count > 1) {
    const Scalar totals = code.local_array(type, members.size);
    for_elements([&](const Index& at) { add(writer.read(x, at)); });
    code.line("{}[{}] = {};", totals, members.local, total);
    code.barrier();
    for (const Scalar& each : {total, compensates ? lost : total})
      code.line("{} = {};", each, start);
    code.block(spell("for (int before = {}; before > 0; --before)", team.slice),
               [&] { add(spell("{}[{} - before * {}]", totals, members.local, members.step)); });
  }
  for_elements([&](const Index& at) {
    if (!op.exclusive) add(writer.read(x, at));
    const Scalar result =
        apply(code, ScalarOp::cast, x.dtype(), x.dtype(), code.declare(type, total));
    writer.finish(std::array{Writer::Element{at, team.exists, result}});
    if (op.exclusive) add(writer.read(x, at));
  });
  return op.multiplies ? "cumulative_product" : "cumulative_sum";
}

}  // namespace fuselet::opencl
