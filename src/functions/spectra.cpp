// The Fourier transforms.
#include <cmath>

#include "functions/call.h"
#include "ops/math/elementwise.h"
#include "ops/movement/view.h"
#include "ops/signal/fourier.h"

namespace fuselet::functions {
namespace {

Value transformed(Value x, const Fft1d& op) {
  require(is_float(x.dtype()) || (is_complex(x.dtype()) && (!op.real || op.inverse)),
          op.real && !op.inverse ? "{} must be real floats" : "{} must be floats or complex", x);
  const int axis = x.axis(op.axis);
  const bool gives_reals = op.real && op.inverse;
  const int64_t length = op.length != 0 ? Extent(op.length)
                                        : (gives_reals ? 2 * (x.extent(axis) - 1) : x.extent(axis));
  const Value parts = is_complex(x.dtype()) ? as_pairs(x) : unsqueeze(x, {x.rank()});
  Value y = gives_reals ? real_inverse_fourier(parts, axis, length)
                        : fourier(parts, axis, {length, op.real, op.inverse});
  if (known(op.norm, Norm::forward, "norm") != Norm::backward) {
    const double factor = op.norm == Norm::ortho ? std::sqrt(length) : static_cast<double>(length);
    y = y * (op.inverse ? factor : 1 / factor);
  }
  return gives_reals ? squeeze(y, {-1}) : as_complex(y);
}

}  // namespace

Value lowered(const Fft1d& op, const Call& call) {
  call.takes(1, 1);
  require(call.output().scales.empty(), "the result cannot be quantised");
  return transformed(call.real(0), op);
}

Value lowered(const Fft2d& op, const Call& call) {
  call.takes(1, 1);
  require(call.output().scales.empty(), "the result cannot be quantised");
  const Fft1d first{op.axes[0], op.inverse, false, op.lengths[0], op.norm};
  const Fft1d second{op.axes[1], op.inverse, op.real, op.lengths[1], op.norm};
  const Value x = call.real(0);
  return op.real && op.inverse ? transformed(transformed(x, first), second)
                               : transformed(transformed(x, second), first);
}

}  // namespace fuselet::functions
