#include "report/json.h"

namespace fuselet::cli {

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + '\n';
}

Json json_of(const TensorInfo& tensor) {
  const auto& [scales, zero_points, axis] = tensor.quantization;
  return {
      {"name", tensor.name},
      {"dtype", name_of(tensor.dtype)},
      {"shape", tensor.has_rank ? Json(tensor.shape) : Json()},
      {"dynamic_axes", tensor.dynamic_axes},
      {"axis_names", tensor.axis_names},
      {"meaning", text_or_null(tensor.meaning)},
      {"description", text_or_null(tensor.description)},
      {"labels", tensor.labels},
      {"sample_rate", tensor.sample_rate > 0 ? Json(tensor.sample_rate) : Json()},
      {"quantization",
       scales.empty() ? Json()
                      : Json{{"scales", scales}, {"zero_points", zero_points}, {"axis", axis}}}};
}

Json json_of(const PlanStep& step) {
  return {{"nodes", step.nodes},
          {"backend", step.backend},
          {"kernel", step.kernel},
          {"reason", text_or_null(step.reason)}};
}

Json json_of(const Plan& plan, bool with_source) {
  Json steps = Json::array();
  for (const PlanStep& step : plan.steps) {
    steps.push_back(json_of(step));
    if (with_source) steps.back()["source"] = text_or_null(step.source);
  }
  return {{"plan", steps}, {"pins", plan.pins}};
}

}  // namespace fuselet::cli
