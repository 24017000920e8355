// Executions on threads of their own, and what they wait for.
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <optional>

#include "nnapi/execution.h"

using namespace fuselet;
using namespace fuselet::nnapi;

namespace fuselet::nnapi {

/// A file descriptor that becomes readable when it is signalled.
class Fence {
 public:
  explicit Fence(int fd) : fd_(duplicate(fd)) {}
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;
  ~Fence() { close(fd_); }

  [[nodiscard]] int copy() const { return duplicate(fd_); }

  [[nodiscard]] std::optional<int> result(bool waits) const {
    pollfd watched{fd_, POLLIN, 0};
    int ready = 0;
    do {
      ready = poll(&watched, 1, waits ? -1 : 0);
    } while (ready < 0 && errno == EINTR);
    if (ready == 0) return {};
    const bool signalled = ready > 0 && (watched.revents & (POLLIN | POLLERR)) == POLLIN;
    return signalled ? ANEURALNETWORKS_NO_ERROR : ANEURALNETWORKS_OP_FAILED;
  }

 private:
  static int duplicate(int fd) {
    const int other = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    require(other >= 0, "the file descriptor {} cannot be duplicated", fd);
    return other;
  }

  int fd_;
};

}  // namespace fuselet::nnapi

struct ANeuralNetworksEvent {
  [[nodiscard]] std::optional<int> result(bool waits) const {
    if (fence) return fence->result(waits);
    if (!waits && computation.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      return {};
    return computation.get();
  }

  /// An event is either a running execution or a sync fence.
  std::shared_future<int> computation{};
  std::shared_ptr<const Fence> fence{};
};

namespace {

std::shared_future<int> started(const std::shared_ptr<Execution>& execution,
                                std::vector<ANeuralNetworksEvent> dependencies = {},
                                std::chrono::nanoseconds limit = {}) {
  const Execution::State before = execution->state;
  execution->begin();
  try {
    return std::async(
        std::launch::async, [own = execution, limit, all = std::move(dependencies)]() mutable {
          // The event holds this function, but must not hold a whole chain of executions.
          return std::exchange(own, {})->compute(
              [&] {
                for (const ANeuralNetworksEvent& each : std::exchange(all, {}))
                  require(each.result(true) == ANEURALNETWORKS_NO_ERROR, "a dependency has failed");
              },
              limit);
        });
  } catch (...) {
    execution->state = before;
    throw;
  }
}

}  // namespace

int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event) {
  return created(__func__, event, {{execution, "execution"}}, [&] { return started(*execution); });
}

int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent** event) {
  return created(
      __func__, event, {{execution, "execution"}, {dependencies, "dependencies", num_dependencies}},
      [&] {
        std::vector<ANeuralNetworksEvent> awaited;
        for (const ANeuralNetworksEvent* each : std::span(dependencies, num_dependencies)) {
          if (each == nullptr)
            throw Failure(ANEURALNETWORKS_UNEXPECTED_NULL, "a dependency is null");
          if (each->result(false).value_or(ANEURALNETWORKS_NO_ERROR) != ANEURALNETWORKS_NO_ERROR)
            throw Failure(ANEURALNETWORKS_OP_FAILED, "a dependency has failed");
          awaited.push_back(*each);
        }
        if (duration > 0) (*execution)->compilation->require_one_device();
        for (const Argument& output : (*execution)->outputs) {
          require(output.is_omitted() || output.type.is_known(),
                  "the output {} has an unknown dimension", output.type);
        }
        return started(*execution, std::move(awaited), nanoseconds_from(duration));
      });
}

int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent** event) {
  return created(__func__, event, {}, [&] {
    return ANeuralNetworksEvent{.fence = std::make_shared<const Fence>(sync_fence_fd)};
  });
}

int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* sync_fence_fd) {
  if (sync_fence_fd != nullptr) *sync_fence_fd = -1;
  return guarded(__func__, {{event, "event"}, {sync_fence_fd, "sync_fence_fd"}}, [&] {
    require(event->fence != nullptr, "the event has no fence behind it");
    *sync_fence_fd = event->fence->copy();
  });
}

int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event) {
  int result = ANEURALNETWORKS_NO_ERROR;
  const int code = guarded(__func__, {{event, "event"}}, [&] { result = *event->result(true); });
  return code != ANEURALNETWORKS_NO_ERROR ? code : result;
}

void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event) {
  if (event != nullptr && event->computation.valid()) event->computation.wait();
  delete event;
}
