// From the subgraphs of a TFLite file to the functions of a module.
#pragma once

#include <set>

#include "graph/function_builder.h"
#include "import/tflite/table.h"
#include "import/tflite/variables.h"

namespace fuselet::tflite {

/// One use of a subgraph. Each becomes a function.
struct SubgraphUse {
  int64_t index = 0;
  /// Positions in its tensors.
  Locals inputs{};
  Locals outputs{};
  /// The variables that inputs are handles of, by position.
  std::map<size_t, size_t> handles{};

  auto operator<=>(const SubgraphUse&) const = default;
};

/// What the subgraphs of one file share while they are imported.
struct Import {
  explicit Import(const FilePtr& mapped)
      : file(mapped),
        model(verified_model(file->bytes())),
        variables(model),
        module{.files = {file}} {}

  [[nodiscard]] const schema::Subgraph& subgraph(int64_t index) const {
    return entry(model.subgraphs(), index, "subgraph");
  }
  /// A subgraph with its own inputs and outputs.
  [[nodiscard]] SubgraphUse whole(int64_t index) const;

  /// Imports a use when it is first met. Its function is whole only if nothing is `lacking`.
  size_t function(const SubgraphUse& use);

  /// Notes an operator or a feature that is needed, but not supported.
  void lack(const std::string& what) { lacking.insert(latest_lack = what); }

  /// Throws once the functions have more locals than any real model's.
  void count_locals(size_t more);

  FilePtr file;
  const schema::Model& model;
  Variables variables;
  Module module;
  /// The operators and features that the subgraphs need, but that are not supported.
  std::set<std::string> lacking;
  std::string latest_lack;
  /// The subgraphs that are to run once, before all else.
  Ints setups;
  std::set<int64_t> imported;

 private:
  std::map<SubgraphUse, size_t> functions_;
  int depth_ = 0;
  int64_t node_count_ = 0;
  size_t local_count_ = 0;
};

struct ControlRule;

/// Turns one use of a subgraph into a function whose first locals are its tensors.
class SubgraphImporter {
 public:
  SubgraphImporter(Import& import, const SubgraphUse& use);
  size_t read() &&;

  /// An operator as the rules of control flow and variables see it.
  struct Step {
    const schema::Operator& table;
    std::string name;
    std::string label;
    /// The locals of its inputs, and the positions of its outputs among the tensors.
    Locals inputs;
    Locals outputs;
    /// Only the rules of control flow and variables read from here.
    mutable OptionsReader options{table};
  };

  /// The function of a subgraph that takes `arguments` and gives `results` values.
  size_t callee(const Step& step, int64_t index, const Locals& arguments, size_t results);
  /// Makes `locals` the step's outputs.
  void define(const Step& step, const Locals& locals);

  LocalId add_handle(size_t variable);
  /// The variable that the step's first input is a handle of. If none, that is noted as lacking.
  std::optional<size_t> variable_of(const Step& step);

  Import& import;
  FunctionBuilder builder;

 private:
  [[nodiscard]] const schema::Tensor& tensor(LocalId id) const;
  bool is_supported(const Locals& ids, std::string_view user, bool takes_handles);
  const Local& declare(LocalId id, bool is_read);
  LocalId& present(LocalId id);
  Locals read_tensors(const Locals& ids);
  void add_operator(const schema::Operator& op);
  void add_control(const ControlRule& rule, const Step& step);
  void add_rule(const Rule& rule, const Step& step);

  const SubgraphUse& use_;
  bool is_first_use_;
  const schema::Subgraph& subgraph_;
  std::vector<bool> declared_;
  /// By tensor, the local that holds it at present.
  Locals locals_;
  std::map<LocalId, size_t> handles_;
};

/// A rule for control flow or a variable. It adds statements itself, where a `Rule` adds graph
/// nodes.
struct ControlRule {
  std::string_view name;
  void (*add)(SubgraphImporter&, const SubgraphImporter::Step&);
  /// How many inputs the rule reads, unless it passes all of them on to a subgraph.
  std::optional<size_t> inputs{};
};

std::span<const ControlRule> control_rules();

}  // namespace fuselet::tflite
