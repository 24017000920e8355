// An NNAPI model as its caller defines it.
#pragma once

#include "graph/constant.h"
#include "nnapi/operand.h"

namespace fuselet::nnapi {

struct Network;
struct Rule;

struct OperandEntry {
  OperandType type;
  enum Lifetime : uint8_t { temporary, input, output, constant, omitted, subgraph };
  Lifetime lifetime = temporary;
  ConstantPtr value{};
  /// The caller's bytes of a long value, until the model is finished.
  const std::byte* borrowed = nullptr;
  std::shared_ptr<const Network> referenced{};
};

using Indexes = std::vector<uint32_t>;

struct OperationEntry {
  const Rule* rule = nullptr;
  Indexes inputs{};
  Indexes outputs{};
  /// "operation 3 (CONV_2D)".
  std::string label{};
};

/// Never changes once it is finished.
struct Network {
  std::vector<OperandEntry> operands;
  /// In the order in which they were added.
  std::vector<OperationEntry> operations;
  /// Positions in `operations`, each after those that it reads.
  std::vector<size_t> order;
  Indexes inputs;
  Indexes outputs;
  bool is_relaxed = false;
  /// How deep the models that it refers to nest.
  int nesting = 0;
  enum State : uint8_t { open, finished, invalid };
  State state = open;
};

/// Checks the whole model, and fills in `order`.
void complete(Network& network);

}  // namespace fuselet::nnapi

struct ANeuralNetworksModel : std::shared_ptr<fuselet::nnapi::Network> {};
