#include "backends/cpu/fusion/epilogue.h"

#include <algorithm>

#include "backends/cpu/elementwise/patterns.h"
#include "ops/layers/product.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/quantization/blocks.h"

namespace fuselet::cpu {
namespace {

/// The element-wise node that can run as part of the step that makes `x`.
const Node* next_in_epilogue(const Request& request, Value x) {
  const Node* user = x.sole_user();
  if (user == nullptr || user->op.as<Elementwise>() == nullptr || is_taken(request, *user) ||
      user->outputs[0].shape() != x.shape()) {
    return nullptr;
  }
  // Of two products that meet here, the later takes the node, since it has the other's result.
  const auto objects = [&](Value operand) {
    const Node* producer = operand.producer();
    return !RowProgram::fits(operand, x) ||
           (producer != nullptr && producer->index > request.node.index &&
            (is_product(*producer) || producer->op.as<BlockMatMul>() != nullptr) &&
            operand.sole_user() == user && operand.shape() == x.shape());
  };
  return std::ranges::any_of(user->inputs, objects) ? nullptr : user;
}

/// Whether `value` is another tensor followed by channels of zeros, and exists for one node alone.
bool only_adds_channels(const Request& request, Value value) {
  const auto* pad = made_by<Pad>(value);
  if (pad == nullptr || value.sole_user() == nullptr || is_taken(request, *value.producer()))
    return false;
  const Value x = value.producer()->inputs[0];
  const Value fill = value.producer()->inputs[1];
  return fill.constant() && fill.real() == 0 && pad->before.back() == 0 && x.size() > 0 &&
         same(row_count(x), row_count(value));
}

/// The one instruction that reads `at`, or -1.
int reader_of(const ScalarProgram& program, const Patterns& patterns, int at) {
  for (int reader = at + 1; patterns.uses(at) == 1; ++reader) {
    const auto& args = program[reader].args;
    if (std::count(args.begin(), args.begin() + arity(program[reader].op), at) > 0) return reader;
  }
  return -1;
}

/// The last of the bounds that follow `at`, and all of them together.
std::pair<int, Patterns::Bounded> bounds_after(const ScalarProgram& program,
                                               const Patterns& patterns, int at) {
  std::pair<int, Patterns::Bounded> found{at, {at, -infinity, infinity}};
  for (int next = reader_of(program, patterns, at); next >= 0 && patterns.bounded(next).inner == at;
       next = reader_of(program, patterns, next)) {
    found = {next, patterns.bounded(next)};
  }
  return found;
}

}  // namespace

Epilogue::Epilogue(const Request& request, Kind kind, Coverage& coverage)
    : output_(request.node.outputs[0]) {
  elements_ = output_.size();
  pixels_ = row_count(output_);
  raw_size_ = output_size_ = element_size(output_);

  // Each longer epilogue is tried in turn, and the longest that compiles is kept.
  const Epilogue bare = *this;
  const size_t ports = coverage.inputs.size();
  ScalarProgram program;
  Values values{output_};
  program.add({.type = output_.dtype()});
  for (const Node* node = nullptr;
       kind != Kind::none && (node = next_in_epilogue(request, output_)) != nullptr;) {
    const int previous = program.last();
    std::vector<int> args;
    for (const Value input : node->inputs) {
      const int64_t index = std::ranges::find(values, input) - values.begin();
      if (input != output_ && index == std::ssize(values)) values.push_back(input);
      args.push_back(input == output_ ? previous
                                      : program.add({.type = input.dtype(), .integer = index}));
    }
    program = program.ending_at(program.add(node->op.as<Elementwise>()->program, args));

    Epilogue longer = bare;
    Coverage grown{.inputs = {coverage.inputs.begin(),
                              coverage.inputs.begin() + static_cast<ptrdiff_t>(ports)}};
    longer.output_ = node->outputs[0];
    if (!longer.adopt(program, values, kind, request, grown)) break;
    *this = std::move(longer);
    coverage.inputs = std::move(grown.inputs);
    coverage.nodes.push_back(node);
  }
  if (padding_ != nullptr) coverage.nodes.insert(coverage.nodes.end() - 1, padding_);
}

bool Epilogue::adopt(const ScalarProgram& program, const Values& values, Kind kind,
                     const Request& request, Coverage& coverage) {
  if (program[0].op != ScalarOp::input || program[0].integer != 0) return false;
  output_size_ = element_size(output_);
  description_ = text(", then {}", program);
  Value residual;
  int reached = 0;
  if (kind != Kind::program_only) {
    reached = is_float(program[0].type) ? absorb_float_steps(program, values, residual)
                                        : absorb_integer_steps(program, values);
  }
  raw_size_ = static_cast<int64_t>(size_of(program[reached].type));
  if (residual) {
    if (only_adds_channels(request, residual) && reached == program.last())
      padding_ = residual.producer();
    if (padding_ != nullptr) residual = padding_->inputs[0];
    residual_ = coverage.inputs.size();
    coverage.inputs.push_back({residual, true});
    residual_channels_ = row_length(residual);
  }
  if (reached == program.last() || kind == Kind::finish_only) return reached == program.last();

  ScalarProgram rest = program;
  rest.code[reached] = {.type = program[reached].type};
  program_ = RowProgram::make(rest.ending_at(rest.last()), values, output_, request.target.kernels,
                              coverage.inputs);
  return program_.has_value();
}

bool Epilogue::set_factors(const Instruction& factor, const Values& values) {
  std::vector<double> elements{factor.real};
  if (factor.op == ScalarOp::input) {
    const Value value = values[factor.integer];
    if (!value.constant() || value.size() != row_length(value)) return false;
    elements = value.reals();
  } else if (factor.op != ScalarOp::constant) {
    return false;
  }
  factors_.assign(row_length(output_) + channel_slack, static_cast<float>(elements[0]));
  std::ranges::transform(elements, factors_.begin(),
                         [](double element) { return static_cast<float>(element); });
  return true;
}

int Epilogue::absorb_float_steps(const ScalarProgram& program, const Values& values,
                                 Value& residual) {
  const Patterns patterns(program);
  int at = 0;
  if (const int sum = reader_of(program, patterns, at);
      sum >= 0 && program[sum].op == ScalarOp::add) {
    const Instruction& other = program[program[sum].args[program[sum].args[0] == at ? 1 : 0]];
    if (other.op == ScalarOp::input && same(values[other.integer].size(), values[0].size())) {
      residual = values[other.integer];
      at = sum;
    }
  }
  for (int next = at + 1; next <= program.last() && patterns.uses(at) == 3; ++next) {
    const std::optional<Patterns::Leaky> leaky = patterns.leaky(next);
    if (!leaky || leaky->x != at) continue;
    if (set_factors(program[leaky->slope], values)) at = next;
    break;
  }
  for (int next = at + 1; next <= program.last() && patterns.uses(at) == 2; ++next) {
    const std::optional<Patterns::Gate> gate = patterns.gate(next);
    if (!gate || gate->x != at || gate->factor == 0) continue;
    const int after = reader_of(program, patterns, next);
    const bool is_scaled = after >= 0 && patterns.scaled(after).other == next;
    const int last = is_scaled ? after : next;
    // Nothing that comes later may read a part of the gate.
    const auto reads_part = [&](const Instruction& later) {
      return std::any_of(later.args.begin(), later.args.begin() + arity(later.op),
                         [&](int arg) { return arg < last && arity(program[arg].op) > 0; });
    };
    if (std::any_of(program.code.begin() + last + 1, program.code.end(), reads_part)) break;
    finish_.gate = {gate->factor, gate->term,
                    is_scaled ? static_cast<float>(patterns.scaled(after).constant) : 1};
    finish_.min = gate->min;
    finish_.max = gate->max;
    return last;
  }
  const auto [last, bounds] = bounds_after(program, patterns, at);
  finish_.min = static_cast<float>(bounds.min);
  finish_.max = static_cast<float>(bounds.max);
  return last;
}

int Epilogue::absorb_integer_steps(const ScalarProgram& program, const Values& values) {
  const Patterns patterns(program);
  const int scaled = reader_of(program, patterns, 0);
  if (scaled < 0 || program[scaled].op != ScalarOp::dequantize || program[scaled].args[0] != 0 ||
      patterns.constant(program[scaled].args[1]) != 0.0 ||
      !set_factors(program[program[scaled].args[2]], values)) {
    return 0;
  }
  const int rounded = reader_of(program, patterns, scaled);
  const auto shrinks = [](float factor) { return factor > -1 && factor < 1; };
  if (rounded < 0 || program[rounded].op != ScalarOp::quantize ||
      !is_8_bit(program[rounded].type) || !patterns.constant(program[rounded].args[1]) ||
      !std::ranges::all_of(factors_, shrinks)) {
    return scaled;
  }
  const auto [last, bounds] = bounds_after(program, patterns, rounded);
  finish_.to_bytes = true;
  finish_.bytes = byte_format(program[rounded].type, program[program[rounded].args[1]].integer);
  finish_.bytes.min = static_cast<int>(std::clamp(bounds.min + finish_.bytes.flip, 0.0, 255.0));
  finish_.bytes.max = static_cast<int>(std::clamp(bounds.max + finish_.bytes.flip, 0.0, 255.0));
  return last;
}

int64_t Epilogue::cycles() const {
  return elements_ * (1 + (program_ ? program_->operations() : 0)) / 6;
}

void Epilogue::bind(const Binding& binding) {
  bind_all(binding, elements_, pixels_, residual_channels_);
  finish_.residual_channels = residual_channels_;
  if (program_) program_->bind(binding);
}

void Epilogue::lay_out(int64_t widest, ScratchLayout& scratch, int64_t granule) {
  if (!program_) return;
  constexpr int64_t tile_bytes = 12 << 10;
  chunk_ = std::max<int64_t>(tile_bytes / (widest * raw_size_) / granule, 1) * granule;
  tile_ = scratch.add(std::min<int64_t>(chunk_ * 3 / 2, pixels_) * widest * raw_size_);
  program_->lay_out(scratch);
}

}  // namespace fuselet::cpu
