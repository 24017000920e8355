#include "media/arrays.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "files.h"
#include "media/npy.h"

#ifdef FUSELET_READS_ZIP
#include <zip.h>
#endif

namespace fuselet::cli {
namespace {

bool is_npz(std::string_view file) { return file.starts_with("PK\x03\x04"); }

#ifdef FUSELET_READS_ZIP

class Archive {
 public:
  explicit Archive(std::string_view file) {
    zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
    archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!archive_) {
      zip_source_free(source);
      throw Error("the .npz file is cut off or damaged");
    }
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      const char* stored = zip_get_name(archive_.get(), i, 0);
      const std::string_view name = stored != nullptr ? stored : "";
      if (name.ends_with(".npy")) names.emplace_back(name.substr(0, name.size() - 4));
    }
  }

  std::string read(const std::string& name) {
    constexpr std::size_t most_bytes = std::size_t{1} << 31;
    const std::string entry = name + ".npy";
    zip_stat_t status{};
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen(archive_.get(), entry.c_str(), 0), zip_fclose);
    if (!file || zip_stat(archive_.get(), entry.c_str(), 0, &status) != 0)
      throw Error(fmt::format("cannot read \"{}\": {}", name, zip_strerror(archive_.get())));
    if (status.size > most_bytes)
      throw Error(fmt::format("\"{}\" is past the limit of 2 GiB; save it as an .npy file", name));
    std::string content;
    std::array<char, 1 << 16> chunk;
    while (const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
      if (count < 0 || content.size() + count > status.size)
        throw Error("the .npz file is damaged");
      content.append(chunk.data(), count);
    }
    return content;
  }

  std::vector<std::string> names;

 private:
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

#else

struct Archive {
  explicit Archive(std::string_view /*file*/) { refuse_without("libzip"); }
  static std::string read(const std::string& /*name*/) { return {}; }

  std::vector<std::string> names;
};

#endif

Tensor decode_npz(std::string_view file, const std::string& wanted) {
  Archive archive(file);
  if (archive.names.size() != 1 && std::ranges::count(archive.names, wanted) == 0) {
    throw Error(fmt::format(
        "the archive has no array named \"{}\", but {}", wanted,
        archive.names.empty() ? "none at all" : fmt::to_string(fmt::join(archive.names, ", "))));
  }
  const std::string array = archive.read(archive.names.size() == 1 ? archive.names[0] : wanted);
  if (!is_npy(array)) throw Error("the .npz file is damaged");
  return decode_npy(array);
}

bool lacks_batch(const Shape& shape, const TensorInfo& input) {
  const Shape wanted = open_shape(input);
  return wanted.size() == shape.size() + 1 && std::abs(wanted[0]) == 1 &&
         std::equal(shape.begin(), shape.end(), wanted.begin() + 1,
                    [](std::int64_t has, std::int64_t needs) { return needs < 0 || has == needs; });
}

}  // namespace

bool is_array(std::string_view file) { return is_npy(file) || is_npz(file); }

std::vector<std::string> array_names(std::string_view file) {
  return is_npz(file) ? Archive(file).names : std::vector<std::string>();
}

Tensor array_tensor(std::string_view file, const TensorInfo& input) {
  Tensor array = is_npz(file) ? decode_npz(file, input.name) : decode_npy(file);
  if (lacks_batch(array.shape, input)) array.shape.insert(array.shape.begin(), 1);
  // An .npy file cannot hold bfloat16.
  const bool is_wider = input.dtype == DataType::bfloat16
                            ? array.dtype == DataType::float32 || array.dtype == DataType::float64
                            : input.dtype == DataType::float32 && array.dtype == DataType::float64;
  if (!is_wider) return array;
  const std::vector<double> values =
      real_values({.dtype = array.dtype, .shape = array.shape, .data = array.bytes.data()}, {});
  return from_real_values(std::vector<float>(values.begin(), values.end()), input.dtype,
                          array.shape, {});
}

}  // namespace fuselet::cli
