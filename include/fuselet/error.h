// How Fuselet reports a failure.
#pragma once

#include <stdexcept>

#define FUSELET_API __attribute__((visibility("default")))

namespace fuselet {

/// Any failure that a file or a caller can cause. The message names the place and the cause.
class FUSELET_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace fuselet
