#include "backends/opencl/run/stage_step.h"

#include <map>

#include "backends/opencl/run/queue.h"

namespace fuselet::opencl {
namespace {

/// One session's queue and memory, and its kernel objects for each plan that it has run.
struct SessionState final : DeviceState {
  BoundExecutable& prepare(const std::shared_ptr<const Executable>& executable,
                           const Binding& binding, bool profiles) {
    if (!queue || queue->profiles() != profiles) queue.emplace(executable->device, profiles);
    auto found = bound.find(executable);
    if (found == bound.end()) {
      std::erase_if(bound, [](const auto& entry) { return entry.first.expired(); });
      found = bound.emplace(executable, *executable).first;
    }
    found->second.bind(binding, arenas);
    return found->second;
  }

  std::vector<Memory::Ptr> arenas;
  std::map<std::weak_ptr<const Executable>, BoundExecutable, std::owner_less<>> bound;
  std::vector<Fault> faults;
  /// The last member, so that it waits for the device before the others go.
  std::optional<Queue> queue;
};

/// The transfers of one run of a stage. Kernels use an operand where it lies if they can.
class Transfers {
 public:
  Transfers(const Executable& executable, const Executable::Stage& stage,
            const StepContext& context, BoundExecutable& bound, Queue& queue)
      : executable_(executable), stage_(stage), context_(context), bound_(bound), queue_(queue) {}

  [[nodiscard]] int64_t host_bytes() const {
    int64_t bytes = 0;
    for (size_t i = 0; i < count(); ++i)
      bytes += resident(i).memory != nullptr ? 0 : padded_bytes(std::ssize(on_host(i)));
    return bytes;
  }

  void before_kernels() const {
    for (size_t i = 0; i < count(); ++i) {
      // An updated block lies where its result is wanted.
      if (is_download(i) || !transfer(i).is_updated)
        bound_.redirect(transfer(i).block, in_place(i));
    }
    for (size_t i = 0; i < stage_.uploads.size(); ++i) {
      const Location to = bound_.location_of(transfer(i).block);
      if (const Location from = resident(i); from.memory == nullptr) {
        if (transfer(i).is_updated || !bound_.is_redirected(transfer(i).block))
          queue_.upload(to, on_host(i), context_.pool);
      } else if (from.memory != to.memory) {
        queue_.copy(from, to, std::ssize(on_host(i)));
      }
    }
  }

  void after_kernels() const {
    for (size_t i = stage_.uploads.size(); i < count(); ++i) {
      const Location from = bound_.location_of(transfer(i).block);
      if (const Location to = resident(i); to.memory == nullptr) {
        bound_.is_redirected(transfer(i).block) ? queue_.publish(*from.memory)
                                                : queue_.download(from, on_host(i));
      } else if (from.memory != to.memory) {
        queue_.copy(from, to, std::ssize(on_host(i)));
      }
    }
  }

 private:
  // The uploads are numbered first, and then the downloads.
  [[nodiscard]] size_t count() const { return stage_.uploads.size() + stage_.downloads.size(); }
  [[nodiscard]] bool is_download(size_t i) const { return i >= stage_.uploads.size(); }
  [[nodiscard]] const Executable::Transfer& transfer(size_t i) const {
    return is_download(i) ? stage_.downloads[i - stage_.uploads.size()] : stage_.uploads[i];
  }
  [[nodiscard]] std::span<std::byte> on_host(size_t i) const {
    const Operand& operand =
        is_download(i) ? context_.outputs[i - stage_.uploads.size()] : context_.inputs[i];
    return {operand.data, static_cast<size_t>(bound_.bytes_of(transfer(i).block))};
  }
  [[nodiscard]] Location resident(size_t i) const {
    const Resident given = context_.residents.empty() ? Resident{} : context_.residents[i];
    return {static_cast<const Memory*>(given.memory), given.offset};
  }

  /// Empty if the operand must be copied.
  [[nodiscard]] Location in_place(size_t i) const {
    const auto [block, piece, is_updated] = transfer(i);
    if (const Location at = resident(i); at.memory != nullptr) {
      const bool fits = at.offset % piece == 0 &&
                        at.offset + round_up(bound_.bytes_of(block), piece) <= at.memory->size();
      return fits ? at : Location{};
    }
    // The host may use its memory for something else once this stage has run.
    if (is_updated || executable_.blocks[block].last >= stage_.last) return {};
    return {queue_.borrow(on_host(i), piece, is_download(i))};
  }

  const Executable& executable_;
  const Executable::Stage& stage_;
  const StepContext& context_;
  BoundExecutable& bound_;
  Queue& queue_;
};

class StageStep final : public OpenStep<StageStep> {
 public:
  StageStep(std::shared_ptr<const Executable> executable, size_t number)
      : executable_(std::move(executable)), stage_(executable_->stages[number]) {}

  Scratch bind(const Binding& binding) override {
    binding_ = binding;
    return {};
  }

  void run(const StepContext& context) const override {
    if (!*context.device) *context.device = std::make_unique<SessionState>();
    auto& state = static_cast<SessionState&>(**context.device);
    BoundExecutable& bound = state.prepare(executable_, binding_, !context.seconds.empty());
    std::vector<EventHandle> events(context.seconds.size());
    state.faults.resize(stage_.checks ? stage_.last - stage_.first : 0);
    try {
      submit(context, state, bound, events);
      state.queue->finish(context.pool);
    } catch (const Error&) {
      // What was submitted still refers to the caller's memory.
      state.queue->abandon();
      bound.clear_faults();
      throw;
    }
    for (size_t i = 0; i < events.size(); ++i) context.seconds[i] += seconds_of(events[i]);
    for (size_t i = 0; i < state.faults.size(); ++i) {
      const auto [is_found, extent, index] = state.faults[i];
      if (is_found == 0) continue;
      bound.clear_faults();
      const std::string& label = executable_->launches[stage_.first + i].label;
      require(index >= 0 || index < -extent, "{}: the index {} is negative", label, index);
      fail("{}: the index {} is outside an axis of extent {}", label, index, extent);
    }
  }

 private:
  void submit(const StepContext& context, SessionState& state, BoundExecutable& bound,
              std::span<EventHandle> events) const {
    Queue& queue = *state.queue;
    const Transfers transfers(*executable_, stage_, context, bound, queue);
    const std::span faults = std::as_writable_bytes(std::span(state.faults));
    const Location reports{stage_.checks ? &bound.fault_memory() : nullptr,
                           static_cast<int64_t>(stage_.first * sizeof(Fault))};
    queue.reserve(transfers.host_bytes() + padded_bytes(std::ssize(faults)));
    transfers.before_kernels();
    for (size_t i = stage_.first; i < stage_.last; ++i)
      bound.enqueue(i, queue.get(), events.empty() ? nullptr : &events[i - stage_.first]);
    transfers.after_kernels();
    if (stage_.checks) queue.download(reports, faults);
  }

  std::shared_ptr<const Executable> executable_;
  const Executable::Stage& stage_;
  Binding binding_;
};

}  // namespace

std::unique_ptr<Step> make_stage_step(std::shared_ptr<const Executable> executable, size_t stage) {
  return std::make_unique<StageStep>(std::move(executable), stage);
}

}  // namespace fuselet::opencl
