#include "api/frame_inputs.h"

#include <sys/stat.h>
#include <algorithm>
#include <cmath>
#include <utility>

#include "api/frame_geometry.h"
#include "api/state.h"
#include "ops/layers/frame.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/quantization/quantize.h"

namespace fuselet {
namespace {

std::vector<float> for_each_channel(std::vector<float> values, float usual, int64_t channels,
                                    std::string_view what) {
  if (values.size() <= 1) values.resize(channels, values.empty() ? usual : float{values[0]});
  require(std::ssize(values) == channels, "the {} has {} values, but the tensor has {} channels",
          what, values.size(), channels);
  require(std::ranges::all_of(values, [](float value) { return std::isfinite(value); }),
          "the {} must be finite", what);
  return values;
}

/// The step makes float32 or, where one scale serves, bytes.
SampleFrame sampling_for(const TensorInfo& input, const FrameOptions& options) {
  const PictureAxes axes(input, options);
  require(is_float(input.dtype) || is_integer(input.dtype), "a frame cannot become {}",
          input.dtype);
  const InputScaling& given = options.scaling;
  const std::vector<float>& mean = given.mean.empty() ? input.scaling.mean : given.mean;
  const std::vector<float>& deviation =
      given.deviation.empty() ? input.scaling.deviation : given.deviation;
  const auto& [scales, zero_points, axis] = input.quantization;
  const bool is_real = is_float(input.dtype) || !scales.empty();
  const bool takes_pixels = is_8_bit(input.dtype) && mean.empty() && deviation.empty();
  SampleFrame op{.height = axes.height,
                 .width = axes.width,
                 .is_planar = axes.is_planar,
                 .is_bgr = (options.bgr || input.is_bgr) && axes.channels == 3,
                 .fill = {options.fill.begin(), options.fill.end()},
                 .mean = for_each_channel(mean, 0, axes.channels, "mean"),
                 .gain = for_each_channel(deviation, is_real && !takes_pixels ? 255 : 1,
                                          axes.channels, "deviation")};
  const bool to_bytes = takes_pixels || (is_8_bit(input.dtype) && scales.size() <= 1);
  const bool quantizes = to_bytes && !takes_pixels && !scales.empty();
  for (float& gain : op.gain) {
    gain = 1 / (gain * (quantizes ? scales[0] : 1));
    require(std::isfinite(gain), "the deviation must not be 0");
  }
  if (to_bytes) op.dtype = input.dtype;
  if (quantizes) op.zero_point = zero_points[0];
  if (takes_pixels && input.dtype == DataType::int8) op.zero_point = -128;
  return op;
}

Value as_input(Value sampled, const TensorType& type) {
  Value x = reshape(sampled, type.shape);
  if (x.dtype() != type.dtype && !type.quantization.scales.empty()) {
    x = quantize(x, type.dtype, type.quantization);
  } else if (x.dtype() != type.dtype) {
    x = cast(is_integer(type.dtype) ? compute(ScalarOp::round, {x}) : x, type.dtype);
  }
  return reinterpret(x, type);
}

void take_frame(EntryPoint& entry, Function& function, size_t position,
                const FrameOptions& options) {
  TensorInfo& input = entry.inputs[position];
  const SampleFrame op = sampling_for(input, options);
  std::ranges::replace(input.shape, -1, 1);
  input.dynamic_axes.clear();
  const TensorType type{input.dtype, input.shape, input.quantization};
  type.validate();
  Statement statement{.label = text("{} (FromFrame)", input.name),
                      .outputs = {function.inputs[position]}};
  statement.action = [op, type](Graph& /*graph*/, const Values& operands) {
    return Values{as_input(emit(op, operands), type)};
  };
  for (int operand = 0; operand < 4; ++operand) {
    statement.inputs.push_back(static_cast<LocalId>(function.locals.size()));
    function.locals.emplace_back();
  }
  function.inputs[position] = statement.inputs[0];
  function.inputs.insert(function.inputs.begin() + static_cast<ptrdiff_t>(entry.argument_count()),
                         statement.inputs.begin() + 1, statement.inputs.end());
  function.statements.insert(function.statements.begin(), std::move(statement));
  entry.frames.push_back({position, op.height, op.width, options.fit, options.antialias});
}

}  // namespace

PictureAxes::PictureAxes(const TensorInfo& tensor, const FrameOptions& options) {
  Shape shape = tensor.shape;
  // A batch, or any other leading axis, holds one picture.
  while (shape.size() > 3 && std::abs(shape[0]) == 1) shape.erase(shape.begin());
  if (shape.size() == 2)
    shape.insert(options.channels_first == false ? shape.end() : shape.begin(), 1);
  const auto holds_channels = [&](size_t axis) {
    return shape.size() == 3 && (shape[axis] == 1 || shape[axis] == 3);
  };
  require(options.channels_first || !holds_channels(0) || !holds_channels(2),
          "{} could have its channels first or last, so set channels_first", tensor.shape);
  is_planar = options.channels_first.value_or(holds_channels(0));
  require(holds_channels(is_planar ? 0 : 2), "{} is not one picture of 1 or 3 channels",
          tensor.shape);
  channels = shape[is_planar ? 0 : 2];
  height = shape[is_planar ? 1 : 0];
  width = shape[is_planar ? 2 : 1];
  require(height > 0 && width > 0,
          "{} needs a height and a width; input_shapes can give them to a model", tensor.shape);
}

void take_frames(Module& module, const std::map<std::string, FrameOptions>& frames) {
  for (const auto& [name, options] : frames) {
    bool is_found = false;
    for (EntryPoint& entry : module.entry_points) {
      const auto input = std::ranges::find(entry.inputs, name, &TensorInfo::name);
      if (input == entry.inputs.end()) continue;
      is_found = true;
      // Signatures may share a function.
      Function function = module.functions[entry.function];
      take_frame(entry, function, input - entry.inputs.begin(), options);
      entry.function = module.functions.size();
      module.functions.push_back(std::move(function));
    }
    if (!is_found) position_of(name, module.entry_points[0].inputs, "input");
  }
}

void FrameArguments::bind(const EntryPoint& entry, size_t index, const Frame* frame,
                          std::span<Slot> arguments, const DeviceBackend* device) {
  // A camera has a few buffers, and uses them in turn.
  constexpr size_t most_imports = 64;
  if (imports_.size() > most_imports) imports_.clear();
  static const TensorType geometry_type{DataType::float32, {geometry_floats}};
  // It stands for a plane that the format lacks, so that one plan serves all formats.
  static constexpr std::array<std::byte, 4> no_plane{};
  const EntryPoint::FrameInput& input = entry.frames[index];
  PlacedFrame placed;
  if (frame != nullptr)
    placed = place_frame(*frame, {input.height, input.width, input.fit, input.antialias});
  geometry_ = placed.geometry;
  arguments[input.position] = {
      &geometry_type, frame != nullptr ? reinterpret_cast<const std::byte*>(&geometry_) : nullptr};
  for (size_t i = 0; i < planes_.size(); ++i) {
    const std::span bytes =
        placed.planes[i].empty() ? std::span(no_plane).first(2 + i) : placed.planes[i];
    planes_[i].dtype = DataType::uint8;
    planes_[i].shape.assign(1, std::ssize(bytes));
    arguments[entry.inputs.size() + 3 * index + i] = {
        &planes_[i], frame != nullptr ? bytes.data() : nullptr, nullptr, 1};
    const DmaBuffer* buffer = placed.planes[i].empty() ? nullptr : frame->planes[i].buffer;
    if (buffer != nullptr && device != nullptr)
      arguments[entry.inputs.size() + 3 * index + i].resident = {imported(*buffer, *device),
                                                                 bytes.data() - buffer->data()};
    if (buffer == nullptr || std::ranges::count(buffers_, buffer) > 0) continue;
    buffer->begin_reading();
    buffers_[i] = buffer;
  }
}

const DeviceMemory* FrameArguments::imported(const DmaBuffer& buffer, const DeviceBackend& device) {
  // Before Linux 5.3, all dma-bufs had one inode, whose size was 0.
  struct stat status{};
  if (fstat(buffer.descriptor(), &status) != 0 || status.st_size == 0) return nullptr;
  const auto [found, is_new] = imports_.try_emplace(status.st_ino);
  if (is_new)
    found->second = device.import_dma_buf(buffer.descriptor(), static_cast<int64_t>(buffer.size()));
  return found->second.get();
}

void FrameArguments::release() noexcept {
  for (const DmaBuffer*& buffer : buffers_) {
    if (buffer != nullptr) std::exchange(buffer, nullptr)->end_reading();
  }
}

}  // namespace fuselet
