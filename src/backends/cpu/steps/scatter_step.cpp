// Replaces rows of a tensor, or merges updates into them. It works where the tensor lies if the
// memory plan allows that.
#include "ops/movement/scatter.h"

#include <cstring>
#include <utility>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "backends/cpu/reduction.h"
#include "base/typed.h"
#include "ops/movement/gather.h"

namespace fuselet::cpu {
namespace {

/// Applies each update in turn to some of the columns of its row.
struct RowUpdates {
  std::span<const int64_t> rows;
  int64_t extent;
  const std::byte* updates;
  std::byte* whole;
  int64_t row_bytes;
  /// The bytes of a row that these cover.
  int64_t first;
  int64_t last;
};

template <class T, T (*join)(T, T)>
void apply_updates(const RowUpdates& given) {
  const RowUpdates part = given;
  const int64_t count = (part.last - part.first) / int64_t{sizeof(T)};
  const std::byte* next = part.updates + part.first;
  for (const int64_t row : part.rows) {
    const auto* const from = reinterpret_cast<const T*>(std::exchange(next, next + part.row_bytes));
    if (row < 0) continue;
    auto* const to = reinterpret_cast<T*>(
        part.whole + checked_index(row, part.extent) * part.row_bytes + part.first);
    if (count == 1) {
      *to = join(*to, *from);
    } else {
      std::transform(to, to + count, from, to, [](T a, T b) { return join(a, b); });
    }
  }
}

template <class T>
T replaced(T /*old*/, T update) {
  return update;
}

class ScatterStep final : public OpenStep<ScatterStep> {
 public:
  ScatterStep(const Node& node, void (*kernel)(const RowUpdates&))
      : kernel_(kernel),
        index_type_(node.inputs[1].dtype()),
        count_(node.inputs[1].size()),
        extent_(node.inputs[0].extent(0)),
        row_bytes_(product(node.inputs[0].shape(), 1, node.inputs[0].rank()) *
                   element_size(node.inputs[0])) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, count_, extent_, row_bytes_);
    return {.shared = index_type_ == DataType::int64 ? 0 : count_ * 8};
  }

  void run(const StepContext& context) const override {
    const bool widens = index_type_ != DataType::int64;
    const std::span rows(
        reinterpret_cast<int64_t*>(widens ? context.shared_scratch : context.inputs[1].data),
        count_);
    if (widens) read_elements(index_type_, context.inputs[1].data, 1, rows);
    std::byte* const whole = context.outputs[0].data;
    const std::byte* const old = context.inputs[0].data;
    const int64_t bytes = whole != old ? extent_ * row_bytes_ : 0;
    for_ranges(context, bytes, buffer_alignment, cycles_to_move(bytes),
               [&](int64_t first, int64_t last, int /*thread*/) {
                 std::memcpy(whole + first, old + first, last - first);
               });
    if (context.undo != nullptr) save(rows, whole, *context.undo);
    // Updates of one row must keep their order, so threads share the columns.
    for_ranges(context, row_bytes_, 1024, cycles_to_move(count_ * row_bytes_),
               [&](int64_t first, int64_t last, int /*thread*/) {
                 kernel_({rows, extent_, context.inputs[2].data, whole, row_bytes_, first, last});
               });
  }

 private:
  void save(std::span<const int64_t> rows, std::byte* whole, UndoLog& undo) const {
    for (size_t first = 0, last = 1; first < rows.size(); first = last++) {
      if (rows[first] < 0 || rows[first] >= extent_) continue;
      // Neighbouring rows are saved together.
      while (last < rows.size() && rows[last] == rows[last - 1] + 1 && rows[last] < extent_) ++last;
      undo.save(std::span(whole + rows[first] * row_bytes_, (last - first) * row_bytes_));
    }
  }

  void (*kernel_)(const RowUpdates&);
  DataType index_type_;
  BoundExtent count_;
  BoundExtent extent_;
  BoundExtent row_bytes_;
};

}  // namespace

Offer match_scatter(const Request& request) {
  const Value x = request.node.inputs[0];
  const Merge merge = request.node.op.as<Scatter>()->merge;
  void (*kernel)(const RowUpdates&) = nullptr;
  if (merge) {
    visit_numbers(x.dtype(), [&]<class T>(T) {
      visit_reduction(*merge,
                      [&]<Reduction kind>() { kernel = apply_updates<T, joined<kind, T>>; });
    });
  } else {
    kernel = element_size(x) % 4 == 0 ? apply_updates<uint32_t, replaced>
                                      : apply_updates<uint8_t, replaced>;
  }
  if (kernel == nullptr) return refuse_type(x);
  Match match = match_node(request, merge ? text("scatter_{}", *merge) : "scatter",
                           std::make_unique<ScatterStep>(request.node, kernel));
  match.inputs[0].in_place = match.inputs[0].is_updated = true;
  return match;
}

}  // namespace fuselet::cpu
