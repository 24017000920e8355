#include <fuselet/decoder.h>

#include <algorithm>
#include <limits>

#include "api/decoder_functions.h"
#include "api/inspection.h"
#include "api/loading.h"
#include "api/options.h"
#include "api/state.h"

namespace fuselet {
namespace {

/// A prompt runs so many tokens at a time. More would take more memory, and gain nothing.
constexpr int64_t chunk_tokens = 256;

/// Gives a cache room for `capacity` tokens, and keeps the first `length`. The rest of its pages
/// stay untouched, and so take no memory yet.
void enlarge(HeldTensor& cache, int axis, int64_t length, int64_t capacity) {
  if (const DeviceMemoryPtr memory = std::move(cache.on_device)) {
    cache.bytes = Buffer(cache.type.bytes());
    memory->read({cache.bytes.data(), static_cast<size_t>(cache.type.bytes())}, 0);
  }
  TensorType type = cache.type;
  type.shape[axis] = capacity;
  type.validate();
  Buffer larger = Buffer::sparse(type.bytes());
  const int64_t heads = product(type.shape, 0, axis);
  const int64_t token_bytes = type.bytes() / std::max<int64_t>(heads * capacity, 1);
  for (int64_t head = 0; head < heads; ++head) {
    std::copy_n(cache.bytes.data() + head * cache.type.shape[axis] * token_bytes,
                length * token_bytes, larger.data() + head * capacity * token_bytes);
  }
  cache.type = std::move(type);
  cache.bytes = std::move(larger);
}

void move_to_device(HeldTensor& cache, const DeviceBackend& device) {
  DeviceMemoryPtr memory = device.allocate(cache.type.bytes());
  memory->write({cache.bytes.data(), static_cast<size_t>(cache.type.bytes())});
  cache.on_device = std::move(memory);
  cache.bytes = {};
}

}  // namespace

struct Decoder::State {
  State(Module module, DecoderFunctions wrappers, PlanOptions options, int threads, int64_t most)
      : functions(std::move(wrappers)),
        program(std::move(module), std::move(options)),
        executor(program, threads),
        caches(functions.caches.size()),
        context(most > 0 ? most : max_elements) {}

  /// Runs tokens that follow `past` earlier ones, and returns the last one's logits.
  Slot run(std::span<const int64_t> tokens, int64_t past) {
    tokens_type.shape = {1, std::ssize(tokens)};
    const std::array arguments{Slot{&tokens_type, std::as_bytes(tokens).data(), nullptr, 0b10},
                               Slot{&length_type, reinterpret_cast<const std::byte*>(&past)},
                               encoder_output.slot()};
    if (past == 0) std::ranges::generate(caches, [] { return HeldTensor{.type = {.shape = {0}}}; });
    are_caches_fresh = past == 0;
    const size_t function = past == 0 ? functions.first : functions.next;
    const Slot logits = executor.run(
        function, std::span(arguments).first(functions.encoder_output ? 3 : 2), nullptr, caches)[0];
    executor.commit(function, caches);
    for (size_t i = 0; i < caches.size(); ++i)
      caches[i].open_axes = AxisSet{1} << functions.caches[i].axis;
    return logits;
  }

  void make_room(int64_t past, int64_t total) {
    for (size_t i = 0; i < caches.size(); ++i) {
      const auto& [name, axis, grows] = functions.caches[i];
      // A cache that is just full would need a plan of its own.
      const bool is_full = grows && caches[i].type.shape[axis] <= total;
      if (is_full) enlarge(caches[i], axis, past, std::min(2 * total + chunk_tokens, context + 1));
      // A cache that a step of the host has fetched back stays with the host.
      if (program.device() != nullptr && (is_full || are_caches_fresh) && !caches[i].on_device)
        move_to_device(caches[i], *program.device());
    }
  }

  BudgetPtr budget = current_budget();
  DecoderFunctions functions;
  Program program;
  Executor executor;
  std::vector<HeldTensor> caches;
  /// Whether they are as the first tokens' run gave them.
  bool are_caches_fresh = false;
  HeldTensor encoder_output;
  TensorType tokens_type{DataType::int64};
  TensorType length_type{DataType::int64};
  int64_t context;
  /// What the caches hold beyond it does not count, so a failed run needs no undoing.
  int64_t length = 0;
};

Decoder::Decoder(const std::filesystem::path& path, int64_t context, const LoadOptions& options) {
  require(context >= 0, "the context is {}, but must not be negative", context);
  require(options.state.empty() && options.extra_outputs.empty(),
          "a decoder takes neither state nor extra_outputs");
  const int threads = thread_count(options);
  PlanOptions plan = plan_options(options);
  plan.backends = host_backends(options, true);
  state_ = with_module(path, path.string(), options, [&](Module module) {
    require(module.refusal.empty(), "{}", module.refusal);
    adjust_entry_points(module, options);
    DecoderFunctions functions =
        add_decoder_functions(module, options.fast_math || is_quantized(module));
    return std::make_unique<State>(std::move(module), std::move(functions), std::move(plan),
                                   threads, std::min(context, max_elements));
  });
}

Decoder::Decoder(Decoder&&) noexcept = default;
Decoder& Decoder::operator=(Decoder&&) noexcept = default;
Decoder::~Decoder() = default;

std::span<const float> Decoder::feed(std::span<const int64_t> tokens) try {
  State& state = *state_;
  const BudgetScope scope(state.budget);
  const int64_t total = state.length + std::ssize(tokens);
  require(!tokens.empty(), "there are no tokens to feed");
  require(total <= state.context, "{} tokens after {} are past the context of {}", tokens.size(),
          state.length, state.context);
  for (const int64_t token : tokens)
    require(token >= 0 && token <= std::numeric_limits<int32_t>::max(), "there is no token {}",
            token);
  require(!state.functions.encoder_output || state.encoder_output.bytes.data() != nullptr,
          "the model needs its encoder's output first; give that to set_encoder_output");
  Slot logits;
  for (int64_t past = state.length; past < total;) {
    const int64_t most = !state.functions.is_merged ? chunk_tokens : past == 0 ? total : 1;
    const int64_t count = std::min(most, total - past);
    if (past > 0) state.make_room(past, total);
    logits = state.run(tokens.subspan(past - state.length, count), past);
    past += count;
  }
  state.length = total;
  return {reinterpret_cast<const float*>(logits.data), static_cast<size_t>(logits.type->size())};
} catch (const std::bad_alloc&) {
  fail("out of memory");
} catch (const Watchdog::Stop& stop) {
  throw Stopped(stop.reason);
}

int64_t Decoder::length() const { return state_->length; }

void Decoder::rewind(int64_t length) {
  require(length >= 0 && length <= state_->length, "cannot rewind to {} tokens from {}", length,
          state_->length);
  state_->length = length;
}

void Decoder::set_encoder_output(const TensorView& output) {
  const BudgetScope scope(state_->budget);
  const std::optional<TensorInfo>& expected = state_->functions.encoder_output;
  if (!expected) fail("the model has no input for an encoder's output");
  require(output.dtype == expected->dtype, "the encoder's output is {}, but the model expects {}",
          output.dtype, expected->dtype);
  check_shape(*expected, output.shape);
  const TensorType type{output.dtype, output.shape};
  type.validate();
  require(type.rank() == 3 && type.shape[0] == 1 && type.size() > 0 && output.data != nullptr,
          "the encoder's output {} must hold one sequence", type);
  state_->length = 0;
  state_->encoder_output.assign(
      {&type, static_cast<const std::byte*>(output.data), nullptr, open_axes_of(*expected)});
}

std::vector<PlanStep> Decoder::plan() const { return state_->executor.steps(); }
Preparation Decoder::preparation() const { return state_->executor.preparation(); }
void Decoder::set_profiling(bool on) { state_->executor.set_profiling(on); }

void Decoder::set_stop_condition(std::function<bool()> should_stop) {
  state_->executor.watchdog().should_stop = std::move(should_stop);
}

}  // namespace fuselet
