// Elementary functions from IEEE additions, multiplications and divisions alone. Unlike the
// system's, they give the same bits everywhere, and so do the tables computed with them.
// Their relative error is below 1e-13.
#pragma once

namespace fuselet::portable {

double exp(double x);
double log(double x);
double tanh(double x);
double erf(double x);
/// These two bound the absolute error instead, and defer to the system beyond 1e6.
double sin(double x);
double cos(double x);
/// The error grows with the logarithm of the result.
double pow(double base, double exponent);

}  // namespace fuselet::portable
