// How a plug-in learns what it can take. It writes some of the host's nodes as a model in the
// host's own format, and Fuselet's importer says which of them it refuses.
#pragma once

#include <fuselet/fuselet.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "common/settings.h"

namespace fuselet::plugin {

/// Positions among the nodes of the host's graph, in an order in which they can run.
using Part = std::vector<std::size_t>;

/// For each node of the host's graph, why it stays with the host. Empty for one that is taken.
using Refusals = std::vector<std::string>;

/// A model whose weights lie in the host's memory.
struct WrittenModel {
  std::vector<std::byte> bytes{};
  ExternalData weights{};

  /// Returns the name by which the model finds these bytes.
  std::string add_weights(std::span<const std::byte> data);
  [[nodiscard]] Model load(LoadOptions options) const;

 private:
  std::map<std::pair<const std::byte*, std::size_t>, std::string> names_{};
};

/// Notes the nodes of `part` that cannot run, and returns whether there are any. Those after them
/// are checked in full only once they are written with inputs of their own.
bool note_refusals(const Part& part, const std::function<WrittenModel()>& write,
                   Refusals& refusals);

/// Logs how many nodes are taken, and why each of the others is not.
void log_choice(const Settings& settings, const Refusals& refusals,
                const std::function<std::string(std::size_t)>& label_of);

}  // namespace fuselet::plugin
