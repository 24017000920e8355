#include "import/tflite/subgraph.h"

#include <algorithm>
#include <numeric>

#include "import/tflite/constants.h"
#include "import/tflite/fields.h"

namespace fuselet::tflite {

SubgraphUse Import::whole(int64_t index) const {
  return {index, numbers<LocalId>(subgraph(index).inputs()),
          numbers<LocalId>(subgraph(index).outputs())};
}

size_t Import::function(const SubgraphUse& use) {
  if (const auto found = functions_.find(use); found != functions_.end()) return found->second;
  require_nesting(++depth_);
  require_nodes(node_count_ += length(subgraph(use.index).operators()));
  count_locals(length(subgraph(use.index).tensors()) + variables.size());
  const size_t index = SubgraphImporter(*this, use).read();
  --depth_;
  return functions_[use] = index;
}

void Import::count_locals(size_t more) {
  local_count_ += more;
  // Each call repeats the variables, and each set of handles a whole subgraph.
  constexpr size_t tensors_per_node = 8;
  require_nodes(static_cast<int64_t>(local_count_ / tensors_per_node));
}

SubgraphImporter::SubgraphImporter(Import& shared, const SubgraphUse& use)
    : import(shared),
      builder(import.module, length(import.subgraph(use.index).tensors()), import.variables.size()),
      use_(use),
      is_first_use_(import.imported.insert(use.index).second),
      subgraph_(import.subgraph(use.index)),
      declared_(length(subgraph_.tensors())),
      locals_(declared_.size()) {
  std::iota(locals_.begin(), locals_.end(), 0);
}

size_t SubgraphImporter::read() && {
  if (is_supported(use_.inputs, "inputs that are", true)) {
    for (const LocalId id : use_.inputs) declare(id, false);
  }
  for (const auto& [position, variable] : use_.handles) handles_[use_.inputs[position]] = variable;
  for (int64_t index = 0; index < length(subgraph_.operators()); ++index) {
    const bool is_main = use_.index == 0 && is_first_use_;
    const size_t first = builder.statements().size();
    if (is_main) import.latest_lack.clear();
    add_operator(entry(subgraph_.operators(), index, "operator"));
    if (!is_main) continue;
    for (Statement& statement : builder.statements().subspan(first)) statement.node = index;
    import.module.node_refusals.push_back(
        import.latest_lack.empty() ? "" : text("{} is not supported", import.latest_lack));
  }
  Locals outputs = use_.outputs;
  if (is_supported(outputs, "outputs that are", true)) outputs = read_tensors(outputs);
  return std::move(builder).finish(use_.inputs, std::move(outputs));
}

const schema::Tensor& SubgraphImporter::tensor(LocalId id) const {
  return entry(subgraph_.tensors(), id, "tensor");
}

bool SubgraphImporter::is_supported(const Locals& ids, std::string_view user, bool takes_handles) {
  bool supported = true;
  for (const LocalId id : ids) {
    if (id == no_local) continue;
    if (const std::string field = unknown_field(import.file, tensor(id)); !field.empty()) {
      import.lack(text("tensors with {}", field));
      supported = false;
    }
    if (takes_handles && is_handle(tensor(id))) continue;
    const std::string kind = unsupported_kind(import.file, tensor(id));
    if (kind.empty()) continue;
    import.lack(text("{} {} tensors", user, kind));
    supported = false;
  }
  return supported;
}

/// Fills in a local when it is first met. Only one that is first read can be a constant.
const Local& SubgraphImporter::declare(LocalId id, bool is_read) {
  const schema::Tensor& stored = tensor(id);
  Local& local = builder[id];
  if (declared_[id]) return local;
  declared_[id] = true;
  local.name = tensor_name(subgraph_, id);
  if (is_handle(stored)) return local;
  try {
    local.type = declared_type(stored);
    require(is_read || stored.sparsity() == nullptr, "only a constant can be sparse");
    if (is_read) local.constant = stored_elements(import.file, subgraph_, stored);
  } catch (const Error& error) {
    fail("tensor \"{}\": {}", local.name, error.what());
  }
  if (const auto variable = import.variables.of_tensor(stored)) {
    import.variables.note_read(*variable, local);
  }
  return local;
}

LocalId& SubgraphImporter::present(LocalId id) {
  const std::optional<size_t> variable = import.variables.of_tensor(tensor(id));
  return variable ? builder.variables[*variable] : locals_[id];
}

Locals SubgraphImporter::read_tensors(const Locals& ids) {
  Locals locals;
  for (const LocalId id : ids) {
    if (id != no_local) declare(id, true);
    locals.push_back(id == no_local ? no_local : present(id));
  }
  return locals;
}

void SubgraphImporter::add_operator(const schema::Operator& op) {
  const std::string name = operator_name(import.model, op);
  if (is_first_use_) ++import.module.info.operators[name];
  const auto rule = all_rules().find(name);
  const auto control = std::ranges::find(control_rules(), name, &ControlRule::name);
  const bool controls = control != control_rules().end();
  if (rule == all_rules().end() && !controls) {
    import.lack(name);
    return;
  }
  if (const std::string field = unknown_field(import.file, op); !field.empty()) {
    import.lack(text("{} with {}", name, field));
    return;
  }
  // Many operators could share one long list.
  import.count_locals(length(op.inputs()) + length(op.outputs()) + length(op.intermediates()));
  const Locals inputs = numbers<LocalId>(op.inputs());
  const Locals outputs = numbers<LocalId>(op.outputs());
  if (!is_supported(inputs, name + " with", controls) ||
      !is_supported(outputs, name + " with", controls) ||
      !is_supported(numbers<LocalId>(op.intermediates()), name + " with", false)) {
    return;
  }
  Step step{op, name, name, read_tensors(inputs), outputs};
  for (const LocalId id : outputs) declare(id, false);
  // Operators have no names of their own.
  if (!outputs.empty()) step.label = text("{} ({})", builder[outputs[0]].name, name);
  if (controls) {
    add_control(*control, step);
  } else {
    add_rule(*rule->second, step);
  }
}

void SubgraphImporter::add_control(const ControlRule& rule, const Step& step) {
  rule.add(*this, step);
  const auto refuse = [&](const std::string& unread) {
    if (!unread.empty()) import.lack(text("{} with {}", step.name, unread));
  };
  for (size_t which = rule.inputs.value_or(step.inputs.size()); which < step.inputs.size();
       ++which) {
    if (step.inputs[which] != no_local) return refuse(text("input {}", which));
  }
  if (length(step.table.intermediates()) > 0) refuse("a list of intermediates");
  refuse(step.options.unread());
  refuse(CustomOptionsReader(custom_bytes(import.file, step.table)).unread());
}

void SubgraphImporter::add_rule(const Rule& rule, const Step& step) {
  require(!step.inputs.empty() && !step.outputs.empty(),
          "a {} operator has no inputs or no outputs", step.name);
  Declaration declared{.table = &step.table, .file = import.file, .model = &import.model};
  Statement statement{step.label, step.inputs, step.outputs};
  for (const LocalId id : step.outputs) {
    declared.outputs.push_back(builder[id].type);
    if (tensor(id).is_variable()) {
      present(id) = statement.outputs[declared.outputs.size() - 1] = builder.add();
    }
  }
  // The statement also gives the new value of each variable tensor that it reads.
  std::vector<size_t> states;
  for (const LocalId id : numbers<LocalId>(step.table.inputs())) {
    if (id != no_local && tensor(id).is_variable() && std::ranges::count(step.outputs, id) == 0) {
      states.push_back(declared.inputs.size());
      statement.outputs.push_back(present(id) = builder.add());
    }
    declared.inputs.push_back(id == no_local ? TensorType{} : builder[id].type);
  }
  for (const int64_t id : numbers(step.table.intermediates())) {
    declared.intermediates.push_back(declared_type(entry(subgraph_.tensors(), id, "tensor")));
  }
  if (const auto lack = rule.lacks != nullptr ? rule.lacks(declared) : ""; !lack.empty()) {
    import.lack(text("{} with {}", step.name, lack));
  }
  if (rule.prelude.lower != nullptr) {
    builder.add_prelude(statement, rule.prelude.results,
                        [&rule, declared](Graph& graph, Values inputs) {
                          return rule.prelude.lower(Operation(declared, graph, inputs));
                        });
  }
  statement.action = [&rule, declared = std::move(declared), states](Graph& graph, Values inputs) {
    Values outputs = lower(rule, Operation(declared, graph, inputs));
    for (const size_t which : states) outputs.push_back(inputs[which]);
    return outputs;
  };
  builder.add(std::move(statement));
}

size_t SubgraphImporter::callee(const Step& step, int64_t index, const Locals& arguments,
                                size_t results) {
  SubgraphUse use = import.whole(index);
  require(use.inputs.size() == arguments.size() && use.outputs.size() == results,
          "{}: subgraph {} has {} inputs and {} outputs, but is called with {} and {}", step.label,
          index, use.inputs.size(), use.outputs.size(), arguments.size(), results);
  import.count_locals(2 * (arguments.size() + import.variables.size()));
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (handles_.contains(arguments[i])) use.handles[i] = handles_[arguments[i]];
  }
  return import.function(use);
}

void SubgraphImporter::define(const Step& step, const Locals& locals) {
  require(locals.size() == step.outputs.size(), "{}: it has {} outputs, but must have {}",
          step.label, step.outputs.size(), locals.size());
  for (size_t i = 0; i < locals.size(); ++i) {
    require(locals[i] != no_local, "{}: an input is missing", step.label);
    present(step.outputs[i]) = locals[i];
    if (builder[locals[i]].name.empty()) builder[locals[i]].name = builder[step.outputs[i]].name;
  }
}

LocalId SubgraphImporter::add_handle(size_t variable) {
  const LocalId id = builder.add({.constant = Constant::copy_of({}), .type = {.shape = {0}}});
  handles_[id] = variable;
  return id;
}

std::optional<size_t> SubgraphImporter::variable_of(const Step& step) {
  require(!step.inputs.empty(), "{}: input 0 is missing", step.label);
  if (handles_.contains(step.inputs[0])) return handles_[step.inputs[0]];
  import.lack(step.name + " with a handle that a run chooses");
  return std::nullopt;
}

}  // namespace fuselet::tflite
