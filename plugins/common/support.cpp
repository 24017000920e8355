#include "common/support.h"

#include <algorithm>

namespace fuselet::plugin {

std::string WrittenModel::add_weights(std::span<const std::byte> data) {
  const auto [named, is_new] =
      names_.try_emplace({data.data(), data.size()}, std::to_string(names_.size()));
  if (is_new) weights.bytes[named->second] = data;
  return named->second;
}

Model WrittenModel::load(LoadOptions options) const {
  options.external_data = weights;
  return fuselet::load(bytes, options);
}

bool note_refusals(const Part& part, const std::function<WrittenModel()>& write,
                   Refusals& refusals) {
  Refusals found;
  try {
    const WrittenModel model = write();
    found = node_refusals(model.bytes, {.external_data = {model.weights.bytes, true}});
  } catch (const Error& error) {
    found.assign(part.size(), error.what());
  }
  for (std::size_t i = 0; i < part.size(); ++i) refusals[part[i]] = found.at(i);
  return !std::ranges::all_of(found, &std::string::empty);
}

void log_choice(const Settings& settings, const Refusals& refusals,
                const std::function<std::string(std::size_t)>& label_of) {
  if (!settings.is_logging) return;
  settings.log("takes " + std::to_string(std::ranges::count(refusals, "")) + " of " +
               std::to_string(refusals.size()) + " nodes");
  for (std::size_t node = 0; node < refusals.size(); ++node) {
    if (!refusals[node].empty()) settings.log("leaves " + label_of(node) + ": " + refusals[node]);
  }
}

}  // namespace fuselet::plugin
