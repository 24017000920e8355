#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace fuselet {
namespace {

bool runs_each_task_once(ThreadPool& pool, int64_t count) {
  std::vector<std::atomic<int>> runs(count);
  std::vector<std::atomic<bool>> busy(pool.size());
  pool.run(count, [&](int64_t task, int thread) {
    // Two tasks with one thread number at a time would share their scratch.
    runs.at(task) += busy.at(thread).exchange(true) ? 2 : 1;
    busy[thread] = false;
  });
  return std::ranges::all_of(runs, [](int times) { return times == 1; });
}

TEST(ThreadPool, RunsEachTaskOnceInJobAfterJob) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int job = 0; job < 2000; ++job) ASSERT_TRUE(runs_each_task_once(pool, job % 41));
  }
}

TEST(ThreadPool, WakesWorkersThatHaveGoneToSleep) {
  ThreadPool pool(3);
  for (int job = 0; job < 3; ++job) {
    std::atomic<int> arrived = 0;
    std::atomic<int> met = 0;
    pool.run(3, [&](int64_t, int) {
      ++arrived;
      for (int wait = 0; wait < 20'000 && arrived < 3; ++wait) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
      if (arrived == 3) ++met;
    });
    ASSERT_EQ(met, 3);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST(ThreadPool, RunsAndEndsInTheChildOfAFork) {
  auto pool = std::make_unique<ThreadPool>(3);
  ASSERT_TRUE(runs_each_task_once(*pool, 100));
  const auto child = [&] {
    const bool ran = runs_each_task_once(*pool, 100);
    pool.reset();
    std::_Exit(ran ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace fuselet
