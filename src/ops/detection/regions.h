// Pooling over boxes that are data. Both operators take (x, boxes, images): x is [batch, height,
// width, channels], a box is (left, top, right, bottom), and `images` has each box's index in the
// batch. They give [boxes, height, width, channels].
#pragma once

#include <array>

#include "graph/graph.h"

namespace fuselet {

/// The grid that a box is cut into.
struct Bins {
  int64_t height = 1;
  int64_t width = 1;
  /// From a box's coordinates to cells.
  double scale = 1;
};

/// A cell of one axis, with its share in a bin.
struct Share {
  int64_t cell;
  double weight;
};
using Shares = std::pmr::vector<Share>;

/// A box along one axis of an image, in cells.
struct BoxSide {
  /// Throws if the box's coordinates are far out of range.
  BoxSide(int64_t index, std::span<const double, 4> box, const Bins& bins, int along,
          int64_t cells);

  /// 0 for down, and 1 for across.
  int axis;
  float start;
  float end;
  int64_t bins;
  int64_t extent;
};

/// No bin has more along an axis of this extent.
int64_t most_shares(int64_t extent);

// Both operators are separable: `find_shares` gives the cells of one bin along one axis.

/// Each bin is the mean of evenly spread bilinear samples.
struct RoiAlign {
  static constexpr std::string_view name = "RoiAlign";
  Bins bins{};
  /// Down and across a bin. 0 takes one for each cell that the bin spans.
  std::array<int64_t, 2> samples{};
  /// Whether cells have their centres at halves. If not, a box spans at least one cell.
  bool half_pixel = true;
  /// Takes the greatest of all the samples' weighted cells instead.
  bool takes_maximum = false;

  [[nodiscard]] Types infer(const Values& inputs) const;
  void find_shares(const BoxSide& side, int64_t bin, Shares& shares) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

/// Each bin is the greatest of the whole cells that it touches, or 0 if there are none.
struct RoiPool {
  static constexpr std::string_view name = "RoiPool";
  static constexpr bool takes_maximum = true;
  Bins bins{};

  static void find_shares(const BoxSide& side, int64_t bin, Shares& shares);

  [[nodiscard]] Types infer(const Values& inputs) const;
  void reference(Inputs inputs, Outputs outputs) const;
};

}  // namespace fuselet
