#include <fuselet/functions.h>
#include <fuselet/fuselet_c.h>
#include <fuselet/graph_builder.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>

#include "api/frame_geometry.h"
#include "kernels/dispatch.h"
#include "ops/layers/frame.h"
#include "support/allocations.h"
#include "support/errors.h"
#include "support/guards.h"
#include "support/random.h"
#include "support/tiers.h"

namespace fuselet {
namespace {

float fraction(test::Random& random, int least, int most) {
  return static_cast<float>(random.between(int64_t{least} * 16, int64_t{most} * 16)) / 16;
}

/// Each plane ends, or starts, at a page that cannot be read.
Frame random_frame(test::Random& random, std::deque<test::GuardedBytes>& planes) {
  Frame frame{static_cast<PixelFormat>(random.between(0, 8)), random.between(1, 40),
              random.between(1, 70)};
  frame.matrix = random.one_in(2) ? ColorMatrix::bt601 : ColorMatrix::bt709;
  frame.is_full_range = random.one_in(2);
  if (!random.one_in(4)) {
    frame.region = {fraction(random, -20, 50),
                    fraction(random, -20, 30),
                    fraction(random, 1, 90),
                    fraction(random, 1, 60),
                    random.one_in(2) ? fraction(random, -4, 4) : 0,
                    random.one_in(2)};
  }
  for (FramePlane& plane : frame.planes) plane.data = &frame;
  const PlacedFrame dense = place_frame(frame, {1, 1});
  for (size_t i = 0; i < 3; ++i)
    frame.planes[i].stride =
        static_cast<int64_t>(dense.geometry.strides[i]) + random.pick({0, 0, 1, 13});
  const PlacedFrame strided = place_frame(frame, {1, 1});
  for (size_t i = 0; i < 3 && !strided.planes[i].empty(); ++i) {
    using enum test::GuardedBytes::Fence;
    const test::GuardedBytes& bytes =
        planes.emplace_back(std::ssize(strided.planes[i]), random.one_in(4) ? before : after);
    for (std::byte& sample : bytes.bytes()) sample = static_cast<std::byte>(random.between(0, 255));
    frame.planes[i].data = bytes.data();
  }
  return frame;
}

TEST(Frames, EveryTierGivesTheBitsOfTheReferenceAndStaysWithinThePlanes) {
  std::vector<kernels::Kernels> tiers = test::emulated_tiers();
  for (const Tier tier : test::tested_tiers()) tiers.push_back(kernels::kernels_for(tier));
  for (uint64_t seed = 0; seed < 600; ++seed) {
    test::Random random(seed);
    std::deque<test::GuardedBytes> planes;
    const Frame frame = random_frame(random, planes);
    const size_t channels = random.one_in(4) ? 1 : 3;
    const SampleFrame op{
        random.between(1, 20),
        random.between(1, random.one_in(8) ? 300 : 30),
        random.one_in(2),
        channels == 3 && random.one_in(2),
        {1, 20, 200},
        std::vector(channels, 100.0F),
        std::vector(channels, 0.9F),
        random.pick({DataType::float32, DataType::float32, DataType::int8, DataType::uint8}),
        40};
    const PlacedFrame placed = place_frame(
        frame, {op.height, op.width, static_cast<Fit>(random.between(0, 2)), random.one_in(2)});
    const TensorType type = op.infer({})[0];
    std::vector<Array> inputs{{&type, reinterpret_cast<const std::byte*>(&placed.geometry)}};
    for (const std::span plane : placed.planes) inputs.push_back({&type, plane.data()});
    const test::GuardedBytes expected(type.bytes());
    op.reference(inputs, std::array{MutableArray{&type, expected.data()}});
    const FrameTarget target = op.target();
    const auto& [y, u, v] = placed.planes;
    for (const kernels::Kernels& tier : tiers) {
      const test::GuardedBytes actual(type.bytes());
      tier.sample_frame({&placed.geometry,
                         &target,
                         {y.data(), u.data(), v.data()},
                         {std::ssize(y), std::ssize(u), std::ssize(v)},
                         actual.data(),
                         0,
                         op.height});
      ASSERT_TRUE(std::ranges::equal(actual.bytes(), expected.bytes()) &&
                  actual.guards_are_intact())
          << tier.name << ", seed " << seed;
    }
  }
}

TEST(Frames, ANewRegionOrFormatNeedsNoPlanAndNoAllocation) {
  GraphBuilder builder;
  builder.output("y", builder.add(functions::Reduce{},
                                  {builder.input("x", {DataType::float32, {1, 3, 8, 8}})}));
  LoadOptions options{.threads = 1};
  options.frames["x"] = {.fit = Fit::stretch, .scaling = {{0}, {1}}};
  Session session = builder.build(options).session();
  const std::vector<uint8_t> bytes(4096, 128);
  Frame frame{PixelFormat::rgb, 20, 30, {{{bytes.data()}}}};
  const TensorView input{.frame = &frame};
  const auto sum = [&] { return *static_cast<const float*>(session.run({&input, 1})[0].data); };
  EXPECT_EQ(sum(), 128 * 192);
  frame = {PixelFormat::nv12,  16,  16, {{{bytes.data(), 32}}}, FrameRegion{-8, 0, 16, 16},
           ColorMatrix::bt601, true};
  EXPECT_EQ(test::allocations_during([&] { EXPECT_EQ(sum(), 128 * 96); }), 0);
  EXPECT_EQ(session.preparation().plans, 0);
}

TEST(Frames, AnInputWithStridesIsGathered) {
  GraphBuilder builder;
  builder.output("y", builder.add(functions::Reduce{.axes = {1}},
                                  {builder.input("x", {DataType::float32, {-1, 2}})}));
  Session session = builder.build().session();
  const std::array<float, 5> padded{1, 2, 100, 3, 4};
  const auto sums = [&](std::vector<int64_t> strides) {
    const TensorView input{.shape = {2, 2}, .data = padded.data(), .strides = std::move(strides)};
    const auto* y = static_cast<const float*>(session.run({&input, 1})[0].data);
    return std::pair(y[0], y[1]);
  };
  EXPECT_EQ(sums({12, 4}), std::pair(3.0F, 7.0F));
  EXPECT_EQ(sums({4, 12}), std::pair(4.0F, 6.0F));
  EXPECT_TRUE(test::fails_with("2 axes, but 1 strides", [&] { sums({12}); }));
}

TEST(Frames, CConvertsAFrameInADescriptor) {
  const int descriptor = memfd_create("frame", 0);
  const std::array<uint8_t, 9> bytes{0, 10, 20, 0, 0, 30, 40, 0, 0};
  ASSERT_EQ(write(descriptor, bytes.data(), bytes.size()), 9);
  fuselet_dma_buffer* buffer = nullptr;
  ASSERT_EQ(fuselet_dma_buffer_create(descriptor, &buffer), FUSELET_OK);
  close(descriptor);
  const std::array<int64_t, 2> shape{2, 2};
  const fuselet_tensor target{nullptr, FUSELET_UINT8, 2, shape.data(), nullptr};
  fuselet_from_frame* function = nullptr;
  ASSERT_EQ(fuselet_from_frame_create(&target, nullptr, nullptr, nullptr, &function), FUSELET_OK);
  const fuselet_region mirrored{0, 0, 2, 2, 0, 1};
  fuselet_frame frame{FUSELET_GREY, 2, 2, {{nullptr, 4, buffer, 1}}, &mirrored};
  std::array<uint8_t, 4> result{};
  EXPECT_EQ(fuselet_from_frame_run(function, &frame, result.data()), FUSELET_OK);
  EXPECT_EQ(result, (std::array<uint8_t, 4>{20, 10, 40, 30}));
  std::array<float, 6> matrix{};
  EXPECT_EQ(fuselet_frame_transform(&frame, 2, 2, FUSELET_STRETCH, matrix.data()), FUSELET_OK);
  EXPECT_EQ(matrix, (std::array<float, 6>{-1, 0, 2, 0, 1, 0}));
  frame.height = 3;
  EXPECT_EQ(fuselet_from_frame_run(function, &frame, result.data()), FUSELET_ERROR);
  EXPECT_NE(std::string(fuselet_error_message()).find("its buffer has only 9"), std::string::npos);
  fuselet_from_frame_free(function);
  fuselet_dma_buffer_free(buffer);
  EXPECT_EQ(fuselet_dma_buffer_create(-1, &buffer), FUSELET_ERROR);
}

}  // namespace
}  // namespace fuselet
