// Single operations: validate, configure once, then run many times on your own buffers.
#pragma once

#include <fuselet/fuselet.h>
#include <fuselet/operations.h>

#include <initializer_list>

namespace fuselet {

/// Success, or why not.
struct [[nodiscard]] Status {
  /// Empty on success.
  std::string reason{};

  [[nodiscard]] bool ok() const { return reason.empty(); }
  explicit operator bool() const { return ok(); }
};

namespace functions {

struct Options {
  /// That of the result, for quantised inputs.
  Quantization output{};
  /// These four as in `LoadOptions`.
  std::string backend = "cpu";
  int threads = 0;
  bool strict = false;
  std::string device{};
};

/// Whether a `Function` can be made of the same arguments. It packs and compiles nothing.
FUSELET_API Status validate(const Operation& operation, const std::vector<Description>& inputs,
                            const Options& options = {});

/// An operation, configured for its inputs. Use it from one thread at a time.
class FUSELET_API Function {
 public:
  /// Throws `Error` with the reason that `validate` gives.
  Function(const Operation& operation, const std::vector<Description>& inputs,
           const Options& options = {});
  Function(Function&&) noexcept;
  Function& operator=(Function&&) noexcept;
  Function(const Function&) = delete;
  Function& operator=(const Function&) = delete;
  ~Function();

  [[nodiscard]] const Description& output() const;
  [[nodiscard]] std::vector<PlanStep> plan() const;

  /// Takes the inputs that are not constant, in their order. `output` must not overlap them. On the
  /// CPU this allocates nothing, unless a step falls back.
  void run(std::span<const void* const> inputs, void* output);
  void run(std::initializer_list<const void*> inputs, void* output) {
    run(std::span(inputs.begin(), inputs.size()), output);
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Turns frames into tensors in one pass. Use it from one thread at a time.
class FUSELET_API FromFrame {
 public:
  /// `target` describes the result. It may be one of a model's `inputs()`.
  explicit FromFrame(const TensorInfo& target, const FrameOptions& frame_options = {},
                     const Options& options = {});

  /// Writes the tensor, and returns the way from it back to the frame. After the first call, this
  /// allocates nothing on the CPU.
  FrameTransform run(const Frame& frame, void* output);

  [[nodiscard]] const TensorInfo& output() const { return model_.outputs()[0]; }
  [[nodiscard]] std::vector<PlanStep> plan() const { return session_.plan(); }

 private:
  Model model_;
  Session session_;
  Fit fit_;
  std::int64_t height_ = 0;
  std::int64_t width_ = 0;
};

}  // namespace functions
}  // namespace fuselet
