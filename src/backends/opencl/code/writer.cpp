#include "backends/opencl/code/writer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "backends/opencl/code/elements.h"
#include "ops/movement/view.h"

namespace fuselet::opencl {
namespace {

std::string_view stored_type(DataType dtype) {
  return dtype == DataType::float16 ? "half" : type_name(dtype);
}

std::string key_of(Value value, const Index& at, const Guard& guard) {
  return spell("#{}.{}[{}]{}", static_cast<const void*>(&value.graph()), value.index(), at, guard);
}

Table whole_table(Value constant) {
  const int64_t bytes = constant.type().bytes();
  return {Digest().add(constant.constant()->identity()), bytes,
          [bytes, source = constant.constant()](std::byte* to) {
            std::copy_n(source->read_unaligned().get(), bytes, to);
          }};
}

/// Whether `count` elements, which `at` gives in turn, follow each other from a multiple of that.
bool are_aligned_run(int64_t count, FunctionRef<Index(int64_t)> at) {
  const Index first = at(0);
  for (int64_t k = 1; k < count; ++k) {
    if (at(k) != first + k) return false;
  }
  return first.parts(count).rest == Index(0);
}

/// Names the atoms in the order of their appearance, and returns their positions in that order.
std::vector<int> name_atoms(std::string& source) {
  std::vector<int> atoms;
  std::string named;
  size_t done = 0;
  for (size_t at = 0; (at = source.find('$', done)) != std::string::npos;) {
    named.append(source, done, at - done);
    int atom = 0;
    done =
        std::from_chars(&source[at + 1], source.data() + source.size(), atom).ptr - source.data();
    const auto number = std::ranges::find(atoms, atom) - atoms.begin();
    if (number == std::ssize(atoms)) atoms.push_back(atom);
    named += text("n{}", number);
  }
  source = named.append(source, done);
  return atoms;
}

}  // namespace

std::string Writer::bind(const Argument& argument, std::string_view type, bool writes) {
  const std::string pointer_type = text("global {}{}*", writes ? "" : "const ", type);
  size_t number = 0;
  for (; number < kernel_.arguments.size(); ++number) {
    const Argument& known = kernel_.arguments[number];
    if (known.kind == argument.kind && known.value == argument.value &&
        known.offset == argument.offset && known.table.key.value() == argument.table.key.value() &&
        known.scratch_number == argument.scratch_number && pointer_types_[number] == pointer_type) {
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
  value = behind_reshapes(value);
  Argument argument{.value = value, .offset = base * static_cast<int64_t>(size_of(dtype))};
  if (value.constant()) argument = {Argument::Kind::table, {}, whole_table(value), argument.offset};
  return bind(argument, stored_type(dtype), writes);
}

std::string Writer::pointer_to(const Table& table, DataType dtype) {
  return bind({.kind = Argument::Kind::table, .table = table}, stored_type(dtype), false);
}

std::string Writer::scratch(int number, std::string_view type, Extent bytes) {
  return bind({.kind = Argument::Kind::scratch, .scratch_number = number, .scratch_bytes = bytes},
              type, true);
}

bool Writer::is_in_body(Value value) const {
  return !value.constant() && &value.graph() != &anchor.outputs[0].graph();
}

bool Writer::is_in_memory(Value value) const {
  return !is_in_body(value) && fusion.storage(value) != Storage::none &&
         std::ranges::count(group.stored, value) == 0;
}

DataType Writer::stored_as(Value value, DataType dtype) const {
  return fusion.storage(value) == Storage::halves ? DataType::float16 : dtype;
}

// Neighbouring elements come out as one load of four, by being the same definition.
Scalar Writer::load(const std::string& pointer, DataType dtype, const Index& at,
                    const Guard& guard) {
  const auto [quad, lane] = at.parts(4);
  const bool in_quad = lane.is_constant();
  const bool is_half = dtype == DataType::float16;
  const std::string type =
      in_quad && is_half ? "uint2" : text("{}{}", type_name(dtype), in_quad ? "4" : "");
  std::string loaded = in_quad   ? spell("((global const {}*){})[{}]", type, pointer, quad)
                       : is_half ? spell("vload_half({}, {})", at, pointer)
                                 : spell("{}[{}]", pointer, at);
  if (!guard.empty()) loaded = text("{} ? {} : ({})0", guard, loaded, type);
  Scalar element = code.let(type, loaded);
  if (in_quad && is_half) element = code.let("float4", text("widen_four({})", element));
  if (in_quad) element += text(".s{}", lane);
  return dtype == DataType::boolean ? code.let("uchar", element + " != 0") : element;
}

Scalar Writer::read(const Table& table, DataType dtype, const Index& at, const Guard& guard) {
  return guard == never ? literal(dtype, 0, 0) : load(pointer_to(table, dtype), dtype, at, guard);
}

Scalar Writer::read(Value value, const Index& at, const Guard& guard, int64_t base) {
  const DataType dtype = value.dtype();
  if (guard == never) return literal(dtype, 0, 0);
  if (value.constant() && value.size() == 1)
    return is_float(dtype) ? literal(dtype, value.real(), 0) : literal(dtype, 0, value.integer());
  value = behind_reshapes(value);
  if (is_in_memory(value)) {
    const DataType stored = stored_as(value, dtype);
    // Each base is a parameter, and there is room for only so many.
    const int64_t moved =
        std::ssize(kernel_.arguments) < target.most_buffers() / 5 ? base / 4 * 4 : 0;
    return load(pointer_to(value, stored, moved, false), stored, at + (base - moved), guard);
  }
  const Index whole = at + base;
  if (const auto found = body_values.find(value.index());
      is_in_body(value) && found != body_values.end())
    return found->second(whole, guard);
  const std::string key = key_of(value, whole, guard);
  if (const Scalar* known = code.recall(key)) return *known;
  if (!is_in_body(value)) computed_.insert(value.producer());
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

std::optional<Writer::Words> Writer::words_of(Value value, DataType dtype,
                                              std::span<const Spot> elements) {
  std::vector<Spot> spots(elements.begin(), elements.end());
  std::vector<const Node*> views;
  for (value = behind_reshapes(value); !is_in_memory(value);
       value = behind_reshapes(views.back()->inputs[0])) {
    if (is_in_body(value) || !is_strided_view(*value.producer())) return {};
    views.push_back(value.producer());
    for (Spot& spot : spots) spot.at = viewed_index(code, *views.back(), spot.at);
  }
  const Guard& guard = spots[0].guard;
  if (stored_as(value, value.dtype()) != dtype || guard == never ||
      std::ranges::count(spots, guard, &Spot::guard) < std::ssize(spots) ||
      !are_aligned_run(std::ssize(spots), [&](int64_t k) { return spots[k].at; }))
    return {};
  computed_.insert(views.begin(), views.end());
  return Words{pointer_to(value, DataType::uint32, 0, false),
               spots[0].at.parts(4 / size_of(dtype)).whole, guard};
}

Index Writer::checked(const Scalar& index, Extent extent, bool may_be_negative,
                      const Guard& guard) {
  const Scalar given = code.let("wide", index);
  const Scalar counted =
      may_be_negative ? code.let("wide", spell("{0} < 0 ? {0} + {1} : {0}", given, extent)) : given;
  const Guard valid = code.let("int", spell("(uwide){} < (uwide){}", counted, extent));
  if (const std::string key = text("!{}{}", valid, guard); code.recall(key) == nullptr) {
    code.remember(key, {});
    code.line("if (!{0}{1}{2}) *{3} = (int4)(1, {4}, (int){5}, (int)({5} >> 31 >> 1));", valid,
              guard.empty() ? "" : " & ", guard,
              bind({.kind = Argument::Kind::fault}, "int4", true), extent, given);
  }
  return code.index(text("{} ? (int){} : 0", valid, counted), extent);
}

void Writer::store(const std::string& pointer, DataType dtype, const Index& at,
                   std::span<const Scalar> results) {
  const size_t count = results.size();
  const Index run = at.parts(count).whole;
  if (count == 1 && dtype == DataType::float16) {
    code.line("vstore_half_rte({}, {}, {});", results[0], at, pointer);
  } else if (count == 1) {
    code.line("{}[{}] = {};", pointer, at, results[0]);
  } else if (dtype == DataType::float16) {
    std::vector<std::string> pairs;
    for (size_t k = 0; k < count; k += 2)
      pairs.push_back(text("narrow_pair({}, {})", results[k], results[k + 1]));
    code.line("((global uint{0}*){1})[{2}] = (uint{0})({3});", count / 2, pointer, run,
              join(pairs));
  } else if (count == 8) {
    code.line("((global uint{0}*){1})[{2}] = as_uint{0}(({3}8)({4}));", 2 * size_of(dtype), pointer,
              run, type_name(dtype), join(results));
  } else {
    code.line("((global {0}4*){1})[{2}] = ({0}4)({3});", type_name(dtype), pointer, run,
              join(results));
  }
}

void Writer::store(Value value, std::span<const Element> elements, int64_t base) {
  const DataType stored = stored_as(value, value.dtype());
  const std::string pointer = pointer_to(value, stored, base / 16 * 16, true);
  std::vector<Scalar> results;
  for (const Element& element : elements) results.push_back(read(value, element.at, {}, base));
  for (size_t i = 0; i < elements.size();) {
    const auto at = [&](int64_t k) { return elements[i + k].at + base % 16; };
    const auto fits = [&](size_t count) {
      return i + count <= elements.size() && are_aligned_run(static_cast<int64_t>(count), at);
    };
    const size_t count = size_of(stored) <= 2 && fits(8) ? 8 : fits(4) ? 4 : 1;
    store(pointer, stored, at(0), std::span(results).subspan(i, count));
    i += count;
  }
}

void Writer::write(Value output, const Index& at, const Scalar& element) {
  store(pointer_to(output, output.dtype(), 0, true), output.dtype(), at, {&element, 1});
}

void Writer::finish(std::span<const Element> elements, int64_t base) {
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

Index Writer::group_index(Extent groups) {
  kernel_.groups = groups;
  return code.index("get_group_id(0)", groups);
}

Kernel Writer::kernel(std::string name) && {
  std::vector<std::string> parameters;
  std::string body;
  for (size_t i = 0; i < pointer_types_.size(); ++i) {
    // Scratch is how work-items talk to each other.
    const bool is_shared = kernel_.arguments[i].kind == Argument::Kind::scratch;
    parameters.push_back(text("{}{} p{}", pointer_types_[i], is_shared ? "" : " restrict", i));
    body += text("  p{0} = ({1})((global uint*)p{0} + o{0});\n", i, pointer_types_[i]);
  }
  for (size_t i = 0; i < pointer_types_.size(); ++i) parameters.push_back(text("uint o{}", i));
  body += code.print();
  for (const int atom : name_atoms(body)) {
    parameters.push_back(text("int n{}", kernel_.extents.size()));
    kernel_.extents.push_back(anchor.outputs[0].graph().family()->atom(atom));
  }
  const size_t bytes = 8 * pointer_types_.size() + 4 * (parameters.size() - pointer_types_.size());
  require(std::cmp_less_equal(bytes, target.limits.parameter_bytes),
          "a kernel needs {} bytes of parameters, but the device has {}", bytes,
          target.limits.parameter_bytes);
  kernel_.text = text("({}) {{\n{}}}\n", join(parameters), body);
  computed_.insert(kernel_.anchor = &anchor);
  kernel_.nodes.assign(computed_.begin(), computed_.end());
  std::ranges::sort(kernel_.nodes, {}, &Node::index);
  kernel_.name = std::move(name);
  return std::move(kernel_);
}

}  // namespace fuselet::opencl
