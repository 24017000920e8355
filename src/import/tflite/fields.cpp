#include "import/tflite/fields.h"

#include <algorithm>

namespace fuselet::tflite {
namespace {

/// Remembers the first unknown field among the tables that it is shown.
struct Search {
  std::string found{};

  void look(const void* table, size_t known_fields, std::string_view name) {
    if (table == nullptr || !found.empty()) return;
    // A vtable has its own size, the table's size, and then one entry for each field.
    const auto vtable_size = flatbuffers::ReadScalar<flatbuffers::voffset_t>(
        static_cast<const flatbuffers::Table*>(table)->GetVTable());
    const size_t entries = vtable_size / sizeof(vtable_size);
    // Many tables could share one long vtable.
    constexpr size_t most_entries = 256;
    require(entries <= most_entries, "the TFLite file is damaged: {} has {} fields", name,
            entries - 2);
    for (size_t field = known_fields; field + 2 < entries; ++field) {
      if (!has_field(table, field)) continue;
      found = text("unknown field {} of {}", field, name);
      return;
    }
  }

  template <class Table>
  void look(const Table* table, std::string_view name) {
    look(table, Table::MiniReflectTypeTable()->num_elems, name);
  }

  /// Options of a type that our schema lacks are accepted as long as they have no fields.
  void look_in_options(const FilePtr& file, const void* table, const flatbuffers::TypeTable* layout,
                       std::string_view name, int tag) {
    if (table == nullptr) return;
    if (layout != nullptr) return look(table, layout->num_elems, name);
    // The model's verification passed over this table, since it did not know the type.
    require(verifier_of(file->bytes()).VerifyTableStart(static_cast<const uint8_t*>(table)),
            "the TFLite file is damaged: options of type {} do not fit in it", tag);
    look(table, 0, text("options of type {}", tag));
  }
};

}  // namespace

const flatbuffers::TypeTable* member_layout(const flatbuffers::TypeTable& union_layout, int tag) {
  // Member 0 is NONE.
  for (size_t member = 1; member < union_layout.num_elems; ++member) {
    if (union_layout.values[member] != tag) continue;
    return union_layout.type_refs[union_layout.type_codes[member].sequence_ref]();
  }
  return nullptr;
}

bool has_field(const void* table, size_t field) {
  return static_cast<const flatbuffers::Table*>(table)->CheckField(
      flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field)));
}

std::string unknown_field(const FilePtr& file, const schema::Operator& op) {
  const schema::Model& model = *schema::GetModel(file->bytes().data());
  Search search;
  search.look(&op, "Operator");
  search.look(&entry(model.operator_codes(), op.code_index(), "operator code"), "OperatorCode");
  const auto tag = static_cast<int>(op.options_type());
  search.look_in_options(file, op.options(), member_layout(*schema::OptionsTypeTable(), tag),
                         schema::EnumNameOptions(op.options_type()), tag);
  const auto more_tag = static_cast<int>(op.more_options_type());
  search.look_in_options(file, op.more_options(),
                         member_layout(*schema::MoreOptionsTypeTable(), more_tag),
                         schema::EnumNameMoreOptions(op.more_options_type()), more_tag);
  return search.found;
}

std::string unknown_field(const FilePtr& file, const schema::Tensor& tensor) {
  const schema::Model& model = *schema::GetModel(file->bytes().data());
  Search search;
  search.look(&tensor, "Tensor");
  search.look(tensor.quantization(), "QuantizationParameters");
  search.look(blocks_of(tensor), "BlockwiseQuantization");
  if (tensor.buffer() != 0 && tensor.buffer() < length(model.buffers())) {
    search.look(&entry(model.buffers(), tensor.buffer(), "buffer"), "Buffer");
  }
  if (const schema::Sparsity* sparsity = tensor.sparsity()) {
    search.look(sparsity, "SparsityParameters");
    // Each axis has a level, and perhaps another for its blocks. No further one is used.
    const int64_t levels = std::min(length(sparsity->levels()), 2 * length(tensor.shape()));
    for (int64_t level = 0; level < levels; ++level) {
      search.look(&entry(sparsity->levels(), level, "level of sparsity"), "DimensionMetadata");
    }
  }
  return search.found;
}

}  // namespace fuselet::tflite
