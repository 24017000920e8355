#include "backends/cpu/packing/late_pairs.h"

#include <cstring>

namespace fuselet::cpu {

LatePairs::LatePairs(const Request& request, Coverage& coverage)
    : kernels_(request.target.kernels) {
  const Values& inputs = request.node.inputs;
  for (const int operand : {0, 1}) {
    flips_[operand] = inputs[operand].dtype() == DataType::int8 ? 0x80 : 0;
    if (!inputs[3 + operand]) continue;
    zero_point_ports_[operand] = coverage.inputs.size();
    coverage.inputs.push_back({inputs[3 + operand]});
  }
  has_zero_point_per_column_ = inputs[4] && inputs[4].size() > 1;
}

void LatePairs::lay_out(int64_t depth, int64_t widest, ScratchLayout& scratch) {
  depth_ = depth;
  turned_ = scratch.add(widest * depth);
  widened_ = scratch.add(std::max(widest, most_rows) * words() * 4);
}

int LatePairs::zero_point(const Work& work, int operand, int64_t index) const {
  const std::optional<size_t> port = zero_point_ports_[operand];
  return (port ? std::to_integer<int>(work.operands[*port].data[index]) : 0) ^ flips_[operand];
}

void LatePairs::pack(const Work& work, const Panel& panel, const std::byte* from,
                     int64_t depth_stride, int64_t column_stride, std::byte* to,
                     std::byte* bias) const {
  if (depth_stride != 1) {
    kernels_.transpose_bytes(
        {from, depth_stride, work.scratch + turned_, depth_, depth_, panel.channels});
    from = work.scratch + turned_;
    column_stride = depth_;
  }
  const int64_t stride = words() * 4;
  const auto input_zero_point = static_cast<uint32_t>(zero_point(work, 0, 0));
  for (int64_t column = 0; column < panel.channels; ++column) {
    std::byte* const widened = work.scratch + widened_ + column * stride;
    // An odd depth leaves half a word, which must cancel whatever the input has there.
    std::memset(widened + stride - 2, 0, 2);
    const kernels::ByteFormat format{
        flips_[1],
        zero_point(work, 1, has_zero_point_per_column_ ? panel.first_channel + column : 0)};
    const int32_t sum =
        kernels_.pairs.convert(from + column * column_stride, depth_, format, widened);
    reinterpret_cast<uint32_t*>(bias)[column] -= input_zero_point * static_cast<uint32_t>(sum);
  }
  panel.pack(kernels_, work.scratch + widened_, stride, words(), to);
  panel.arrange(kernels_.pairs, 1, words(), to);
}

void LatePairs::stage(const Work& work, kernels::Gemm& gemm) const {
  kernels_.pairs.stage(
      {gemm.input, gemm.row_stride, work.scratch + widened_, words() * 4, gemm.rows, depth_},
      flips_[0]);
  gemm.input = work.scratch + widened_;
  gemm.row_stride = words() * 4;
  gemm.depth = words();
}

}  // namespace fuselet::cpu
