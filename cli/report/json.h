// The command's results as JSON.
#pragma once

#include <fuselet/descriptions.h>

#include <nlohmann/json.hpp>
#include <span>

namespace fuselet::cli {

using Json = nlohmann::ordered_json;

/// Formats JSON, and replaces any bytes of paths and names that are not UTF-8. An `indent` of -1
/// gives one line.
std::string dump(const Json& json, int indent = 2);

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const TensorInfo& tensor);
Json json_of(const PlanStep& step);
Json json_of(std::span<const PlanStep> plan, bool with_source);

}  // namespace fuselet::cli
