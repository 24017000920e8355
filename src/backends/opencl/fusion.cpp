#include "backends/opencl/fusion.h"

#include <algorithm>
#include <utility>

#include "backends/opencl/code/elements.h"
#include "backends/opencl/code/operands.h"
#include "backends/opencl/code/windows.h"
#include "backends/opencl/kernels/anchors.h"
#include "graph/extent_list.h"
#include "ops/detection/detection.h"
#include "ops/layers/normalization.h"
#include "ops/layers/product.h"
#include "ops/layers/resize.h"
#include "ops/math/elementwise.h"
#include "ops/math/positions.h"
#include "ops/math/sorting.h"
#include "ops/movement/concat.h"
#include "ops/movement/gather.h"
#include "ops/movement/indexing.h"
#include "ops/movement/scatter.h"
#include "ops/movement/view.h"
#include "ops/quantization/blocks.h"
#include "ops/sequence/attention.h"
#include "ops/sequence/cache.h"
#include "ops/sequence/scan.h"

namespace fuselet::opencl {
namespace {

/// Writing an element and reading it back takes about as long as this many operations.
constexpr double round_trip_cost = 32;
constexpr double slow_operation_cost = 12;
// These keep a kernel's source short.
constexpr double longest_expression = 160;
constexpr double longest_repeated_expression = 40;
constexpr int64_t most_buffers_of_a_value = 6;
constexpr size_t most_parts = 8;

/// Whether each element of its result comes from one element of each input.
bool is_pointwise_or_view(const Node& node) {
  const auto* resize = node.op.as<Resize>();
  constexpr std::array views{Elementwise::name, StridedCopy::name, ReadCache::name, Gather::name,
                             BlockGather::name, Offsets::name,     Pad::name,       Iota::name,
                             ExtentList::name,  Rotary::name};
  return std::ranges::count(views, node.op->name()) > 0 ||
         (resize != nullptr && resize->is_nearest()) ||
         (node.op.as<Concat>() != nullptr && node.inputs.size() <= most_parts);
}

bool is_pointwise_conv(const Node& node) {
  const auto* conv = node.op.as<Conv>();
  return conv != nullptr && conv->groups == 1 && !Folding::of(node) && is_pointwise(conv->window);
}

bool multiplies(const Node& node) {
  return is_product(node) || node.op.as<BlockMatMul>() != nullptr;
}

int phases_of(const Node& node, const Target& target) {
  if (node.op.as<Scatter>() != nullptr) return scatter_phases;
  if (node.op.as<NonMaxSuppression>() != nullptr) return suppression_phases;
  if (node.op.as<Detect>() != nullptr) return detection_phases;
  const std::optional<Folding> folding = Folding::of(node);
  return folding && !takes_whole_windows(node, *folding, target) &&
                 parts_of_fold(node, *folding, target) > 1
             ? 2
             : 1;
}

double usual(Extent extent) { return static_cast<double>(std::max<int64_t>(extent.typical(), 1)); }

double own_cost(const Node& node) {
  if (const auto* op = node.op.as<StridedCopy>()) return static_cast<double>(op->extents.size());
  const auto* op = node.op.as<Elementwise>();
  if (op == nullptr) return 2 + 2 * static_cast<double>(node.inputs.size());
  double cost = 0;
  for (const Instruction& instruction : op->program.code) {
    const bool slow = is_approximate(instruction.op) || instruction.op == ScalarOp::div;
    cost += slow ? slow_operation_cost : std::min(arity(instruction.op), 1);
  }
  return cost;
}

/// How often `user` reads each element of its input `value`.
double reads_of(const Node& user, Value value) {
  const double outputs = usual(user.outputs[0].size()) / usual(value.size());
  if (const std::optional<Folding> folding = Folding::of(user))
    return outputs * usual(folding->count());
  if (multiplies(user)) {
    const bool is_first = value == behind_reshapes(user.inputs[0]);
    // A tile shares an operand among about this many of its outputs.
    const double sharers =
        std::min(usual(is_first ? row_length(user.outputs[0]) : row_count(user.outputs[0])), 32.0);
    return outputs * usual(depth_of(user)) / sharers;
  }
  if (user.op.as<Attention>() != nullptr) {
    const bool is_read_once =
        value == behind_reshapes(user.inputs[0]) || is_strided_view(*value.producer());
    return is_read_once ? 1
                        : std::max(usual(user.inputs[0].extent(2)) / 32, 1.0) *
                              usual(user.inputs[0].extent(1));
  }
  if (user.op.as<AppendTokens>() != nullptr) return 1;
  if (user.op.as<Concat>() != nullptr || user.op.as<Pad>() != nullptr) return 1;
  return outputs * (is_pointwise_or_view(user) ? 1 : 3);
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
      : target_(target),
        stage_(stage),
        storage_(storage),
        most_buffers_(target.most_buffers() * 2 / 3) {
    for (const Node* node : stage.nodes) facts_[node];
    for (const Value value : stage.downloads) facts_[value.producer()].leaves = true;
    for (const Node* node : stage.nodes) place(*node);
  }

  std::vector<Group> groups() && {
    std::vector<Group> groups;
    for (int number = 0; number < std::ssize(drafts_); ++number) {
      const Draft& draft = drafts_[number];
      if (draft.members.empty()) continue;
      Group group{.anchor = draft.members[0], .normalization = normalizations_[draft.members[0]]};
      group.updates_in_place = updates_in_place(*group.anchor);
      for (const Node* member : draft.members) {
        if (!is_read_outside(*member, number)) continue;
        for (const Value value : member->outputs) {
          storage_[value.index()] =
              fits_halves(*member, *group.anchor) ? Storage::halves : Storage::whole;
          group.stored.push_back(value);
        }
      }
      const size_t parts =
          group.anchor->op.as<Concat>() != nullptr ? group.anchor->inputs.size() : 0;
      for (Group each = group;
           parts <= most_parts && each.phase < phases_of(*group.anchor, target_); ++each.phase)
        groups.push_back(each);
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
    std::vector<const Node*> members{};
    int64_t buffers = 0;
  };

  [[nodiscard]] Facts facts_of(Value value) const {
    const auto found = facts_.find(behind_reshapes(value).producer());
    return found != facts_.end() ? found->second : Facts{};
  }

  /// A cache that only this node reads, and that goes back to the caller, is not copied.
  [[nodiscard]] bool updates_in_place(const Node& node) const {
    const auto* op = node.op.as<AppendTokens>();
    return op != nullptr && op->is_cache && node.inputs[2].sole_user() == &node &&
           std::ranges::count(stage_.uploads, node.inputs[2]) > 0 &&
           std::ranges::count(stage_.downloads, node.outputs[0]) > 0;
  }

  /// Under `fast_math`, the results of products, and what matrix units are about to round anyway.
  [[nodiscard]] bool fits_halves(const Node& member, const Node& anchor) const {
    const Value value = member.outputs[0];
    if (!target_.fast_math || value.dtype() != DataType::float32 || facts_.at(&member).leaves)
      return false;
    const auto rounds = [&](const Node* user) {
      return is_product(*user) && !Folding::of(*user) && behind_reshapes(user->inputs[0]) == value;
    };
    return is_product(anchor) || (target_.limits.matrix_units != Dialect::absent &&
                                  std::ranges::all_of(Readers(value).nodes, rounds));
  }

  [[nodiscard]] bool is_read_outside(const Node& node, int group) const {
    return facts_.at(&node).leaves ||
           std::ranges::any_of(Readers(node.outputs[0]).nodes,
                               [&](const Node* user) { return facts_.at(user).group != group; });
  }

  void place(const Node& node) {
    if (target_.fuses && is_pointwise_conv(node)) absorb_depthwise(node);
    if (target_.fuses && multiplies(node)) absorb_normalization(behind_reshapes(node.inputs[0]));
    const Readers readers(node.outputs[0]);
    Facts& facts = facts_[&node];
    const bool is_alone = stands_alone(node) || updates_in_place(node);
    facts.leaves |=
        is_alone || readers.retypes || std::ranges::any_of(readers.nodes, [&](const Node* user) {
          return !facts_.contains(user) || stands_alone(*user);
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
      drafts_.push_back({.buffers = is_alone ? most_buffers_ : 0});
    }
    facts.group = facts.ready = inlined.ready;
    drafts_[facts.group].members.push_back(&node);
    drafts_[facts.group].buffers += inlined.buffers + 1;
  }

  /// Whether the last kernel that the node needs can compute it just before its store.
  [[nodiscard]] bool joins(const Node& node, const Facts& inlined) const {
    if (!target_.fuses || node.op.as<Elementwise>() == nullptr || inlined.ready < 0 ||
        drafts_[inlined.ready].buffers + inlined.buffers >= most_buffers_) {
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
             (source.group == inlined.ready && same(input.size(), y.size()) &&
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
      // All of the user's inputs may need as many parameters.
      const auto inputs =
          std::ranges::count_if(user->inputs, [](Value input) { return bool(input); });
      if (inlined.buffers >
          std::max<int64_t>(most_buffers_ / std::min<int64_t>(inputs, most_parts), 1))
        return false;
      reads += reads_of(*user, y);
      if (!is_pointwise_or_view(*user)) longest = longest_repeated_expression;
    }
    // Each reader's kernel gets its own copy of the code.
    if (inlined.cost > slow_operation_cost &&
        inlined.cost * static_cast<double>(readers.nodes.size()) > longest_expression * 2)
      return false;
    const double launch = static_cast<double>(target_.family->launch_cost) / usual(y.size());
    return inlined.cost <= longest && inlined.cost * (reads - 1) <= round_trip_cost + launch;
  }

  /// Whether `x` is the only result that the kernel which computes it has to store, and its readers
  /// have room for that kernel's buffers.
  [[nodiscard]] bool can_dissolve_kernel_of(Value x) const {
    const int number = facts_of(x).group;
    return number >= 0 && drafts_[number].buffers <= most_buffers_ / 2 && !facts_of(x).leaves &&
           std::ranges::none_of(drafts_[number].members, [&](const Node* member) {
             return member != x.producer() && is_read_outside(*member, number);
           });
  }

  /// Its nodes are then computed where they are read.
  void dissolve(int number) {
    for (const Node* member : std::exchange(drafts_[number].members, {}))
      facts_[member] = {.ready = number, .buffers = drafts_[number].buffers};
  }

  /// Has the products of one normalised row, as in a decoder, each normalise it for themselves.
  /// That costs less than a launch.
  void absorb_normalization(Value x) {
    if (!can_dissolve_kernel_of(x)) return;
    const Node& anchor = *drafts_[facts_of(x).group].members[0];
    if ((anchor.op.as<RmsNormalize>() == nullptr && anchor.op.as<Standardize>() == nullptr) ||
        !same(row_count(anchor.inputs[0]), 1))
      return;
    const auto suits = [&](const Node* user) {
      const auto is_x = [&](Value input) { return input && behind_reshapes(input) == x; };
      // A work-group has about eight outputs, and reads the whole row.
      return multiplies(*user) && user->op.as<Conv>() == nullptr && is_x(user->inputs[0]) &&
             std::ranges::count_if(user->inputs, is_x) == 1 &&
             same(row_count(user->outputs[0]), 1) &&
             usual(x.size()) * usual(user->outputs[0].size()) / 8 <=
                 static_cast<double>(target_.family->launch_cost);
    };
    const Readers readers(x);
    if (!std::ranges::all_of(readers.nodes, suits)) return;
    for (const Node* user : readers.nodes) normalizations_[user] = &anchor;
    dissolve(facts_of(x).group);
  }

  /// Has a pointwise convolution compute its input itself, if a depthwise one's kernel would.
  void absorb_depthwise(const Node& conv) {
    const Value x = behind_reshapes(conv.inputs[0]);
    if (!can_dissolve_kernel_of(x) || Readers(x).nodes.size() > 1) return;
    const Node& anchor = *drafts_[facts_of(x).group].members[0];
    const std::optional<Folding> folding = Folding::of(anchor);
    if (anchor.op.as<Conv>() == nullptr || !folding || !folding->is_short()) return;
    const Family& family = *target_.family;
    const int64_t repeats = ceil_div(conv.outputs[0].extent(-1), family.fused_columns) - 1;
    if (repeats >
        family.most_repeated_work / std::max<int64_t>((x.size() * folding->count()).typical(), 1))
      return;
    dissolve(facts_of(x).group);
  }

  const Target& target_;
  const Stage& stage_;
  std::vector<Storage>& storage_;
  /// That fusion may give a kernel. The rest are for its anchor's own needs.
  int64_t most_buffers_;
  /// Of the stage's nodes.
  std::unordered_map<const Node*, Facts> facts_;
  std::vector<Draft> drafts_;
  /// By the product that computes it.
  std::unordered_map<const Node*, const Node*> normalizations_;
};

}  // namespace

bool stands_alone(const Node& node) {
  constexpr std::array names{Scan::name, TopK::name, NonMaxSuppression::name, Detect::name};
  return std::ranges::count(names, node.op->name()) > 0;
}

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
  for (const Value input : node.inputs) sum += input ? loads(input) : 0;
  return std::max<int64_t>(sum, 1);
}

}  // namespace fuselet::opencl
