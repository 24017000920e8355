// Reductions and large windows, in which several work-items fold the terms of one result. Few
// results of very many terms are folded in parts first, so that all compute units have work.
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/team.h"

namespace fuselet::opencl {
namespace {

int64_t fold_lanes(Value y) { return is_multiple(row_length(y), 4) ? 4 : 1; }

}  // namespace

int64_t parts_of_fold(const Node& node, const Folding& folding, const Target& target) {
  constexpr int64_t fewest_terms_of_an_item = 16;
  const Value y = node.outputs[0];
  const int64_t items =
      std::max<int64_t>(y.size().typical() / fold_lanes(y), 1) * target.largest_group();
  const int64_t parts =
      std::min(2 * target.busy_items() / items,
               folding.count().typical() / (fewest_terms_of_an_item * target.largest_group()));
  return parts >= 4 ? parts : 1;
}

std::string write_fold(Writer& writer, const Folding& folding) {
  Code& code = writer.code;
  const Value y = writer.anchor.outputs[0];
  const DataType dtype = folding.dtype();
  const int64_t lanes = fold_lanes(y);
  const int64_t parts = parts_of_fold(writer.anchor, folding, writer.target);
  const bool makes_parts = parts > 1 && writer.group.phase == 0;
  const bool reads_parts = writer.group.phase == 1;
  const Extent terms = reads_parts ? Extent(parts) : ceil_div(folding.count(), parts);
  const Extent results = y.size() / lanes;
  Team team(writer, makes_parts ? results * parts : results, terms, folding.runs_along_rows(),
            lanes);
  const Code::Division place =
      makes_parts ? code.divide(team.result, results) : Code::Division{0, team.result};
  const Index first = place.remainder * lanes;
  const auto partial = [&](const Index& part, int64_t lane) {
    return spell("{}[{}]", writer.scratch(0, type_name(dtype), y.size() * (parts * size_of(dtype))),
                 part * y.size() + first + lane);
  };

  std::vector<Scalar> totals;
  for (int64_t lane = 0; lane < lanes; ++lane)
    totals.push_back(code.declare(type_name(dtype), folding.start()));
  team.for_terms([&](const Index& own) {
    const Index term = place.quotient * terms + own;
    code.when(makes_parts ? code.within(term, folding.count()) : Guard(), [&] {
      for (int64_t lane = 0; lane < lanes; ++lane) {
        code.line("{} = {};", totals[lane],
                  reads_parts ? combined(folding.kind(), dtype, totals[lane],
                                         code.let(type_name(dtype), partial(term, lane)))
                              : folding.with_term(writer, totals[lane], first + lane, term, {}));
      }
    });
  });
  team.join(folding.kind(), dtype, totals);
  code.when(code.within(team.slice, 1, team.exists), [&] {
    std::vector<Writer::Element> elements;
    for (int64_t lane = 0; lane < lanes; ++lane) {
      if (makes_parts) {
        code.line("{} = {};", partial(place.quotient, lane), totals[lane]);
      } else {
        elements.push_back({first + lane, {}, folding.result(writer, totals[lane], first + lane)});
      }
    }
    writer.finish(elements);
  });
  return folding.name() + (makes_parts ? " in parts" : "");
}

}  // namespace fuselet::opencl
