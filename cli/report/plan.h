// What `--plan` shows of a run.
#pragma once

#include <fuselet/fuselet.h>

#include <string>
#include <vector>

namespace fuselet::cli {

struct Plan {
  std::vector<PlanStep> steps{};
  /// A sentence for each open extent that the steps need as a fixed number.
  std::vector<std::string> pins{};
};

inline Plan latest_plan(const Session& session) {
  return {session.plan(), session.preparation().pins};
}

}  // namespace fuselet::cli
