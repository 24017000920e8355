#include "runtime/plan.h"

#include <algorithm>
#include <chrono>

#include "base/float_mode.h"
#include "runtime/links.h"

namespace fuselet {
namespace {

/// An allowance for what a step and its description take on the heap, beside their weights.
constexpr int64_t bytes_for_a_step = 2048;

void make_room(Scratch& all, const Scratch& one) {
  all.per_thread = std::max(all.per_thread, round_up(one.per_thread, 2 * buffer_alignment));
  all.shared = std::max(all.shared, round_up(one.shared, buffer_alignment));
}

/// Packs the steps that can be on all threads, if that is worth waking them. Returns which it
/// packed.
std::vector<uint8_t> pack_on_threads(const Partition& parts, const MemoryPlan& memory, int threads,
                                     WeightCache& weights) {
  constexpr int64_t least_bytes = 2 << 20;
  std::vector<uint8_t> is_packed(parts.parts.size());
  std::vector<size_t> chosen;
  int64_t bytes = 0;
  for (size_t i = 0; i < parts.parts.size() && threads > 1; ++i) {
    const int64_t own = memory.is_alias[i] ? 0 : parts.parts[i].match.step->packs_anywhere();
    if (own > 0) chosen.push_back(i);
    bytes += own;
  }
  if (chosen.size() < 2 || bytes < least_bytes) return is_packed;
  const BudgetPtr& budget = current_budget();
  std::mutex mutex;
  std::exception_ptr failure;
  std::atomic<bool> has_failed = false;
  ThreadPool(threads).run(std::ssize(chosen), [&](int64_t task, int /*thread*/) {
    if (has_failed) return;
    try {
      const BudgetScope scope(budget);
      const FloatMode mode(false);
      may_stop_planning();
      parts.parts[chosen[task]].match.step->pack(weights);
      is_packed[chosen[task]] = 1;
    } catch (...) {
      const std::lock_guard lock(mutex);
      failure = std::current_exception();
      has_failed = true;
    }
  });
  if (failure) std::rethrow_exception(failure);
  return is_packed;
}

}  // namespace

Plan::Plan(GraphPtr graph, const PlanOptions& options, WeightCache& weights,
           const std::vector<bool>& disposable) {
  const bool is_open = graph->has_symbols();
  const auto layout = std::make_shared<Layout>();
  layout_ = layout;
  layout->options = options;
  layout->family = graph->family();
  Partition parts = partition(std::move(graph), options, weights);
  for (const Value output : parts.graph->outputs()) require_memory(output.type().bytes().seen());
  if (options.only_checks && options.device) return;
  parts.graph->blame({});
  MemoryPlan memory = plan_memory(parts, options.optimize, disposable);
  arena_bytes_ = memory.arena_bytes;
  require_memory(arena_bytes_);
  if (options.only_checks) return;
  link_steps(parts, memory);
  layout->reservation.emplace(std::ssize(parts.parts) * bytes_for_a_step +
                              (is_open ? layout->family->bytes() : 0));

  for (const auto& [value, any_alignment] : memory.constants) {
    const Constant& constant = *value.constant();
    const auto read = any_alignment ? &Constant::read_unaligned : &Constant::read;
    layout->constants.push_back(
        weights.get(Digest().add(constant.identity()).add(uint64_t{any_alignment}),
                    [&] { return (constant.*read)(); }));
  }
  const std::vector<uint8_t> is_packed = pack_on_threads(parts, memory, options.threads, weights);
  for (size_t i = 0; i < parts.parts.size(); ++i) {
    if (memory.is_alias[i]) continue;
    may_stop_planning();
    auto& [match, descriptions, on_device, kernels] = parts.parts[i];
    if (!match.nodes.empty()) parts.graph->blame(match.nodes.back()->origin);
    if (is_packed[i] == 0) match.step->pack(weights);
    const Entry& entry = layout->entries.emplace_back(
        Entry{match.inputs.size(), match.outputs.size(), std::move(descriptions), on_device,
              memory.updates_an_input[i], is_open && match.step->is_open()});

    const Scratch scratch = match.step->bind({});
    make_room(scratch_, scratch);
    if (!entry.is_open) make_room(layout->scratch, scratch);
    steps_.push_back(std::move(match.step));
    for (const std::vector<Port>* ports : {&match.inputs, &match.outputs}) {
      for (const Port& port : *ports)
        layout->locations.push_back(memory.locations[port.value.index()]);
    }
    layout->most_operands = std::max(layout->most_operands, entry.input_count + entry.output_count);
  }
  for (const Value output : parts.graph->outputs()) {
    layout->locations.push_back(memory.locations[output.index()]);
    layout->results.push_back(
        {output.type().bytes(), memory.updated_inputs[layout->results.size()]});
  }
  layout->block_count =
      1 + parts.graph->inputs().size() + layout->results.size() + layout->constants.size();
  layout->updated_inputs = std::move(memory.overwritten_inputs);
  find_blocks_on_host(*layout, parts.graph->inputs().size());
  if (is_open) layout->order = ArenaOrder(memory.lifetimes, memory.offsets);
  layout->tensor_bytes = std::move(memory.tensor_bytes);
  tensor_bytes_ = layout->tensor_bytes.seen();
  tensor_offsets_ = std::move(memory.offsets);
  place_operands({});
}

void Plan::find_blocks_on_host(Layout& layout, size_t input_count) {
  layout.is_on_host.resize(layout.block_count);
  const Location* at = layout.locations.data();
  for (const Entry& entry : layout.entries) {
    for (const Location* end = at + entry.input_count + entry.output_count; at < end; ++at) {
      if (!entry.on_device || !same(at->offset, 0)) layout.is_on_host[at->block] = true;
    }
  }
  // The end of a run copies each result that lies elsewhere.
  for (size_t own = 1 + input_count; const Result& result : layout.results) {
    if (at->block != own && !result.updated_input)
      layout.is_on_host[at->block] = layout.is_on_host[own] = true;
    ++at;
    ++own;
  }
}

Plan::Plan(const Plan& other)
    : layout_(other.layout_),
      steps_(other.steps_),
      places_(other.places_),
      result_bytes_(other.result_bytes_),
      tensor_bytes_(other.tensor_bytes_),
      tensor_offsets_(other.tensor_offsets_),
      arena_bytes_(other.arena_bytes_),
      scratch_(other.scratch_) {
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (layout_->entries[i].is_open) steps_[i] = steps_[i]->copy();
  }
}

void Plan::bind(const Binding& binding) {
  binding(layout_->tensor_bytes, tensor_bytes_);
  arena_bytes_ = layout_->order.place(tensor_bytes_, tensor_offsets_);
  require_memory(arena_bytes_);
  place_operands(binding);
  for (const int64_t bytes : result_bytes_) require_memory(bytes);
  scratch_ = layout_->scratch;
  for (size_t i = 0; i < steps_.size(); ++i) {
    if (layout_->entries[i].is_open) make_room(scratch_, steps_[i]->bind(binding));
  }
}

void Plan::place_operands(const Binding& binding) {
  places_.resize(layout_->locations.size());
  for (size_t i = 0; const Location& at : layout_->locations) {
    const int64_t start = at.block == 0 ? tensor_offsets_[at.tensor] : 0;
    places_[i++] = {at.block, start + binding(at.offset), binding(at.pitch)};
  }
  result_bytes_.clear();
  for (const Result& result : layout_->results) result_bytes_.push_back(binding(result.bytes));
}

int64_t Plan::table_bytes() const {
  const size_t bytes = layout_->block_count * sizeof(std::byte*) +
                       layout_->most_operands * (sizeof(Operand) + sizeof(Resident));
  return round_up(static_cast<int64_t>(bytes), buffer_alignment);
}

void Plan::reserve(Workspace& workspace) const {
  const bool has_new_pages = workspace.arena.size() < arena_bytes_;
  workspace.arena.grow(arena_bytes_);
  if (has_new_pages) workspace.arena.populate(arena_bytes_);
  workspace.scratch.grow(scratch().shared + scratch_.per_thread * workspace.pool.size());
}

void Plan::run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
               Workspace& workspace, UndoLog* undo, std::span<const Resident> residents) const {
  reserve(workspace);
  const FloatMode mode(true);
  run(inputs, outputs, workspace.arena.data(),
      {.pool = workspace.pool,
       .shared_scratch = workspace.scratch.data(),
       .thread_scratch = workspace.scratch.data() + scratch().shared,
       .thread_scratch_stride = scratch_.per_thread,
       .watchdog = &workspace.watchdog,
       .undo = undo,
       .device = workspace.devices.data(),
       .residents = residents},
      workspace.profile ? &*workspace.profile : nullptr);
}

void Plan::run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs,
               std::byte* arena, const StepContext& context, Profile* profile) const {
  auto* const operands = reinterpret_cast<Operand*>(context.shared_scratch);
  auto* const residents = reinterpret_cast<Resident*>(operands + layout_->most_operands);
  auto* const blocks = reinterpret_cast<std::byte**>(residents + layout_->most_operands);
  std::byte** next = blocks;
  *next++ = arena;
  // No step writes to a constant, or to an input that is not disposable.
  for (const std::byte* input : inputs) *next++ = const_cast<std::byte*>(input);
  for (std::byte* output : outputs) *next++ = output;
  for (const SharedBytes& constant : layout_->constants)
    *next++ = const_cast<std::byte*>(constant.get());

  StepContext own = context;
  own.shared_scratch += table_bytes();
  const Place* place = places_.data();
  for (size_t index = 0; const Entry& entry : layout_->entries) {
    const Step& step = *steps_[index++];
    context.watchdog->check();
    own.residents = {residents, entry.on_device && !context.residents.empty()
                                    ? entry.input_count + entry.output_count
                                    : 0};
    for (size_t i = 0; i < own.residents.size(); ++i) {
      const size_t operand = place[i].block - 1;
      residents[i] = operand < context.residents.size() ? context.residents[operand] : Resident{};
    }
    for (size_t i = 0; i < entry.input_count + entry.output_count; ++i, ++place)
      operands[i] = {blocks[place->block] + place->offset, place->pitch};
    own.inputs = {operands, entry.input_count};
    own.outputs = {operands + entry.input_count, entry.output_count};
    own.undo = entry.updates_an_input ? context.undo : nullptr;
    own.seconds = {};
    if (profile != nullptr) {
      std::vector<double>& kept = (*profile)[&step];
      kept.resize(entry.descriptions.size());
      own.seconds = kept;
    }
    using Clock = std::chrono::steady_clock;
    const bool timed = profile != nullptr && !entry.on_device;
    const Clock::time_point start = timed ? Clock::now() : Clock::time_point{};
    try {
      step.run(own);
    } catch (const Error& error) {
      if (entry.on_device) throw;
      fail("{}: {}", join(entry.descriptions[0].step.nodes), error.what());
    }
    if (timed) own.seconds[0] += std::chrono::duration<double>(Clock::now() - start).count();
  }
  for (size_t i = 0; i < result_bytes_.size(); ++i, ++place) {
    const std::byte* result = blocks[place->block] + place->offset;
    if (result != outputs[i] && !input_that_becomes(i))
      std::copy_n(result, result_bytes_[i], outputs[i]);
  }
}

void Plan::describe(std::vector<PlanStep>& steps, const Binding& binding,
                    const Profile* profile) const {
  const size_t earlier = steps.size();
  // The lives of the device's tensors count the device's kernels alone.
  std::vector<Lifetime> on_device;
  std::vector<size_t> kernel_steps;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const bool is_timed = profile != nullptr && profile->contains(steps_[index].get());
    for (size_t kernel = 0; const Description& description : layout_->entries[index].descriptions) {
      PlanStep& step = steps.emplace_back(description.step);
      step.multiply_adds = binding(description.multiply_adds);
      step.bytes = binding(description.bytes);
      for (size_t& position : step.follows) position += earlier;
      for (const auto& [tensor, last_step] : description.tensors)
        step.blocks.push_back(
            {tensor_offsets_[tensor], tensor_bytes_[tensor], earlier + last_step});
      if (is_timed) step.seconds = profile->at(steps_[index].get())[kernel++];
      for (const auto& [bytes, last] : description.device_tensors)
        on_device.push_back({binding(bytes), kernel_steps.size(), last});
      if (layout_->entries[index].on_device) kernel_steps.push_back(steps.size() - 1);
    }
  }
  const Ints offsets = lay_out(on_device).offsets;
  for (size_t i = 0; const auto& [bytes, first, last] : on_device)
    steps[kernel_steps[first]].device_blocks.push_back({offsets[i++], bytes, kernel_steps[last]});
}

}  // namespace fuselet
