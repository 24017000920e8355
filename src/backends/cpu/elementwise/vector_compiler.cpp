// Chooses the vector kernels for a `ScalarProgram`, from its result backwards.
#include <algorithm>
#include <bit>
#include <cmath>

#include "backends/cpu/elementwise/patterns.h"
#include "backends/cpu/elementwise/vector_program.h"
#include "ops/math/elementwise.h"

namespace fuselet::cpu {
namespace {

using kernels::ByteFormat;
using kernels::MapOp;
using kernels::MapParameters;
using Source = VectorProgram::Source;

bool is_byte(DataType dtype) { return is_8_bit(dtype) || dtype == DataType::boolean; }
/// Whether float32 holds every value of an integer type.
bool is_small(DataType dtype) { return is_byte(dtype) || is_16_bit(dtype); }

Source literal(double value) {
  return {.kind = Source::Kind::constant,
          .word = std::bit_cast<uint32_t>(static_cast<float>(value))};
}

class Compiler {
 public:
  Compiler(const ScalarProgram& program, size_t input_count, const kernels::Kernels& kernels)
      : program_(program),
        patterns_(program),
        kernels_(kernels),
        reals_(program.code.size()),
        stored_(program.code.size()),
        result_{.input_sizes = std::vector(input_count, 1), .copy = kernels.copy} {
    for (const Instruction& instruction : program.code) {
      if (instruction.op == ScalarOp::input)
        result_.input_sizes[instruction.integer] = static_cast<int>(size_of(instruction.type));
    }
  }

  std::optional<VectorProgram> run() && {
    if (result_.input_sizes.size() > MapOperands().size()) return {};
    const int last = program_.last();
    const Source output = program_[last].type == DataType::float32 ? real(last) : stored(last);
    if (output.kind != Source::Kind::temporary ||
        output.index + 1 != std::ssize(result_.operations)) {
      if (program_[last].type == DataType::float32) {
        emit(MapOp::affine, {output});
      } else {
        narrow(last, real(last),
               byte_format(is_small(program_[last].type) ? program_[last].type : DataType::uint8));
      }
    }
    if (is_refused_) return {};
    result_.share_registers();
    return std::move(result_);
  }

 private:
  Source emit(MapOp op, const std::array<Source, 3>& inputs, const MapParameters& parameters = {},
              int size = 4) {
    const Source output{Source::Kind::temporary, static_cast<int>(result_.operations.size()), size};
    result_.operations.push_back({kernels_.map[static_cast<int>(op)], inputs, output, parameters});
    return output;
  }

  Source refuse() {
    is_refused_ = true;
    return literal(0);
  }

  /// The value as float32, which a small integer or a boolean fits exactly.
  Source real(int at) {
    if (reals_[at].kind == Source::Kind::none) reals_[at] = make_real(at);
    return reals_[at];
  }

  /// The value in its own type.
  Source stored(int at) {
    if (stored_[at].kind == Source::Kind::none) stored_[at] = make_stored(at);
    return stored_[at];
  }

  Source make_real(int at) {
    const Instruction& instruction = program_[at];
    const DataType type = instruction.type;
    if (type != DataType::float32 && !is_small(type)) return refuse();
    if (const auto value = patterns_.constant(at)) return literal(*value);
    const Patterns::Bounded bounded = patterns_.bounded(at);
    const ScalarOp inner = program_[bounded.inner].op;
    if (instruction.op == ScalarOp::input || instruction.op == ScalarOp::lookup ||
        (inner == ScalarOp::quantize &&
         (bounded.inner == at || patterns_.uses(bounded.inner) == 1))) {
      return type == DataType::float32 ? stored(at) : widen(at, 0, 1);
    }
    const MapParameters bounds{.min = static_cast<float>(bounded.min),
                               .max = static_cast<float>(bounded.max)};
    if (type == DataType::float32 && (bounded.inner == at || patterns_.uses(bounded.inner) == 1)) {
      if (const std::optional<Source> result = arithmetic(bounded.inner, bounds)) return *result;
    }
    return bounded.inner == at ? function(at) : emit(MapOp::affine, {real(bounded.inner)}, bounds);
  }

  /// The operations whose kernels apply bounds too.
  std::optional<Source> arithmetic(int at, MapParameters with) {
    const auto [a, b, unused] = program_[at].args;
    const ScalarOp op = program_[at].op;
    if (has_own_kernel(at)) return {};
    if (op == ScalarOp::neg) with.a = -1;
    int x = op == ScalarOp::neg ? a : at;
    if (const auto term = patterns_.with_constant(at, ScalarOp::add)) {
      x = term->other;
      with.b = static_cast<float>(term->constant);
    } else if (op == ScalarOp::sub && patterns_.constant(b)) {
      x = a;
      with.b = -static_cast<float>(*patterns_.constant(b));
    }
    if (const auto factor = patterns_.with_constant(x, ScalarOp::mul);
        factor && op != ScalarOp::neg &&
        (x == at || (patterns_.uses(x) == 1 && !has_own_kernel(x)))) {
      x = factor->other;
      with.a = static_cast<float>(factor->constant);
    }
    if (x != at) return emit(MapOp::affine, {real(x)}, with);
    if (op < ScalarOp::add || op > ScalarOp::div) return {};
    return emit(std::array{MapOp::add, MapOp::sub, MapOp::mul,
                           MapOp::div}[static_cast<int>(op) - static_cast<int>(ScalarOp::add)],
                {real(a), real(b)}, with);
  }

  [[nodiscard]] bool has_own_kernel(int at) const {
    return patterns_.swish(at) || patterns_.gelu(at) || patterns_.gate(at);
  }

  Source function(int at) {
    const Instruction& instruction = program_[at];
    const int a = instruction.args[0];
    const int b = instruction.args[1];
    const bool floats = instruction.type == DataType::float32;
    const bool logical = instruction.type == DataType::boolean;
    const auto unary = [&](MapOp op) { return floats ? emit(op, {real(a)}) : refuse(); };
    const auto binary = [&](MapOp op) { return emit(op, {real(a), real(b)}); };
    const auto opposite = [&](Source truth) { return emit(MapOp::equal, {truth, literal(0)}); };
    if (const auto x = patterns_.swish(at); x && floats) return emit(MapOp::swish, {real(*x)});
    if (const auto gelu = patterns_.gelu(at); gelu && floats)
      return emit(MapOp::gelu, {real(gelu->x)}, {.a = gelu->inner});
    if (const auto gate = patterns_.gate(at); gate && floats)
      return emit(MapOp::gate, {real(gate->x)}, {gate->factor, gate->term, gate->min, gate->max});
    if (const auto leaky = patterns_.leaky(at); leaky && floats)
      return emit(MapOp::leaky, {real(leaky->x), real(leaky->slope)});
    // clang-format off
    switch (instruction.op) {
      case ScalarOp::abs: return unary(MapOp::abs);
      case ScalarOp::floor: return unary(MapOp::floor);
      case ScalarOp::ceil: return unary(MapOp::ceil);
      case ScalarOp::round: return unary(MapOp::round);
      case ScalarOp::sqrt: return unary(MapOp::sqrt);
      case ScalarOp::exp: return unary(MapOp::exp);
      case ScalarOp::log: return unary(MapOp::log);
      case ScalarOp::sigmoid: return unary(MapOp::sigmoid);
      case ScalarOp::tanh: return unary(MapOp::tanh);
      case ScalarOp::erf: return unary(MapOp::erf);
      case ScalarOp::sin: return unary(MapOp::sin);
      case ScalarOp::cos: return unary(MapOp::cos);
      case ScalarOp::atan2: return binary(MapOp::atan2);
      case ScalarOp::min: return binary(MapOp::min);
      case ScalarOp::max: return binary(MapOp::max);
      case ScalarOp::equal: return binary(MapOp::equal);
      case ScalarOp::less: return binary(MapOp::less);
      case ScalarOp::less_equal: return binary(MapOp::less_equal);
      case ScalarOp::bit_and: return logical ? binary(MapOp::min) : refuse();
      case ScalarOp::bit_or: return logical ? binary(MapOp::max) : refuse();
      case ScalarOp::bit_xor: return logical ? opposite(binary(MapOp::equal)) : refuse();
      case ScalarOp::bit_not: return logical ? opposite(real(a)) : refuse();
      case ScalarOp::select: return emit(MapOp::select, {real(a), real(b), real(instruction.args[2])});
      case ScalarOp::pow: return floats ? power(at) : refuse();
      case ScalarOp::dequantize: return dequantize(at);
      case ScalarOp::cast: return logical ? opposite(opposite(real(a))) : cast(at);
      default: return refuse();
    }
    // clang-format on
  }

  Source cast(int at) {
    const int from = program_[at].args[0];
    if (program_[at].type != DataType::float32 && program_[from].type != DataType::boolean)
      return refuse();
    if (program_[from].type == DataType::float16) return emit(MapOp::from_half, {stored(from)});
    if (program_[from].type == DataType::bfloat16) return emit(MapOp::from_bfloat, {stored(from)});
    if (program_[from].type == DataType::int64) return emit(MapOp::from_int64, {stored(from)});
    if (program_[from].type != DataType::int32) return real(from);
    return emit(MapOp::from_int32, {stored(from), literal(0), literal(1)});
  }

  /// Unlike a root, it is positive at -0 and at -infinity.
  Source half_power(Source x) {
    const Source is_least = emit(MapOp::equal, {x, literal(-infinity)});
    const Source base = emit(MapOp::select, {is_least, literal(infinity), x});
    return emit(MapOp::abs, {emit(MapOp::sqrt, {base})});
  }

  Source power(int at) {
    const std::optional<double> exponent = patterns_.constant(program_[at].args[1]);
    const Source x = real(program_[at].args[0]);
    if (exponent == 1.0) return x;
    if (exponent == 2.0) return emit(MapOp::mul, {x, x});
    if (exponent == 3.0) return emit(MapOp::mul, {emit(MapOp::mul, {x, x}), x});
    if (exponent == 0.5) return half_power(x);
    if (exponent == -0.5) return emit(MapOp::div, {literal(1), half_power(x)});
    return exponent == -1.0 ? emit(MapOp::div, {literal(1), x}) : refuse();
  }

  /// A small integer, less a zero point and times a scale.
  Source widen(int at, double zero_point, double scale) {
    const DataType type = program_[at].type;
    const MapParameters with{.a = static_cast<float>(scale),
                             .x = byte_format(type, static_cast<int64_t>(zero_point))};
    if (type != DataType::boolean)
      return emit(is_8_bit(type) ? MapOp::from_bytes : MapOp::from_int16, {stored(at)}, with);
    // Any byte but 0 is true.
    return emit(MapOp::affine, {emit(MapOp::from_bytes, {stored(at)}, with)}, {.max = 1});
  }

  Source dequantize(int at) {
    const auto [q, zero_point, scale] = program_[at].args;
    if (program_[q].type == DataType::int32 && program_[zero_point].type == DataType::int32) {
      return emit(MapOp::from_int32, {stored(q), stored(zero_point), real(scale)});
    }
    if (program_[q].type == DataType::int64 && patterns_.constant(zero_point) == 0.0)
      return emit(MapOp::mul, {emit(MapOp::from_int64, {stored(q)}), real(scale)});
    if (!is_small(program_[q].type)) return refuse();
    if (has_fixed_parameters(at))
      return widen(q, *patterns_.constant(zero_point), *patterns_.constant(scale));
    return emit(MapOp::mul, {emit(MapOp::sub, {real(q), real(zero_point)}), real(scale)});
  }

  [[nodiscard]] bool has_fixed_parameters(int at) const {
    const auto [q, zero_point, scale] = program_[at].args;
    return patterns_.constant(scale) && patterns_.constant(zero_point) &&
           is_small(program_[zero_point].type);
  }

  Source make_stored(int at) {
    const Instruction& instruction = program_[at];
    const auto size = static_cast<int>(size_of(instruction.type));
    if (instruction.op == ScalarOp::input)
      return {Source::Kind::input, static_cast<int>(instruction.integer), size};
    if (instruction.op == ScalarOp::cast && is_16_bit_float(instruction.type)) {
      return emit(instruction.type == DataType::float16 ? MapOp::to_half : MapOp::to_bfloat,
                  {real(instruction.args[0])}, {}, 2);
    }
    if (instruction.op == ScalarOp::cast && instruction.type == DataType::int32 &&
        program_[instruction.args[0]].type == DataType::float32)
      return emit(MapOp::to_int32, {real(instruction.args[0])});
    if (instruction.op == ScalarOp::constant && size <= 4 && !is_float(instruction.type)) {
      return {.kind = Source::Kind::constant,
              .size = size,
              .word = static_cast<uint32_t>(instruction.integer)};
    }
    if (!is_small(instruction.type)) return refuse();
    if (instruction.op == ScalarOp::lookup) return lookup(at);
    const Patterns::Bounded bounded = patterns_.bounded(at);
    ByteFormat format = byte_format(instruction.type);
    const auto within = [&](double bound) {
      return static_cast<int>(std::clamp<double>(bound + format.flip, 0, format.max));
    };
    format.min = within(bounded.min);
    format.max = within(bounded.max);
    if (program_[bounded.inner].op == ScalarOp::quantize) return quantize(bounded.inner, format);
    return narrow(at, real(bounded.inner), format);
  }

  Source narrow(int at, Source steps, const ByteFormat& format) {
    const bool bytes = is_byte(program_[at].type);
    return emit(bytes ? MapOp::to_bytes : MapOp::to_int16, {steps}, {.result = format},
                bytes ? 1 : 2);
  }

  Source quantize(int at, ByteFormat format) {
    const auto [steps, zero_point, unused] = program_[at].args;
    if (!patterns_.constant(zero_point)) {
      if (is_8_bit(program_[at].type))
        return emit(MapOp::to_bytes_from, {real(steps), real(zero_point)}, {.result = format}, 1);
      const Source whole = emit(MapOp::round, {real(steps)});
      const Source defined =
          emit(MapOp::select, {emit(MapOp::equal, {whole, whole}), whole, literal(0)});
      return narrow(at, emit(MapOp::add, {defined, real(zero_point)}), format);
    }
    format.zero_point += static_cast<int>(*patterns_.constant(zero_point));
    MapParameters with{.result = format};
    // The kernels from bytes to bytes have no guard against results beyond int32.
    const auto reads_bytes = [&](int term, ByteFormat& from, float& scale) {
      const auto [q, own_zero_point, own_scale] = program_[term].args;
      if (program_[term].op != ScalarOp::dequantize || !is_8_bit(program_[q].type) ||
          !has_fixed_parameters(term) || program_[own_zero_point].type != program_[q].type) {
        return false;
      }
      from = byte_format(program_[q].type, program_[own_zero_point].integer);
      scale = static_cast<float>(program_[own_scale].real);
      return std::fabs(scale) < 128 && is_8_bit(program_[at].type);
    };
    const auto bytes_of = [&](int term) { return stored(program_[term].args[0]); };
    if (reads_bytes(steps, with.x, with.a))
      return emit(MapOp::rescale_bytes, {bytes_of(steps)}, with, 1);
    const ScalarOp op = program_[steps].op;
    const auto [a, b, none] = program_[steps].args;
    if (op >= ScalarOp::add && op <= ScalarOp::mul && reads_bytes(a, with.x, with.a) &&
        reads_bytes(b, with.y, with.b)) {
      if (op == ScalarOp::sub) with.b = -with.b;
      return emit(op == ScalarOp::mul ? MapOp::mul_bytes : MapOp::add_bytes,
                  {bytes_of(a), bytes_of(b)}, with, 1);
    }
    for (const auto& [x, y] : {std::pair(a, b), std::pair(b, a)}) {
      if (op == ScalarOp::mul && reads_bytes(x, with.x, with.a))
        return emit(MapOp::scale_bytes, {bytes_of(x), real(y)}, with, 1);
    }
    return narrow(at, real(steps), format);
  }

  Source lookup(int at) {
    const int from = program_[at].args[0];
    if (!is_8_bit(program_[from].type) || !is_8_bit(program_[at].type)) return refuse();
    auto table = std::make_shared<std::array<uint8_t, 256>>();
    const int flip = byte_format(program_[from].type).flip;
    for (int byte = 0; byte < 256; ++byte)
      (*table)[byte] = static_cast<uint8_t>((*program_[at].table)[byte ^ flip]);
    const Source result = emit(MapOp::lookup_bytes, {stored(from)}, {.table = table->data()}, 1);
    result_.operations.back().table = std::move(table);
    return result;
  }

  const ScalarProgram& program_;
  Patterns patterns_;
  const kernels::Kernels& kernels_;
  std::vector<Source> reals_;
  std::vector<Source> stored_;
  VectorProgram result_;
  bool is_refused_ = false;
};

}  // namespace

std::optional<VectorProgram> compile(const ScalarProgram& program, size_t input_count,
                                     const kernels::Kernels& kernels) {
  return Compiler(program, input_count, kernels).run();
}

}  // namespace fuselet::cpu
