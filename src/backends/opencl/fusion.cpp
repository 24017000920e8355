#include "backends/opencl/fusion.h"

#include <algorithm>
#include <utility>

#include "backends/opencl/folding.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/view.h"

namespace fuselet::opencl {
namespace {

/// Writing an element and reading it back takes about as long as this many operations.
constexpr double round_trip_cost = 32;
// These keep a kernel's source short, and its parameters within the 1,024 bytes of any device.
constexpr double longest_expression = 160;
constexpr double longest_repeated_expression = 40;
constexpr int64_t most_buffers_of_a_value = 6;
constexpr int64_t most_buffers_of_a_kernel = 56;
constexpr size_t most_parts = 8;

/// Whether each element of its result comes from one element of each input.
bool is_pointwise_or_view(const Node& node) {
  const auto* resize = node.op.as<Resize>();
  return node.op.as<Elementwise>() != nullptr || node.op.as<StridedCopy>() != nullptr ||
         node.op.as<Gather>() != nullptr || node.op.as<Offsets>() != nullptr ||
         node.op.as<Pad>() != nullptr || (resize != nullptr && resize->is_nearest()) ||
         (node.op.as<Concat>() != nullptr && node.inputs.size() <= most_parts);
}

bool is_pointwise_conv(const Node& node) {
  const auto* conv = node.op.as<Conv>();
  return conv != nullptr && conv->groups == 1 && !Folding::of(node) &&
         std::ranges::count(conv->window, WindowAxis{}) == std::ssize(conv->window);
}

double own_cost(const Node& node) {
  if (const auto* op = node.op.as<StridedCopy>()) return static_cast<double>(op->extents.size());
  const auto* op = node.op.as<Elementwise>();
  if (op == nullptr) return 2 + 2 * static_cast<double>(node.inputs.size());
  double cost = 0;
  for (const Instruction& instruction : op->program.code) {
    const bool slow = is_approximate(instruction.op) || instruction.op == ScalarOp::div;
    cost += slow ? 12 : std::min(arity(instruction.op), 1);
  }
  return cost;
}

/// How often `user` reads each element of its input `value`.
double reads_of(const Node& user, Value value) {
  const auto per_element = [&](int64_t reads_per_output) {
    return static_cast<double>(user.outputs[0].size()) * static_cast<double>(reads_per_output) /
           static_cast<double>(value.size());
  };
  if (const std::optional<Folding> folding = Folding::of(user))
    return per_element(folding->count());
  if (is_product(user)) {
    const int64_t columns = user.outputs[0].extent(-1);
    const int64_t depth =
        user.op.as<Conv>() != nullptr ? user.inputs[1].size() / columns : user.inputs[0].extent(-1);
    const bool is_first = value == behind_reshapes(user.inputs[0]);
    // A tile shares an operand among about this many of its outputs.
    const int64_t sharers =
        std::min<int64_t>(is_first ? Extent(columns) : user.outputs[0].size() / columns, 32);
    return per_element(depth) / static_cast<double>(sharers);
  }
  if (user.op.as<Concat>() != nullptr || user.op.as<Pad>() != nullptr) return 1;
  return per_element(is_pointwise_or_view(user) ? 1 : 3);
}

/// With those that read it under another shape. `retypes` says whether any reads it as another
/// type.
struct Readers {
  explicit Readers(Value value) {
    for (Values names{value}; !names.empty();) {
      const Value name = names.back();
      names.pop_back();
      retypes |= name.dtype() != value.dtype();
      for (const Node* user : name.users())
        user->op.as<Reshape>() != nullptr ? names.push_back(user->outputs[0])
                                          : nodes.push_back(user);
    }
  }

  std::vector<const Node*> nodes;
  bool retypes = false;
};

class StagePlanner {
 public:
  StagePlanner(const Target& target, const Stage& stage, std::vector<Storage>& storage)
      : target_(target), storage_(storage) {
    for (const Node* node : stage.nodes) facts_[node];
    for (const Value value : stage.downloads) facts_[value.producer()].leaves = true;
    for (const Node* node : stage.nodes) place(*node);
  }

  std::vector<Group> groups() && {
    std::vector<Group> groups;
    for (int number = 0; number < std::ssize(drafts_); ++number) {
      const Draft& draft = drafts_[number];
      if (draft.members.empty()) continue;
      Group group{.anchor = draft.members[0]};
      for (const Node* member : draft.members) {
        if (!is_read_outside(*member, number)) continue;
        const Value value = member->outputs[0];
        const bool halves = target_.fast_math && value.dtype() == DataType::float32 &&
                            is_product(*group.anchor) && !facts_[member].leaves;
        storage_[value.index()] = halves ? Storage::halves : Storage::whole;
        group.stored.push_back(value);
      }
      const size_t parts =
          group.anchor->op.as<Concat>() != nullptr ? group.anchor->inputs.size() : 0;
      if (parts <= most_parts) groups.push_back(group);
      for (; parts > most_parts && group.first_part < parts; group.first_part += most_parts) {
        group.last_part = std::min(group.first_part + most_parts, parts);
        groups.push_back(group);
      }
    }
    return groups;
  }

 private:
  struct Facts {
    /// The kernel that computes it once for each element, or -1.
    int group = -1;
    /// The last kernel that it needs.
    int ready = -1;
    /// Of reading one element.
    double cost = 0;
    int64_t buffers = 1;
    /// Whether it must lie in memory as it is.
    bool leaves = false;
  };

  struct Draft {
    std::vector<const Node*> members;
    int64_t buffers = 0;
  };

  [[nodiscard]] Facts facts_of(Value value) const {
    const auto found = facts_.find(behind_reshapes(value).producer());
    return found != facts_.end() ? found->second : Facts{};
  }

  [[nodiscard]] bool is_read_outside(const Node& node, int group) const {
    return facts_.at(&node).leaves ||
           std::ranges::any_of(Readers(node.outputs[0]).nodes,
                               [&](const Node* user) { return facts_.at(user).group != group; });
  }

  void place(const Node& node) {
    if (target_.fuses && is_pointwise_conv(node)) absorb_depthwise(node);
    const Readers readers(node.outputs[0]);
    Facts& facts = facts_[&node];
    facts.leaves |= readers.retypes || std::ranges::any_of(readers.nodes, [&](const Node* user) {
                      return !facts_.contains(user);
                    });
    Facts inlined{.cost = own_cost(node), .buffers = 0};
    for (const Value input : node.inputs) {
      if (!input) continue;
      const Facts source = facts_of(input);
      inlined.ready = std::max(inlined.ready, source.ready);
      inlined.cost += source.cost;
      inlined.buffers += source.buffers;
    }
    if (!joins(node, inlined)) {
      if (!facts.leaves && is_worth_inlining(node, inlined, readers)) {
        facts = inlined;
        return;
      }
      inlined.ready = static_cast<int>(drafts_.size());
      drafts_.emplace_back();
    }
    facts.group = facts.ready = inlined.ready;
    drafts_[facts.group].members.push_back(&node);
    drafts_[facts.group].buffers += inlined.buffers + 1;
  }

  /// Whether the last kernel that the node needs can compute it just before its store.
  [[nodiscard]] bool joins(const Node& node, const Facts& inlined) const {
    if (!target_.fuses || node.op.as<Elementwise>() == nullptr || inlined.ready < 0 ||
        drafts_[inlined.ready].buffers + inlined.buffers >= most_buffers_of_a_kernel) {
      return false;
    }
    // One that is copied in several kernels is whole only after the last.
    if (drafts_[inlined.ready].members.empty() ||
        drafts_[inlined.ready].members[0]->inputs.size() > most_parts) {
      return false;
    }
    const Value y = node.outputs[0];
    return std::ranges::all_of(node.inputs, [&](Value input) {
      const Facts source = facts_of(input);
      // A small integer is better stored than the float that it stands for.
      return source.ready < inlined.ready ||
             (source.group == inlined.ready && input.size() == y.size() &&
              input.dtype() == behind_reshapes(input).dtype() &&
              (size_of(y.dtype()) <= size_of(input.dtype()) || facts_.at(&node).leaves));
    });
  }

  [[nodiscard]] bool is_worth_inlining(const Node& node, const Facts& inlined,
                                       const Readers& readers) const {
    if (!target_.fuses || !is_pointwise_or_view(node) || inlined.buffers > most_buffers_of_a_value)
      return false;
    const Value y = node.outputs[0];
    double reads = 0;
    double longest = longest_expression;
    for (const Node* user : readers.nodes) {
      reads += reads_of(*user, y);
      if (!is_pointwise_or_view(*user)) longest = longest_repeated_expression;
    }
    const double launch =
        static_cast<double>(target_.family->launch_cost) / static_cast<double>(y.size());
    return inlined.cost <= longest && inlined.cost * (reads - 1) <= round_trip_cost + launch;
  }

  /// Has a pointwise convolution compute its input itself, if a depthwise one's kernel would.
  void absorb_depthwise(const Node& conv) {
    const Value x = behind_reshapes(conv.inputs[0]);
    const int number = facts_of(x).group;
    if (number < 0) return;
    Draft& draft = drafts_[number];
    const Node& anchor = *draft.members[0];
    const std::optional<Folding> folding = Folding::of(anchor);
    if (anchor.op.as<Conv>() == nullptr || !folding || !folding->is_short() ||
        draft.buffers > most_buffers_of_a_kernel / 2 || facts_of(x).leaves ||
        Readers(x).nodes.size() > 1 || std::ranges::any_of(draft.members, [&](const Node* member) {
          return member != x.producer() && is_read_outside(*member, number);
        })) {
      return;
    }
    const Family& family = *target_.family;
    const int64_t repeats = ceil_div(conv.outputs[0].extent(-1), family.fused_columns) - 1;
    if (repeats > family.most_repeated_work / (x.size() * folding->count())) return;
    for (const Node* member : std::exchange(draft.members, {}))
      facts_[member] = {.ready = number, .buffers = draft.buffers};
  }

  const Target& target_;
  std::vector<Storage>& storage_;
  /// Of the stage's nodes.
  std::unordered_map<const Node*, Facts> facts_;
  std::vector<Draft> drafts_;
};

}  // namespace

Fusion::Fusion(const Target& target, std::span<const Stage> stages)
    : storage_(stages[0].nodes[0]->outputs[0].graph().value_count()) {
  for (const Stage& stage : stages) {
    for (const Value value : stage.uploads) storage_[value.index()] = Storage::whole;
    groups_.push_back(StagePlanner(target, stage, storage_).groups());
  }
}

int64_t Fusion::loads(Value value) const {
  value = behind_reshapes(value);
  if (storage(value) != Storage::none) return 1;
  const Node& node = *value.producer();
  if (const std::optional<Folding> folding = Folding::of(node))
    return folding->count() * (loads(node.inputs[0]) + 1);
  int64_t sum = 0;
  for (const Value input : node.inputs) sum += loads(input);
  return std::max<int64_t>(sum, 1);
}

}  // namespace fuselet::opencl
