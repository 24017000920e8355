#include "import/tflite/options.h"

#include "import/tflite/fields.h"

namespace fuselet::tflite {
namespace {

/// The verifier lets a list of 64-bit numbers be misaligned, but unpacking reads it in place.
void require_aligned_lists(const void* table, const flatbuffers::TypeTable& layout) {
  for (flatbuffers::voffset_t field = 0; field < layout.num_elems; ++field) {
    const flatbuffers::TypeCode type = layout.type_codes[field];
    if (type.is_repeating == 0 || type.base_type != flatbuffers::ET_LONG) continue;
    const auto* list = static_cast<const flatbuffers::Table*>(table)
                           ->GetPointer<const flatbuffers::Vector<int64_t>*>(
                               flatbuffers::FieldIndexToOffset(field));
    require(length(list) == 0 || reinterpret_cast<uintptr_t>(list->Data()) % alignof(int64_t) == 0,
            "the TFLite file is damaged: the option {} is misaligned", layout.names[field]);
  }
}

template <class Union, class Tag>
void unpack_union(Union& into, const void* table, Tag tag,
                  const flatbuffers::TypeTable& union_layout) {
  if (table == nullptr) return;
  into.type = tag;
  if (const auto* layout = member_layout(union_layout, static_cast<int>(tag))) {
    require_aligned_lists(table, *layout);
    into.value = Union::UnPack(table, tag, nullptr);
  }
}

/// Packing leaves out each field that has its default, so the fields that remain are the others.
template <class Union>
std::string first_stated(const Union& options, const flatbuffers::TypeTable& union_layout,
                         std::string_view name) {
  const auto* layout = member_layout(union_layout, static_cast<int>(options.type));
  if (layout == nullptr) return {};
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(options.Pack(builder));
  const auto* table = flatbuffers::GetRoot<flatbuffers::Table>(builder.GetBufferPointer());
  for (size_t field = 0; field < layout->num_elems; ++field) {
    if (has_field(table, field)) return text("the option {} of {}", layout->names[field], name);
  }
  return {};
}

template <class Tag>
void require_type(Tag stored, Tag expected, const char* (*name_of)(Tag)) {
  if (stored == Tag::NONE || stored == expected) return;
  const std::string name = name_of(stored);
  fail("its options are {}, but must be {}",
       name.empty() ? text("of type {}", static_cast<int>(stored)) : name, name_of(expected));
}

}  // namespace

OptionsReader::Unions::Unions(const schema::Operator& op) {
  unpack_union(first, op.options(), op.options_type(), *schema::OptionsTypeTable());
  unpack_union(second, op.more_options(), op.more_options_type(), *schema::MoreOptionsTypeTable());
}

OptionsReader::OptionsReader(const schema::Operator& op) : stored_(op), unread_(op) {}

std::pair<const void*, void*> OptionsReader::find(schema::Options tag,
                                                  schema::MoreOptions more_tag) {
  if (tag != schema::Options::NONE) {
    require_type(stored_.first.type, tag, schema::EnumNameOptions);
    return {stored_.first.value, unread_.first.value};
  }
  require_type(stored_.second.type, more_tag, schema::EnumNameMoreOptions);
  return {stored_.second.value, unread_.second.value};
}

std::string OptionsReader::unread() const {
  const std::string first = first_stated(unread_.first, *schema::OptionsTypeTable(),
                                         schema::EnumNameOptions(unread_.first.type));
  return !first.empty() ? first
                        : first_stated(unread_.second, *schema::MoreOptionsTypeTable(),
                                       schema::EnumNameMoreOptions(unread_.second.type));
}

}  // namespace fuselet::tflite
