#include "ops/detection/suppression.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace fuselet {
namespace {

constexpr float far = std::numeric_limits<float>::infinity();

struct Waiting {
  float score;
  int32_t index;
  /// How many of the boxes that stay its score already accounts for.
  uint32_t compared;

  bool operator<(const Waiting& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }
};

float area(const Box& box) {
  return std::max(box.bottom - box.top, 0.0F) * std::max(box.right - box.left, 0.0F);
}

}  // namespace

float overlap(const Box& a, const Box& b) {
  const float shared = area({std::max(a.top, b.top), std::max(a.left, b.left),
                             std::min(a.bottom, b.bottom), std::min(a.right, b.right)});
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

int64_t suppression_bytes(int64_t count, const Suppression& rule) {
  return count * int64_t{sizeof(Waiting)} +
         std::clamp<int64_t>(rule.limit, 0, count) * int64_t{sizeof(Candidate) + sizeof(Box)};
}

std::pmr::vector<Candidate> suppress(std::span<const float> scores,
                                     FunctionRef<Box(int32_t)> box_of, const Suppression& rule,
                                     std::pmr::memory_resource* memory) {
  std::pmr::vector<Waiting> heap(memory);
  heap.reserve(scores.size());
  const float least = rule.min_score;
  const auto consider = [&](size_t i) {
    if (scores[i] >= least) heap.push_back({scores[i], static_cast<int32_t>(i), 0});
  };
  // Most scores fail, which vector instructions find for a whole block.
  using Four [[gnu::vector_size(16)]] = float;
  size_t first = 0;
  for (; first + 16 <= scores.size(); first += 16) {
    std::array<Four, 4> block;
    std::memcpy(block.data(), &scores[first], sizeof block);
    // Each score has its own bit.
    auto bits = (block[0] >= least) & 1;
    for (int i = 1; i < 4; ++i) bits |= (block[i] >= least) & (1 << 4 * i);
    for (unsigned left = bits[0] | bits[1] << 1 | bits[2] << 2 | bits[3] << 3; left != 0;
         left &= left - 1)
      consider(first + std::countr_zero(left));
  }
  for (; first < scores.size(); ++first) consider(first);
  std::make_heap(heap.begin(), heap.end());
  std::pmr::vector<Candidate> kept(memory);
  std::pmr::vector<Box> boxes(memory);
  kept.reserve(std::clamp<int64_t>(rule.limit, 0, std::ssize(heap)));
  boxes.reserve(kept.capacity());
  while (!heap.empty() && std::ssize(kept) < rule.limit) {
    std::pop_heap(heap.begin(), heap.end());
    const Waiting next = heap.back();
    heap.pop_back();
    const Box box = box_of(next.index);
    float score = next.score;
    bool passes = true;
    for (size_t other = boxes.size(); passes && other-- > next.compared;) {
      const Box& rival = boxes[other];
      // Most pairs lie apart, which this finds with one branch.
      const int gaps = int{box.top > rival.bottom} + int{rival.top > box.bottom} +
                       int{box.left > rival.right} + int{rival.left > box.right};
      if (gaps > 0 && rule.max_overlap >= 0) continue;
      const float shared = overlap(box, rival);
      if (rule.sigma > 0) score *= std::exp(-0.5F / rule.sigma * shared * shared);
      const bool covered = shared > rule.max_overlap;
      if (covered) score *= rule.overlapped == Overlapped::scaled ? 1 - shared : 0;
      passes = !(covered && rule.overlapped == Overlapped::dropped) && score >= rule.min_score;
    }
    if (passes && score == next.score) {
      kept.push_back({score, next.index});
      boxes.push_back(box);
    } else if (passes) {
      heap.push_back({score, next.index, static_cast<uint32_t>(boxes.size())});
      std::push_heap(heap.begin(), heap.end());
    }
  }
  return kept;
}

Types NonMaxSuppression::infer(const Values& inputs) const {
  const Value boxes = inputs[0];
  const Value scores = inputs[1];
  require(
      scores.dtype() == DataType::float32 && scores.rank() == 3 && scores.extent(2) <= INT32_MAX,
      "the scores {} must be float32 [batch, classes, boxes]", scores);
  const Extents shape{scores.extent(0), scores.extent(2), 4};
  require(boxes.dtype() == DataType::float32 && boxes.shape() == shape,
          "the boxes {} must be float32{}", boxes, shape);
  const Extent room = product(scores.shape(), 0, 2) * std::clamp<Extent>(rule.limit, 0, shape[1]);
  return {{DataType::int64}, {DataType::int64, {room, 3}}, {DataType::float32, {room}}};
}

void NonMaxSuppression::reference(Inputs inputs, Outputs outputs) const {
  const Shape& shape = inputs[1].shape();
  const int64_t count = shape[2];
  Ints places;
  std::vector<double> scores;
  for (int64_t list = 0; count > 0 && list < shape[0] * shape[1]; ++list) {
    const int64_t image = list / shape[1];
    const auto box_of = [&](int32_t index) {
      return box_between(inputs[0].as<float>() + (image * count + index) * 4);
    };
    for (const auto [score, index] :
         suppress(std::span(inputs[1].as<float>() + list * count, count), box_of, rule)) {
      places.insert(places.end(), {image, list % shape[1], index});
      scores.push_back(score);
    }
  }
  outputs[0].write(Ints{std::ssize(scores)});
  places.resize(outputs[1].size());
  scores.resize(outputs[2].size());
  outputs[1].write(places);
  outputs[2].write(scores);
}

Types ClassSuppression::infer(const Values& inputs) {
  const Value scores = inputs[0];
  require(scores.dtype() == DataType::float32 && scores.rank() == 2 && scores.size() <= INT32_MAX,
          "the scores {} must be float32 [boxes, classes]", scores);
  const TensorType boxes{DataType::float32, {scores.extent(0), scores.extent(1), 4}};
  require(inputs[1].type() == boxes, "the boxes {} must be {}", inputs[1], boxes);
  require(inputs[2].shape() == Shape{scores.extent(0)},
          "{} must name the image of each of {} boxes", inputs[2], scores.extent(0));
  return {
      {DataType::int64}, {DataType::int64, {scores.size()}}, {DataType::float32, {scores.size()}}};
}

void ClassSuppression::reference(Inputs inputs, Outputs outputs) const {
  const int64_t classes = inputs[0].shape()[1];
  const Ints images = inputs[2].read<int64_t>();
  std::vector<Candidate> all;
  for (int64_t first = 0, end = 0; first < std::ssize(images); first = end) {
    while (end < std::ssize(images) && images[end] == images[first]) ++end;
    std::vector<Candidate> kept;
    std::vector<float> scores(end - first);
    for (int64_t label = 1; label < classes; ++label) {
      const auto place = [&](int64_t i) {
        return static_cast<int32_t>((first + i) * classes + label);
      };
      for (int64_t i = 0; i < end - first; ++i) scores[i] = inputs[0].as<float>()[place(i)];
      const auto box_of = [&](int32_t i) {
        const float* at = inputs[1].as<float>() + int64_t{place(i)} * 4;
        return Box{at[0], at[1], at[2], at[3]};
      };
      for (const auto [score, i] : suppress(scores, box_of, rule))
        kept.push_back({score, place(i)});
    }
    std::ranges::stable_sort(kept, std::greater(), &Candidate::score);
    kept.resize(std::min<int64_t>(std::ssize(kept), rule.limit));
    std::ranges::stable_sort(kept, {}, [&](const Candidate& one) { return one.index % classes; });
    all.insert(all.end(), kept.begin(), kept.end());
  }
  outputs[0].write(Ints{std::ssize(all)});
  all.resize(outputs[1].size());
  std::ranges::transform(all, outputs[1].as<int64_t>(), &Candidate::index);
  std::ranges::transform(all, outputs[2].as<float>(), &Candidate::score);
}

float just_above(double bound) {
  // A run takes denormals as zero.
  const float next = std::nextafter(static_cast<float>(bound), far);
  if (std::fpclassify(next) != FP_SUBNORMAL) return next;
  return next > 0 ? std::numeric_limits<float>::min() : 0;
}

float just_below(double bound) { return -just_above(-bound); }

}  // namespace fuselet
