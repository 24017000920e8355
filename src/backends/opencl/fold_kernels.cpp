// Kernels in which several work-items fold the terms of one result, and meet in local memory.
#include <bit>

#include "backends/opencl/anchors.h"
#include "ops/layers/normalization.h"
#include "ops/math/elementwise.h"

namespace fuselet::opencl {
namespace {

/// A work-group takes `columns` results, and has `slices` work-items for each.
class Team {
 public:
  /// With `along_rows`, neighbouring work-items take neighbouring terms, and otherwise neighbouring
  /// results. Each may hold `lanes` totals at a time.
  Team(Writer& writer, int64_t results, int64_t terms, bool along_rows, int64_t lanes)
      : code_(writer.code), terms_(terms) {
    const Target& target = writer.target;
    const auto floor_of = [](int64_t count) {
      return static_cast<int64_t>(
          std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(count, 1))));
    };
    const int64_t largest =
        floor_of(std::min({target.family->largest_group, target.limits.group_size,
                           target.limits.local_bytes / (lanes * 32)}));
    const int64_t wanted =
        std::max<int64_t>(2 * target.busy_items() / results, along_rows ? 32 : 1);
    // Two results side by side fill a sector of memory.
    slices_ =
        floor_of(std::min({wanted, terms / 2, along_rows || results == 1 ? largest : largest / 2}));
    const int64_t columns =
        std::min(std::max<int64_t>(std::min(target.family->group_size, largest) / slices_,
                                   along_rows ? 1 : 2),
                 std::min(largest / slices_, floor_of(2 * results - 1)));
    size_ = columns * slices_;
    step_ = along_rows ? 1 : columns;
    local_ = writer.local_index(size_);
    const auto [high, low] = code_.divide(local_, along_rows ? slices_ : columns);
    slice = along_rows ? low : high;
    const Index number =
        writer.group_index(ceil_div(results, columns)) * columns + (along_rows ? high : low);
    exists = code_.within(number, results);
    result = code_.at_most(number, results);
  }

  /// Calls `body` for this work-item's terms.
  void for_terms(FunctionRef<void(const Index&)> body) { code_.loop(slice, terms_, slices_, body); }

  /// Gives every work-item of a result the totals over all of them.
  void join(Reduction kind, DataType dtype, std::vector<Scalar>& totals) {
    if (slices_ == 1) return;
    const Scalar shared = code_.declare(text("local {}", type_name(dtype)), {},
                                        text("[{}][{}]", totals.size(), size_));
    const auto cell = [&](size_t lane, const Index& at) {
      return text("{}[{}][{}]", shared, lane, at);
    };
    const auto publish = [&] {
      for (size_t lane = 0; lane < totals.size(); ++lane)
        code_.line("{} = {};", cell(lane, local_), totals[lane]);
    };
    publish();
    code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
    // Eight at a time, which takes fewer barriers than two.
    for (int64_t left = slices_; left > 1;) {
      const int64_t ways = std::min<int64_t>(left, 8);
      left /= ways;
      code_.when(code_.within(slice, left), [&] {
        for (size_t lane = 0; lane < totals.size(); ++lane) {
          for (int64_t way = 1; way < ways; ++way) {
            const Scalar other =
                code_.declare(type_name(dtype), cell(lane, local_ + way * left * step_));
            code_.line("{} = {};", totals[lane], combined(kind, dtype, totals[lane], other));
          }
        }
        publish();
      });
      code_.line("barrier(CLK_LOCAL_MEM_FENCE);");
    }
    for (size_t lane = 0; lane < totals.size(); ++lane)
      totals[lane] = code_.declare(type_name(dtype), cell(lane, local_ - slice * step_));
  }

  /// The last results of all are repeated to fill their group, and do not exist.
  Index result;
  Guard exists;
  Index slice;

 private:
  Code& code_;
  int64_t terms_;
  int64_t slices_ = 1;
  int64_t size_ = 1;
  /// From one slice of a result to the next, in the group.
  int64_t step_ = 1;
  Index local_;
};

/// Passes over rows of the anchor's input.
class Rows {
 public:
  explicit Rows(Writer& writer)
      : writer_(writer),
        x_(writer.anchor.inputs[0]),
        length_(x_.extent(-1)),
        lanes_(length_ % 4 == 0 ? 4 : 1),
        team_(writer, x_.size() / length_, length_ / lanes_, true, 1) {}

  using Function = FunctionRef<std::string(const Scalar&)>;

  /// Folds `term(x)` over the row.
  Scalar fold(Reduction kind, DataType dtype, const Scalar& start, Function term) {
    Code& code = writer_.code;
    std::vector<Scalar> total{code.declare(type_name(dtype), start)};
    for_elements([&](const Indices& places) {
      for (const Index& at : places) {
        const Scalar next = code.let(type_name(dtype), term(writer_.read(x_, at)));
        code.line("{} = {};", total[0], combined(kind, dtype, total[0], next));
      }
    });
    team_.join(kind, dtype, total);
    return total[0];
  }

  void finish(Function result) {
    const DataType dtype = writer_.anchor.outputs[0].dtype();
    for_elements([&](const Indices& places) {
      std::vector<Writer::Element> elements;
      for (const Index& at : places) {
        elements.push_back(
            {at, team_.exists,
             apply(writer_.code, ScalarOp::cast, dtype, dtype, result(writer_.read(x_, at)))});
      }
      writer_.finish(elements);
    });
  }

 private:
  void for_elements(FunctionRef<void(const Indices&)> body) {
    team_.for_terms([&](const Index& term) {
      Indices places;
      for (int64_t lane = 0; lane < lanes_; ++lane)
        places.push_back(team_.result * length_ + term * lanes_ + lane);
      body(places);
    });
  }

  Writer& writer_;
  Value x_;
  int64_t length_;
  int64_t lanes_;
  Team team_;
};

void write_softmax(Code& code, Rows& rows, const Softmax& op) {
  const auto scaled = [&](const Scalar& x) {
    return op.beta == 1 ? x : text("{} * {}", x, literal(static_cast<float>(op.beta)));
  };
  const Scalar highest = rows.fold(Reduction::max, DataType::float32, "-INFINITY", scaled);
  const auto power = [&](const Scalar& x) { return text("exp({} - {})", scaled(x), highest); };
  const Scalar share =
      code.let("float", "1 / " + rows.fold(Reduction::sum, DataType::float32, "0", power));
  rows.finish([&](const Scalar& x) { return text("{} * {}", power(x), share); });
}

void write_quantized_softmax(Writer& writer, Rows& rows, const QuantizedSoftmax& op) {
  Code& code = writer.code;
  const Table table = table_of(op.table(writer.anchor.inputs[0].dtype()));
  const Scalar highest =
      rows.fold(Reduction::max, DataType::int32, "INT_MIN", [](const Scalar& x) { return x; });
  const auto power = [&](const Scalar& x) {
    return writer.read(table, DataType::int32,
                       code.index(text("{} - {}", highest, x), table.bytes / 4));
  };
  const Scalar sum = rows.fold(Reduction::sum, DataType::int64, "0", power);
  const Scalar share = code.let("float", text("quotient(1, convert_float_rte({}))", sum));
  rows.finish([&](const Scalar& x) { return text("(float){} * {}", power(x), share); });
}

void write_standardize(Code& code, Rows& rows, const Standardize& op, int64_t length) {
  const auto mean_of = [&](Rows::Function term) {
    return code.let("float",
                    text("{} / {}", rows.fold(Reduction::sum, DataType::float32, "0", term),
                         literal(static_cast<float>(length))));
  };
  const Scalar mean = mean_of([](const Scalar& x) { return x; });
  const Scalar variance =
      mean_of([&](const Scalar& x) { return text("({0} - {1}) * ({0} - {1})", x, mean); });
  const Scalar scale = code.let(
      "float", text("1 / sqrt({} + {})", variance, literal(static_cast<float>(op.epsilon))));
  rows.finish([&](const Scalar& x) { return text("({} - {}) * {}", x, mean, scale); });
}

}  // namespace

std::string write_fold(Writer& writer, const Folding& folding) {
  Code& code = writer.code;
  const Value y = writer.anchor.outputs[0];
  const int64_t lanes = y.extent(-1) % 4 == 0 ? 4 : 1;
  Team team(writer, y.size() / lanes, folding.count(), folding.runs_along_rows(), lanes);
  std::vector<Scalar> totals;
  for (int64_t lane = 0; lane < lanes; ++lane)
    totals.push_back(code.declare(type_name(folding.dtype()), folding.start()));
  const Index first = team.result * lanes;
  team.for_terms([&](const Index& term) {
    for (int64_t lane = 0; lane < lanes; ++lane)
      code.line("{} = {};", totals[lane],
                folding.with_term(writer, totals[lane], first + lane, term, {}));
  });
  team.join(folding.kind(), folding.dtype(), totals);
  code.when(code.within(team.slice, 1, team.exists), [&] {
    std::vector<Writer::Element> elements;
    for (int64_t lane = 0; lane < lanes; ++lane)
      elements.push_back(
          {first + lane, {}, folding.result(writer, totals[lane], first + lane, {})});
    writer.finish(elements);
  });
  return folding.name();
}

std::string write_rows(Writer& writer) {
  const Node& node = writer.anchor;
  Rows rows(writer);
  if (const auto* op = node.op.as<Standardize>()) {
    write_standardize(writer.code, rows, *op, node.inputs[0].extent(-1));
    return "standardize";
  }
  if (const auto* op = node.op.as<Softmax>()) {
    write_softmax(writer.code, rows, *op);
  } else {
    write_quantized_softmax(writer, rows, *node.op.as<QuantizedSoftmax>());
  }
  return "softmax";
}

}  // namespace fuselet::opencl
