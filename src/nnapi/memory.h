// Memory that models and executions share: a mapped file, or what a descriptor asks for.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <set>

#include "nnapi/operand.h"

namespace fuselet::nnapi {

struct Compilation;

/// An input or an output of a compilation.
struct Role {
  /// Keeps the compilation alive, so that no other can get its address.
  std::shared_ptr<const Compilation> compilation;
  bool is_output = false;
  uint32_t index = 0;

  auto operator<=>(const Role&) const = default;
};

struct Memory {
  /// The bytes from `offset`. Throws unless they exist and allow `access`, which is one PROT_ flag.
  [[nodiscard]] std::byte* part(size_t offset, size_t length, int access) const;

  std::shared_ptr<std::byte> data;
  size_t size = 0;
  int protection = 0;

  // Only for memory from a descriptor.
  std::optional<OperandType> type{};
  std::set<Role> roles{};
  /// False until the memory is written, and after an execution that writes it has failed.
  std::atomic<bool> has_content = true;
};

}  // namespace fuselet::nnapi

struct ANeuralNetworksMemory : std::shared_ptr<fuselet::nnapi::Memory> {};
