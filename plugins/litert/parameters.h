// Turns the struct in which the host keeps a builtin operator's parameters back into the table of
// options that the file had.
#pragma once

#include "litert/graph.h"

namespace fuselet::plugin::litert {

struct Options {
  schema::Options type = schema::Options::NONE;
  flatbuffers::Offset<void> table{};
};

/// False if the operator has parameters whose layout is not known, or that name a subgraph.
bool has_known_parameters(const Operator& op);

Options write_options(flatbuffers::FlatBufferBuilder& builder, const Operator& op);

}  // namespace fuselet::plugin::litert
