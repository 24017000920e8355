#include "api/decoder_functions.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "import/onnx/halves.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/movement/view.h"
#include "ops/sequence/cache.h"

namespace fuselet {
namespace {

/// What all inputs but the past follow from.
struct Feed {
  Value tokens;
  /// The number of earlier tokens.
  Extent past;
  Value encoder_output;
  bool is_first;

  [[nodiscard]] Extent count() const { return tokens.extent(1); }
  [[nodiscard]] Value positions() const { return iota(tokens.graph(), count()) + past; }
  [[nodiscard]] Value filled(double element, const Extents& shape) const {
    return broadcast_to(scalar_like(tokens, element), shape);
  }
};

struct KnownInput {
  std::string_view name;
  Value (*make)(const Feed&);
};

constexpr std::string_view encoder_output_name = "encoder_hidden_states";
constexpr std::string_view branch_name = "use_cache_branch";

constexpr auto known_inputs = std::to_array<KnownInput>({
    {"input_ids", [](const Feed& f) { return f.tokens; }},
    {"attention_mask", [](const Feed& f) { return f.filled(1, {1, f.past + f.count()}); }},
    {"position_ids", [](const Feed& f) { return f.positions(); }},
    {"cache_position", [](const Feed& f) { return f.positions(); }},
    {"token_type_ids", [](const Feed& f) { return f.filled(0, f.tokens.shape()); }},
    {"num_logits_to_keep", [](const Feed& f) { return f.filled(1, {}); }},
    {"logits_to_keep", [](const Feed& f) { return f.filled(1, {}); }},
    {branch_name, [](const Feed& f) { return f.filled(f.is_first ? 0 : 1, {}); }},
    {encoder_output_name, [](const Feed& f) { return f.encoder_output; }},
    {"encoder_attention_mask",
     [](const Feed& f) { return f.filled(1, {1, f.encoder_output.extent(1)}); }},
});

/// A `past` input with its `present` output, by their positions.
struct Pair {
  size_t input;
  size_t output;
  DecoderFunctions::Cache cache;
};

/// "past_key_values.0.key" pairs with "present.0.key", and with "present_key_values.0.key".
std::optional<size_t> present_of(std::string_view past, const std::vector<TensorInfo>& outputs) {
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    if (!past.starts_with(prefix)) continue;
    const auto found = std::ranges::find(outputs, text("present{}", past.substr(prefix.size())),
                                         &TensorInfo::name);
    if (found != outputs.end()) return found - outputs.begin();
  }
  return {};
}

int token_axis(const TensorInfo& past) {
  const std::vector<int>& open = past.dynamic_axes;
  const int usual = static_cast<int>(past.shape.size()) - 2;
  if (usual > 0 && std::ranges::count(open, usual) > 0) return usual;
  require(!open.empty() && open.back() > 0, "the cache \"{}\" {} has no open axis for its tokens",
          past.name, past.shape);
  return open.back();
}

class FunctionMaker {
 public:
  FunctionMaker(const Module& module, const std::vector<Pair>& pairs, bool has_encoder,
                bool is_first)
      : entry_(module.entry_points[0]),
        model_(module.functions[entry_.function]),
        is_first_(is_first),
        function_{.locals = model_.locals} {
    for (const char* name : {"tokens", "length"}) given_.push_back(add_local(name));
    if (has_encoder) given_.push_back(add_local("encoder output"));
    function_.inputs = given_;
    for (const Pair& pair : pairs)
      function_.inputs.push_back(add_local("cache of " + pair.cache.name));
  }

  void make_input(size_t input, const KnownInput& known) {
    const auto lower = [info = entry_.inputs[input], make = known.make, is_first = is_first_](
                           Graph& /*graph*/, const Values& inputs) -> Values {
      const Value made = make({inputs[0], is_first ? Extent() : inputs[1].element(),
                               inputs.size() > 2 ? inputs[2] : Value{}, is_first});
      const int rank = info.has_rank ? static_cast<int>(info.shape.size()) : made.rank();
      return {cast(with_rank(made, rank), info.dtype)};
    };
    function_.statements.push_back(
        {text("{} (Decoder)", known.name), given_, {model_.inputs[input]}, Lowering(lower)});
  }

  void read_cache(const Pair& pair, size_t which) {
    const auto lower = [info = entry_.inputs[pair.input], cache = pair.cache, is_first = is_first_](
                           Graph& graph, const Values& inputs) -> Values {
      if (is_first) {
        Shape shape = info.shape;
        std::ranges::replace(shape, -1, 1);
        shape[cache.axis] = 0;
        return {graph.constant(info.dtype, shape, Ints{})};
      }
      const Extent length = cache.grows ? inputs[1].element() : inputs[0].extent(cache.axis);
      const DataType wide = is_16_bit_float(info.dtype) ? DataType::float32 : info.dtype;
      return {onnx::narrowed(emit(ReadCache{cache.axis, length, wide}, {inputs[0]}), info.dtype)};
    };
    function_.statements.push_back({text("{} (Decoder)", pair.cache.name),
                                    {cache_local(which), given_[1]},
                                    {model_.inputs[pair.input]},
                                    Lowering(lower)});
  }

  void run_model() {
    function_.statements.insert(function_.statements.end(), model_.statements.begin(),
                                model_.statements.end());
  }

  void give_last_logits(size_t output) {
    give("logits", {model_.outputs[output]}, [](Graph& /*graph*/, const Values& inputs) -> Values {
      const Value all = onnx::widened(inputs[0]);
      require(all.rank() >= 2 && all.size() > 0 && all.size() == all.extent(-2) * all.extent(-1),
              "the logits {} do not have a row for each token", all);
      return {cast(slice(all, -2, all.extent(-2) - 1, 1), DataType::float32)};
    });
  }

  void give_cache(const Pair& pair, size_t which, bool caches_halves) {
    if (!is_first_ && !pair.cache.grows) return function_.outputs.push_back(cache_local(which));
    const auto lower = [cache = pair.cache, is_first = is_first_, caches_halves](
                           Graph& graph, const Values& inputs) -> Values {
      const Value present = onnx::widened(inputs[0]);
      const Extent tokens = inputs[1].extent(1) + (is_first ? Extent() : inputs[2].element());
      require(!cache.grows || present.extent(cache.axis) == tokens,
              "{} does not hold all {} tokens along axis {}", present, tokens, cache.axis);
      if (!is_first)
        return {append_to_cache(inputs[3], cache.axis, graph.scalar(DataType::int64, 0), present)};
      const bool narrows = caches_halves && present.dtype() == DataType::float32;
      return {cast(present, narrows ? DataType::float16 : inputs[0].dtype())};
    };
    give(entry_.outputs[pair.output].name,
         {model_.outputs[pair.output], given_[0], given_[1], cache_local(which)}, lower);
  }

  size_t add_to(Module& module) && {
    module.functions.push_back(std::move(function_));
    return module.functions.size() - 1;
  }

 private:
  LocalId add_local(std::string name) {
    function_.locals.push_back({std::move(name)});
    return static_cast<LocalId>(function_.locals.size() - 1);
  }
  [[nodiscard]] LocalId cache_local(size_t which) const {
    return function_.inputs[given_.size() + which];
  }

  /// The statement follows the one that makes its first input, which then need not live long.
  void give(const std::string& name, std::vector<LocalId> inputs, Lowering lowering) {
    std::vector<Statement>& all = function_.statements;
    const auto source = std::ranges::find_if(all, [&](const Statement& each) {
      return std::ranges::count(each.outputs, inputs[0]) > 0;
    });
    function_.outputs.push_back(add_local(name));
    all.insert(source == all.end() ? source : source + 1, {text("{} (Decoder)", name),
                                                           std::move(inputs),
                                                           {function_.outputs.back()},
                                                           std::move(lowering)});
  }

  const EntryPoint& entry_;
  const Function& model_;
  bool is_first_;
  Function function_;
  /// Its inputs, but for the caches.
  std::vector<LocalId> given_;
};

}  // namespace

DecoderFunctions add_decoder_functions(Module& module, bool caches_halves) {
  const EntryPoint& entry = module.entry_points[0];
  DecoderFunctions result;
  std::vector<Pair> pairs;
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    const TensorInfo& input = entry.inputs[i];
    if (input.name == encoder_output_name) result.encoder_output = input;
    if (input.name == branch_name) result.is_merged = true;
    if (const std::optional<size_t> present = present_of(input.name, entry.outputs)) {
      const bool is_cross = input.name.find("encoder") != std::string::npos;
      pairs.push_back({i, *present, {input.name, token_axis(input), !is_cross}});
      result.caches.push_back(pairs.back().cache);
    }
  }
  const auto has_input = [&](std::string_view name) {
    return std::ranges::count(entry.inputs, name, &TensorInfo::name) > 0;
  };
  require(!pairs.empty() && !module.initializer,
          "it is no decoder with a cache: no input \"past...\" has an output \"present...\"");
  require(has_input("input_ids"), "it has no input \"input_ids\" for its tokens");
  require((result.encoder_output && result.is_merged) ||
              (std::ranges::all_of(result.caches, &DecoderFunctions::Cache::grows) &&
               (result.encoder_output || !has_input("encoder_attention_mask"))),
          "it attends to an encoder, but is not the merged decoder, with \"{}\" and \"{}\"",
          encoder_output_name, branch_name);
  const auto logits = std::ranges::find(entry.outputs, "logits", &TensorInfo::name);
  require(logits != entry.outputs.end(), "it has no output \"logits\"");

  for (const bool is_first : {true, false}) {
    FunctionMaker maker(module, pairs, result.encoder_output.has_value(), is_first);
    for (size_t i = 0; i < entry.inputs.size(); ++i) {
      if (std::ranges::count(pairs, i, &Pair::input) > 0) continue;
      const auto* known = std::ranges::find(known_inputs, entry.inputs[i].name, &KnownInput::name);
      require(known != known_inputs.end(), "a decoder cannot make the input \"{}\"",
              entry.inputs[i].name);
      maker.make_input(i, *known);
    }
    for (size_t i = 0; i < pairs.size(); ++i) maker.read_cache(pairs[i], i);
    maker.run_model();
    maker.give_last_logits(logits - entry.outputs.begin());
    for (size_t i = 0; i < pairs.size(); ++i) maker.give_cache(pairs[i], i, caches_halves);
    (is_first ? result.first : result.next) = std::move(maker).add_to(module);
  }

  return result;
}

}  // namespace fuselet
