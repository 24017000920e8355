#include "base/control_groups.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "base/text.h"

namespace fuselet {
namespace {

using Paths = std::vector<std::filesystem::path>;

Paths groups(std::string_view controller, std::string_view membership, std::string_view mounts) {
  const std::filesystem::path process = text("{}process{}", testing::TempDir(), getpid());
  std::filesystem::create_directories(process);
  std::ofstream(process / "cgroup") << membership;
  std::ofstream(process / "mountinfo") << mounts;
  Paths found = control_groups(controller, process);
  std::filesystem::remove_all(process);
  return found;
}

TEST(ControlGroups, OfVersion1ReachFromTheMountToTheProcessOwn) {
  const char* membership = "5:cpuset:/x\n4:cpu,cpuacct:/a/b\n3:memory:/m\n";
  const char* mounts =
      "20 1 8:1 / / rw - ext4 /dev/sda rw\n"
      "30 25 0:26 / /cg/cpuset rw shared:9 - cgroup cgroup rw,cpuset\n"
      "31 25 0:27 / /cg/cpu,cpuacct rw shared:10 - cgroup cgroup rw,cpu,cpuacct\n"
      "32 25 0:28 / /cg/memory rw - cgroup cgroup rw,memory\n";
  EXPECT_EQ(groups("cpu", membership, mounts),
            (Paths{"/cg/cpu,cpuacct", "/cg/cpu,cpuacct/a", "/cg/cpu,cpuacct/a/b"}));
  EXPECT_EQ(groups("memory", membership, mounts), (Paths{"/cg/memory", "/cg/memory/m"}));
}

TEST(ControlGroups, StartAtTheGroupThatAContainerHasMounted) {
  const char* mounts = "32 25 0:28 /docker/1 /cg ro - cgroup cgroup rw,memory\n";
  EXPECT_EQ(groups("memory", "3:memory:/docker/1\n", mounts), Paths{"/cg"});
  EXPECT_EQ(groups("memory", "3:memory:/docker/1/job\n", mounts), (Paths{"/cg", "/cg/job"}));
}

TEST(ControlGroups, OfVersion2ServeEveryController) {
  EXPECT_EQ(groups("cpu", "3:memory:/m\n0::/a\n", "33 25 0:29 / /cg rw - cgroup2 none rw\n"),
            (Paths{"/cg", "/cg/a"}));
}

}  // namespace
}  // namespace fuselet
