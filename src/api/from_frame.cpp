// `FromFrame` is a model that takes a frame, and gives its input back.
#include <fuselet/functions.h>

#include "api/frame_inputs.h"
#include "api/options.h"
#include "api/state.h"

namespace fuselet::functions {
namespace {

Model converting_model(TensorInfo target, const FrameOptions& frame_options,
                       const Options& given) try {
  const LoadOptions options{given.backend, given.threads, given.strict, false, given.device};
  const auto budget = std::make_shared<Budget>(options.limits);
  const BudgetScope scope(budget);
  target.name = "frame";
  Module module{{{.locals = {{target.name}}, .inputs = {0}, .outputs = {0}}},
                {{.inputs = {target}, .outputs = {target}}}};
  take_frames(module, {{target.name, frame_options}});
  return Model(std::make_shared<const Model::State>(std::move(module), plan_options(options),
                                                    thread_count(options)));
} catch (const Error& error) {
  fail("FromFrame: {}", error.what());
} catch (const std::bad_alloc&) {
  fail("FromFrame: out of memory");
}

}  // namespace

FromFrame::FromFrame(const TensorInfo& target, const FrameOptions& frame_options,
                     const Options& options)
    : model_(converting_model(target, frame_options, options)),
      session_(model_.session()),
      fit_(frame_options.fit) {
  const PictureAxes axes(target, frame_options);
  height_ = axes.height;
  width_ = axes.width;
}

FrameTransform FromFrame::run(const Frame& frame, void* output) {
  require(output != nullptr, "the output is null");
  const TensorView input{.frame = &frame};
  const TensorInfo& target = this->output();
  const OutputBuffer buffer{.data = output,
                            .bytes = static_cast<size_t>(byte_count(target.dtype, target.shape))};
  session_.run({&input, 1}, {&buffer, 1});
  return frame_transform(frame, height_, width_, fit_);
}

}  // namespace fuselet::functions
