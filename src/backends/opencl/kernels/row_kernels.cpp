// Softmax and the normalisations, in which a team passes over each row a few times.
#include "backends/opencl/kernels/anchors.h"
#include "backends/opencl/kernels/team.h"
#include "ops/layers/normalization.h"

namespace fuselet::opencl {
namespace {

using Function = FunctionRef<std::string(const Scalar&)>;

/// Passes over rows of the anchor's input.
class Rows {
 public:
  explicit Rows(Writer& writer)
      : writer_(writer),
        x_(writer.anchor.inputs[0]),
        length_(x_.extent(-1)),
        lanes_(is_multiple(length_, 4) ? 4 : 1),
        team_(writer, row_count(x_), length_ / lanes_, true, 1) {}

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

  Scalar mean(Function term) {
    return writer_.code.let(
        "float",
        spell("{} / (float){}", fold(Reduction::sum, DataType::float32, "0", term), length_));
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
  Extent length_;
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

/// `mean_of` gives the mean of a term over the row. An RMS norm takes the row's own mean as 0.
Writer::Moments moments_of(Code& code, const Node& norm, FunctionRef<Scalar(Function)> mean_of) {
  const auto* centred = norm.op.as<Standardize>();
  const auto epsilon = static_cast<float>(centred != nullptr ? centred->epsilon
                                                             : norm.op.as<RmsNormalize>()->epsilon);
  const Scalar mean = centred != nullptr ? mean_of([](const Scalar& x) { return x; }) : "0.0f";
  const Scalar variance =
      mean_of([&](const Scalar& x) { return text("({0} - {1}) * ({0} - {1})", x, mean); });
  return {mean, code.let("float", text("1 / sqrt({} + {})", variance, literal(epsilon)))};
}

}  // namespace

void find_moments(Writer& writer, const Index& local, int64_t size) {
  Code& code = writer.code;
  const Value x = writer.group.normalization->inputs[0];
  // In a group whose size is no power of two, each work-item reads the whole row.
  const Neighbours sharers{local, size, size == power_of_two_up_to(size) ? size : 1};
  writer.moments = moments_of(code, *writer.group.normalization, [&](Function term) {
    const std::array total{code.declare("float", "0")};
    code.loop(code.divide(local, sharers.count).remainder, x.size(), sharers.count,
              [&](const Index& at) { code.line("{} += {};", total[0], term(writer.read(x, at))); });
    sharers.join(writer, Reduction::sum, DataType::float32, total);
    return code.let("float", spell("{} / (float){}", total[0], x.size()));
  });
}

std::string write_rows(Writer& writer) {
  const Node& node = writer.anchor;
  Rows rows(writer);
  if (node.op.as<Standardize>() != nullptr || node.op.as<RmsNormalize>() != nullptr) {
    const Writer::Moments moments =
        moments_of(writer.code, node, [&](Function term) { return rows.mean(term); });
    rows.finish(
        [&](const Scalar& x) { return text("({} - {}) * {}", x, moments.mean, moments.scale); });
    return node.op.as<Standardize>() != nullptr ? "standardize" : "rms_normalize";
  }
  if (const auto* op = node.op.as<Softmax>()) {
    write_softmax(writer.code, rows, *op);
  } else {
    write_quantized_softmax(writer, rows, *node.op.as<QuantizedSoftmax>());
  }
  return "softmax";
}

}  // namespace fuselet::opencl
