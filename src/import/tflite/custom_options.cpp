#include "import/tflite/custom_options.h"

namespace fuselet::tflite {
namespace {

flexbuffers::Reference root_of(const std::vector<uint8_t>& copy) {
  return flexbuffers::GetRoot(copy.data(), copy.size() - 1);
}

/// The copy is aligned, and a last byte of 0 ends any key: the verifier does not see to that.
std::vector<uint8_t> verified_map(std::span<const std::byte> bytes) {
  const auto* first = reinterpret_cast<const uint8_t*>(bytes.data());
  require(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "its options are damaged");
  std::vector<uint8_t> copy(first, first + bytes.size());
  copy.push_back(0);
  require(flexbuffers::VerifyBuffer(copy.data(), bytes.size()) && root_of(copy).IsMap(),
          "its options are damaged");
  return copy;
}

flexbuffers::Reference as_number(flexbuffers::Reference found, const char* key) {
  require(found.IsNumeric() || found.IsBool(), "its options lack the number {}", key);
  return found;
}

}  // namespace

flexbuffers::Reference CustomOptionsReader::find(const char* key) {
  if (map_.empty()) map_ = verified_map(bytes_);
  read_keys_.insert(key);
  return root_of(map_).AsMap()[key];
}

float CustomOptionsReader::real(const char* key) { return as_number(find(key), key).AsFloat(); }

int64_t CustomOptionsReader::integer(const char* key, std::optional<int64_t> fallback) {
  const flexbuffers::Reference found = find(key);
  return fallback && found.IsNull() ? *fallback : as_number(found, key).AsInt32();
}

std::string CustomOptionsReader::unread() const {
  if (map_.empty()) {
    for (size_t at = read_bytes_; at < bytes_.size(); ++at) {
      if (bytes_[at] != std::byte{}) return text("byte {} of its custom options", at);
    }
    return {};
  }
  const flexbuffers::TypedVector keys = root_of(map_).AsMap().Keys();
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::string_view key = keys[i].AsKey();
    // TensorFlow keeps such names for notes to its own tools, as in "_output_types". The converter
    // copies them along with the operator's attributes, and no kernel reads them.
    if (key.starts_with('_')) continue;
    if (!read_keys_.contains(key)) return text("the custom option \"{}\"", key);
  }
  return {};
}

}  // namespace fuselet::tflite
