#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "base/cores.h"
#include "base/cpu.h"
#include "base/text.h"

namespace fuselet {
namespace {

TEST(Tier, IsTheOneThatTheEmulatedProcessorShouldGet) {
  const char* expected = std::getenv("FUSELET_TEST_TIER");
  if (expected == nullptr) GTEST_SKIP() << "FUSELET_TEST_TIER is not set";
  EXPECT_EQ(to_text(native_tier()), expected);
}

class Cores : public testing::Test {
 protected:
  ~Cores() override { std::filesystem::remove_all(folder_); }

  void write(int core, std::string_view name, std::string_view line) const {
    const std::filesystem::path file = folder_ / text("cpu{}/{}", core, name);
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << line << '\n';
  }

  void add(int core, std::string_view capacity, std::string_view size, std::string_view map) const {
    write(core, "cpu_capacity", capacity);
    write(core, "cache/index1/level", "1");
    write(core, "cache/index2/level", "2");
    write(core, "cache/index2/size", size);
    write(core, "cache/index2/shared_cpu_map", map);
  }

  [[nodiscard]] std::pair<int64_t, bool> traits(const std::vector<int>& cores) const {
    const CoreTraits found = read_core_traits(folder_, cores);
    return {found.cache_bytes >> 10, found.are_uneven};
  }

  std::filesystem::path folder_ = text("{}cores{}", testing::TempDir(), getpid());
};
using Traits = std::pair<int64_t, bool>;

TEST_F(Cores, ShareTheCacheOfTheirCluster) {
  for (int core = 30; core < 34; ++core) add(core, "1024", "2048K", "3,c0000000");
  EXPECT_EQ(traits({30, 31, 32, 33}), Traits(512, false));
}

TEST_F(Cores, AreUnevenOnlyIfBigAndLittleOnesAreBothAllowed) {
  add(0, "530", "128K", "1");
  add(1, "1024", "512K", "2");
  add(2, "1024", "512K", "4");
  EXPECT_EQ(traits({0, 1, 2}), Traits(128, true));
  EXPECT_EQ(traits({1, 2}), Traits(512, false));
}

TEST_F(Cores, GetAModestCacheWhereTheSystemIsSilent) {
  EXPECT_EQ(traits({0, 1}), Traits(256, false));
  write(0, "cache/index2/level", "2");
  EXPECT_EQ(traits({0, 1}), Traits(256, false));
}

}  // namespace
}  // namespace fuselet
