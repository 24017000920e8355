#include "support/guards.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace fuselet::test {
namespace {

int64_t page_size() { return sysconf(_SC_PAGESIZE); }

void fill_with_poison(std::span<std::byte> bytes) {
  std::memset(bytes.data(), static_cast<int>(poison), bytes.size());
}

bool is_poison(const std::byte* first, const std::byte* last) {
  return first == last ||
         (*first == poison && std::memcmp(first, first + 1, last - first - 1) == 0);
}

class GuardedStep final : public Step {
 public:
  GuardedStep(std::unique_ptr<Step> step, std::string kernel)
      : step_(std::move(step)), kernel_(std::move(kernel)) {}

  void pack(WeightCache& weights) override { step_->pack(weights); }
  Scratch bind(const Binding& binding) override {
    scratch_ = step_->bind(binding);
    return {};
  }
  [[nodiscard]] bool is_open() const override { return step_->is_open(); }
  [[nodiscard]] std::unique_ptr<Step> copy() const override {
    return std::make_unique<GuardedStep>(step_->copy(), kernel_);
  }

  void run(const StepContext& context) const override {
    const int64_t shared_size = round_up(scratch_.shared, buffer_alignment);
    const int64_t own_size = round_up(scratch_.per_thread, buffer_alignment);
    const int64_t stride = own_size + 4 * buffer_alignment;
    const GuardedBytes shared(shared_size);
    const GuardedBytes own(stride * (context.pool.size() - 1) + own_size);
    step_->run({context.inputs, context.outputs, context.pool, shared.data(), own.data(), stride,
                context.watchdog, context.undo});

    bool intact = shared.guards_are_intact() && own.guards_are_intact() &&
                  is_poison(shared.data() + scratch_.shared, shared.data() + shared_size);
    for (int thread = 0; thread < context.pool.size(); ++thread) {
      const std::byte* start = own.data() + thread * stride;
      intact &= is_poison(start + scratch_.per_thread,
                          start + (thread + 1 < context.pool.size() ? stride : own_size));
    }
    require(intact, "{} wrote outside its scratch", kernel_);
  }

 private:
  std::unique_ptr<Step> step_;
  std::string kernel_;
  Scratch scratch_;
};

class GuardedBackend final : public HostBackend {
 public:
  explicit GuardedBackend(std::unique_ptr<HostBackend> backend) : backend_(std::move(backend)) {}

  [[nodiscard]] std::string_view name() const override { return backend_->name(); }

  [[nodiscard]] Offer match(const Node& node, const std::vector<bool>& taken) const override {
    Offer offer = backend_->match(node, taken);
    if (auto* match = std::get_if<Match>(&offer)) {
      match->step = std::make_unique<GuardedStep>(std::move(match->step), match->kernel);
    }
    return offer;
  }

  [[nodiscard]] bool prefers_fourier(const Node& node) const override {
    return backend_->prefers_fourier(node);
  }

 private:
  std::unique_ptr<HostBackend> backend_;
};

}  // namespace

GuardedBytes::GuardedBytes(int64_t size, Fence fence) {
  const auto length = static_cast<size_t>(round_up(size + 256, page_size()));
  void* mapping =
      mmap(nullptr, length + 2 * page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(mapping != MAP_FAILED, "could not map {} bytes", length);
  accessible_ = {static_cast<std::byte*>(mapping) + page_size(), length};
  mprotect(accessible_.data(), length, PROT_READ | PROT_WRITE);
  fill_with_poison(accessible_);
  bytes_ = fence == Fence::after ? accessible_.last(size) : accessible_.first(size);
}

GuardedBytes::~GuardedBytes() {
  munmap(accessible_.data() - page_size(), accessible_.size() + 2 * page_size());
}

void GuardedBytes::freeze() const { mprotect(accessible_.data(), accessible_.size(), PROT_READ); }

bool GuardedBytes::guards_are_intact() const {
  return is_poison(accessible_.data(), data()) &&
         is_poison(data() + bytes_.size(), accessible_.data() + accessible_.size());
}

std::shared_ptr<const HostBackend> with_guarded_scratch(std::unique_ptr<HostBackend> backend) {
  return std::make_shared<GuardedBackend>(std::move(backend));
}

}  // namespace fuselet::test
