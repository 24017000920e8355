// The kernels of one instruction-set tier, as a table. They never touch memory beyond what they are
// given, and take all strides in bytes.
//
// Files that are compiled once per tier include this, so it must define no function.
#pragma once

#include "kernels/operands.h"

namespace fuselet::kernels {

inline constexpr int widest_panel = 6;
inline constexpr int most_dots = 4;

/// For one kind of word.
struct ProductKernels {
  /// In vectors: the panel that suits the registers best, and the widest that has a kernel.
  Index best_width = 0;
  Index widest = 0;
  /// Rows that keep `gemm` busy until the next panel has arrived from memory.
  Index best_rows = 96;
  /// By the vectors in the panel, less one.
  void (*gemm[widest_panel])(const Gemm&) = {};
  /// `streams` GEMMs of one row and one stretch, with panels of `best_width`. May be null. So may
  /// the second, which is to it as `gemm_of_bytes` is to `gemm`.
  void (*gemv)(const Gemm*) = nullptr;
  void (*gemv_of_bytes)(const Gemm*) = nullptr;
  /// bf16 on AMX only: whether `gemm` beats floats, and their Winograd too, on pixels of so many
  /// words. Where it does not, it is slower.
  bool (*beats_floats)(Index words) = nullptr;
  /// Pairs only: `gemm` for a row or two, with each arranged weight cut to a signed byte. So few
  /// rows wait for their weights to arrive.
  void (*gemm_of_bytes[widest_panel])(const Gemm&) = {};
  /// Pairs only: widens `count` such bytes, which fill whole vectors of words, for `gemm`.
  void (*widen_weights)(const Byte* from, Index count, Byte* to) = nullptr;
  /// If not null, reorders each stretch of a panel in place, as `gemm` wants it. That of pairs
  /// stays within each vector, and `depthwise` wants it too.
  void (*arrange)(Byte* stretch, Index vectors, Index depth) = nullptr;
  /// `twin_quads` only: leaves in two words of a panel what its kernels can take, writes the rest
  /// to `excess`, and returns whether there is any.
  bool (*split_twin)(Byte* twin, Index vectors, Byte* excess) = nullptr;
  /// Whether a word's input bytes are signed, so that a `ByteFormat` of the input is 128 lower.
  bool signed_input = false;
  /// For few channels, by their number less one. Vectors run along the depth instead: the panel has
  /// one for each channel and each vector of a stretch, with zeros beyond the stretch's end.
  void (*dots[most_dots])(const Gemm&) = {};
  /// Copies bytes, or floats, into the words' element type. Null for words of one float.
  void (*stage)(const Rows&, int flip) = nullptr;
  /// Converts `count` weights to the words' type. Integers lose their zero point, and their sum is
  /// returned.
  std::int32_t (*convert)(const Byte* from, Index count, const ByteFormat&, Byte* to) = nullptr;
  /// Integers only.
  void (*make_words)(const WordRow&) = nullptr;
  void (*make_words_of_int16)(const WordRow&) = nullptr;
  void (*depthwise)(const WordDepthwise&) = nullptr;
};

/// For 3 x 3 windows.
struct WinogradKernels {
  /// Along each side of a tile, which has two more points than that.
  Index outputs = 0;
  /// Floats only: whether the transforms keep each error small beside its output's own window. They
  /// mix all pixels of a tile, so those must be finite, and no window far smaller than the tile's
  /// largest magnitude. Only the first `rows` by `columns` outputs count.
  bool (*is_safe)(const WinogradInput&, Index rows, Index columns) = nullptr;
  void (*input)(const WinogradInput&) = nullptr;
  /// From nine rows of whole vectors to a row for each point.
  void (*weights)(const Rows&) = nullptr;
  void (*output)(const WinogradOutput&) = nullptr;
};

/// For windows of any size, along their rows only.
struct RowWinogradKernels {
  /// Returns whether the tile is safe, as `WinogradKernels::is_safe` means it.
  bool (*input)(const RowTile&) = nullptr;
  /// From three rows of whole vectors to one for each point.
  void (*weights)(const Rows&) = nullptr;
  /// Of one row.
  void (*output)(const WinogradOutput&) = nullptr;
};

template <class Real>
struct FourierKernels {
  /// By radix: 4, 8 and the primes.
  void (*pass[largest_radix + 1])(const FourierPass<Real>&) = {};
  void (*mix_points)(const Byte* from, const Mixture<Real>* mixtures, Index count,
                     Byte* to) = nullptr;
};

struct CompactLayout;
struct CompactProduct;

/// compact.h has their operands. A staged row has a trailer after each group.
struct CompactKernels {
  /// For weights that are integers: stages rows of floats for `multiply_floats`.
  void (*stage_floats)(const Rows&, const CompactLayout&) = nullptr;
  /// It takes one row at a time, so it suits only a few.
  void (*multiply_floats)(const CompactProduct&) = nullptr;
  /// Stages rows as bytes for `multiply_rounded`, and fills up to a multiple of 8 rows. A product
  /// may take a part of them that starts at such a multiple and ends at another, or at the last.
  /// Floats that `are_whole` numbers already keep a scale of 1.
  void (*stage_rounded)(const Rows&, const CompactLayout&, bool are_whole) = nullptr;
  void (*multiply_rounded)(const CompactProduct&) = nullptr;
  /// Writes a panel as floats, with `stride` from one index of the depth to the next.
  void (*expand)(const CompactLayout&, const Byte* panel, Byte* to, Index stride) = nullptr;
};

struct AttentionHead;
struct Query;
struct Rotation;

/// attention.h has their operands.
struct AttentionKernels {
  /// Narrows a query's range by the keys that its bias hides, and drops a bias that is 0 in the
  /// rest.
  void (*trim_bias)(Query&) = nullptr;
  /// `scratch` is aligned, and has `most_queries + chunk_keys` floats for each element of a key and
  /// of a value.
  void (*attend_to_all)(const AttentionHead&, const Query*, Index count, Byte* scratch) = nullptr;
  /// Writes a `SpanResult` for each query, `stride` apart.
  void (*attend_to_span)(const AttentionHead&, const Query*, Index count, Index span, Byte* results,
                         Index stride) = nullptr;
  /// Writes a query's output from the results of all spans, which are `stride` apart.
  void (*join_spans)(const AttentionHead&, const Query&, const Byte* results, Index spans,
                     Index stride) = nullptr;
  void (*rotate)(const Rotation&) = nullptr;
};

struct Kernels {
  const char* name = nullptr;
  /// Words in a vector.
  Index lanes = 0;

  ProductKernels floats{};
  /// Exact on all weights, since these are widened to int16.
  ProductKernels pairs{};
  /// Signed weights. Absent where the processor has no such instruction.
  ProductKernels quads{};
  /// Its stand-in on older x86, whose products saturate unless each weight is within
  /// `small_weight`. It has no depthwise kernels.
  ProductKernels small_quads{};
  /// A quicker one for weights of which most are small. It takes one stretch of an even depth.
  ProductKernels twin_quads{};
  /// Two bf16 in a word. Absent where the processor has no such instruction.
  ProductKernels bfloats{};
  /// Two fp16 in a word, which also add up in fp16. Absent where the processor cannot do that.
  ProductKernels halves{};
  CompactKernels compact{};
  AttentionKernels attention{};
  /// Whether a format of 16 bits holds all these floats exactly.
  bool (*all_fit)(const Byte* from, Index count, FloatFormat) = nullptr;
  /// Rounds to float16, and cuts to bfloat16.
  void (*narrow_floats)(const Rows&, FloatFormat) = nullptr;
  void (*depthwise)(const Depthwise&) = nullptr;
  WinogradKernels winograd[2] = {};
  RowWinogradKernels row_winograd{};
  /// From bytes, on pairs. It is exact while four times each sum fits int32.
  WinogradKernels integer_winograd{};

  void (*map[static_cast<int>(MapOp::count)])(const Map&) = {};
  void (*pool_floats[static_cast<int>(Fold::count)])(const Pooling&) = {};
  void (*pool_bytes[static_cast<int>(Fold::count)])(const Pooling&) = {};
  void (*pool_int16[static_cast<int>(Fold::count)])(const Pooling&) = {};
  /// Folds each row to one float. A sum is multiplied by `scale`.
  void (*fold_rows[static_cast<int>(Fold::count)])(const Rows&, float scale) = {};
  void (*search[static_cast<int>(Searched::count)])(const Search&) = {};
  /// Each output row is the sum of the input rows up to its own. `scratch` has 16 bytes for each
  /// column, in whole vectors.
  void (*add_up_rows)(const Rows&, Byte* scratch) = nullptr;
  /// The output must be dense.
  void (*softmax)(const Rows&, float beta) = nullptr;
  void (*standardize)(const Rows&, float epsilon) = nullptr;
  void (*rms_normalize)(const Rows&, float epsilon) = nullptr;
  /// Widens `range`, which is a least and a greatest float, to hold these too. NaN spreads to it.
  void (*widen_range)(const Byte* from, Index count, float* range) = nullptr;
  void (*lstm_gates)(const Gates&) = nullptr;
  void (*gru_gates)(const Gates&) = nullptr;
  /// Multiplies a dense matrix by a vector. The sums wrap.
  void (*bytes_times_int16)(const std::int8_t* matrix, Index rows, const std::int16_t* vector,
                            Index depth, std::int32_t* sums) = nullptr;
  void (*sample_frame)(const FrameRows&) = nullptr;
  void (*blend)(const Blend&) = nullptr;
  void (*resample[static_cast<int>(ChunkKind::count)])(const ResampledRow&) = {};
  FourierKernels<float> fourier_floats{};
  FourierKernels<double> fourier_doubles{};
  /// Each row of up to `lanes` real or complex numbers becomes a point, or the reverse.
  void (*split_points)(const Rows&, bool is_real) = nullptr;
  void (*join_points)(const Rows&) = nullptr;
  /// The first makes the points of the samples. The second makes the bins of the lanes' transforms.
  void (*deal_signal)(const DealtSignal&) = nullptr;
  void (*join_lanes)(const DealtSignal&) = nullptr;
  /// Multiplies point by point, in place.
  void (*multiply_points)(Byte* points, const Byte* factors, Index count) = nullptr;

  /// Counts bytes.
  void (*copy)(const Rows&) = nullptr;
  /// Copies bytes, where output row i is input row `sources[i]`.
  void (*pick)(const Rows&, const std::int32_t* sources) = nullptr;
  void (*shuffle_words)(const Rows&, const Shuffle&) = nullptr;
  void (*shuffle_bytes)(const Rows&, const Shuffle&) = nullptr;
  /// Row i of the input becomes column i of the output.
  void (*transpose_words)(const Rows&) = nullptr;
  void (*transpose_bytes)(const Rows&) = nullptr;
  void (*transpose_doubles)(const Rows&) = nullptr;
};

}  // namespace fuselet::kernels
