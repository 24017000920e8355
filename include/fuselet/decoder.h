// Generating text, token by token, with a model that has a cache of keys and values.
#pragma once

#include <fuselet/fuselet.h>

namespace fuselet {

/// One sequence of tokens in an ONNX decoder, as optimum and ONNX Runtime GenAI export them. It
/// finds the model's `past` inputs and `present` outputs, keeps them in a cache of its own, and
/// makes the masks and positions. Use it from one thread at a time.
class FUSELET_API Decoder {
 public:
  /// `context` is the most tokens that it may hold, or 0 for no limit but the model's own. The
  /// cache grows as needed. It is float16 for a quantised model or under `fast_math`.
  explicit Decoder(const std::filesystem::path& path, std::int64_t context = 0,
                   const LoadOptions& options = {});
  Decoder(Decoder&&) noexcept;
  Decoder& operator=(Decoder&&) noexcept;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder();

  /// Appends at least one token, and returns the logits that follow the last. Those are valid until
  /// the next call. After an error, the decoder holds the same tokens as before.
  std::span<const float> feed(std::span<const std::int64_t> tokens);

  /// The tokens that it holds.
  [[nodiscard]] std::int64_t length() const;
  /// Forgets all but the first `length` tokens.
  void rewind(std::int64_t length);

  /// For the merged decoder of an encoder-decoder model: copies the encoder's output, which is
  /// [1, frames, features], and starts a new sequence.
  void set_encoder_output(const TensorView& output);

  // As those of a `Session`. A long prompt runs in chunks, and these describe the last.
  [[nodiscard]] std::vector<PlanStep> plan() const;
  [[nodiscard]] Preparation preparation() const;
  void set_profiling(bool on);
  void set_stop_condition(std::function<bool()> should_stop);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fuselet
