// Chooses the nodes of a subgraph that Fuselet runs. The host cuts those into partitions.
#pragma once

#include <set>

#include "litert/writer.h"

namespace fuselet::plugin::litert {

class Choice {
 public:
  Choice(Context& context, const Settings& settings);

  /// The host's numbers of the nodes that are taken.
  [[nodiscard]] Indices taken() const;
  [[nodiscard]] Subgraph subgraph(const Partition& partition) const;

 private:
  /// Writes all nodes that are still taken as one model, and returns whether it refused more.
  bool refuse_more();
  /// Finds the nodes that only transform weights, for nothing but taken nodes.
  void find_weight_nodes();

  Context& context_;
  /// The host's execution plan, and its nodes.
  Indices plan_;
  std::vector<Operator> operators_;
  Refusals refusals_;
  /// By the tensor that it computes, the position of a node that only transforms weights. Each
  /// partition that reads such a tensor computes it itself, at load.
  std::map<int, std::size_t> weight_nodes_;
};

}  // namespace fuselet::plugin::litert
