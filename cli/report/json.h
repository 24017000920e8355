// The command's results as JSON.
#pragma once

#include <fuselet/descriptions.h>

#include <nlohmann/json.hpp>

#include "report/plan.h"

namespace fuselet::cli {

using Json = nlohmann::ordered_json;

/// Formats JSON, and replaces any bytes of paths and names that are not UTF-8. An `indent` of -1
/// gives one line.
std::string dump(const Json& json, int indent = 2);

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const TensorInfo& tensor);
Json json_of(const PlanStep& step);
/// Returns an object with the keys "plan" and "pins".
Json json_of(const Plan& plan, bool with_source);

}  // namespace fuselet::cli
