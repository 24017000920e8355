#include "backends/opencl/writer.h"

#include <algorithm>

#include "backends/opencl/elements.h"
#include "ops/movement/view.h"

namespace fuselet::opencl {
namespace {

std::string_view stored_type(DataType dtype) {
  return dtype == DataType::float16 ? "half" : type_name(dtype);
}

std::string key_of(Value value, const Index& at, const Guard& guard) {
  return text("#{}[{}]{}", value.index(), at, guard);
}

Table whole_table(Value constant) {
  const int64_t bytes = constant.type().bytes();
  return {Digest().add(constant.constant()->identity()), bytes,
          [bytes, source = constant.constant()](std::byte* to) {
            std::copy_n(source->read_unaligned().get(), bytes, to);
          }};
}

}  // namespace

std::string Writer::bind(const Argument& argument, std::string_view type, bool writes) {
  const std::string pointer_type = text("global {}{}*", writes ? "" : "const ", type);
  size_t number = 0;
  for (; number < kernel_.arguments.size(); ++number) {
    const Argument& known = kernel_.arguments[number];
    if (known.kind == argument.kind && known.value == argument.value &&
        known.offset == argument.offset && known.table.key.value() == argument.table.key.value() &&
        pointer_types_[number] == pointer_type) {
      break;
    }
  }
  if (number == kernel_.arguments.size()) {
    kernel_.arguments.push_back(argument);
    pointer_types_.push_back(pointer_type);
  }
  return text("p{}", number);
}

std::string Writer::pointer_to(Value value, DataType dtype, int64_t base, bool writes) {
  Argument argument{.value = value, .offset = base * static_cast<int64_t>(size_of(dtype))};
  if (value.constant()) argument = {Argument::Kind::table, {}, whole_table(value), argument.offset};
  return bind(argument, stored_type(dtype), writes);
}

std::string Writer::scratch(std::string_view type, int64_t bytes) {
  return bind({.kind = Argument::Kind::scratch, .table = {.bytes = bytes}}, type, true);
}

bool Writer::is_in_memory(Value value) const {
  return fusion.storage(value) != Storage::none && std::ranges::count(group.stored, value) == 0;
}

// Neighbouring elements come out as one load of four, by being the same definition.
Scalar Writer::load(const std::string& pointer, DataType dtype, const Index& at,
                    const Guard& guard) {
  const auto [quad, lane] = at.parts(4);
  const bool in_quad = lane.is_constant();
  const std::string type = text("{}{}", type_name(dtype), in_quad ? "4" : "");
  std::string loaded;
  if (dtype == DataType::float16) {
    loaded = text("vload{}({}, {})", in_quad ? "a_half4" : "_half", in_quad ? quad : at, pointer);
  } else {
    loaded = in_quad ? text("((global const {}*){})[{}]", type, pointer, quad)
                     : text("{}[{}]", pointer, at);
  }
  if (!guard.empty()) loaded = text("{} ? {} : ({})0", guard, loaded, type);
  Scalar element = code.let(type, loaded);
  if (in_quad) element += text(".s{}", lane);
  return dtype == DataType::boolean ? code.let("uchar", element + " != 0") : element;
}

Scalar Writer::read(const Table& table, DataType dtype, const Index& at, const Guard& guard) {
  if (guard == never) return literal(dtype, 0, 0);
  return load(bind({.kind = Argument::Kind::table, .table = table}, stored_type(dtype), false),
              dtype, at, guard);
}

Scalar Writer::read(Value value, const Index& at, const Guard& guard, int64_t base) {
  const DataType dtype = value.dtype();
  if (guard == never) return literal(dtype, 0, 0);
  if (value.constant() && value.size() == 1)
    return is_float(dtype) ? literal(dtype, value.real(), 0) : literal(dtype, 0, value.integer());
  value = behind_reshapes(value);
  if (is_in_memory(value)) {
    const DataType stored = fusion.storage(value) == Storage::halves ? DataType::float16 : dtype;
    // Each base is a parameter, and there is room for only so many.
    const int64_t moved = kernel_.arguments.size() < 16 ? base / 4 * 4 : 0;
    return load(pointer_to(value, stored, moved, false), stored, at + (base - moved), guard);
  }
  const Index whole = at + base;
  const std::string key = key_of(value, whole, guard);
  if (const Scalar* known = code.recall(key)) return *known;
  computed_.insert(value.producer());
  Scalar element = compute_element(*this, *value.producer(), whole, guard);
  code.remember(key, element);
  return element;
}

Scalar Writer::read_or_zero(Value value, const Index& at, const Guard& guard) {
  Scalar element = read(value, at, guard);
  if (is_in_memory(behind_reshapes(value)) && !(value.constant() && value.size() == 1))
    return element;
  return code.choose(type_name(value.dtype()), guard, element, literal(value.dtype(), 0, 0));
}

Index Writer::checked(const Scalar& index, int64_t extent, bool may_be_negative,
                      const Guard& guard) {
  const Scalar given = code.let("long", index);
  const Scalar counted =
      may_be_negative ? code.let("long", text("{0} < 0 ? {0} + {1} : {0}", given, extent)) : given;
  const Guard valid = code.let("int", text("(ulong){} < {}ul", counted, extent));
  if (const std::string key = text("!{}{}", valid, guard); code.recall(key) == nullptr) {
    code.remember(key, {});
    code.line("if (!{}{}{}) *{} = (long2)({}, {});", valid, guard.empty() ? "" : " & ", guard,
              bind({.kind = Argument::Kind::fault}, "long2", true), extent, given);
  }
  return code.index(text("{} ? (int){} : 0", valid, counted), extent);
}

void Writer::store(Value value, std::span<const Element> elements, int64_t base) {
  const DataType stored =
      fusion.storage(value) == Storage::halves ? DataType::float16 : value.dtype();
  const std::string pointer = pointer_to(value, stored, base / 4 * 4, true);
  std::vector<Scalar> results;
  for (const Element& element : elements) results.push_back(read(value, element.at, {}, base));
  for (size_t i = 0; i < elements.size();) {
    const Index at = elements[i].at + base % 4;
    const auto [quad, lane] = at.parts(4);
    size_t count = lane == Index(0) && i + 4 <= elements.size() ? 4 : 1;
    for (size_t k = 1; k < count; ++k) {
      if (elements[i + k].at != elements[i].at + static_cast<int64_t>(k)) count = 1;
    }
    const std::string result =
        count == 1 ? results[i]
                   : text("({}4)({})", type_name(stored), join(std::span(results).subspan(i, 4)));
    if (stored == DataType::float16) {
      code.line("vstore{}_rte({}, {}, {});", count == 1 ? "_half" : "a_half4", result,
                count == 1 ? at : quad, pointer);
    } else if (count == 1) {
      code.line("{}[{}] = {};", pointer, at, result);
    } else {
      code.line("((global {}4*){})[{}] = {};", type_name(stored), pointer, quad, result);
    }
    i += count;
  }
}

void Writer::finish(std::span<const Element> elements, int64_t base) {
  computed_.insert(&anchor);
  while (!elements.empty()) {
    size_t count = 1;
    while (count < elements.size() && elements[count].guard == elements[0].guard) ++count;
    const std::span alike = elements.first(count);
    code.when(alike[0].guard, [&] {
      for (const Element& element : alike) {
        if (!element.value.empty())
          code.remember(key_of(anchor.outputs[0], element.at + base, {}), element.value);
      }
      for (const Value value : group.stored) store(value, alike, base);
    });
    elements = elements.subspan(count);
  }
}

Index Writer::local_index(int64_t group_size) {
  kernel_.group_size = group_size;
  return code.index("get_local_id(0)", group_size);
}

Index Writer::group_index(int64_t groups) {
  kernel_.groups = groups;
  return code.index("get_group_id(0)", groups);
}

Kernel Writer::kernel(std::string name) && {
  std::vector<std::string> parameters;
  std::string pointers;
  for (size_t i = 0; i < pointer_types_.size(); ++i) {
    // Scratch is how work-items talk to each other.
    const bool is_shared = kernel_.arguments[i].kind == Argument::Kind::scratch;
    parameters.push_back(text("{}{} p{}", pointer_types_[i], is_shared ? "" : " restrict", i));
    pointers += text("  p{0} = ({1})((global uint*)p{0} + o{0});\n", i, pointer_types_[i]);
  }
  for (size_t i = 0; i < pointer_types_.size(); ++i) parameters.push_back(text("uint o{}", i));
  kernel_.text = text("({}) {{\n{}{}}}\n", join(parameters), pointers, code.print());
  kernel_.nodes.assign(computed_.begin(), computed_.end());
  std::ranges::sort(kernel_.nodes, {}, &Node::index);
  kernel_.name = std::move(name);
  return std::move(kernel_);
}

}  // namespace fuselet::opencl
