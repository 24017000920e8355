// Pooling over boxes, with vectors along the channels and whole boxes on each thread.
#include <cmath>
#include <memory_resource>

#include "backends/cpu/matchers.h"
#include "backends/cpu/parallel.h"
#include "ops/detection/regions.h"

namespace fuselet::cpu {
namespace {

/// In a sum, the samples that meet in one cell need only one product.
void merge_shares(Shares& shares) {
  std::ranges::sort(shares, {}, &Share::cell);
  size_t count = 0;
  for (const Share share : shares) {
    if (count > 0 && shares[count - 1].cell == share.cell) {
      shares[count - 1].weight += share.weight;
    } else {
      shares[count++] = share;
    }
  }
  shares.resize(count);
}

template <class Op>
class RegionStep final : public OpenStep<RegionStep<Op>> {
 public:
  explicit RegionStep(const Node& node)
      : op_(*node.op.as<Op>()),
        box_type_(node.inputs[1].dtype()),
        image_type_(node.inputs[2].dtype()),
        shape_(node.inputs[0].shape()),
        boxes_(node.inputs[2].size()) {}

  Scratch bind(const Binding& binding) override {
    bind_all(binding, shape_, boxes_);
    return {memory_bytes()};
  }

  void run(const StepContext& context) const override {
    const int64_t cycles = boxes_ * op_.bins.height * op_.bins.width * (100 + 4 * shape_[3]);
    for_ranges(context, boxes_, 1, cycles, [&](int64_t first, int64_t last, int thread) {
      std::pmr::monotonic_buffer_resource memory(context.scratch(thread), memory_bytes());
      Shares rows(&memory);
      Shares columns(&memory);
      rows.reserve(most_shares(shape_[1]));
      columns.reserve(most_shares(shape_[2]));
      for (int64_t box = first; box < last; ++box) pool_box(context, box, rows, columns);
    });
  }

 private:
  [[nodiscard]] int64_t memory_bytes() const {
    return (most_shares(shape_[1]) + most_shares(shape_[2])) * int64_t{sizeof(Share)};
  }

  void pool_box(const StepContext& context, int64_t box, Shares& rows, Shares& columns) const {
    std::array<double, 4> corners{};
    int64_t image = 0;
    read_elements(box_type_, context.inputs[1].data + box * 4 * size_of(box_type_), 1, corners);
    read_elements(image_type_, context.inputs[2].data + box * size_of(image_type_), 1,
                  std::span(&image, 1));
    require(image >= 0 && image < shape_[0], "box {} is in image {} of a batch of {}", box, image,
            shape_[0]);
    const BoxSide down(box, corners, op_.bins, 0, shape_[1]);
    const BoxSide across(box, corners, op_.bins, 1, shape_[2]);
    const int64_t channels = shape_[3];
    const float* const pixels = reinterpret_cast<const float*>(context.inputs[0].data) +
                                image * shape_[1] * shape_[2] * channels;
    float* to = reinterpret_cast<float*>(context.outputs[0].data) +
                box * down.bins * across.bins * channels;
    const auto find = [&](const BoxSide& side, int64_t bin, Shares& shares) {
      op_.find_shares(side, bin, shares);
      if (!op_.takes_maximum) merge_shares(shares);
    };
    for (int64_t row = 0; row < down.bins; ++row) {
      find(down, row, rows);
      for (int64_t column = 0; column < across.bins; ++column, to += channels) {
        find(across, column, columns);
        pool_bin(pixels, rows, columns, std::span(to, channels));
      }
    }
  }

  void pool_bin(const float* pixels, const Shares& rows, const Shares& columns,
                std::span<float> to) const {
    std::ranges::fill(to,
                      op_.takes_maximum && !rows.empty() && !columns.empty() ? -HUGE_VALF : 0.0F);
    for (const Share& row : rows) {
      for (const Share& column : columns) {
        const float* const from = pixels + (row.cell * shape_[2] + column.cell) * std::ssize(to);
        const auto weight = static_cast<float>(row.weight * column.weight);
        if (op_.takes_maximum) {
          for (size_t c = 0; c < to.size(); ++c) to[c] = std::max(to[c], from[c] * weight);
        } else {
          for (size_t c = 0; c < to.size(); ++c) to[c] += from[c] * weight;
        }
      }
    }
  }

  Op op_;
  DataType box_type_;
  DataType image_type_;
  BoundExtents shape_;
  BoundExtent boxes_;
};

}  // namespace

Offer match_regions(const Request& request) {
  const Node& node = request.node;
  if (node.inputs[0].dtype() != DataType::float32) return refuse_type(node.inputs[0]);
  if (node.op.as<RoiPool>() != nullptr)
    return match_node(request, "roi_pool", std::make_unique<RegionStep<RoiPool>>(node));
  return match_node(request, "roi_align", std::make_unique<RegionStep<RoiAlign>>(node));
}

}  // namespace fuselet::cpu
