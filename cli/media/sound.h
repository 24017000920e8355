// Files of sound, which libsndfile decodes and libsoxr resamples.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace fuselet::cli {

/// Whether the file begins as WAV, AIFF, FLAC, Ogg or MP3 does.
bool is_sound(std::string_view file);

/// Gives a file's samples a few at a time, from -1 to 1, with the channels averaged.
class SoundReader {
 public:
  SoundReader(std::string file, int rate);
  SoundReader(const SoundReader&) = delete;
  SoundReader& operator=(const SoundReader&) = delete;
  ~SoundReader();

  /// Fewer than `count` only at the end.
  std::vector<float> read(std::size_t count);
  bool has_more();

 private:
  struct Decoder;

  void decode_up_to(std::size_t count);

  std::unique_ptr<Decoder> decoder_;
  std::vector<float> ready_;
};

}  // namespace fuselet::cli
