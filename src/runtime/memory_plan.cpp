#include "runtime/memory_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/odometer.h"
#include "ops/concat.h"
#include "ops/view.h"

namespace fuselet {
namespace {

class MemoryPlanner {
 public:
  MemoryPlanner(const Partition& partition, bool optimize)
      : graph_(*partition.graph), parts_(partition.parts), tensors_(graph_.value_count()) {
    plan_.is_alias.resize(parts_.size());
    for (const Value output : graph_.outputs()) tensor(output).takes_pitch = false;
    for (const auto& part : parts_) heed_pitch(part.match.inputs);
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Match& match = parts_[i].match;
      if (!match.step) {
        nest(match.outputs[0].value, match.inputs[0].value, 0);
        plan_.is_alias[i] = true;
      } else if (optimize && match.nodes.size() == 1) {
        plan_.is_alias[i] = alias_slice(*match.nodes[0]) || alias_concat(*match.nodes[0]);
      }
      // Only now: a slice that becomes an alias is never written, so its own step has no say.
      heed_pitch(match.outputs);
    }
    assign_outer_blocks();
    find_lifetimes();
    if (optimize) reuse_inputs();
    assign_arena();
  }

  MemoryPlan result() && { return std::move(plan_); }

 private:
  struct Tensor {
    /// The tensor that this one lies within. Null for a root, which has memory of its own.
    Value parent;
    int64_t offset = 0;
    /// 0 where the rows are dense.
    int64_t pitch = 0;
    bool takes_pitch = true;

    // For roots.
    std::optional<size_t> block;
    std::optional<Lifetime> lifetime;
  };

  struct Place {
    Value root;
    int64_t offset = 0;
    int64_t pitch = 0;
  };

  Tensor& tensor(Value value) { return tensors_[value.index()]; }

  Place place_of(Value value) {
    Place place{.root = value,
                .pitch = tensor(value).pitch > 0 ? tensor(value).pitch : row_length(value)};
    for (; tensor(place.root).parent; place.root = tensor(place.root).parent) {
      // Each search halves the path, which a chain of concatenations makes long.
      Tensor& inner = tensor(place.root);
      if (const Tensor& outer = tensor(inner.parent); outer.parent) {
        inner.offset += outer.offset;
        inner.parent = outer.parent;
      }
      place.offset += inner.offset;
    }
    return place;
  }

  template <class Visitor>
  void for_each_port(const Match& match, const Visitor& visit) {
    std::ranges::for_each(match.inputs, visit);
    std::ranges::for_each(match.outputs, visit);
  }

  void heed_pitch(const std::vector<Port>& ports) {
    for (const Port& port : ports) {
      if (!port.takes_pitch) tensor(port.value).takes_pitch = false;
    }
  }

  /// Puts `inner` within `outer`, which must then stay dense itself.
  void nest(Value inner, Value outer, int64_t elements, int64_t pitch = 0) {
    tensor(inner).parent = outer;
    tensor(inner).offset = elements * static_cast<int64_t>(size_of(outer.dtype()));
    tensor(inner).pitch = pitch;
    tensor(outer).takes_pitch = false;
  }

  bool alias_slice(const Node& node) {
    const auto* copy = node.op.as<StridedCopy>();
    const Value y = node.outputs[0];
    if (copy == nullptr || place_of(node.inputs[0]).pitch != row_length(node.inputs[0]))
      return false;
    Shape extents = copy->extents;
    std::vector<Ints> strides{copy->strides};
    merge_axes(extents, strides, 2);
    const bool rows = extents[0] > 1;
    if (extents.size() > 2 || (extents[1] > 1 && strides[0][1] != 1) ||
        (rows &&
         !(tensor(y).takes_pitch && extents[1] == row_length(y) && strides[0][0] > extents[1]))) {
      return false;
    }
    nest(y, node.inputs[0], copy->offset, rows ? strides[0][0] : 0);
    return true;
  }

  /// Has the producers write into the result. The step copies only the parts that are not in place.
  bool alias_concat(const Node& node) {
    const auto* op = node.op.as<Concat>();
    if (op == nullptr) return false;
    const Value y = node.outputs[0];
    const bool in_one_piece = product(y.shape(), 0, op->axis) == 1;
    if (!in_one_piece && op->axis != y.rank() - 1) return false;
    bool all = true;
    int64_t start = 0;
    for (const Value part : node.inputs) {
      const Value root = place_of(part).root;
      const bool movable = root.producer() != nullptr && !part.is_output() && !root.is_output() &&
                           root.type().bytes() == part.type().bytes() && root != y;
      if (movable && in_one_piece) {
        nest(root, y, start);
      } else if (movable && root == part && tensor(part).takes_pitch) {
        nest(part, y, start, row_length(y));
      } else {
        all = false;
      }
      start += in_one_piece ? part.size() : row_length(part);
    }
    return all;
  }

  void assign_outer_blocks() {
    size_t block = 1;
    for (const Value input : graph_.inputs()) tensor(input).block = block++;
    // An output that is not all of some step's own memory is copied at the end of the run.
    for (const Value output : graph_.outputs()) {
      const Value root = place_of(output).root;
      if (root.producer() != nullptr && !tensor(root).block &&
          root.type().bytes() == output.type().bytes()) {
        tensor(root).block = block;
      }
      ++block;
    }
    const size_t first_constant = block;
    const auto add_constant = [&](Value value, bool any_alignment) {
      if (!value.constant()) return;
      if (!tensor(value).block) {
        tensor(value).block = block++;
        plan_.constants.emplace_back(value, true);
      }
      if (!any_alignment) plan_.constants[*tensor(value).block - first_constant].second = false;
    };
    for (const auto& part : parts_) {
      for (const Port& port : part.match.inputs) add_constant(port.value, port.any_alignment);
    }
    for (const Value output : graph_.outputs()) add_constant(output, true);
  }

  void find_lifetimes() {
    const auto use = [&](Value value, size_t step) {
      used_.push_back(value);
      const Value root = place_of(value).root;
      std::optional<Lifetime>& lifetime = tensor(root).lifetime;
      if (tensor(root).block) return;
      if (!lifetime) {
        lifetime = Lifetime{root.type().bytes(), step};
        roots_.push_back(root);
      }
      lifetime->last = step;
    };
    for (size_t i = 0; i < parts_.size(); ++i) {
      for_each_port(parts_[i].match, [&](const Port& port) { use(port.value, i); });
    }
    for (const Value output : graph_.outputs()) use(output, parts_.size());
  }

  void reuse_inputs() {
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Match& match = parts_[i].match;
      const Value y = match.outputs[0].value;
      if (!tensor(y).lifetime || tensor(y).lifetime->first != i) continue;
      for (const Port& port : match.inputs) {
        const Value root = place_of(port.value).root;
        std::optional<Lifetime>& lifetime = tensor(root).lifetime;
        const auto objects = [&](const Port& other) {
          return place_of(other.value).root == root &&
                 (!other.in_place || other.value.type().bytes() != lifetime->bytes);
        };
        if (!lifetime || lifetime->last != i || lifetime->bytes != y.type().bytes() ||
            std::ranges::any_of(match.inputs, objects)) {
          continue;
        }
        lifetime->last = std::exchange(tensor(y).lifetime, std::nullopt)->last;
        nest(y, root, 0);
        break;
      }
    }
  }

  void assign_arena() {
    std::erase_if(roots_, [&](Value root) { return !tensor(root).lifetime; });
    std::vector<Lifetime> lifetimes;
    lifetimes.reserve(roots_.size());
    for (const Value root : roots_) lifetimes.push_back(*tensor(root).lifetime);
    const ArenaLayout layout = lay_out(lifetimes);
    plan_.arena_bytes = layout.bytes;
    for (size_t i = 0; i < roots_.size(); ++i) {
      tensor(roots_[i]).offset = layout.offsets[i];
      plan_.blocks.emplace_back(lifetimes[i], layout.offsets[i]);
    }

    plan_.locations.resize(graph_.value_count());
    for (const Value value : used_) {
      const Place place = place_of(value);
      const Tensor& root = tensor(place.root);
      plan_.locations[value.index()] = {root.block.value_or(0), root.offset + place.offset,
                                        place.pitch};
    }
  }

  const Graph& graph_;
  const std::vector<Partition::Part>& parts_;
  std::vector<Tensor> tensors_;
  Values roots_;
  Values used_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Partition& partition, bool optimize) {
  return MemoryPlanner(partition, optimize).result();
}

}  // namespace fuselet
