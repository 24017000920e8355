#include "ops/math/einsum.h"

#include <algorithm>
#include <optional>

#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

/// A character for each axis. The axes of an ellipsis count down to 1, and so lie below all
/// letters.
using Labels = std::string;

constexpr std::string_view ellipsis = "...";

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

Labels parse(std::string_view term, int64_t ellipsis_rank) {
  Labels labels;
  const size_t dots = term.find(ellipsis);
  for (size_t i = 0; i < term.size(); ++i) {
    if (i == dots) {
      for (int64_t axis = ellipsis_rank; axis > 0; --axis) labels += static_cast<char>(axis);
      i += ellipsis.size() - 1;
    } else {
      require(is_letter(term[i]), "the term \"{}\" is not made of letters and one ellipsis", term);
      labels += term[i];
    }
  }
  return labels;
}

struct Term {
  Value value;
  Labels labels;

  [[nodiscard]] Extent extent(char label) const { return value.shape()[labels.find(label)]; }

  [[nodiscard]] Extents extents(const Labels& some) const {
    Extents shape;
    for (const char label : some) shape.push_back(has(labels, label) ? extent(label) : Extent(1));
    return shape;
  }

  /// With its axes in the order of `order`, and one of extent 1 for each label that it lacks.
  [[nodiscard]] Value arranged(const Labels& order) const {
    Ints axes;
    for (const char label : order) {
      if (has(labels, label)) axes.push_back(static_cast<int64_t>(labels.find(label)));
    }
    return reshape(transpose(value, axes), extents(order));
  }

  /// Summed over the axes that `kept` lacks.
  [[nodiscard]] Term summed_to(const Labels& kept) const {
    Ints axes;
    Labels left;
    for (int axis = 0; axis < value.rank(); ++axis) {
      has(kept, labels[axis]) ? left.push_back(labels[axis]) : axes.push_back(axis);
    }
    return {axes.empty() ? value : reduce(Reduction::sum, value, axes, false), left};
  }
};

/// A label that is repeated takes the diagonal.
Term diagonal(Value x, const Labels& labels) {
  const Extents dense = dense_strides(x.shape());
  Labels distinct;
  Extents shape;
  Extents strides;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (const size_t earlier = distinct.find(labels[axis]); earlier != Labels::npos) {
      require(shape[earlier] == x.extent(axis), "{} has no diagonal along '{}'", x, labels[axis]);
      strides[earlier] += dense[axis];
    } else {
      distinct += labels[axis];
      shape.push_back(x.extent(axis));
      strides.push_back(dense[axis]);
    }
  }
  return {distinct == labels ? x : emit(StridedCopy{shape, 0, shape, strides}, {x}), distinct};
}

/// The product, summed over the labels that `needed` lacks.
Term contract(Term a, Term b, const Labels& needed) {
  // A label of extent 1 broadcasts, so the other operand can be summed along it alone.
  const auto matched = [&](const Term& own, const Term& other) {
    Labels kept = needed;
    for (const char label : own.labels) {
      if (!has(other.labels, label)) continue;
      broadcast_shapes({own.extent(label)}, {other.extent(label)});
      if (own.extent(label) == other.extent(label)) kept += label;
    }
    return own.summed_to(kept);
  };
  std::tie(a, b) = std::pair(matched(a, b), matched(b, a));
  Labels batch;
  Labels rows;
  Labels depth;
  Labels columns;
  for (const char label : a.labels) {
    const bool shared = has(b.labels, label);
    (shared ? (has(needed, label) ? batch : depth) : rows) += label;
  }
  for (const char label : b.labels) {
    if (!has(a.labels, label)) columns += label;
  }
  const Labels all = batch + rows + columns;
  if (depth.empty()) return {a.arranged(all) * b.arranged(all), all};

  const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
    Extents shape = term.extents(batch);
    shape.push_back(element_count(term.extents(first)));
    shape.push_back(element_count(term.extents(second)));
    return reshape(term.arranged(batch + first + second), std::move(shape));
  };
  const Value products = matmul(matrices(a, rows, depth), matrices(b, depth, columns));
  return {
      reshape(cast(products, a.value.dtype()), broadcast_shapes(a.extents(all), b.extents(all))),
      all};
}

/// Without an arrow, the result has the ellipsis and then the letters that occur once, sorted.
std::string implicit_result(std::string_view inputs) {
  std::string letters;
  for (const char c : inputs) {
    if (is_letter(c) && inputs.find(c) == inputs.rfind(c)) letters += c;
  }
  std::ranges::sort(letters);
  return std::string(ellipsis) + letters;
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  std::string bare(equation);
  std::erase(bare, ' ');
  const size_t arrow = bare.find("->");
  const std::string_view inputs = std::string_view(bare).substr(0, arrow);
  require(std::ranges::count(inputs, ',') + 1 == std::ssize(operands),
          "the equation \"{}\" does not have a term for each of {} operands", equation,
          operands.size());

  std::vector<Term> terms;
  Labels given;
  int64_t widest_ellipsis = 0;
  size_t start = 0;
  for (const Value operand : operands) {
    const std::string_view term = inputs.substr(start, inputs.find(',', start) - start);
    start += term.size() + 1;
    const int64_t spare = operand.rank() - std::ranges::count_if(term, is_letter);
    const Labels labels = parse(term, spare);
    require(std::ssize(labels) == operand.rank(), "the term \"{}\" does not fit {}", term, operand);
    widest_ellipsis = std::max(widest_ellipsis, spare);
    terms.push_back(diagonal(operand, labels));
    given += labels;
  }
  const Labels result =
      parse(arrow == std::string::npos ? implicit_result(inputs) : bare.substr(arrow + 2),
            widest_ellipsis);
  for (const char label : result) {
    require(has(given, label) && result.find(label) == result.rfind(label),
            "the result of \"{}\" repeats '{}', or no operand has it", equation, label);
  }

  Term total = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    Labels needed = result;
    for (const Term& later : std::span(terms).subspan(next + 1)) needed += later.labels;
    total = contract(total, terms[next], needed);
  }
  return total.summed_to(result).arranged(result);
}

}  // namespace fuselet
