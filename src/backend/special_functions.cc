#include "backend/special_functions.h"

#include <array>
#include <cmath>
#include <numbers>

namespace emmex::backend {
namespace {

using enum ir::Opcode;
using std::numbers::pi;

// Winitzki's approximation, refined by Halley's method; erfc keeps the precision in the tails.
double erfinv(double x) {
  const double size = std::abs(x);
  if (size >= 1) return size == 1 ? std::copysign(INFINITY, x) : NAN;
  constexpr double kFit = 0.147;
  const double logarithm = std::log1p(-size * size);
  const double middle = 2 / (pi * kFit) + logarithm / 2;
  double y = std::sqrt(std::sqrt(middle * middle - logarithm / kFit) - middle);
  for (int round = 0; round < 3; ++round) {
    const double excess = size < 0.5 ? std::erf(y) - size : (1 - size) - std::erfc(y);
    const double step = excess * std::exp(y * y) * (0.5 / std::numbers::inv_sqrtpi);
    y -= step / (1 + y * step);
  }
  return std::copysign(y, x);
}

// The recurrence moves x to where the asymptotic series is exact to double precision.
double polygamma(double x, double order) {
  constexpr double kFarNegative = -1e4;
  constexpr std::array kBernoulli = {1.0 / 6,   -1.0 / 30, 1.0 / 42,
                                     -1.0 / 30, 5.0 / 66,  -691.0 / 2730};
  if (!(order >= 0 && order <= 100) || order != std::floor(order) || std::isnan(x)) return NAN;
  if (x <= 0 && x == std::floor(x)) return INFINITY;
  if (x < 0 && order == 0) return polygamma(1 - x, 0) - pi / std::tan(pi * x);
  if (order == 0 && x < 14 && x == std::floor(x)) {
    double harmonic = 0;
    for (int k = static_cast<int>(x) - 1; k > 0; --k) harmonic += 1.0 / k;
    return harmonic - std::numbers::egamma;
  }
  // So far out, only the poles nearby matter, and those repeat.
  if (x < kFarNegative) x = kFarNegative + std::fmod(x, 1);
  double total = 0;
  const auto term = [order](double at) {
    return order > 1 ? std::pow(at, -order - 1) : 1 / (order == 0 ? at : at * at);
  };
  const double far = order > 1 ? 20 + order : 14;
  const int steps = x < far ? static_cast<int>(far - x) + 1 : 0;
  for (int step = 0; step < steps; ++step) total += term(x + step);
  x += steps;
  const double last = term(x);
  total += (order == 0 ? -std::log(x) : last * x / order) + last / 2;
  const double inverse = 1 / x;
  double factor = last * inverse * (order + 1) / 2;
  for (double k = 2; const double bernoulli : kBernoulli) {
    total += bernoulli * factor;
    factor *= (order + k) * (order + k + 1) / ((k + 1) * (k + 2)) * inverse * inverse;
    k += 2;
  }
  for (int k = 1; k <= order; ++k) total *= -k;
  return -total;
}

// std::lgamma writes a global.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double modulo(double x, double y) {
  if (y == 0) return 0;
  const double rest = std::fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

}  // namespace

double special_function(ir::Opcode op, double x, double y) {
  switch (op) {
    case kSqrt:
      return std::sqrt(x);
    case kExp:
      return std::exp(x);
    case kExpm1:
      return std::expm1(x);
    case kLog:
      return std::log(x);
    case kLog1p:
      return std::log1p(x);
    case kSin:
      return std::sin(x);
    case kCos:
      return std::cos(x);
    case kTanh:
      return std::tanh(x);
    case kErf:
      return std::erf(x);
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kPower:
      return std::pow(x, y);
    case kLog2:
      return std::log2(x);
    case kLog10:
      return std::log10(x);
    case kCbrt:
      return std::cbrt(x);
    case kTan:
      return std::tan(x);
    case kAsin:
      return std::asin(x);
    case kAcos:
      return std::acos(x);
    case kAtan:
      return std::atan(x);
    case kSinh:
      return std::sinh(x);
    case kCosh:
      return std::cosh(x);
    case kAsinh:
      return std::asinh(x);
    case kAcosh:
      return std::acosh(x);
    case kAtanh:
      return std::atanh(x);
    case kErfinv:
      return erfinv(x);
    case kGamma:
      return std::tgamma(x);
    case kLogGamma:
      return log_gamma(x);
    case kModulo:
      return modulo(x, y);
    case kAtan2:
      return std::atan2(x, y);
    case kHypot:
      return std::hypot(x, y);
    default:
      return polygamma(x, y);
  }
}

}  // namespace emmex::backend
