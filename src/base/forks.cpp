#include "base/forks.h"

#include <pthread.h>

#include <memory>

namespace fuselet {
namespace {

std::shared_mutex fork_gate;
std::uint32_t forks = 0;

[[maybe_unused]] const int registered =
    pthread_atfork([] { fork_gate.lock(); }, [] { fork_gate.unlock(); },
                   [] {
                     std::construct_at(&fork_gate);
                     ++forks;
                   });

}  // namespace

std::uint32_t fork_count() { return forks; }

std::shared_lock<std::shared_mutex> delay_forks() { return std::shared_lock(fork_gate); }

}  // namespace fuselet
