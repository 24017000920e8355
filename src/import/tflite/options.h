// Reads an operator's builtin options, and keeps track of the fields that nothing has read.
#pragma once

#include "import/tflite/file.h"

namespace fuselet::tflite {

class OptionsReader {
 public:
  explicit OptionsReader(const schema::Operator& op);

  /// One field, as in `read(&schema::SoftmaxOptionsT::beta)`. It has its default if the operator
  /// has no options. Throws if the operator's options are of another type.
  template <class Options, class Field>
  Field read(Field Options::* field) {
    using Table = typename Options::TableType;
    const auto [stored, unread] = find(schema::OptionsTraits<Table>::enum_value,
                                       schema::MoreOptionsTraits<Table>::enum_value);
    const Options defaults{};
    if (stored == nullptr) return defaults.*field;
    static_cast<Options*>(unread)->*field = defaults.*field;
    return static_cast<const Options*>(stored)->*field;
  }

  /// Describes the first field that differs from its default and was not read, as in "the option
  /// cell_clip of LstmOptions". Empty if there is none.
  [[nodiscard]] std::string unread() const;

 private:
  /// The format has two unions of options, since the first ran out of tags.
  struct Unions {
    explicit Unions(const schema::Operator& op);
    schema::OptionsUnion first;
    schema::MoreOptionsUnion second;
  };

  /// The options in `stored_` and `unread_` of the type that has one of these tags, or nulls.
  std::pair<const void*, void*> find(schema::Options tag, schema::MoreOptions more_tag);

  Unions stored_;
  /// A copy in which each field returns to its default when it is read.
  Unions unread_;
};

}  // namespace fuselet::tflite
