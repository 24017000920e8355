#include "runtime/memory_plan.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/odometer.h"
#include "ops/movement/concat.h"
#include "ops/movement/view.h"

namespace fuselet {
namespace {

class MemoryPlanner {
 public:
  MemoryPlanner(const Partition& partition, bool optimize, const std::vector<bool>& disposable)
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
    update_inputs(disposable);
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
    Extent offset = 0;
    /// 0 where the rows are dense.
    Extent pitch = 0;
    bool takes_pitch = true;

    // For roots.
    std::optional<size_t> block;
    std::optional<Lifetime> lifetime;
    /// Its position among the arena's tensors.
    size_t number = 0;
  };

  struct Place {
    Value root;
    Extent offset = 0;
    Extent pitch = 0;
  };

  Tensor& tensor(Value value) { return tensors_[value.index()]; }

  Place place_of(Value value) {
    Place place{.root = value,
                .pitch = !same(tensor(value).pitch, 0) ? tensor(value).pitch : row_length(value)};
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
  void nest(Value inner, Value outer, Extent elements, Extent pitch = 0) {
    tensor(inner).parent = outer;
    tensor(inner).offset = elements * static_cast<int64_t>(size_of(outer.dtype()));
    tensor(inner).pitch = pitch;
    tensor(outer).takes_pitch = false;
  }

  bool alias_slice(const Node& node) {
    const auto* copy = node.op.as<StridedCopy>();
    const Value y = node.outputs[0];
    if (copy == nullptr || !same(place_of(node.inputs[0]).pitch, row_length(node.inputs[0])))
      return false;
    Extents extents = copy->extents;
    std::vector<Extents> strides{copy->strides};
    merge_axes(extents, strides, 2);
    const bool rows = extents[0] > 1;
    if (extents.size() > 2 || (extents[1] > 1 && !same(strides[0][1], 1)) ||
        (rows && !(tensor(y).takes_pitch && same(extents[1], row_length(y)) &&
                   strides[0][0] >= extents[1]))) {
      return false;
    }
    nest(y, node.inputs[0], copy->offset, rows ? strides[0][0] : Extent());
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
    Extent start = 0;
    for (const Value part : node.inputs) {
      const Value root = place_of(part).root;
      const bool movable = root.producer() != nullptr && !part.is_output() && !root.is_output() &&
                           same(root.type().bytes(), part.type().bytes()) && root != y;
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

  /// Lets a step that replaces a part of a disposable input do so where that lies.
  void update_inputs(const std::vector<bool>& disposable) {
    plan_.updates_an_input.resize(parts_.size());
    plan_.updated_inputs.resize(graph_.outputs().size());
    if (std::ranges::count(disposable, true) == 0) return;
    // By root: the last part that reads it, and for a disposable input, its position.
    std::vector<size_t> last_uses(tensors_.size());
    std::vector<std::optional<size_t>> positions(tensors_.size());
    for (size_t i = 0; i < parts_.size(); ++i) {
      for (const Port& port : parts_[i].match.inputs)
        last_uses[place_of(port.value).root.index()] = i;
    }
    for (const Value output : graph_.outputs())
      last_uses[place_of(output).root.index()] = parts_.size();
    for (size_t i = 0; i < disposable.size(); ++i) {
      if (disposable[i]) positions[graph_.inputs()[i].index()] = i;
    }
    std::vector<bool> is_updated(tensors_.size());
    for (size_t i = 0; i < parts_.size(); ++i) {
      const Match& match = parts_[i].match;
      for (const Port& updated : match.inputs) {
        if (!updated.is_updated) continue;
        const Value y = match.outputs[updated.updated_output].value;
        const Value root = place_of(updated.value).root;
        const auto reads_root = [&](const Port& port) { return place_of(port.value).root == root; };
        if (!positions[root.index()] || last_uses[root.index()] != i || place_of(y).root != y ||
            !same(root.type().bytes(), y.type().bytes()) ||
            std::ranges::count_if(match.inputs, reads_root) > 1) {
          continue;
        }
        nest(y, root, 0);
        last_uses[root.index()] = last_uses[y.index()];
        is_updated[root.index()] = plan_.updates_an_input[i] = true;
        plan_.overwritten_inputs.push_back(*positions[root.index()]);
      }
    }
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const Value output = graph_.outputs()[i];
      const Value root = place_of(output).root;
      if (!is_updated[root.index()] || !same(root.type().bytes(), output.type().bytes())) continue;
      plan_.updated_inputs[i] = positions[root.index()];
      is_updated[root.index()] = false;
    }
  }

  void assign_outer_blocks() {
    size_t block = 1;
    for (const Value input : graph_.inputs()) tensor(input).block = block++;
    // An output that is not all of some step's own memory is copied at the end of the run.
    for (const Value output : graph_.outputs()) {
      const Value root = place_of(output).root;
      if (root.producer() != nullptr && !tensor(root).block &&
          same(root.type().bytes(), output.type().bytes())) {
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
        lifetime = Lifetime{root.type().bytes().seen(), step};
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
                 (!other.in_place || !same(other.value.type().bytes(), root.type().bytes()));
        };
        if (!lifetime || lifetime->last != i || !same(root.type().bytes(), y.type().bytes()) ||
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
    for (const Value root : roots_) {
      tensor(root).number = plan_.lifetimes.size();
      plan_.lifetimes.push_back(*tensor(root).lifetime);
      plan_.tensor_bytes.push_back(root.type().bytes());
    }
    ArenaLayout layout = lay_out(plan_.lifetimes);
    plan_.arena_bytes = layout.bytes;
    plan_.offsets = std::move(layout.offsets);
    plan_.locations.resize(graph_.value_count());
    for (const Value value : used_) {
      const Place place = place_of(value);
      const Tensor& root = tensor(place.root);
      plan_.locations[value.index()] = {root.block.value_or(0), root.number, place.offset,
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

MemoryPlan plan_memory(const Partition& partition, bool optimize,
                       const std::vector<bool>& disposable) {
  return MemoryPlanner(partition, optimize, disposable).result();
}

}  // namespace fuselet
