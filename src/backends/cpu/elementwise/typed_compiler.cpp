// Compiles any `ScalarProgram` instruction by instruction, with each value in its own type.
#include <bit>

#include "backends/cpu/elementwise/typed_loops.h"
#include "backends/cpu/elementwise/vector_program.h"

namespace fuselet::cpu {
namespace {

class TypedCompiler {
 public:
  TypedCompiler(const ScalarProgram& program, size_t input_count, const kernels::Kernels& kernels)
      : kernels_(kernels),
        result_{.input_sizes = std::vector(input_count, 1), .copy = kernels.copy} {
    for (const Instruction& instruction : program.code) values_.push_back(translate(instruction));
    const Typed last = values_.back();
    if (last.source.kind != Kind::temporary ||
        last.source.index + 1 != std::ssize(result_.operations)) {
      const DataType bits = unsigned_like(last.dtype);
      emit(cast_loop(bits, bits), last.dtype, {last.source});
    }
    result_.share_registers();
  }

  VectorProgram take() && { return std::move(result_); }

 private:
  using Source = VectorProgram::Source;
  using Kind = Source::Kind;
  using MapOp = kernels::MapOp;

  struct Typed {
    Source source;
    DataType dtype;
  };

  static DataType unsigned_like(DataType dtype) {
    return std::array{DataType::uint8, DataType::uint16, DataType::uint32,
                      DataType::uint64}[std::countr_zero(size_of(dtype))];
  }

  template <class Wide>
  static Typed literal(DataType dtype, Wide element) {
    Source source{.kind = Kind::constant, .size = static_cast<int>(size_of(dtype))};
    write_elements(std::span<const Wide>(&element, 1), dtype,
                   reinterpret_cast<std::byte*>(&source.word));
    return {source, dtype};
  }

  Typed emit(void (*kernel)(const kernels::Map&), DataType dtype,
             const std::array<Source, 3>& inputs) {
    const Source output{Kind::temporary, static_cast<int>(result_.operations.size()),
                        static_cast<int>(size_of(dtype))};
    result_.operations.push_back({kernel, inputs, output});
    return {output, dtype};
  }
  Typed emit(MapOp op, DataType dtype, const std::array<Source, 3>& inputs) {
    return emit(kernels_.map[static_cast<int>(op)], dtype, inputs);
  }
  Typed emit(TypedLoop loop, DataType dtype, const std::array<Source, 3>& inputs) {
    if (loop.run == nullptr) throw std::logic_error("an element-wise instruction has no loop");
    const Typed result = emit(run_typed_loop, dtype, inputs);
    VectorProgram::Operation& operation = result_.operations.back();
    operation.table = std::make_shared<TypedLoop>(std::move(loop));
    operation.parameters.table = static_cast<const uint8_t*>(operation.table.get());
    return result;
  }

  /// A boolean as 0 or 1, where in an input any byte but 0 is true. Other types stay as they are.
  Typed as_number(Typed x) {
    if (x.dtype != DataType::boolean) return x;
    const Typed byte{x.source, DataType::uint8};
    return {x.source.kind == Kind::input ? cast(byte, DataType::boolean).source : x.source,
            DataType::uint8};
  }

  Typed cast(Typed x, DataType dtype) {
    if (x.dtype != dtype) x = as_number(x);
    if (x.dtype == dtype) return x;
    if (is_16_bit_float(x.dtype)) {
      const MapOp op = x.dtype == DataType::float16 ? MapOp::from_half : MapOp::from_bfloat;
      return cast(emit(op, DataType::float32, {x.source}), dtype);
    }
    if (is_16_bit_float(dtype) && x.dtype == DataType::float32)
      return emit(dtype == DataType::float16 ? MapOp::to_half : MapOp::to_bfloat, dtype,
                  {x.source});
    if (is_16_bit_float(dtype)) x = cast(x, DataType::float64);
    return emit(cast_loop(x.dtype, dtype), dtype, {x.source});
  }

  /// The vector kernel of an operation on float32, if it has one.
  static std::optional<MapOp> kernel_of(ScalarOp op) {
    using enum ScalarOp;
    constexpr std::pair<ScalarOp, MapOp> kernels[] = {
        {abs, MapOp::abs},   {floor, MapOp::floor}, {ceil, MapOp::ceil},  {round, MapOp::round},
        {sqrt, MapOp::sqrt}, {exp, MapOp::exp},     {log, MapOp::log},    {sigmoid, MapOp::sigmoid},
        {tanh, MapOp::tanh}, {erf, MapOp::erf},     {sin, MapOp::sin},    {cos, MapOp::cos},
        {add, MapOp::add},   {sub, MapOp::sub},     {mul, MapOp::mul},    {div, MapOp::div},
        {min, MapOp::min},   {max, MapOp::max},     {atan2, MapOp::atan2}};
    const auto* found = std::ranges::find(kernels, op, &std::pair<ScalarOp, MapOp>::first);
    return found != std::end(kernels) ? std::optional(found->second) : std::nullopt;
  }

  Typed select(Typed condition, Typed a, Typed b) {
    return emit(typed_loop(ScalarOp::select, unsigned_like(a.dtype)), a.dtype,
                {condition.source, as_number(a).source, as_number(b).source});
  }

  /// `b` is ignored if the operation takes one argument.
  Typed apply(ScalarOp op, Typed a, Typed b) {
    const bool compares = op >= ScalarOp::equal;
    if (is_16_bit_float(a.dtype)) {
      const Typed wide = cast(a, DataType::float32);
      return cast(apply(op, wide, arity(op) > 1 ? cast(b, DataType::float32) : wide),
                  compares ? DataType::boolean : a.dtype);
    }
    if (a.dtype == DataType::boolean && (op < ScalarOp::bit_and || op > ScalarOp::bit_xor)) {
      if (op == ScalarOp::bit_not) return apply(ScalarOp::bit_xor, a, literal(a.dtype, 1.0));
      const Typed first = as_number(a);
      return cast(apply(op, first, arity(op) > 1 ? as_number(b) : first), DataType::boolean);
    }
    if (is_integer(a.dtype) && op >= ScalarOp::floor && op <= ScalarOp::round) return a;
    const std::array<Source, 3> inputs{a.source, arity(op) > 1 ? b.source : Source{}};
    if (const auto kernel = kernel_of(op); kernel && a.dtype == DataType::float32)
      return emit(*kernel, a.dtype, inputs);
    return emit(typed_loop(op, a.dtype), compares ? DataType::boolean : a.dtype, inputs);
  }

  Typed quantize(Typed x, Typed zero_point, DataType dtype) {
    const Typed whole = apply(ScalarOp::round, x, x);
    const Typed defined =
        select(apply(ScalarOp::equal, whole, whole), whole, literal(x.dtype, 0.0));
    return cast(
        apply(ScalarOp::add, cast(defined, DataType::float64), cast(zero_point, DataType::float64)),
        dtype);
  }

  Typed dequantize(Typed q, Typed zero_point, Typed scale) {
    const Typed steps =
        apply(ScalarOp::sub, cast(q, DataType::int64), cast(zero_point, DataType::int64));
    return apply(ScalarOp::mul, cast(steps, DataType::float32), cast(scale, DataType::float32));
  }

  Typed look_up(Typed index, const Instruction& instruction) {
    return cast(emit(lookup_loop(index.dtype, instruction.table), DataType::int32, {index.source}),
                instruction.type);
  }

  Typed translate(const Instruction& instruction) {
    const DataType dtype = instruction.type;
    if (instruction.op == ScalarOp::constant)
      return is_float(dtype) ? literal(dtype, instruction.real)
                             : literal(dtype, instruction.integer);
    if (instruction.op == ScalarOp::input) {
      const Source source{Kind::input, static_cast<int>(instruction.integer),
                          static_cast<int>(size_of(dtype))};
      result_.input_sizes[source.index] = source.size;
      return {source, dtype};
    }
    const auto argument = [&](int i) {
      return values_[instruction.args[std::min(i, arity(instruction.op) - 1)]];
    };
    const Typed a = argument(0);
    // clang-format off
    switch (instruction.op) {
      case ScalarOp::cast: return cast(a, dtype);
      case ScalarOp::lookup: return look_up(as_number(a), instruction);
      case ScalarOp::quantize: return quantize(a, argument(1), dtype);
      case ScalarOp::dequantize: return dequantize(a, argument(1), argument(2));
      case ScalarOp::select: return select(a, argument(1), argument(2));
      default: return apply(instruction.op, a, argument(1));
    }
    // clang-format on
  }

  const kernels::Kernels& kernels_;
  VectorProgram result_;
  std::vector<Typed> values_;
};

}  // namespace

VectorProgram compile_typed(const ScalarProgram& program, size_t input_count,
                            const kernels::Kernels& kernels) {
  return TypedCompiler(program, input_count, kernels).take();
}

}  // namespace fuselet::cpu
