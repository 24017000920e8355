#include "backends/opencl/run/bound_executable.h"

namespace fuselet::opencl {

BoundExecutable::BoundExecutable(const Executable& executable)
    : executable_(executable),
      bytes_(executable.blocks.size()),
      rooms_(bytes_.size()),
      elsewhere_(bytes_.size()),
      own_(bytes_.size()) {
  launchers_.reserve(executable.launches.size());
  for (const Executable::Launch& launch : executable.launches)
    launchers_.emplace_back(executable.programs, launch);
}

void BoundExecutable::bind(const Binding& binding, std::vector<Memory::Ptr>& arenas) {
  if (binding_ != binding) {
    binding_.reset();
    bool fits = layout_.has_value();
    for (size_t i = 0; const Executable::Block& block : executable_.blocks) {
      bytes_[i] = binding(block.bytes);
      fits = fits && bytes_[i] <= rooms_[i];
      if (block.make_table) make_table(i, binding);
      ++i;
    }
    // Shapes that have grown once may grow again.
    for (size_t i = 0; !fits && i < rooms_.size(); ++i) {
      const bool grows = layout_ && bytes_[i] > rooms_[i];
      rooms_[i] = std::max(
          {rooms_[i], bytes_[i], grows ? std::min(2 * rooms_[i], executable_.most_bytes / 2) : 0});
    }
    if (!fits) layout_.emplace(executable_, rooms_);
    for (Launcher& launcher : launchers_) launcher.bind(binding);
    binding_ = binding;
  }
  arenas_ = &arenas;
  arenas.resize(std::max(arenas.size(), layout_->arenas.size()));
  for (size_t i = 0; i < layout_->arenas.size(); ++i) {
    if (arenas[i] && arenas[i]->size() >= layout_->arenas[i]) continue;
    arenas[i] = nullptr;
    arenas[i] = Memory::allocate(executable_.device, layout_->arenas[i]);
  }
}

void BoundExecutable::make_table(size_t block, const Binding& binding) {
  const std::vector<std::byte> table = executable_.blocks[block].make_table(binding);
  if (!own_[block] || own_[block]->size() < padded_bytes(std::ssize(table)))
    own_[block] = Memory::allocate(executable_.device, padded_bytes(2 * std::ssize(table)));
  own_[block]->write(table);
}

Location BoundExecutable::location_of(size_t block) const {
  if (elsewhere_[block].memory != nullptr) return elsewhere_[block];
  if (own_[block]) return {own_[block].get()};
  const auto [arena, offset] = layout_->starts[block];
  return {(*arenas_)[arena].get(), offset};
}

void BoundExecutable::enqueue(size_t launch, cl_command_queue queue, EventHandle* event) {
  for (size_t i = 0; const Executable::Place& place : executable_.launches[launch].arguments) {
    const Location at = place.table ? Location{place.table.get()} : location_of(place.block);
    launchers_[launch].point(i++, *at.memory, at.offset + place.offset);
  }
  launchers_[launch].enqueue(queue, event);
}

const Memory& BoundExecutable::fault_memory() {
  Memory::Ptr& memory = own_[Executable::fault_block];
  if (!memory) {
    const std::vector<std::byte> zeros(launchers_.size() * sizeof(Fault));
    memory = Memory::allocate(executable_.device, std::ssize(zeros), zeros.data());
  }
  return *memory;
}

}  // namespace fuselet::opencl
