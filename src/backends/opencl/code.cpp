#include "backends/opencl/code.h"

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

void Code::loop(const Index& first, int64_t count, int64_t step,
                FunctionRef<void(const Index&)> body) {
  if (first.lowest() + step >= count && first.highest() < count) return body(first);
  const int counter = variables_++;
  block(text("for (int v{0} = {1}; v{0} < {2}; v{0} += {3})", counter, first, count, step),
        [&] { body(Index::variable(counter, count)); });
}

void Code::unrolled(int64_t count, FunctionRef<void(const Index&)> body) {
  if (count > 1) line("#pragma unroll");
  loop(0, count, 1, body);
}

Index Code::index(const std::string& expression, int64_t count) {
  return count <= 1 ? 0 : Index::variable(std::stoi(let("int", expression).substr(1)), count);
}

Index Code::at_most(const Index& at, int64_t count) {
  return at.highest() < count ? at : index(text("min({}, {})", at, count - 1), count);
}

Code::Division Code::divide(const Index& at, int64_t divisor) {
  auto [whole, rest] = at.parts(divisor);
  if (rest.highest() < divisor) return {std::move(whole), std::move(rest)};
  if (const int64_t granule = rest.granule(divisor); granule > 1) {
    const auto [coarse, fine] = rest.parts(granule);
    const auto [quotient, remainder] = divide(coarse, divisor / granule);
    return {whole + quotient, remainder * granule + fine};
  }
  const std::string dividend = to_text(rest);
  return {whole + index(text("(uint)({}) / {}u", dividend, divisor), rest.highest() / divisor + 1),
          index(text("(uint)({}) % {}u", dividend, divisor), divisor)};
}

Indices Code::split(Index flat, const Shape& shape) {
  Indices position(shape.size());
  size_t first = 0;
  while (first < shape.size() && shape[first] == 1) ++first;
  for (size_t axis = shape.size(); axis-- > first + 1;) {
    if (shape[axis] == 1) continue;
    auto [quotient, remainder] = divide(flat, shape[axis]);
    position[axis] = std::move(remainder);
    flat = std::move(quotient);
  }
  if (first < shape.size()) position[first] = std::move(flat);
  return position;
}

Guard Code::within(const Index& at, int64_t extent, const Guard& guard) {
  if (guard == never || at.highest() < 0 || at.lowest() >= extent) return never;
  if (at.lowest() >= 0 && at.highest() < extent) return guard;
  // Neighbouring elements then share the test, and so can share a load.
  if (const int64_t granule = at.granule(extent); granule > 1)
    return within(at.parts(granule).whole, extent / granule, guard);
  const Guard own = let("int", text("(uint)({}) < {}u", at, extent));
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
