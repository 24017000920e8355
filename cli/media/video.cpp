#include "media/video.h"

#include <fmt/format.h>

#include <sstream>

namespace fuselet::cli {

Video::Video(File file) : file_(std::move(file)) {
  std::istringstream header(read_line());
  for (std::string field; header >> field;) {
    std::istringstream value(field.substr(1));
    if (field[0] == 'W') value >> frame_.width;
    if (field[0] == 'H') value >> frame_.height;
    if (field[0] == 'C') set_sampling(field.substr(1));
    double seconds = 0;
    if (field[0] == 'F')
      rate_ = (value >> rate_).ignore() >> seconds && seconds > 0 ? rate_ / seconds : 0;
    frame_.is_full_range |= field == "XCOLORRANGE=FULL";
  }
  constexpr std::int64_t longest_side = 16384;
  if (std::min(frame_.width, frame_.height) < 1 ||
      std::max(frame_.width, frame_.height) > longest_side) {
    throw Error(
        fmt::format("frames of {} x {} pixels are outside the limits of 1 to {} for each side",
                    frame_.width, frame_.height, longest_side));
  }
}

std::string Video::read_line() {
  constexpr std::size_t longest_line = 4096;
  std::string line;
  while (!line.ends_with('\n') && std::feof(file_.get()) == 0) {
    if (line.size() == longest_line) throw Error("the Y4M stream is damaged");
    read_more(*file_, line, 1);
  }
  return line;
}

void Video::set_sampling(const std::string& name) {
  has_full_chroma_ = name == "444";
  if (name == "mono") {
    frame_.format = PixelFormat::grey;
  } else if (name == "422" || name == "444") {
    frame_.format = PixelFormat::yuyv;
  } else if (name != "420" && name != "420jpeg" && name != "420mpeg2" && name != "420paldv") {
    throw Error(
        fmt::format("frames of the kind C{:.20} are not read; give ffmpeg -pix_fmt yuv420p", name));
  }
}

void Video::pack_as_yuyv() {
  const std::int64_t width = frame_.width;
  const std::int64_t chroma_width = has_full_chroma_ ? width : (width + 1) / 2;
  const auto* luma = reinterpret_cast<const std::uint8_t*>(planes_.data());
  const std::uint8_t* u = luma + frame_.height * width;
  const std::uint8_t* v = u + frame_.height * chroma_width;
  packed_.resize(frame_.height * ((width + 1) / 2) * 4);
  auto* to = reinterpret_cast<std::uint8_t*>(packed_.data());
  for (std::int64_t row = 0; row < frame_.height;
       ++row, luma += width, u += chroma_width, v += chroma_width) {
    for (std::int64_t x = 0; x < width; x += 2) {
      const std::int64_t next = std::min(x + 1, width - 1);
      *to++ = luma[x];
      *to++ = has_full_chroma_ ? (u[x] + u[next] + 1) / 2 : u[x / 2];
      *to++ = luma[next];
      *to++ = has_full_chroma_ ? (v[x] + v[next] + 1) / 2 : v[x / 2];
    }
  }
  frame_.planes[0].data = packed_.data();
}

const Frame* Video::next() {
  const std::string mark = read_line();
  if (mark.empty()) return nullptr;
  if (!mark.starts_with("FRAME")) throw Error("the Y4M stream is damaged");
  const bool is_packed = frame_.format == PixelFormat::yuyv;
  const std::int64_t chroma = (is_packed ? frame_.height : (frame_.height + 1) / 2) *
                              (has_full_chroma_ ? frame_.width : (frame_.width + 1) / 2);
  const std::size_t bytes =
      frame_.height * frame_.width + (frame_.format == PixelFormat::grey ? 0 : 2 * chroma);
  planes_.clear();
  read_more(*file_, planes_, bytes);
  if (planes_.size() < bytes) throw Error("the Y4M stream is cut off within a frame");
  frame_.planes[0].data = planes_.data();
  if (is_packed) pack_as_yuyv();
  return &frame_;
}

}  // namespace fuselet::cli
