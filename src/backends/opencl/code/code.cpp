#include "backends/opencl/code/code.h"

#include <charconv>

namespace fuselet::opencl {

const Scalar* Code::recall(const std::string& key) const {
  for (auto block = blocks_.rbegin(); block != blocks_.rend(); ++block) {
    if (const auto found = block->find(key); found != block->end()) return &found->second;
  }
  return nullptr;
}

void Code::remember(const std::string& key, Scalar value) {
  blocks_.back()[key] = std::move(value);
}

Scalar Code::let(std::string_view type, const std::string& expression) {
  const std::string key = std::string(type).append(" ").append(expression);
  if (const Scalar* known = recall(key)) return *known;
  Scalar name = text("v{}", variables_);
  statements_.push_back({depth(), variables_++, text("{} {} = {};", type, name, expression)});
  remember(key, name);
  return name;
}

Scalar Code::declare(std::string_view type, std::string_view initial, std::string_view suffix) {
  Scalar name = text("v{}", variables_++);
  line("{} {}{}{}{};", type, name, suffix, initial.empty() ? "" : " = ", initial);
  return name;
}

Scalar Code::local_array(std::string_view type, int64_t count, int alignment) {
  Scalar name = text("v{}", variables_++);
  const std::string aligned = alignment > 0 ? text(" __attribute__((aligned({})))", alignment) : "";
  statements_.insert(statements_.begin(),
                     {1, -1, text("local {} {}[{}]{};", type, name, count, aligned)});
  return name;
}

void Code::block(const std::string& header, FunctionRef<void()> body) {
  line("{} {{", header);
  blocks_.emplace_back();
  body();
  blocks_.pop_back();
  line("}}");
}

void Code::when(const Guard& guard, FunctionRef<void()> body) {
  if (guard.empty()) return body();
  if (guard != never) block(text("if ({})", guard), body);
}

void Code::loop(const Index& first, Extent count, int64_t step,
                FunctionRef<void(const Index&)> body) {
  if (is_surely_at_most(count, first.lowest() + step) && first.is_surely_below(count))
    return body(first);
  const int counter = variables_++;
  block(spell("for (int v{0} = {1}; v{0} < {2}; v{0} += {3})", counter, first, count, step),
        [&] { body(Index::variable(counter, count)); });
}

void Code::unrolled(int64_t count, FunctionRef<void(const Index&)> body) {
  if (count > 1) line("UNROLL");
  loop(0, count, 1, body);
}

Index Code::index(const std::string& expression, Extent count) {
  if (is_surely_at_most(count, 1)) return 0;
  return Index::variable(std::stoi(let("int", expression).substr(1)), count);
}

Index Code::at_most(const Index& at, Extent count) {
  return at.is_surely_below(count) ? at : index(spell("min({}, {})", at, count - 1), count);
}

Code::Division Code::divide(const Index& at, Extent divisor) {
  auto [whole, rest] = at.parts(divisor);
  if (same(divisor, 1) || rest.is_surely_below(divisor)) return {std::move(whole), std::move(rest)};
  if (const int64_t granule = rest.granule(divisor); granule > 1) {
    const auto [coarse, fine] = rest.parts(granule);
    const auto [quotient, remainder] = divide(coarse, symbolic::floor_divide(divisor, granule));
    return {whole + quotient, remainder * granule + fine};
  }
  const Extent count = symbolic::floor_divide(rest.highest(), divisor) + 1;
  return {whole + index(spell("(uint)({}) / (uint){}", rest, divisor),
                        divide_exactly(rest.highest() + 1, divisor).value_or(count)),
          index(spell("(uint)({}) % (uint){}", rest, divisor), divisor)};
}

Indices Code::split(Index flat, const Extents& shape) {
  Indices position(shape.size());
  size_t first = 0;
  while (first < shape.size() && same(shape[first], 1)) ++first;
  for (size_t axis = shape.size(); axis-- > first + 1;) {
    if (same(shape[axis], 1)) continue;
    auto [quotient, remainder] = divide(flat, shape[axis]);
    position[axis] = std::move(remainder);
    flat = std::move(quotient);
  }
  if (first < shape.size()) position[first] = std::move(flat);
  return position;
}

Guard Code::within(const Index& at, Extent extent, const Guard& guard) {
  if (guard == never || at.is_surely_below(0) || is_surely_at_most(extent, at.lowest()))
    return never;
  if (is_surely_at_most(0, at.lowest()) && at.is_surely_below(extent)) return guard;
  // Neighbouring elements then share the test, and so can share a load.
  if (const int64_t granule = at.granule(extent); granule > 1)
    return within(at.parts(granule).whole, symbolic::floor_divide(extent, granule), guard);
  const Guard own = let("int", spell("(uint)({}) < (uint){}", at, extent));
  return guard.empty() ? own : let("int", text("{} & {}", guard, own));
}

Scalar Code::choose(std::string_view type, const Guard& guard, const Scalar& value,
                    const Scalar& other) {
  if (guard.empty() || guard == never) return guard.empty() ? value : other;
  return let(type, text("{} ? {} : {}", guard, value, other));
}

std::string Code::print() const {
  std::vector<bool> used(variables_);
  std::vector<const Statement*> kept;
  for (auto statement = statements_.rbegin(); statement != statements_.rend(); ++statement) {
    if (statement->defines >= 0 && !used[statement->defines]) continue;
    kept.push_back(&*statement);
    const std::string& words = statement->words;
    for (size_t at = words.find('v'); at != std::string::npos; at = words.find('v', at + 1)) {
      int number = variables_;
      std::from_chars(&words[at + 1], words.data() + words.size(), number);
      if (number >= 0 && number < variables_) used[number] = true;
    }
  }
  std::string body;
  for (auto statement = kept.rbegin(); statement != kept.rend(); ++statement)
    body.append(2 * (*statement)->depth, ' ').append((*statement)->words).append(1, '\n');
  return body;
}

}  // namespace fuselet::opencl
