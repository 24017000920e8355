// One session's use of an executable: its kernel objects, and where its blocks lie for the latest
// shapes.
#pragma once

#include "backends/opencl/code/kernel.h"
#include "backends/opencl/run/launcher.h"
#include "backends/opencl/run/placement.h"

namespace fuselet::opencl {

struct Location {
  const Memory* memory = nullptr;
  /// In bytes.
  int64_t offset = 0;
};

class BoundExecutable {
 public:
  /// It must not be used after `executable` has gone.
  explicit BoundExecutable(const Executable& executable);

  /// `arenas` are the session's, and grow as needed. Blocks move only when one outgrows its room.
  void bind(const Binding& binding, std::vector<Memory::Ptr>& arenas);

  [[nodiscard]] int64_t bytes_of(size_t block) const { return bytes_[block]; }
  [[nodiscard]] Location location_of(size_t block) const;
  /// Has the kernels find a block elsewhere, or with an empty location in its arena again.
  void redirect(size_t block, const Location& to) { elsewhere_[block] = to; }
  [[nodiscard]] bool is_redirected(size_t block) const {
    return elsewhere_[block].memory != nullptr;
  }

  /// `event` may be null.
  void enqueue(size_t launch, cl_command_queue queue, EventHandle* event);

  /// Where the kernels report, which is all zeros between runs.
  [[nodiscard]] const Memory& fault_memory();
  void clear_faults() { own_[Executable::fault_block] = nullptr; }

 private:
  void make_table(size_t block, const Binding& binding);

  const Executable& executable_;
  std::vector<Launcher> launchers_;
  std::optional<Binding> binding_;
  const std::vector<Memory::Ptr>* arenas_ = nullptr;
  std::optional<BlockLayout> layout_;
  // By block.
  Ints bytes_;
  Ints rooms_;
  std::vector<Location> elsewhere_;
  std::vector<Memory::Ptr> own_;
};

}  // namespace fuselet::opencl
