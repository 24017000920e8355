#include "files.h"

#include <fmt/format.h>
#include <fuselet/error.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <memory>
#include <random>

namespace fuselet::cli {
File open_file(const std::filesystem::path& path) {
  const std::filesystem::path source = path == "-" ? "/dev/stdin" : path;
  if (std::error_code unknown;
      is_character_file(source, unknown) || is_block_file(source, unknown)) {
    throw Error("it is a device, not a file");
  }
  File file(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rb"));
  if (!file) throw Error(std::strerror(errno));
  return file;
}

void read_more(std::FILE& file, std::string& content, std::size_t count) {
  std::array<char, 1 << 16> chunk;
  while (count > 0 && std::feof(&file) == 0) {
    const std::size_t read = std::fread(chunk.data(), 1, std::min(chunk.size(), count), &file);
    if (std::ferror(&file) != 0) throw Error(std::strerror(errno));
    content.append(chunk.data(), read);
    count -= read;
  }
}

std::string read_file(const std::filesystem::path& path) {
  std::string content;
  read_more(*open_file(path), content);
  if (content.empty()) throw Error("the file is empty");
  return content;
}

void refuse_without(std::string_view library) {
  throw Error(fmt::format("reading it needs {}, without which this command was built", library));
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts) {
  const auto temporary = path.parent_path() / fmt::format(".fuselet-{:x}", std::random_device()());
  const File file(std::fopen(temporary.c_str(), "wbx"));
  bool written = file != nullptr;
  for (const std::string_view part : parts) {
    written =
        written && (part.empty() || std::fwrite(part.data(), part.size(), 1, file.get()) == 1);
  }
  if (written && std::fflush(file.get()) == 0 && fsync(fileno(file.get())) == 0 &&
      std::rename(temporary.c_str(), path.c_str()) == 0) {
    return;
  }
  const std::string cause = std::strerror(errno);
  if (file) std::remove(temporary.c_str());
  throw Error(fmt::format("cannot write {}: {}", path.string(), cause));
}

void write_to(const std::filesystem::path& path, std::string_view content) {
  std::error_code error;
  if (!is_other(path, error)) {
    const std::filesystem::path target = canonical(path, error);
    return write_file(error ? path : target, {content});
  }
  if (!(std::ofstream(path) << content << std::flush))
    throw Error(fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)));
}

}  // namespace fuselet::cli
