// What keeps the library usable in a child of `fork`, which has only the thread that forked.
#pragma once

#include <cstdint>
#include <shared_mutex>

namespace fuselet {

/// Higher in a child than in its parent, so an object can tell that its threads are gone.
std::uint32_t fork_count();

/// Makes `fork` wait. Hold it around a lock, or the child could find that taken for ever. A thread
/// may hold it several times.
[[nodiscard]] std::shared_lock<std::shared_mutex> delay_forks();

}  // namespace fuselet
