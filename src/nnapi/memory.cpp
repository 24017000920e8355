#include "nnapi/memory.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <limits>
#include <system_error>

#include "nnapi/compilation.h"

using namespace fuselet;
using namespace fuselet::nnapi;

struct ANeuralNetworksMemoryDesc {
  std::set<Role> roles;
  /// The type that all of its roles agree on.
  std::optional<OperandType> type;
  Shape dimensions;
  bool is_finished = false;
};

namespace {

void require_open(const ANeuralNetworksMemoryDesc& desc) {
  require_state(!desc.is_finished, "the descriptor is finished");
}

int add_role(const char* function, ANeuralNetworksMemoryDesc* desc,
             const ANeuralNetworksCompilation* compilation, bool is_output, uint32_t index,
             float frequency) {
  return guarded(function, {{desc, "desc"}, {compilation, "compilation"}}, [&] {
    require_open(*desc);
    const OperandType& own = (*compilation)->operand_type(is_output, index);
    require(frequency > 0 && frequency <= 1, "the frequency {} is not in (0, 1]", frequency);
    OperandType type = (desc->type ? desc->type->merged(own) : own).merged(desc->dimensions);
    require(desc->roles.insert({*compilation, is_output, index}).second,
            "it has that role already");
    desc->type = std::move(type);
  });
}

}  // namespace

std::byte* Memory::part(size_t offset, size_t length, int access) const {
  require(offset <= size && length <= size - offset, "{} bytes from {} lie outside a memory of {}",
          length, offset, size);
  require((protection & access) != 0, "the memory cannot be {}",
          access == PROT_READ ? "read" : "written");
  return data.get() + offset;
}

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory) {
  return created(__func__, memory, {}, [&] {
    struct stat file{};
    require(fstat(fd, &file) == 0, "{} is no file descriptor", fd);
    require((protect & ~(PROT_READ | PROT_WRITE)) == 0, "the protection {} is not for data",
            protect);
    constexpr size_t largest = std::numeric_limits<ptrdiff_t>::max();
    require(size > 0 && size <= largest && offset <= largest - size,
            "a memory cannot have {} bytes from {}", size, offset);
    require(!S_ISREG(file.st_mode) || std::cmp_less_equal(offset + size, file.st_size),
            "{} bytes from {} lie outside a file of {}", size, offset, file.st_size);
    auto made = std::make_shared<Memory>();
    const size_t before = offset % static_cast<size_t>(sysconf(_SC_PAGESIZE));
    void* start =
        mmap(nullptr, before + size, protect, MAP_SHARED, fd, static_cast<off_t>(offset - before));
    if (start == MAP_FAILED)
      throw Failure(ANEURALNETWORKS_UNMAPPABLE,
                    "mmap failed: " + std::generic_category().message(errno));
    made->data = {static_cast<std::byte*>(start) + before,
                  [=](std::byte*) { munmap(start, before + size); }};
    made->size = size;
    made->protection = protect;
    return made;
  });
}

int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc,
                                         ANeuralNetworksMemory** memory) {
  return created(__func__, memory, {{desc, "desc"}}, [&] {
    require_state(desc->is_finished, "the descriptor is not finished");
    if (!desc->type->is_known())
      throw Failure(ANEURALNETWORKS_OP_FAILED, text("the size of {} is unknown", *desc->type));
    auto made = std::make_shared<Memory>();
    made->size = byte_count(desc->type->dtype, desc->type->shape);
    made->data =
        std::const_pointer_cast<std::byte>(Buffer(static_cast<int64_t>(made->size)).share());
    made->protection = PROT_READ | PROT_WRITE;
    made->type = desc->type;
    made->roles = desc->roles;
    made->has_content = false;
    return made;
  });
}

int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* src, const ANeuralNetworksMemory* dst) {
  return guarded(__func__, {{src, "src"}, {dst, "dst"}}, [&] {
    const Memory& from = **src;
    Memory& to = **dst;
    if (&from == &to) return;
    if (to.type) to.has_content = false;
    require(from.has_content, "nothing has written the source");
    require(from.size == to.size, "the source has {} bytes, but the destination {}", from.size,
            to.size);
    if (from.type && to.type) std::ignore = to.type->merged(*from.type);
    std::memmove(to.part(0, to.size, PROT_WRITE), from.part(0, from.size, PROT_READ), to.size);
    to.has_content = true;
  });
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) { delete memory; }

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc) {
  return created(__func__, desc, {}, [] { return ANeuralNetworksMemoryDesc{}; });
}

int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency) {
  return add_role(__func__, desc, compilation, false, index, frequency);
}

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency) {
  return add_role(__func__, desc, compilation, true, index, frequency);
}

int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions) {
  return guarded(__func__, {{desc, "desc"}, {dimensions, "dimensions", rank}}, [&] {
    require_open(*desc);
    OperandType so_far({ANEURALNETWORKS_TENSOR_BOOL8});
    so_far.shape = desc->dimensions;
    const Shape shape = so_far.merged(shape_from(dimensions, rank)).shape;
    if (desc->type) desc->type = desc->type->merged(shape);
    desc->dimensions = shape;
  });
}

int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc) {
  return guarded(__func__, {{desc, "desc"}}, [&] {
    require_open(*desc);
    require(desc->type.has_value(), "the descriptor has no role");
    desc->is_finished = true;
  });
}

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc) { delete desc; }
