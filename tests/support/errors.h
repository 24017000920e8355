// Checks of what an error says.
#pragma once

#include <gtest/gtest.h>

#include "base/function_ref.h"
#include "base/text.h"

namespace fuselet::test {

inline testing::AssertionResult fails_with(std::string_view part, FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the error is: " << error.what();
  }
  return testing::AssertionFailure() << "there is no error";
}

}  // namespace fuselet::test
