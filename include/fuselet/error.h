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

/// A run was cancelled, or took longer than its timeout.
class FUSELET_API Stopped : public Error {
 public:
  using Error::Error;
};

}  // namespace fuselet
