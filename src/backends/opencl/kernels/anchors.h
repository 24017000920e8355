// The loops of each kind of kernel. Each function writes them, and returns the kernel's name. An
// anchor with several phases has a kernel for each, and `writer.group.phase` says which is wanted.
// A `fault` says why no kernel can take a node, or is empty.
#pragma once

#include "backends/opencl/code/folding.h"

namespace fuselet::opencl {

/// The work-item's number among `items`. The rest of the last group ends here.
Index item_among(Writer& writer, Extent items);

std::string write_frame(Writer& writer);

/// Each work-item computes a few elements by itself.
std::string write_map(Writer& writer);
/// Writes only the fresh tokens of an `AppendTokens`.
std::string write_append(Writer& writer);

/// Whether a pool or a depthwise convolution does best with a few whole windows for each work-item.
bool takes_whole_windows(const Node& node, const Folding& folding, const Target& target);
std::string write_windows(Writer& writer, const Folding& folding);

/// Work-items share out the terms. A fold of several parts has two phases.
int64_t parts_of_fold(const Node& node, const Folding& folding, const Target& target);
std::string write_fold(Writer& writer, const Folding& folding);

/// `Softmax`, `QuantizedSoftmax`, `Standardize` and `RmsNormalize`.
std::string write_rows(Writer& writer);
/// Sets `writer.moments`. The work-item has the place `local` in a group of `size`.
void find_moments(Writer& writer, const Index& local, int64_t size);

/// For a product that is no depthwise convolution.
ProductShape product_shape(const Node& node, const Fusion& fusion, const Target& target);
std::string write_product(Writer& writer, const Tiling& tiling);
std::string write_matrix_product(Writer& writer, const Tiling& tiling);

std::string attention_fault(const Node& node, const Target& target);
std::string write_attention(Writer& writer);
bool suits_matrix_attention(const Node& node, const Target& target);
std::string write_matrix_attention(Writer& writer);

std::string scan_fault(const Node& node, const Target& target);
std::string write_scan(Writer& writer);

std::string write_accumulate(Writer& writer);

std::string top_k_fault(const Node& node, const Target& target);
std::string write_top_k(Writer& writer);

inline constexpr int scatter_phases = 3;
std::string write_scatter(Writer& writer);

inline constexpr int suppression_phases = 2;
inline constexpr int detection_phases = 3;
/// For either of these two.
std::string suppression_fault(const Node& node, const Target& target);
std::string write_suppression(Writer& writer);
std::string write_detection(Writer& writer);

}  // namespace fuselet::opencl
