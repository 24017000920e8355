#include "ops/math/determinant.h"

#include <algorithm>
#include <cmath>

namespace fuselet {
namespace {

/// Gaussian elimination in place, with the largest pivot of each column.
double eliminate(double* matrix, int64_t size) {
  double determinant = 1;
  for (int64_t column = 0; column < size; ++column) {
    double* top = matrix + column * size;
    double* pivot = top;
    for (int64_t row = column + 1; row < size; ++row) {
      double* other = matrix + row * size;
      if (!(std::fabs(other[column]) <= std::fabs(pivot[column]))) pivot = other;
    }
    if (pivot[column] == 0) return 0;
    if (pivot != top) {
      std::swap_ranges(top, top + size, pivot);
      determinant = -determinant;
    }
    determinant *= top[column];
    for (int64_t row = column + 1; row < size; ++row) {
      double* other = matrix + row * size;
      const double factor = other[column] / top[column];
      for (int64_t i = column; i < size; ++i) other[i] -= factor * top[i];
    }
  }
  return determinant;
}

}  // namespace

Types Determinant::infer(const Values& inputs) {
  const Value x = inputs[0];
  require(is_float(x.dtype()) && x.rank() >= 2 && x.extent(-1) == x.extent(-2),
          "{} must be square matrices of floats", x);
  return {{x.dtype(), {x.shape().begin(), x.shape().end() - 2}}};
}

void Determinant::reference(Inputs inputs, Outputs outputs) {
  const int64_t size = inputs[0].shape().back();
  std::vector<double> matrices = inputs[0].read<double>();
  std::vector<double> results(outputs[0].size());
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    results[i] = eliminate(matrices.data() + i * size * size, size);
  }
  outputs[0].write(results);
}

}  // namespace fuselet
