#include "litert/parameters.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace fuselet::plugin::litert {
namespace {

using flatbuffers::FlatBufferBuilder;
using Table = flatbuffers::Offset<void>;

/// Reads the members of a C struct one after another.
class Members {
 public:
  explicit Members(const void* parameters) : bytes_(static_cast<const std::byte*>(parameters)) {}

  template <class T>
  T next() {
    T value{};
    std::memcpy(static_cast<void*>(&value), bytes_ + skip<T>(), sizeof(T));
    return value;
  }

  /// Returns the member's offset.
  template <class T>
  std::size_t skip() {
    const std::size_t offset = (end_ + alignof(T) - 1) / alignof(T) * alignof(T);
    end_ = offset + sizeof(T);
    return offset;
  }

 private:
  const std::byte* bytes_;
  std::size_t end_ = 0;
};

/// Most structs have the fields of their table in order, with an int for each enum.
Table write_in_order(FlatBufferBuilder& builder, Members members,
                     const flatbuffers::TypeTable& layout) {
  const flatbuffers::uoffset_t start = builder.StartTable();
  for (flatbuffers::voffset_t field = 0; field < layout.num_elems; ++field) {
    const flatbuffers::TypeCode code = layout.type_codes[field];
    const flatbuffers::voffset_t slot = flatbuffers::FieldIndexToOffset(field);
    const auto named = code.sequence_ref >= 0 ? layout.type_refs[code.sequence_ref] : nullptr;
    if (code.is_repeating != 0) break;
    if (named == schema::ElementTypeTypeTable) {
      // No such field changes a result, and older hosts lack some.
      members.skip<int>();
    } else if (code.base_type == flatbuffers::ET_CHAR) {
      // The host's enums of padding have a first value for "unknown".
      const bool is_padding =
          named == schema::PaddingTypeTable || named == schema::MirrorModeTypeTable;
      builder.AddElement(slot, static_cast<std::int8_t>(members.next<int>() - int{is_padding}));
    } else if (code.base_type == flatbuffers::ET_BOOL) {
      builder.AddElement(slot, members.next<std::uint8_t>());
    } else if (code.base_type == flatbuffers::ET_LONG) {
      builder.AddElement<std::int64_t>(slot, members.next<int>());
    } else {
      builder.AddElement(slot, members.next<std::uint32_t>());
    }
  }
  return builder.EndTable(start);
}

/// Room for eight numbers, and then their count. No number at all stands for no list.
flatbuffers::Offset<flatbuffers::Vector<int>> write_short_list(FlatBufferBuilder& builder,
                                                               Members members) {
  const auto numbers = members.next<std::array<int, 8>>();
  const int count = std::clamp(members.next<int>(), 0, 8);
  return builder.CreateVector(numbers.data(), count);
}

Table write_conv_3d(FlatBufferBuilder& builder, Members members) {
  const auto [padding, width, height, depth, dilation_w, dilation_h, dilation_d, activation] =
      members.next<std::array<int, 8>>();
  return schema::CreateConv3DOptions(builder, static_cast<schema::Padding>(padding - 1), depth,
                                     width, height, static_cast<schema::Activation>(activation),
                                     dilation_d, dilation_w, dilation_h)
      .Union();
}

Table write_table(FlatBufferBuilder& builder, schema::Options type, Members members) {
  using enum schema::Options;
  if (type == Conv3DOptions) return write_conv_3d(builder, members);
  if (type == ReshapeOptions)
    return schema::CreateReshapeOptions(builder, write_short_list(builder, members)).Union();
  if (type == SqueezeOptions)
    return schema::CreateSqueezeOptions(builder, write_short_list(builder, members)).Union();
  if (type == BilinearOptions) {
    const auto [align_corners, half_pixel] = members.next<std::array<bool, 2>>();
    return schema::CreateBilinearOptions(builder, align_corners, half_pixel).Union();
  }
  if (type == BucketizeOptions) {
    const auto count = members.next<int>();
    const auto boundaries = builder.CreateVector(members.next<const float*>(), count);
    return schema::CreateBucketizeOptions(builder, boundaries).Union();
  }
  const flatbuffers::TypeTable& all = *schema::OptionsTypeTable();
  const auto member =
      std::find(all.values, all.values + all.num_elems, static_cast<int>(type)) - all.values;
  return write_in_order(builder, members, *all.type_refs[all.type_codes[member].sequence_ref]());
}

/// Which table an operator's parameters came from. The host does not keep that.
schema::Options options_of(schema::Builtin code) {
  using enum schema::Builtin;
  using Type = schema::Options;
  // clang-format off
  switch (code) {
    case ADD: return Type::AddOptions;
    case ARG_MAX: return Type::ArgMaxOptions;
    case ARG_MIN: return Type::ArgMinOptions;
    case AVERAGE_POOL_2D: case L2_POOL_2D: case MAX_POOL_2D: return Type::Pool2DOptions;
    case BATCH_MATMUL: return Type::BatchMatMulOptions;
    case BIDIRECTIONAL_SEQUENCE_LSTM: return Type::BidirectionalLstmOptions;
    case BIDIRECTIONAL_SEQUENCE_RNN: return Type::BidirectionalRnnOptions;
    case BUCKETIZE: return Type::BucketizeOptions;
    case CAST: return Type::CastOptions;
    case CONCATENATION: return Type::ConcatenationOptions;
    case CONV_2D: return Type::Conv2DOptions;
    case CONV_3D: case CONV_3D_TRANSPOSE: return Type::Conv3DOptions;
    case CUMSUM: return Type::CumsumOptions;
    case DEPTH_TO_SPACE: return Type::DepthToSpaceOptions;
    case DEPTHWISE_CONV_2D: return Type::DepthwiseOptions;
    case DIV: return Type::DivOptions;
    case EMBEDDING_LOOKUP_SPARSE: return Type::SparseLookupOptions;
    case FAKE_QUANT: return Type::FakeQuantOptions;
    case FULLY_CONNECTED: return Type::FullyConnectedOptions;
    case GATHER: return Type::GatherOptions;
    case GELU: return Type::GeluOptions;
    case L2_NORMALIZATION: return Type::L2NormOptions;
    case LEAKY_RELU: return Type::LeakyReluOptions;
    case LOCAL_RESPONSE_NORMALIZATION: return Type::LocalResponseOptions;
    case LSH_PROJECTION: return Type::ProjectionOptions;
    case LSTM: return Type::LstmOptions;
    case MEAN: case SUM: case REDUCE_ALL: case REDUCE_ANY: case REDUCE_MAX: case REDUCE_MIN:
    case REDUCE_PROD: return Type::ReducerOptions;
    case MIRROR_PAD: return Type::MirrorPadOptions;
    case MUL: return Type::MulOptions;
    case MULTINOMIAL: case RANDOM_STANDARD_NORMAL: case RANDOM_UNIFORM: return Type::RandomOptions;
    case ONE_HOT: return Type::OneHotOptions;
    case PACK: return Type::PackOptions;
    case RESHAPE: return Type::ReshapeOptions;
    case RESIZE_BILINEAR: return Type::BilinearOptions;
    case RESIZE_NEAREST_NEIGHBOR: return Type::NearestOptions;
    case REVERSE_SEQUENCE: return Type::ReverseSequenceOptions;
    case RNN: return Type::RnnOptions;
    case SHAPE: return Type::ShapeOptions;
    case SOFTMAX: return Type::SoftmaxOptions;
    case SPACE_TO_DEPTH: return Type::SpaceToDepthOptions;
    case SPARSE_TO_DENSE: return Type::SparseToDenseOptions;
    case SPLIT: return Type::SplitOptions;
    case SPLIT_V: return Type::SplitVOptions;
    case SQUEEZE: return Type::SqueezeOptions;
    case STRIDED_SLICE: return Type::StridedSliceOptions;
    case SUB: return Type::SubOptions;
    case SVDF: return Type::SvdfOptions;
    case TRANSPOSE_CONV: return Type::TransposeConvOptions;
    case UNIDIRECTIONAL_SEQUENCE_LSTM: return Type::SequenceLstmOptions;
    case UNIDIRECTIONAL_SEQUENCE_RNN: return Type::SequenceRnnOptions;
    case UNIQUE: return Type::UniqueOptions;
    case UNPACK: return Type::UnpackOptions;
    default: return Type::NONE;
  }
  // clang-format on
}

}  // namespace

bool has_known_parameters(const Operator& op) {
  return op.node.parameters == nullptr || options_of(op.code) != schema::Options::NONE;
}

Options write_options(FlatBufferBuilder& builder, const Operator& op) {
  if (op.node.parameters == nullptr) return {};
  const schema::Options type = options_of(op.code);
  return {type, write_table(builder, type, Members(op.node.parameters))};
}

}  // namespace fuselet::plugin::litert
