#include "api/formats.h"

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
    {"\x89HDF", "an HDF5 file"},
    {"GGUF", "a GGUF file"},
    {"\x93NUMPY", "a NumPy array"},
    {"\x89PNG", "a PNG image"},
    {"\xff\xd8\xff", "a JPEG image"},
    {"BM", "a BMP image"},
};

}  // namespace

Module import_model(const FilePtr& file, const std::filesystem::path& folder) {
  const std::span bytes = file->bytes();
  require(!bytes.empty(), "the file is empty");
  if (looks_like_tflite(bytes)) return import_tflite(file);
  const std::string_view content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const auto& [start, kind] : foreign_kinds) {
    require(!content.starts_with(start), "the file is not a TFLite or ONNX model: it looks like {}",
            kind);
  }
  if (looks_like_onnx(bytes)) return import_onnx(file, folder);
  require(bytes.size() >= tflite_header_size,
          "the file is cut off, or is not a TFLite or ONNX model: it ends after byte {}",
          bytes.size());
  fail("the file is not a TFLite or ONNX model");
}

}  // namespace fuselet
