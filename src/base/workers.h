// The process's worker threads, which all sessions share.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

#include "base/function_ref.h"

namespace fuselet {

/// They start when a job finds too few idle, spin briefly between jobs, and then sleep. They end
/// with the last `ThreadPool` that has used them.
class Workers {
 public:
  /// Takes the number of a helper, from 1. It must not throw.
  using Job = FunctionRef<void(int)>;
  static constexpr int most = 1023;

  /// A child of `fork` gets new ones.
  static std::shared_ptr<Workers> shared();

  Workers() = default;
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  [[nodiscard]] bool are_in_this_process() const;

  /// Makes sure that there are so many.
  void start(int count);

  /// Offers `job` to up to `helpers` idle workers, runs it as helper 0, and waits for those that
  /// have joined by then. Jobs at one time get no more workers together than the process has other
  /// cores, or than one of them asks for.
  void run(const Job& job, int helpers);

 private:
  struct alignas(128) Worker {
    enum State : uint32_t { idle, hired, offered, busy, done, stopping };
    std::atomic<State> state = idle;
    /// Set while it is `hired`.
    const Job* job = nullptr;
    int helper = 0;
    Worker* hired_before = nullptr;
    std::thread thread;

    void serve();
  };

  std::mutex mutex_;
  std::array<std::unique_ptr<Worker>, most> workers_;
  std::atomic<int> count_ = 0;
  /// Whether the system has refused another thread.
  std::atomic<bool> is_exhausted_ = false;
  int other_cores_ = 0;
  uint32_t fork_count_ = 0;
};

}  // namespace fuselet
