// A model as an importer leaves it: functions whose statements know no shapes yet. The runtime
// lowers them to a `Graph` for each family of input shapes.
#pragma once

#include <fuselet/frames.h>

#include <optional>
#include <variant>

#include "graph/graph.h"

namespace fuselet {

/// A position in a function's `locals`.
using LocalId = int;
/// An input that is left out, or an output that nothing reads.
inline constexpr LocalId no_local = -1;

struct Local {
  std::string name{};
  /// Null, and `type` unused, unless the local is a constant.
  ConstantPtr constant{};
  TensorType type{};
  /// Whether a run may give a tensor in place of the constant.
  bool is_default = false;
};

/// Adds the nodes of one statement to a graph, and returns the values of its outputs. It may be
/// called many times, from any thread, and must let `NeedsValue` pass.
using Lowering = std::function<Values(Graph& graph, const Values& inputs)>;

/// Runs a function on the statement's inputs.
struct Call {
  size_t function = 0;
};

/// The inputs are a condition of one element, then the arguments that either function takes.
struct If {
  size_t then_function = 0;
  size_t else_function = 0;
};

/// The inputs are a trip count and a condition, either of which may be left out, then `carried`
/// values, then captured ones. The body takes the iteration (an int64 scalar), the condition (a
/// boolean scalar), the carried and the captured values. It gives the condition, the carried
/// values, and values to be stacked along a new first axis. The outputs are those last two groups.
struct Loop {
  size_t body = 0;
  size_t carried = 0;
  /// For each stacked output, its type after no iteration at all.
  TensorTypes empty_stacks{};
};

struct Statement {
  /// "name (Operator)", for plans and errors.
  std::string label{};
  std::vector<LocalId> inputs{};
  std::vector<LocalId> outputs{};
  std::variant<Lowering, Call, If, Loop> action{};
  /// The position of its node, if that is one of the file's main graph.
  std::optional<size_t> node{};
};

/// Every local is assigned once, before it is read. A function captures nothing.
struct Function {
  std::vector<Local> locals{};
  std::vector<LocalId> inputs{};
  std::vector<LocalId> outputs{};
  std::vector<Statement> statements{};
};

/// Its function takes `inputs` and then the module's variables. It gives `outputs` and then the
/// variables' new values.
struct EntryPoint {
  std::string name{};
  size_t function = 0;
  std::vector<TensorInfo> inputs{};
  std::vector<TensorInfo> outputs{};
  /// The local that holds the default of each of the module's `info.optional_inputs`.
  std::vector<LocalId> defaults{};

  /// An input that comes as a frame. Its own argument is a `FrameGeometry`, and the three planes of
  /// each frame come after all inputs.
  struct FrameInput {
    size_t position = 0;
    int64_t height = 0;
    int64_t width = 0;
    Fit fit = Fit::letterbox;
    bool antialias = false;
  };
  std::vector<FrameInput> frames{};

  [[nodiscard]] size_t argument_count() const { return inputs.size() + 3 * frames.size(); }
};

struct Module {
  std::vector<Function> functions{};
  /// The first is the default.
  std::vector<EntryPoint> entry_points{};
  /// A function without inputs whose outputs are the initial values of the variables, if any.
  std::optional<size_t> initializer{};
  /// The last variables, which start as zeros: inputs that the option `state` keeps.
  std::vector<TensorInfo> state{};
  /// What the constants lie in.
  std::vector<FilePtr> files{};

  /// What only the importer knows, such as the format, the operators and what is missing.
  ModelInfo info{};
  /// Why the module cannot run, if anything is missing. Its functions are then not whole.
  std::string refusal{};
  /// The same for each node of the main graph, in the file's order.
  std::vector<std::string> node_refusals{};
  /// If the main function's first locals are the file's tensors by position, with their types: the
  /// dynamic axes of each.
  std::vector<std::vector<int>> declared_axes{};
};

}  // namespace fuselet
