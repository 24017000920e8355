// Aligned heap memory.
#pragma once

#include <memory>

#include "base/budget.h"

namespace fuselet {

/// Of every buffer, and of every tensor in an arena: a cache line, and the widest vector.
inline constexpr int64_t buffer_alignment = 64;

/// Read-only bytes that stay valid for as long as the pointer lives.
using SharedBytes = std::shared_ptr<const std::byte>;

/// Uninitialised bytes, which count against the budget under which they were made.
class Buffer {
 public:
  Buffer() = default;
  /// Throws `Error` if the memory cannot be had.
  explicit Buffer(int64_t size);

  /// Pages of its own, which take no memory until they are written, and none once it is freed. The
  /// heap promises neither.
  static Buffer sparse(int64_t size);

  [[nodiscard]] std::byte* data() const { return data_.get(); }
  [[nodiscard]] int64_t size() const { return data_ ? data_.get_deleter().bytes : 0; }
  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data());
  }

  /// Makes room for `size` bytes. The content is lost if the buffer has to grow.
  void reserve(int64_t size);

  /// Reserves a size that may creep up from run to run, as a decoder's does. From its second
  /// growth on, it takes a quarter more where the budget has plenty.
  void grow(int64_t size);

  /// For a buffer whose first `bytes` are about to be filled: maps their pages at once, which is
  /// quicker than a fault for each.
  void populate(int64_t bytes) const;
  void populate() const { populate(size()); }

  SharedBytes share() &&;
  /// For one that has passed to an owner outside the model.
  void leave_budget();

 private:
  Buffer(int64_t size, bool is_mapped);

  struct Free {
    BudgetPtr budget;
    int64_t bytes;
    bool is_mapped;
    void operator()(std::byte* data) const;
  };
  std::unique_ptr<std::byte, Free> data_{nullptr, Free{}};
};

}  // namespace fuselet
