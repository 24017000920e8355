// The last stage of a single-shot detector: from offsets and class scores at each anchor to boxes.
#pragma once

#include <array>

#include "ops/detection/suppression.h"

namespace fuselet {

/// The inputs are
///   offsets [batch, anchors, 4 or more]: y, x, log height and log width, relative to the anchor;
///   anchors [anchors, 4]: the centre's y and x, height and width;
///   scores [batch, anchors, classes], perhaps after a column for the background, as bytes or
///   float32.

///
/// The outputs are corners [batch, room, 4], classes [batch, room], scores [batch, room] and counts
/// [batch], where the room is `rule.limit * classes_per_box` and ends in zeros. All tensors but the
/// scores are float32.
struct Detect {
  static constexpr std::string_view name = "Detect";

  struct Scores {
    int64_t classes = 0;
    /// A stored score q stands for `(q - zero_point) * scale`.
    float scale = 1;
    float zero_point = 0;

    [[nodiscard]] float real(float stored) const { return (stored - zero_point) * scale; }
  };

  Scores scores{};
  /// What the four offsets are divided by.
  std::array<float, 4> divisors{};
  Suppression rule{};
  /// If 0, boxes suppress each other whatever their class, and each that stays is listed with its
  /// `classes_per_box` best classes. Otherwise they do so within a class, and this many stay in it
  /// at most.
  int64_t boxes_per_class = 0;
  int64_t classes_per_box = 1;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;

  /// The box that an anchor's four offsets describe.
  [[nodiscard]] Box decode(const float* offsets, const float* anchor) const;
};

/// A class at an anchor. Better ones are greater: by score, then by the earlier class and anchor.
struct Finding {
  float score;
  int32_t label;
  int32_t anchor;

  bool operator<(const Finding& other) const {
    return std::tie(score, other.label, other.anchor) < std::tie(other.score, label, anchor);
  }
};

}  // namespace fuselet
