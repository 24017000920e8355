#include "api/formats.h"

#include "api/bundle.h"
#include "import/onnx/importer.h"
#include "import/tflite/importer.h"

namespace fuselet {
namespace {

/// What gets mistaken for a model, by how it starts.
constexpr std::pair<std::string_view, std::string_view> foreign_kinds[] = {
    {"version https://git-lfs", "a Git LFS pointer (\"git lfs pull\" fetches the real file)"},
    {"<", "a web page or other markup"},
    {"{", "JSON text"},
    {"PK\x03\x04", "a ZIP archive"},
    {"\x1f\x8b", "a gzip archive"},
    {"BZh", "a bzip2 archive"},
    {"\xfd"
     "7zXZ",
     "an xz archive"},
    {"\x28\xb5\x2f\xfd", "a Zstandard archive"},
    {"7z\xbc\xaf", "a 7-Zip archive"},
    {"Rar!", "a RAR archive"},
    {"\x89HDF", "an HDF5 file"},

    {"\x93NUMPY", "a NumPy array"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"BM", "a BMP image"},
};

/// Another engine's model, and how to get one that we read. Empty for any other content.
std::string_view foreign_model(std::string_view content) {
  using namespace std::string_view_literals;
  const std::string_view head = content.substr(0, 256);
  const auto has_at = [&](size_t at, std::string_view bytes) {
    return head.size() > at && head.substr(at).starts_with(bytes);
  };
  if (has_at(4, "ORTM"))
    return "an .ort file, which only ONNX Runtime reads. Use the .onnx file that it was made from";
  if (has_at(0, "GGUF"))
    return "a GGUF file, which has weights but no graph. Export the original model to ONNX, as "
           "with \"optimum-cli export onnx\"";
  // The header is JSON text, after its length in eight bytes.
  if (has_at(4, "\0\0\0\0{"sv))
    return "a safetensors file, which has weights but no graph. Export its model to ONNX, as with "
           "\"optimum-cli export onnx\"";
  const bool is_archive =
      has_at(0, "PK\x03\x04") && head.find("data.pkl") != std::string_view::npos;
  if (is_archive || has_at(0, "\x80\x02\x8a\x0a"))
    return "a PyTorch file. Load it in PyTorch, and export it with torch.onnx.export";
  return "";
}

std::string_view foreign_kind(std::string_view content) {
  constexpr size_t tar_magic_at = 257;
  const bool is_tar =
      content.size() > tar_magic_at && content.substr(tar_magic_at).starts_with("ustar");
  // Text may have a byte-order mark and blank lines first.
  if (content.starts_with("\xef\xbb\xbf")) content.remove_prefix(3);
  content.remove_prefix(std::min(content.find_first_not_of(" \t\r\n"), content.size()));
  for (const auto& [start, kind] : foreign_kinds) {
    if (content.starts_with(start)) return kind;
  }
  return is_tar ? "a tar archive" : "";
}

}  // namespace

Module import_model(const FilePtr& file, const std::filesystem::path& path) {
  const std::span bytes = file->bytes();
  require(!bytes.empty(), "the file is empty");
  if (looks_like_tflite(bytes)) return import_tflite(file);
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  std::string_view kind = foreign_model(content);
  if (kind.empty() && looks_like_onnx(bytes)) return import_onnx(file, path);
  if (kind.empty()) {
    if (std::optional<Module> bundled = import_bundle(bytes, {})) return std::move(*bundled);
    kind = foreign_kind(content);
  }
  require(kind.empty(), "the file is not a TFLite or ONNX model: it looks like {}", kind);
  require(bytes.size() >= tflite_header_size,
          "the file is cut off, or is not a TFLite or ONNX model: it ends after byte {}",
          bytes.size());
  fail("the file is not a TFLite or ONNX model");
}

Module import_from(const std::filesystem::path& path, bool in_place) {
  std::error_code error;
  std::filesystem::path file = path;
  while (file.has_relative_path() && !exists(file, error)) file = file.parent_path();
  if (file == path || !is_regular_file(file, error))
    return import_model(std::make_shared<const MappedFile>(path, in_place), path);
  std::optional<Module> bundled =
      import_bundle(MappedFile(file, in_place).bytes(), path.lexically_relative(file).string());
  if (!bundled) fail("{} is neither a folder nor a bundle of models", file.string());
  return std::move(*bundled);
}

}  // namespace fuselet
