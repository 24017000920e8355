#include "media/sound.h"

#include <fmt/format.h>
#include <fuselet/error.h>

#include <algorithm>
#include <numeric>

#include "files.h"
#include "media/bytes.h"
#include "terminal.h"

#ifdef FUSELET_READS_SOUND
#include <sndfile.h>
#include <soxr.h>

#include "media/memory_file.h"
#endif

namespace fuselet::cli {

bool is_sound(std::string_view file) {
  const std::string_view kind = file.substr(std::min<std::size_t>(file.size(), 8), 4);
  // A frame of MP3 starts with eleven set bits, and then names its version and layer 3.
  const bool is_mp3 = (Bytes{file, true}.number(0, 2) & 0xffe6) == 0xffe2;
  return kind == "WAVE" || kind == "AIFF" || kind == "AIFC" || file.starts_with("fLaC") ||
         file.starts_with("OggS") || file.starts_with("ID3") || is_mp3;
}

#ifdef FUSELET_READS_SOUND

struct SoundReader::Decoder {
  Decoder(std::string bytes, int rate) : file(std::move(bytes)) {
    // libsndfile would take a WAV file that is cut off as a shorter sound. A program that writes to
    // a pipe cannot fill in the size afterwards, so it states a huge one.
    const std::uint64_t stated = Bytes{file, file.starts_with("RIFX")}.number(4, 4);
    if (file.starts_with("RIF") && stated < 0x7ff00000 && stated + 7 > file.size() &&
        stated != file.size())
      throw Error("the WAV file is cut off");
    SF_VIRTUAL_IO calls{MemoryFile::size<sf_count_t>,
                        [](sf_count_t offset, int from, void* self) {
                          return MemoryFile::seek<sf_count_t>(self, offset, from);
                        },
                        [](void* to, sf_count_t count, void* self) {
                          return MemoryFile::read<sf_count_t>(self, to, count);
                        },
                        nullptr,
                        [](void* self) { return MemoryFile::seek<sf_count_t>(self, 0, SEEK_CUR); }};
    sound.reset(sf_open_virtual(&calls, SFM_READ, &info, &source));
    if (!sound)
      throw Error(fmt::format("the sound is damaged, or compressed in an unknown way: {}",
                              sf_strerror(nullptr)));
    if (info.samplerate < 1000 || info.samplerate > 1'000'000)
      throw Error(
          fmt::format("a rate of {} Hz is outside the limits of 1 kHz to 1 MHz", info.samplerate));
    if (info.samplerate == rate) return;
    note_once(fmt::format("resampling from {} Hz to {} Hz; --rate sets the model's rate",
                          info.samplerate, rate));
    resampler.reset(soxr_create(info.samplerate, rate, 1, nullptr, nullptr, nullptr, nullptr));
    if (!resampler) throw std::bad_alloc();
    ratio = static_cast<double>(rate) / info.samplerate;
  }

  /// Empty at the end.
  std::vector<float> decode() {
    constexpr sf_count_t chunk = 4096;
    std::vector<float> samples(chunk * info.channels);
    const sf_count_t count = sf_readf_float(sound.get(), samples.data(), chunk);
    if (sf_error(sound.get()) != SF_ERR_NO_ERROR)
      throw Error(fmt::format("the sound is damaged: {}", sf_strerror(sound.get())));
    decoded += count;
    const bool knows_length =
        (info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_FLAC && info.frames != SF_COUNT_MAX;
    if (count == 0 && knows_length && decoded < info.frames) throw Error("the sound is cut off");
    if (decoded == 0) throw Error("the sound has no samples");
    for (sf_count_t i = 0; i < count; ++i) {
      const auto first = samples.begin() + i * info.channels;
      samples[i] =
          static_cast<float>(std::accumulate(first, first + info.channels, 0.0) / info.channels);
    }
    samples.resize(count);
    return samples;
  }

  /// Returns false at the end.
  bool append_to(std::vector<float>& ready) {
    const std::vector<float> samples = decode();
    if (!resampler) {
      ready.insert(ready.end(), samples.begin(), samples.end());
      return !samples.empty();
    }
    std::vector<float> resampled(static_cast<std::size_t>(ratio * 8192) + 1);
    std::size_t count = 0;
    // A null input asks for what the filter still holds.
    if (const char* error =
            soxr_process(resampler.get(), samples.empty() ? nullptr : samples.data(),
                         samples.size(), nullptr, resampled.data(), resampled.size(), &count))
      throw Error(error);
    ready.insert(ready.end(), resampled.data(), resampled.data() + count);
    return !samples.empty() || count > 0;
  }

  std::string file;
  MemoryFile source{file};
  SF_INFO info{};
  std::unique_ptr<SNDFILE, decltype(&sf_close)> sound{nullptr, sf_close};
  std::unique_ptr<soxr, decltype(&soxr_delete)> resampler{nullptr, soxr_delete};
  double ratio = 1;
  sf_count_t decoded = 0;
};

#else

struct SoundReader::Decoder {
  Decoder(const std::string& /*file*/, int /*rate*/) { refuse_without("libsndfile and libsoxr"); }
  static bool append_to(std::vector<float>& /*ready*/) { return false; }
};

#endif

SoundReader::SoundReader(std::string file, int rate)
    : decoder_(std::make_unique<Decoder>(std::move(file), rate)) {}
SoundReader::~SoundReader() = default;

void SoundReader::decode_up_to(std::size_t count) {
  while (decoder_ && ready_.size() < count) {
    if (!decoder_->append_to(ready_)) decoder_.reset();
  }
}

std::vector<float> SoundReader::read(std::size_t count) {
  decode_up_to(count);
  const auto end = ready_.begin() + static_cast<std::ptrdiff_t>(std::min(count, ready_.size()));
  std::vector<float> samples(ready_.begin(), end);
  ready_.erase(ready_.begin(), end);
  return samples;
}

bool SoundReader::has_more() {
  decode_up_to(1);
  return !ready_.empty();
}

}  // namespace fuselet::cli
