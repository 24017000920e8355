// The operands of the kernels in kernels.h. They hold raw pointers only, and all strides in bytes.
// Like kernels.h, this must define no function.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fuselet {
struct FrameGeometry;
struct FrameTarget;
}  // namespace fuselet

namespace fuselet::kernels {

using Index = std::int64_t;
using Byte = std::byte;

/// Kernels work on unsigned bytes. Signed ones differ in the top bit, so they pass through
/// `^ flip` with 0x80, and their zero points and bounds are 128 higher.
struct ByteFormat {
  int flip = 0;
  int zero_point = 0;
  int min = 0;
  int max = 255;
};

/// What happens to a product's sums while they are in registers. The arrays per channel can be read
/// in whole vectors.
struct Finish {
  /// Where the sums start: float or int32.
  const void* bias = nullptr;
  /// For floats, the slopes of negative results. For integers, the multipliers that make them
  /// floats. May be null.
  const float* factors = nullptr;
  /// Floats only: added first, unless null. The bounds come last.
  const Byte* residual = nullptr;
  Index residual_stride = 0;
  /// The residual is 0 in the channels from this one on.
  Index residual_channels = 0;
  float min = -__builtin_inff();
  float max = __builtin_inff();
  /// Floats only: unless `factor` is 0, the bounds apply to `x * factor + term` instead, and the
  /// result is x times that, times `scale`. Hard swish is such a gate.
  struct {
    float factor = 0;
    float term = 0;
    float scale = 1;
  } gate{};

  /// Integers only: rounds the scaled sums, which must stay within int32, to bytes.
  bool to_bytes = false;
  ByteFormat bytes{};
};

/// Multiplies rows by one panel of weights. Both come in 32-bit words: a float, two int16, or four
/// bytes. A row is `tap_count` stretches of `depth` words, and the panel has whole vectors for each
/// word.
struct Gemm {
  const Byte* input = nullptr;
  /// From `input` to each row. If null, they are `row_stride` apart, and otherwise most are.
  /// A kernel may also read what lies between the first and the last.
  const Index* row_offsets = nullptr;
  Index row_stride = 0;
  Index rows = 0;
  /// From a row to each of its stretches.
  const Index* taps = nullptr;
  Index tap_count = 1;
  Index depth = 0;
  const Byte* panel = nullptr;
  /// For `twin_quads`: weights that the panel could not hold. Each entry is an `Index` from a row
  /// to two of its words, and then the weights for those.
  const Byte* excess = nullptr;
  Index excess_count = 0;
  /// Integers only: a term for all sums of each row. May be null.
  const std::uint32_t* row_terms = nullptr;
  /// Fetched into the cache meanwhile: the weights that come next.
  const Byte* upcoming = nullptr;
  Index upcoming_bytes = 0;
  Index channels = 0;
  Byte* output = nullptr;
  Index output_stride = 0;
  Finish finish{};
};

/// `rows` rows of `count` elements.
struct Rows {
  const Byte* from = nullptr;
  Index from_stride = 0;
  Byte* to = nullptr;
  Index to_stride = 0;
  Index rows = 0;
  Index count = 0;
};

/// One output row of a float depthwise convolution.
struct Depthwise {
  /// Column 0 of the first of the `rows` input rows that are not padding.
  const Byte* input = nullptr;
  Index rows = 0;
  Index row_stride = 0;
  Index pixel_stride = 0;
  Index input_width = 0;
  /// Of the first output's first tap. Negative within the padding.
  Index first_column = 0;
  Index size = 0;
  Index stride = 1;
  Index dilation = 1;
  /// Of a group, if that has as many outputs as inputs and divides a vector. A tap then has so many
  /// rows of weights, and in row k, input channel c has its weight for the output `c ^ k`.
  Index group_channels = 1;
  /// [rows][size][channels], with `tap_stride` from one tap to the next.
  const Byte* weights = nullptr;
  Index tap_stride = 0;
  /// From `input` to the `upcoming_rows` rows that the next output row adds, which are fetched into
  /// the cache meanwhile.
  Index upcoming = 0;
  Index upcoming_rows = 0;
  Index pixels = 0;
  Index channels = 0;
  Byte* output = nullptr;
  Index output_stride = 0;
  Finish finish{};
};

/// Turns a row of bytes into words for an integer depthwise convolution. Word j of a channel holds
/// its two or four columns from `first_column + 2 * j`. The result is [words][whole vectors].
struct WordRow {
  const Byte* input = nullptr;
  Index pixel_stride = 0;
  /// Columns outside count as the zero point.
  Index input_width = 0;
  Index first_column = 0;
  Index words = 0;
  Index channels = 0;
  ByteFormat format{};
  Byte* output = nullptr;
};

/// One output row of an integer depthwise convolution. Even and odd outputs have their own taps.
struct WordDepthwise {
  /// [tap_count][2]: the words that the first even and the first odd output read.
  const Byte* const* taps = nullptr;
  Index tap_count = 0;
  /// Whether those two are the same for every tap.
  bool shared = false;
  /// Whether each row has three taps side by side, on a stride of 1 or 2.
  bool three_wide = false;
  /// From one pair of outputs to the next. Words can be read for `word_tile` outputs at a time.
  Index pair_stride = 0;
  /// [vectors of channels][tap_count][2] vectors.
  const Byte* weights = nullptr;
  Index pixels = 0;
  Index channels = 0;
  Byte* output = nullptr;
  Index output_stride = 0;
  Finish finish{};
};

/// A core reads memory fastest at several places at once, so a single row takes so many panels side
/// by side. It fetches each so many bytes ahead: any further, and the processor's own fetching
/// suffers.
inline constexpr int streams = 4;
inline constexpr Index fetch_distance = 512;

inline constexpr Index word_tile = 8;

/// Two products of a byte with a weight of this magnitude still fit int16.
inline constexpr int small_weight = 64;

/// One square tile of the input, to be transformed.
struct WinogradInput {
  /// Its first pixel, which may lie in the padding.
  const Byte* corner = nullptr;
  Index pixel_stride = 0;
  Index row_stride = 0;
  /// A bit for each row and column that is not padding.
  unsigned rows_inside = 0;
  unsigned columns_inside = 0;
  Index channels = 0;
  /// Whole vectors of channels for each point.
  Byte* output = nullptr;
  Index point_stride = 0;
  /// Bytes become int16, with the zero point as padding.
  ByteFormat format{};
};

/// One tile of products, to be turned into at most `rows` by `columns` pixels.
struct WinogradOutput {
  const Byte* input = nullptr;
  Index point_stride = 0;
  Index rows = 0;
  Index columns = 0;
  Index channels = 0;
  /// In pixels.
  Index image_width = 0;
  Byte* output = nullptr;
  Index output_stride = 0;
  Finish finish{};
};

/// The pixels that four outputs along a row read, to be transformed by F(4, 3) for each three taps.
struct RowTile {
  /// For each row of the window: its first pixel, which may lie in the padding, or null if the row
  /// does.
  const Byte* const* rows = nullptr;
  Index row_count = 0;
  /// From one tap to the next.
  Index pixel_stride = 0;
  Index taps = 0;
  /// A bit for each pixel that is not padding.
  std::uint64_t inside = 0;
  Index outputs = 0;
  Index channels = 0;
  /// For each point: [rows][threes of taps][whole vectors of channels].
  Byte* output = nullptr;
  Index point_stride = 0;
};

inline constexpr Index longest_row_window = 33;

/// An operand of a `Map`. One that is not `dense` has a single element in each row.
struct MapOperand {
  const Byte* data = nullptr;
  Index stride = 0;
  bool dense = true;
};

/// The constants of a `Map`, as `MapOp` names them.
struct MapParameters {
  float a = 1;
  float b = -0.0F;
  float min = -__builtin_inff();
  float max = __builtin_inff();
  ByteFormat x{};
  ByteFormat y{};
  ByteFormat result{};
  const std::uint8_t* table = nullptr;
};

/// An element-wise operation on a matrix. The output may be one of the inputs.
struct Map {
  MapOperand inputs[3] = {};
  Byte* output = nullptr;
  Index output_stride = 0;
  Index rows = 0;
  Index columns = 0;
  const MapParameters* parameters = nullptr;
};

/// On floats x, y and z, unless said otherwise. Truth is 1 or 0. No product is fused with a sum.
enum class MapOp : std::uint8_t {
  affine,  ///< x * a + b, within min and max. So are the next four.
  add,
  sub,
  mul,
  div,
  min,
  max,
  equal,
  less,
  less_equal,
  select,
  leaky,  ///< x, or x * y where x is negative.
  abs,
  floor,
  ceil,
  round,
  sqrt,
  exp,
  log,
  sigmoid,
  swish,  ///< x * sigmoid(x).
  tanh,
  erf,
  sin,
  cos,
  atan2,
  gelu,           ///< x * (erf(x * a) + 1) / 2.
  gate,           ///< x * (x * a + b, within min and max).
  from_bytes,     ///< (x - zero point) * a.
  from_int16,     ///< The same, where a flip is 0x8000.
  from_int32,     ///< (x - y) * z, with x and y int32.
  to_bytes,       ///< x rounded to the result's format.
  to_bytes_from,  ///< The same, with y added to the zero point.
  to_int16,
  from_int64,
  to_int32,  ///< Truncated and saturated, with 0 for NaN.
  from_half,
  to_half,
  from_bfloat,
  to_bfloat,
  rescale_bytes,  ///< from_bytes, then to_bytes. In these three, results must stay within int32.
  add_bytes,      ///< to_bytes of (x - zero point) * a + (y - zero point) * b.
  mul_bytes,      ///< The same with a product.
  scale_bytes,    ///< to_bytes of (x - zero point) * a * y, with y any float.
  lookup_bytes,   ///< table[x], without any flip.
  count,
};

enum class Fold : std::uint8_t { sum, max, min, count };

/// For each of `pixels` outputs, folds a box of input pixels channel by channel.
struct Pooling {
  const Byte* input = nullptr;
  Index input_step = 0;
  Index counts[3] = {1, 1, 1};
  Index strides[3] = {};
  Index pixels = 0;
  Index channels = 0;
  /// A float sum is multiplied by this.
  float scale = 1;
  /// Bytes sum to int32, with their signs restored. Up to 65,536 int16 sum to int64, and uint16
  /// become those by a flip of 0x8000.
  int flip = 0;
  Byte* output = nullptr;
  Index output_stride = 0;
};

/// For each of `count` lists, finds the index of its greatest or least element. NaN wins.
struct Search {
  const Byte* from = nullptr;
  Index length = 0;
  Index count = 0;
  /// From one element of a list to the next, and from list to list. One of them is an element's
  /// size.
  Index element_stride = 0;
  Index list_stride = 0;
  bool least = false;
  bool last_of_equals = false;
  std::int64_t* to = nullptr;
};

enum class Searched : std::uint8_t { floats, int32, int8, uint8, count };

/// Output row i is the weighted sum of the input rows that entries i * taps onward name.
struct Blend {
  /// Counts floats.
  Rows rows{};
  Index taps = 0;
  const std::int32_t* sources = nullptr;
  const float* weights = nullptr;
};

/// Resamples one row to floats, a chunk at a time. For each tap, a chunk permutes a window of the
/// input. Each stores all its lanes, of which the next chunk overwrites those that do not count.
struct ResampledRow {
  const Byte* from = nullptr;
  /// From there to the row that comes next, which is fetched into the cache meanwhile.
  Index upcoming = 0;
  Byte* to = nullptr;
  /// Of bundles.
  Index count = 0;
  Index taps = 0;
  /// In bytes, for each chunk: its place in the output, and then its windows.
  const std::int32_t* offsets = nullptr;
  /// For each bundle and tap: 16 bytes of indices for each chunk, and then a weight for each lane.
  const Byte* tables = nullptr;
};

/// With `bytes` and `floats`, a window has 16 bytes and a chunk four lanes, and the indices pick
/// the bytes of an int32 or a float. With `vectors`, both are whole vectors, and the indices pick
/// lanes. With `bytes`, all taps share one window, and a bundle is as many chunks as fill a vector.
/// Otherwise each tap has its own, and a bundle is one chunk.
enum class ChunkKind : std::uint8_t { bytes, floats, vectors, count };

/// The rows of a tensor from `first` to below `last`, to be sampled from a frame.
struct FrameRows {
  const FrameGeometry* frame = nullptr;
  const FrameTarget* target = nullptr;
  const Byte* planes[3] = {};
  Index plane_bytes[3] = {};
  /// The whole tensor.
  Byte* output = nullptr;
  Index first = 0;
  Index last = 0;
};

/// How one vector of each output row is put together from vectors of its input row. Vectors of
/// bytes have 16 lanes on every tier.
struct Shuffle {
  Index to = 0;
  int inputs = 0;
  Index from[4] = {};
  /// In the elements' own size: for each lane, its lane in that input, or -1.
  Byte indices[4][64] = {};
};

/// One sequence's turn of an LSTM or a GRU, after the products. Each gate has `units` sums.
struct Gates {
  const Byte* from_input = nullptr;
  const Byte* from_hidden = nullptr;
  Index units = 0;
  /// An LSTM's cell state, or a GRU's hidden state, which is updated in place.
  Byte* state = nullptr;
  Byte* hidden = nullptr;
};

template <class Real>
struct Complex {
  Real re = 0;
  Real im = 0;
};

// The Fourier kernels transform a signal in each lane. A point is two vectors: the real parts, and
// the imaginary ones.

/// One step of Stockham's method. Point (group * radix + k) * run + i of the result is bin k of the
/// transform of the points (group + j * groups) * run + i, times a twiddle.
template <class Real>
struct FourierPass {
  const Byte* from = nullptr;
  Byte* to = nullptr;
  Index groups = 0;
  Index run = 0;
  /// The radix's roots of unity, and then each group's twiddles for the bins from 1.
  const Complex<Real>* factors = nullptr;
};
inline constexpr int largest_radix = 13;

/// One complex signal whose samples are dealt out to the lanes in turn, so that each lane has a
/// transform of `points`. In a vector, number `i / 4 * 2 + i % 2 + i % 4 / 2 * lanes / 2` is in
/// lane i.
struct DealtSignal {
  const Byte* from = nullptr;
  Byte* to = nullptr;
  Index points = 0;
  /// Trades the real and imaginary parts, which makes a transform its inverse.
  bool is_swapped = false;
  float scale = 1;
  /// The roots of unity of the lanes' count.
  const Complex<float>* roots = nullptr;
  /// For each vector of bins, of which the last may overlap the one before: a point for each lane's
  /// transform but the first.
  const Byte* twiddles = nullptr;
};

/// A point as `a` times point `i`, plus `b` times the conjugate of point `j`.
template <class Real>
struct Mixture {
  std::int32_t i = 0;
  std::int32_t j = 0;
  Complex<Real> a{};
  Complex<Real> b{};
};

enum class FloatFormat : std::uint8_t { float32, float16, bfloat16 };

}  // namespace fuselet::kernels
