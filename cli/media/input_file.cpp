#include "media/input_file.h"

#include <fmt/format.h>

#include "media/arrays.h"

namespace fuselet::cli {
namespace {

/// Names what the file is, if that is a common kind, with a line that converts it.
std::string refusal_of(std::string_view file) {
  const std::string_view brand = file.find("ftyp") == 4 ? file.substr(8, 4) : "";
  if (brand == "avif" || brand == "avis")
    return "it is an AVIF picture; convert it with: avifdec FILE picture.png";
  if (brand.starts_with("hei") || brand.starts_with("hev") || brand == "mif1" || brand == "msf1")
    return "it is a HEIC picture; convert it with: heif-convert FILE picture.jpg";
  if (brand == "M4A " || brand == "M4B ")
    return "it is an M4A sound; convert it with: ffmpeg -i FILE sound.wav";
  const bool is_transport_stream =
      file.size() > 376 && file[0] == 'G' && file[188] == 'G' && file[376] == 'G';
  if (!brand.empty() || file.starts_with("\x1a\x45\xdf\xa3") || file.find("AVI ") == 8 ||
      file.starts_with("FLV") || is_transport_stream) {
    return "it is a video; pipe its frames in with: ffmpeg -i FILE -pix_fmt yuv420p -f "
           "yuv4mpegpipe - | fuselet run MODEL -i -";
  }
  return "it is not an .npy, PNG, JPEG, BMP or WAV file, nor of another kind that is read";
}

/// Calls `read`, and adds the path to its errors.
template <class Read>
auto naming(const std::string& path, const Read& read) try {
  return read();
} catch (const UnknownScaling&) {
  throw;
} catch (const Error& error) {
  throw Error(fmt::format("{}: {}", path, error.what()));
}

}  // namespace

InputFile::InputFile(std::string path, const TensorInfo& input, const PixelOptions& pixels,
                     const SoundOptions& sound_options)
    : path_(std::move(path)) {
  naming(path_, [&] {
    File source = open_file(path_);
    std::string file;
    read_more(*source, file, y4m_magic.size());
    if (file.empty()) throw Error("the file is empty");
    if (file == y4m_magic) {
      video_ = std::make_unique<Video>(std::move(source));
      const Frame* frame = video_->next();
      if (frame == nullptr) throw Error("the Y4M stream has no frame");
      picture_ = std::make_unique<PictureInput>(input, pixels, frame->height, frame->width);
      tensor = picture_->convert(*frame);
      is_stream_ = true;
      return;
    }
    // A video may be huge, so its first bytes must do to refuse it.
    constexpr std::size_t head_bytes = 1024;
    read_more(*source, file, head_bytes);
    if (!is_array(file) && !is_image(file) && !is_sound(file)) throw Error(refusal_of(file));
    read_more(*source, file);
    if (is_array(file)) {
      tensor = array_tensor(file, input);
    } else if (is_image(file)) {
      image = decode_image(file);
      picture_ = std::make_unique<PictureInput>(input, pixels, image.height, image.width);
      tensor = picture_->convert(frame_of(image));
    } else {
      sound_ = std::make_unique<SoundWindows>(std::move(file), input, sound_options);
      tensor = sound_->next();
      is_stream_ = sound_->has_more();
    }
  });
}

bool InputFile::advance() {
  return naming(path_, [&] {
    if (sound_ && sound_->has_more()) {
      tensor = sound_->next();
      return true;
    }
    const Frame* frame = video_ ? video_->next() : nullptr;
    if (frame == nullptr) return false;
    tensor = picture_->convert(*frame);
    ++frames_before_;
    return true;
  });
}

std::optional<double> InputFile::seconds() const {
  if (sound_) return sound_->seconds();
  if (video_ && video_->rate() > 0) return static_cast<double>(frames_before_) / video_->rate();
  return {};
}

}  // namespace fuselet::cli
