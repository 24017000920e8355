// Non-maximum suppression, alone and as a detector's last stage. A work-group takes one list of
// boxes. In each round, it drops those that the latest winner covers, and finds the best of the
// rest.
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/team.h"
#include "ops/detection/detection.h"

namespace fuselet::opencl {
namespace {

/// What stays of each list, in scratch.
struct Winners {
  Winners(Writer& writer, Extent of_lists, Extent most)
      : lists(of_lists),
        limit(most),
        counts(writer.scratch(0, "int", lists * 4)),
        indices(writer.scratch(1, "int", lists * limit * 4)),
        scores(writer.scratch(2, "float", lists * limit * 4)) {}

  /// The winners of `count` lists from `first` on.
  Scalar count_of(Code& code, const Index& first, const std::string& count) const {
    Scalar sum = code.declare("int", "0");
    code.line("for (int i = 0; i < {}; ++i) {} += {}[{} + i];", count, sum, counts, first);
    return sum;
  }

  Extent lists;
  Extent limit;
  std::string counts;
  std::string indices;
  std::string scores;
};

/// `score_of` gives a float, and `box_of` a float4 of the top, left, bottom and right.
using ListElement = FunctionRef<Scalar(const Index& list, const Index& box)>;

void suppress(Writer& writer, const Winners& winners, Extent boxes, const Suppression& rule,
              ListElement score_of, ListElement box_of) {
  Code& code = writer.code;
  const int64_t size = power_of_two_up_to(writer.target.largest_group());
  const Neighbours all{writer.local_index(size), size, size};
  const Index list = writer.group_index(winners.lists);
  // A box that is out has NaN there.
  const std::string waiting =
      spell("({} + {})", writer.scratch(3, "float", winners.lists * boxes * 4), list * boxes);
  code.loop(all.local, boxes, size, [&](const Index& box) {
    code.line("{0}[{1}] = {2} >= {3} ? {2} : NAN;", waiting, box, score_of(list, box),
              literal(rule.min_score));
  });
  code.line("int kept = 0, winner = -1;\n  float4 a = 0;");
  code.block(spell("while (kept < {} & winner < INT_MAX)", winners.limit), [&] {
    code.line("float best = -INFINITY;\n    int first = INT_MAX;");
    code.loop(all.local, boxes, size, [&](const Index& box) {
      code.line("float score = {}[{}];", waiting, box);
      code.when("score == score & winner >= 0", [&] {
        code.line(R"(float4 b = {0};
        float2 sides = max(min(a.hi, b.hi) - max(a.lo, b.lo), 0.0f), of_a = max(a.hi - a.lo, 0.0f), of_b = max(b.hi - b.lo, 0.0f);
        float both = sides.x * sides.y;
        if ({1} == winner | (both > 0 ? quotient(both, of_b.x * of_b.y + of_a.x * of_a.y - both) : 0) > {2}) {3}[{1}] = score = NAN;)",
                  box_of(list, box), box, literal(rule.max_overlap), waiting);
      });
      code.line(
          "if (score > best | score == best & first == INT_MAX) {{ best = score; first = {}; }}",
          box);
    });
    const Scalar highest = code.declare("float", "best");
    all.join(writer, Reduction::max, DataType::float32, {&highest, 1});
    const Scalar earliest = code.declare("int", text("best == {} ? first : INT_MAX", highest));
    all.join(writer, Reduction::min, DataType::int32, {&earliest, 1});
    code.line("winner = {};", earliest);
    code.when("winner < INT_MAX", [&] {
      code.line("a = {};", box_of(list, code.index("winner", boxes)));
      code.line(
          "if ({0} == 0) {{ {1}[{3} + kept] = winner; {2}[{3} + kept] = {4}; }}\n      ++kept;",
          all.local, winners.indices, winners.scores, list * winners.limit, highest);
    });
  });
  code.line("if ({} == 0) {}[{}] = kept;", all.local, winners.counts, list);
}

class DetectionWriter {
 public:
  explicit DetectionWriter(Writer& writer)
      : writer_(writer),
        code_(writer.code),
        node_(writer.anchor),
        op_(*node_.op.as<Detect>()),
        images_(node_.inputs[0].extent(0)),
        anchors_(node_.inputs[0].extent(1)),
        room_(node_.outputs[1].extent(1)),
        lists_(op_.boxes_per_class > 0 ? op_.scores.classes : 1),
        boxes_(writer.scratch(4, "float4", images_ * (anchors_ * 16))) {}

  /// Also clears the results.
  void decode() {
    const int64_t items = std::max(anchors_, room_);
    const Code::Division item = code_.divide(item_among(writer_, images_ * items), items);
    code_.when(code_.within(item.remainder, room_),
               [&] { give(item.quotient * room_ + item.remainder, "((float4)0)", "0", "0"); });
    code_.when(code_.within(item.remainder, anchors_), [&] {
      const Index row = item.quotient * anchors_ + item.remainder;
      const auto four = [&](int input, const Index& first) {
        std::vector<Scalar> lanes;
        for (int64_t lane = 0; lane < 4; ++lane)
          lanes.push_back(writer_.read(node_.inputs[input], first + lane));
        return join(lanes);
      };
      std::vector<Scalar> divisors;
      for (const float divisor : op_.divisors) divisors.push_back(literal(divisor));
      code_.line("float4 offsets = (float4)({}) / (float4)({}), anchor = (float4)({});",
                 four(0, row * node_.inputs[0].extent(2)), join(divisors),
                 four(1, item.remainder * 4));
      code_.line(
          "float2 centre = fma(offsets.lo, anchor.hi, anchor.lo), reach = 0.5f * exp(offsets.hi) * "
          "anchor.hi;");
      code_.line("{}[{}] = (float4)(centre - reach, centre + reach);", boxes_, row);
    });
  }

  void find_winners() {
    const auto score_of = [&](const Index& list, const Index& anchor) {
      const Code::Division place = code_.divide(list, lists_);
      if (op_.boxes_per_class > 0) return score(place.quotient, anchor, place.remainder);
      Scalar best = code_.declare("float", "-INFINITY");
      code_.loop(0, op_.scores.classes, 1, [&](const Index& label) {
        code_.line("{0} = fmax({0}, {1});", best, score(list, anchor, label));
      });
      return best;
    };
    suppress(writer_, winners(), anchors_, op_.rule, score_of,
             [&](const Index& list, const Index& anchor) {
               return box(code_.divide(list, lists_).quotient, anchor);
             });
  }

  /// A work-item takes one class of one winner, and counts those that come before it.
  void rank() {
    const Winners all = winners();
    const int64_t classes = op_.scores.classes;
    const Extents items{images_, classes, all.limit};
    const Indices item = code_.split(item_among(writer_, element_count(items)), items);
    const Index& image = item[0];
    const Index& label = item[1];
    const Index& place = item[2];
    const Index list = image * lists_ + (op_.boxes_per_class > 0 ? label : Index());
    code_.when(code_.within(label + place, 1), [&] {
      writer_.write(node_.outputs[3], image,
                    spell("min({}, {})", all.count_of(code_, image * lists_, text("{}", lists_)),
                          op_.rule.limit));
    });
    code_.line("if ({} >= {}[{}]) return;", place, all.counts, list);
    const Index anchor =
        code_.index(spell("{}[{}]", all.indices, list * all.limit + place), anchors_);
    const Scalar own = score(image, anchor, label);
    const Scalar before = code_.declare("int", "0");
    code_.loop(0, classes, 1, [&](const Index& other) {
      const auto precedes = [&](const std::string& rival) {
        return spell("({0} > {1} | {0} == {1} & {2} < {3})", rival, own, other, label);
      };
      if (op_.boxes_per_class == 0)
        return code_.line("{} += {};", before, precedes(score(image, anchor, other)));
      const Index rivals = image * lists_ + other;
      code_.line("for (int i = 0; i < {}[{}]; ++i) {} += {} == {} ? i < {} : {};", all.counts,
                 rivals, before, other, label, place,
                 precedes(spell("{}[{} + i]", all.scores, rivals * all.limit)));
    });
    const int64_t most = op_.boxes_per_class > 0 ? op_.rule.limit : op_.classes_per_box;
    code_.line("if ({0} != {0} | {1} >= {2}) return;", own, before, most);
    give(image * room_ + code_.index(before, most) +
             (op_.boxes_per_class > 0 ? Index() : place * most),
         box(image, anchor), to_text(label), own);
  }

 private:
  Winners winners() {
    return {writer_, images_ * lists_,
            std::min(op_.boxes_per_class > 0 ? op_.boxes_per_class : op_.rule.limit, anchors_)};
  }

  Scalar box(const Index& image, const Index& anchor) {
    return code_.let("float4", spell("{}[{}]", boxes_, image * anchors_ + anchor));
  }

  Scalar score(const Index& image, const Index& anchor, const Index& label) {
    const Extent columns = node_.inputs[2].extent(2);
    const Scalar stored = writer_.read(
        node_.inputs[2], (image * anchors_ + anchor + 1) * columns + label - op_.scores.classes);
    return code_.let("float", text("({} - {}) * {}", stored, literal(op_.scores.zero_point),
                                   literal(op_.scores.scale)));
  }

  void give(const Index& at, const Scalar& corners, const std::string& label, const Scalar& score) {
    for (int64_t lane = 0; lane < 4; ++lane)
      writer_.write(node_.outputs[0], at * 4 + lane, text("{}.s{}", corners, lane));
    writer_.write(node_.outputs[1], at, label);
    writer_.write(node_.outputs[2], at, score);
  }

  Writer& writer_;
  Code& code_;
  const Node& node_;
  const Detect& op_;
  Extent images_;
  int64_t anchors_;
  int64_t room_;
  /// Of an image.
  int64_t lists_;
  std::string boxes_;
};

}  // namespace

std::string suppression_fault(const Node& node, const Target& target) {
  const auto* detect = node.op.as<Detect>();
  const Suppression& rule =
      detect != nullptr ? detect->rule : node.op.as<NonMaxSuppression>()->rule;
  if (rule.sigma > 0 || rule.overlapped != Overlapped::dropped)
    return "there is no OpenCL kernel for soft suppression";
  return target.limits.local_bytes < 16 * target.largest_group()
             ? "the device has too little local memory"
             : "";
}

std::string write_suppression(Writer& writer) {
  Code& code = writer.code;
  const Node& node = writer.anchor;
  const Suppression& rule = node.op.as<NonMaxSuppression>()->rule;
  const Extents& shape = node.inputs[1].shape();
  const Winners winners(writer, shape[0] * shape[1], std::min<Extent>(rule.limit, shape[2]));
  if (writer.group.phase == 0) {
    const auto score_of = [&](const Index& list, const Index& box) {
      return writer.read(node.inputs[1], list * shape[2] + box);
    };
    suppress(writer, winners, shape[2], rule, score_of, [&](const Index& list, const Index& box) {
      const Index first = (code.divide(list, shape[1]).quotient * shape[2] + box) * 4;
      const auto corner = [&](int64_t lane) { return writer.read(node.inputs[0], first + lane); };
      return text("(float4)(min({0}, {2}), min({1}, {3}), max({0}, {2}), max({1}, {3}))", corner(0),
                  corner(1), corner(2), corner(3));
    });
    return "suppression";
  }
  // The winners of all lists close ranks, and zeros fill the rest of the room.
  const int64_t size = writer.target.usual_group();
  const Index local = writer.local_index(size);
  const Index list = writer.group_index(winners.lists);
  const Extent room = winners.lists * winners.limit;
  const Index start = code.index(winners.count_of(code, 0, to_text(list)), room);
  const Scalar total = winners.count_of(code, 0, expression_of(winners.lists));
  const auto give = [&](const Index& row, const std::array<std::string, 3>& place,
                        const std::string& score) {
    for (int64_t i = 0; i < 3; ++i) writer.write(node.outputs[1], row * 3 + i, place[i]);
    writer.write(node.outputs[2], row, score);
  };
  code.when(code.within(local + list, 1), [&] { writer.write(node.outputs[0], 0, total); });
  const Code::Division owner = code.divide(list, shape[1]);
  code.loop(local, winners.limit, size, [&](const Index& place) {
    const Index own = list * winners.limit + place;
    code.when(spell("{} >= {}", own, total), [&] { give(own, {"0", "0", "0"}, "0"); });
    code.when(spell("{} < {}[{}]", place, winners.counts, list), [&] {
      give(start + place,
           {to_text(owner.quotient), to_text(owner.remainder),
            spell("{}[{}]", winners.indices, own)},
           spell("{}[{}]", winners.scores, own));
    });
  });
  return "suppression, its result";
}

std::string write_detection(Writer& writer) {
  DetectionWriter detection(writer);
  constexpr std::array phases{&DetectionWriter::decode, &DetectionWriter::find_winners,
                              &DetectionWriter::rank};
  (detection.*phases[writer.group.phase])();
  return text("detect, {}",
              std::array{"its boxes", "its suppression", "its result"}[writer.group.phase]);
}

}  // namespace fuselet::opencl
