#include "onnxruntime/parts.h"

#include <algorithm>
#include <limits>
#include <set>
#include <unordered_map>

#include "onnxruntime/writer.h"

namespace fuselet::plugin::ort {
namespace {

class Chooser {
 public:
  Chooser(const Host& host, const OrtGraph* graph)
      : host_(host),
        graph_(graph),
        nodes_(host.nodes(graph)),
        refusals_(nodes_.size()),
        producers_(nodes_.size()),
        consumers_(nodes_.size()),
        is_constant_(nodes_.size(), true) {
    for (std::size_t node = 0; node < nodes_.size(); ++node) link(node);
    for (const OrtValueInfo* output : host.outputs(graph)) results_.insert(host.name(output));
  }

  Choice choose() && {
    std::vector<Part> parts;
    for (bool is_settled = false; !is_settled;) {
      parts = split();
      is_settled = std::ranges::count_if(parts, [&](const Part& part) { return check(part); }) == 0;
    }
    Choice choice{.refusals = refusals_, .has_unsupported = has_unsupported_};
    for (const Part& part : parts) choice.parts.push_back(subgraph(part).nodes);
    return choice;
  }

 private:
  void link(std::size_t node) {
    const char* owner = host_.get<const char*>(host_.api.Node_GetEpName, nodes_[node]);
    if (owner != nullptr && *owner != 0) refusals_[node] = std::string(owner) + " has it";
    for (const OrtValueInfo* input : host_.reads(nodes_[node])) {
      readers_[host_.name(input)].push_back(node);
      const auto writer = writers_.find(host_.name(input));
      if (writer == writers_.end()) {
        if (!host_.is_constant(input)) is_constant_[node] = false;
        continue;
      }
      producers_[node].push_back(writer->second);
      consumers_[writer->second].push_back(node);
      if (!is_constant_[writer->second]) is_constant_[node] = false;
    }
    for (const OrtValueInfo* output : host_.outputs(nodes_[node])) {
      if (output != nullptr) writers_[host_.name(output)] = node;
    }
  }

  [[nodiscard]] bool is_taken(std::size_t node) const { return refusals_[node].empty(); }

  /// A node's level counts the times that a path to it passes from Fuselet to the host. The taken
  /// nodes of one level are a part.
  [[nodiscard]] std::vector<Part> split() const {
    std::vector<int> levels(nodes_.size());
    const auto crossings = [&](std::size_t from, std::size_t to) {
      return is_taken(from) && !is_taken(to) ? 1 : 0;
    };
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      for (const std::size_t from : producers_[node])
        levels[node] = std::max(levels[node], levels[from] + crossings(from, node));
    }
    // What only transforms weights joins their first reader, for which they then stay constant.
    for (std::size_t node = nodes_.size(); node-- > 0;) {
      if (!is_constant_[node] || !is_taken(node) || consumers_[node].empty()) continue;
      levels[node] = std::numeric_limits<int>::max();
      for (const std::size_t to : consumers_[node])
        levels[node] = std::min(levels[node], levels[to] - crossings(node, to));
    }
    std::vector<Part> parts(nodes_.size());
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      if (is_taken(node)) parts[levels[node]].push_back(node);
    }
    std::erase(parts, Part{});
    return parts;
  }

  [[nodiscard]] Subgraph subgraph(const Part& part) const {
    const auto is_outside = [&](std::size_t node) {
      return !std::ranges::binary_search(part, node);
    };
    Subgraph result;
    std::set<std::string_view> known;
    for (const std::size_t node : part) {
      result.nodes.push_back(nodes_[node]);
      for (const OrtValueInfo* input : host_.reads(nodes_[node])) {
        if (known.insert(host_.name(input)).second && !host_.is_constant(input))
          result.inputs.push_back(input);
      }
      for (const OrtValueInfo* output : host_.outputs(nodes_[node])) {
        if (output == nullptr) continue;
        const std::string_view name = *known.insert(host_.name(output)).first;
        const auto readers = readers_.find(name);
        if (results_.contains(name) ||
            (readers != readers_.end() && std::ranges::any_of(readers->second, is_outside)))
          result.outputs.push_back(output);
      }
    }
    return result;
  }

  /// Refuses the nodes of a part that cannot run in it, and returns whether there are any.
  bool check(const Part& part) {
    const Subgraph crossing = subgraph(part);
    bool has_refused = false;
    const auto refuse_unless_tensor = [&](const OrtValueInfo* value, const Part& users) {
      if (data_type(host_.declared(value).element_type)) return;
      for (const std::size_t node : users) {
        if (!std::ranges::binary_search(part, node)) continue;
        refusals_[node] = std::string("\"") + host_.name(value) +
                          "\" would cross to or from the host, but is no tensor of plain numbers";
        has_refused = true;
      }
    };
    for (const OrtValueInfo* input : crossing.inputs)
      refuse_unless_tensor(input, readers_.at(host_.name(input)));
    for (const OrtValueInfo* output : crossing.outputs)
      refuse_unless_tensor(output, {writers_.at(host_.name(output))});
    if (has_refused) return true;
    has_refused =
        note_refusals(part, [&] { return write_model(host_, graph_, crossing); }, refusals_);
    has_unsupported_ |= has_refused;
    return has_refused;
  }

  const Host& host_;
  const OrtGraph* graph_;
  Nodes nodes_;
  Refusals refusals_;
  bool has_unsupported_ = false;
  std::vector<Part> producers_;
  std::vector<Part> consumers_;
  /// Whether all that a node reads follows from constants.
  std::vector<bool> is_constant_;
  std::unordered_map<std::string_view, std::size_t> writers_;
  std::unordered_map<std::string_view, Part> readers_;
  std::set<std::string_view> results_;
};

}  // namespace

Choice choose_parts(const Host& host, const OrtGraph* graph) {
  return Chooser(host, graph).choose();
}

}  // namespace fuselet::plugin::ort
