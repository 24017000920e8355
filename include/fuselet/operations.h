// Descriptors of the operations that a `Function` runs and a `GraphBuilder` joins. Each comment
// starts with the operation's inputs. docs/functions.md has the rules for types and quantisation.
#pragma once

#include <fuselet/tensor.h>

#include <array>
#include <cstdint>
#include <limits>
#include <variant>
#include <vector>

namespace fuselet::functions {

/// Channels last or first. With three spatial axes, these mean NDHWC and NCDHW.
enum class Layout : std::uint8_t { nhwc, nchw };

/// Of an output extent that a stride does not divide.
enum class Rounding : std::uint8_t { floor, ceil };

struct Activation {
  enum class Kind : std::uint8_t {
    none,
    relu,
    relu6,
    clamp,
    leaky_relu,
    elu,
    sigmoid,
    tanh,
    swish,
    hard_swish,
    gelu
  };

  Kind kind = Kind::none;
  /// For `clamp`.
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();
  /// For `leaky_relu`.
  float slope = 0.01F;
};

struct Padding2d {
  std::int64_t top = 0;
  std::int64_t bottom = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;
};

struct Padding3d {
  std::int64_t front = 0;
  std::int64_t back = 0;
  std::int64_t top = 0;
  std::int64_t bottom = 0;
  std::int64_t left = 0;
  std::int64_t right = 0;
};

/// Height and width, after the depth if there is one.
using Size2d = std::array<std::int64_t, 2>;
using Size3d = std::array<std::int64_t, 3>;

/// (x, weights, bias or none). The weights are [outputs, height, width, inputs / groups] or, with
/// `nchw`, [outputs, inputs / groups, height, width].
struct Conv2d {
  Size2d stride{1, 1};
  Padding2d padding{};
  Size2d dilation{1, 1};
  std::int64_t groups = 1;
  Activation activation{};
  bool fast_math = false;
  Layout layout = Layout::nhwc;
};

/// As `Conv2d`, but with `nchw` the weights are [inputs, outputs / groups, height, width]. The
/// padding is cut from the output.
struct TransposedConv2d {
  Size2d stride{1, 1};
  Padding2d padding{};
  Size2d dilation{1, 1};
  std::int64_t groups = 1;
  /// More rows at the bottom and columns at the right.
  Size2d output_padding{0, 0};
  Activation activation{};
  bool fast_math = false;
  Layout layout = Layout::nhwc;
};

/// (x, weights, bias or none). The weights are [1, height, width, outputs] or, with `nchw`,
/// [outputs, 1, height, width]. Each input channel gives `multiplier` neighbouring outputs.
struct DepthwiseConv2d {
  Size2d stride{1, 1};
  Padding2d padding{};
  Size2d dilation{1, 1};
  std::int64_t multiplier = 1;
  Activation activation{};
  bool fast_math = false;
  Layout layout = Layout::nhwc;
};

/// As `Conv2d`, with a depth before each height.
struct Conv3d {
  Size3d stride{1, 1, 1};
  Padding3d padding{};
  Size3d dilation{1, 1, 1};
  std::int64_t groups = 1;
  Rounding rounding = Rounding::floor;
  Activation activation{};
  bool fast_math = false;
  Layout layout = Layout::nhwc;
};

/// `l2` is the root of the average square.
enum class Pooling : std::uint8_t { max, average, l2 };

/// (x). With `ceil`, a last window that would start beyond the input is left out.
struct Pool2d {
  Pooling kind = Pooling::max;
  Size2d size{2, 2};
  /// 0 stands for the size.
  Size2d stride{0, 0};
  Padding2d padding{};
  /// Whether an average's divisor counts it.
  bool count_padding = false;
  Rounding rounding = Rounding::floor;
  Layout layout = Layout::nhwc;
};

struct Pool3d {
  Pooling kind = Pooling::max;
  Size3d size{2, 2, 2};
  Size3d stride{0, 0, 0};
  Padding3d padding{};
  bool count_padding = false;
  Rounding rounding = Rounding::floor;
  Layout layout = Layout::nhwc;
};

/// (x).
struct Resize {
  /// `cubic` has the coefficient -0.75. `area` averages what an output pixel covers, and so has no
  /// use for `sampling` or `border`.
  enum class Method : std::uint8_t { nearest, bilinear, cubic, area };
  /// Which points of the input and the output coincide: the first pixels, the outer edges, or the
  /// centres of the corner pixels.
  enum class Sampling : std::uint8_t { top_left, half_pixel, align_corners };
  enum class Border : std::uint8_t { replicate, constant };

  Size2d size{1, 1};
  Method method = Method::bilinear;
  Sampling sampling = Sampling::half_pixel;
  Border border = Border::replicate;
  float border_value = 0;
  Layout layout = Layout::nhwc;
};

/// Its inputs broadcast as in NumPy.
struct Elementwise {
  enum class Kind : std::uint8_t {
    // (x)
    identity,
    negate,
    abs,
    floor,
    ceil,
    round,
    sqrt,
    rsqrt,
    exp,
    log,
    sin,
    cos,
    erf,
    logical_not,
    // (x, y)
    add,
    subtract,
    multiply,
    divide,
    minimum,
    maximum,
    power,
    squared_difference,
    prelu,
    equal,
    not_equal,
    less,
    less_equal,
    greater,
    greater_equal,
    logical_and,
    logical_or,
    // (condition, x, y)
    select,
  };

  Kind kind = Kind::add;
  Activation activation{};
};

/// Which direction of a transform divides by the length. With `ortho`, both divide by its root.
enum class Norm : std::uint8_t { backward, ortho, forward };

/// (x), real or complex. The result is complex.
struct Fft1d {
  int axis = -1;
  bool inverse = false;
  /// Forward, x is real and the result has only the bins up to half the length. The inverse takes
  /// those, and gives a real signal.
  bool real = false;
  /// Of the signal. The input is cut or filled with zeros to fit. 0 stands for x's own or, for a
  /// real inverse, twice its bins less two.
  std::int64_t length = 0;
  Norm norm = Norm::backward;
};

/// Along both axes, which may be the same one. `real` applies to the second.
struct Fft2d {
  std::array<int, 2> axes{-2, -1};
  bool inverse = false;
  bool real = false;
  Size2d lengths{0, 0};
  Norm norm = Norm::backward;
};

/// (a, b, bias or none), as NumPy's `matmul`. The bias has an element for each column.
struct MatMul {
  /// Swaps an operand's last two axes.
  bool transpose_a = false;
  bool transpose_b = false;
  Activation activation{};
  bool fast_math = false;
};

/// (x): of `beta` times x.
struct Softmax {
  int axis = -1;
  float beta = 1;
  bool log = false;
};

/// (x).
struct Reduce {
  /// The last two take one axis, and give the int64 position of the first extreme.
  enum class Kind : std::uint8_t { sum, mean, max, min, product, argmax, argmin };

  Kind kind = Kind::sum;
  /// None stands for all.
  std::vector<int> axes{};
  bool keep_axes = false;
};

/// (x): axis i of the result is axis `order[i]` of x.
struct Permute {
  std::vector<int> order{};
};

/// (x). One extent may be -1, for what is left.
struct Reshape {
  Shape shape{};
};

/// (x, ...).
struct Concat {
  int axis = -1;
};

/// (x): converts the stored elements. A float truncates and saturates, and an integer wraps.
struct Cast {
  DataType dtype = DataType::float32;
};

/// (x), which may be quantised itself.
struct Quantize {
  DataType dtype = DataType::int8;
  Quantization quantization{};
};

/// (x), to float32.
struct Dequantize {};

/// (x): Python's `x[start:stop:step]` along one axis.
struct Slice {
  int axis = 0;
  std::int64_t start = 0;
  std::int64_t stop = std::numeric_limits<std::int64_t>::max();
  std::int64_t step = 1;
};

/// (x). The modes are those of NumPy's `pad`.
struct Pad {
  enum class Mode : std::uint8_t { constant, edge, reflect, symmetric, wrap };

  /// An amount for each axis.
  Shape before{};
  Shape after{};
  Mode mode = Mode::constant;
  double value = 0;
};

/// (x): the `count` greatest elements along an axis, best first. Of equal ones, the earlier wins.
struct TopK {
  std::int64_t count = 1;
  int axis = -1;
  bool least = false;
  /// Gives the elements' int64 positions in their place.
  bool indices = false;
};

/// (x, indices), as NumPy's `take`. A negative index counts from the end, and one that is out of
/// range is an error.
struct Gather {
  int axis = 0;
};

/// (x, matrix). The float32 matrix is [2, 3] or [batch, 2, 3]. It maps (column, row, 1) of an
/// output pixel to the column and row of the input that it shows. Whole numbers are pixels'
/// centres.
struct WarpAffine {
  Size2d size{1, 1};
  /// Any but `area`.
  Resize::Method method = Resize::Method::bilinear;
  Resize::Border border = Resize::Border::constant;
  float border_value = 0;
  Layout layout = Layout::nhwc;
};

/// (boxes, scores), which are [count, 4] and [count]. A box is any two opposite corners. The result
/// is int64 [limit]: the positions of the boxes that stay, best first, and then -1.
struct NonMaxSuppression {
  std::int64_t limit = 100;
  /// A box is dropped if its intersection over union with a better one is above this.
  float max_overlap = 0.5F;
  float min_score = -std::numeric_limits<float>::infinity();
};

using Operation =
    std::variant<Conv2d, TransposedConv2d, DepthwiseConv2d, Conv3d, Pool2d, Pool3d, Resize,
                 Elementwise, Fft1d, Fft2d, MatMul, Softmax, Reduce, Permute, Reshape, Concat, Cast,
                 Quantize, Dequantize, Slice, Pad, TopK, Gather, WarpAffine, NonMaxSuppression>;

/// A dense, row-major tensor.
struct Description {
  DataType dtype = DataType::float32;
  Shape shape{};
  Quantization quantization{};
  /// The elements, if they are the same in every run, as weights are. They are copied.
  const void* constant = nullptr;
};

}  // namespace fuselet::functions
