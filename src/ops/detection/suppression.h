// Non-maximum suppression: of boxes that overlap, only the one with the best score stays.
#pragma once

#include <algorithm>
#include <limits>

#include "base/function_ref.h"
#include "graph/graph.h"

namespace fuselet {

struct Box {
  float top = 0;
  float left = 0;
  float bottom = 0;
  float right = 0;
};

/// From four floats, which are any two opposite corners.
inline Box box_between(const float* at) {
  return {std::min(at[0], at[2]), std::min(at[1], at[3]), std::max(at[0], at[2]),
          std::max(at[1], at[3])};
}

/// The area of the intersection over that of the union, or 0 if either box is empty.
float overlap(const Box& a, const Box& b);

/// What an overlap that does not pass does to a box.
enum class Overlapped : uint8_t {
  dropped,
  zeroed,  ///< Its score becomes 0, which may still pass.
  scaled,  ///< Its score is multiplied by 1 - overlap.
};

struct Suppression {
  /// The most boxes that stay.
  int64_t limit = 0;
  /// A score that equals `min_score`, and an overlap that equals `max_overlap`, still pass.
  float min_score = -std::numeric_limits<float>::infinity();
  float max_overlap = 0;
  /// If positive, an overlap that passes multiplies the score by exp(-overlap^2 / (2 * sigma)).
  float sigma = 0;
  Overlapped overlapped = Overlapped::dropped;
};

struct Candidate {
  float score = 0;
  int32_t index = 0;
};

/// The boxes that stay, best first. Of equal scores, the earlier wins. Only the boxes that are
/// looked at are asked for.
std::pmr::vector<Candidate> suppress(
    std::span<const float> scores, FunctionRef<Box(int32_t)> box_of, const Suppression& rule,
    std::pmr::memory_resource* memory = std::pmr::get_default_resource());
/// The most that `suppress` takes from its memory, for so many scores.
int64_t suppression_bytes(int64_t count, const Suppression& rule);

/// Float32 boxes [batch, count, 4], each any two opposite corners, and scores [batch, classes,
/// count]. Suppresses within each image and class. The outputs are how many boxes stay in all
/// (int64), their image, class and index (int64 [room, 3]), and their scores [room]. The room that
/// they leave holds zeros.
struct NonMaxSuppression {
  static constexpr std::string_view name = "NonMaxSuppression";
  static constexpr size_t output_count = 3;
  Suppression rule{};

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Float32 scores [count, classes], boxes [count, classes, 4] of each class's own, and the image of
/// each, where one image's come together. Suppresses within each image and class, but for class 0,
/// which is the background. Each image then keeps its `rule.limit` best, ordered by class. The
/// outputs are how many stay in all, their flat positions in the scores (both int64), and their
/// scores, with room for all.
struct ClassSuppression {
  static constexpr std::string_view name = "ClassSuppression";
  static constexpr size_t output_count = 3;
  Suppression rule{};

  [[nodiscard]] static Types infer(const Values& inputs);
  void reference(Inputs inputs, Outputs outputs) const;
};

/// The next float32 in a direction, which turns a strict bound into one of `Suppression`.
float just_above(double bound);
float just_below(double bound);

}  // namespace fuselet
