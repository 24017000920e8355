// The CPU backend's offers, one function for each family of operators.
#pragma once

#include "backends/cpu/cpu_backend.h"

namespace fuselet::cpu {

struct Request {
  const Node& node;
  const std::vector<bool>& taken;
  /// Outlives every step.
  const CpuTarget& target;
};

/// The nodes that a step runs, and the tensors that it reads. Each layer of a chain adds to these.
struct Coverage {
  std::vector<const Node*> nodes{};
  std::vector<Port> inputs{};
};

inline bool is_taken(const Request& request, const Node& node) {
  return request.taken.empty() || request.taken[node.index];
}

Offer match_layers(const Request& request);
Offer match_elementwise(const Request& request);
Offer match_row_reduction(const Request& request);
Offer match_typed_reduction(const Request& request);
Offer match_accumulate(const Request& request);
Offer match_find_extreme(const Request& request);
Offer match_detection(const Request& request);
Offer match_sample(const Request& request);
Offer match_frame(const Request& request);
Offer match_regions(const Request& request);
Offer match_quantized_lstm(const Request& request);
Offer match_find_true(const Request& request);

Offer match_quantized_softmax(const Request& request);
Offer match_dealt_fourier(const Request& request);
Offer match_long_fourier(const Request& request);
Offer match_fourier(const Request& request);
Offer match_recurrence(const Request& request);
Offer match_attention(const Request& request);
Offer match_rotary(const Request& request);
Offer match_append_tokens(const Request& request);
Offer match_block_gather(const Request& request);
Offer match_narrow_gather(const Request& request);
Offer match_range_parameters(const Request& request);
Offer match_distinct(const Request& request);
Offer match_top_k(const Request& request);
Offer match_suppression(const Request& request);
Offer match_image_resize(const Request& request);
Offer match_resize(const Request& request);
Offer match_strided_copy(const Request& request);
Offer match_gather(const Request& request);
Offer match_gather_elements(const Request& request);
Offer match_concat(const Request& request);
Offer match_join_list(const Request& request);
Offer match_pad(const Request& request);
Offer match_scatter(const Request& request);
Offer match_extent_list(const Request& request);
Offer match_iota(const Request& request);
Offer match_offsets(const Request& request);
Offer match_random(const Request& request);

/// A step for one node, which reads all of that node's inputs and writes all its outputs.
Match match_node(const Request& request, std::string_view kernel, std::unique_ptr<Step> step,
                 bool inputs_take_pitch = false, bool output_takes_pitch = false);

/// Whether one of its inputs is empty, which no kernel expects.
bool reads_nothing(const Node& node);

inline Refusal refuse_type(Value value) {
  return {text("there is no kernel for {} elements", value.dtype())};
}

inline int64_t element_size(Value value) { return static_cast<int64_t>(size_of(value.dtype())); }

}  // namespace fuselet::cpu
