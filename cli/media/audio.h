// Turns a sound into the tensors that a model's input asks for.
#pragma once

#include "media/sound.h"
#include "tensor.h"

namespace fuselet::cli {

/// How samples become an input's values.
struct SoundOptions {
  /// The model's rate in hertz. By default it is what the model states, or else 16,000.
  int rate = 0;
  /// Whether each window gets a mean of 0 and a variance of 1.
  bool standardizes = false;
};

/// Cuts a sound into windows of the input's length. If that is open, there is one window.
class SoundWindows {
 public:
  SoundWindows(std::string file, TensorInfo input, const SoundOptions& options);

  /// The last one is padded with silence.
  Tensor next();
  bool has_more() { return reader_.has_more(); }
  /// Where the latest window starts.
  [[nodiscard]] double seconds() const { return static_cast<double>(start_) / rate_; }

 private:
  TensorInfo input_;
  int rate_;
  bool standardizes_;
  SoundReader reader_;
  std::int64_t start_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace fuselet::cli
