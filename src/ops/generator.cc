#include "ops/generator.h"

#include <array>
#include <cmath>

namespace emmex::ops {
namespace {

constexpr double kSmallPoissonMean = 10;
constexpr int kLargestCount = 64;
// Of 1, 2, 3 and so on.
constexpr auto kInverses = [] {
  std::array<double, kLargestCount> inverses{};
  for (int i = 0; i < kLargestCount; ++i) inverses[i] = 1.0 / (i + 1);
  return inverses;
}();

// Layers of equal area that cover half of the bell curve (Marsaglia and Tsang, 2000).
struct Ziggurat {
  static constexpr int kLayers = 256;
  static constexpr double kTailStart = 3.6541528853610088;
  static constexpr double kLayerArea = 0.00492867323399;

  static double density(double x) { return std::exp(-x * x / 2); }

  Ziggurat() {
    widths[0] = kLayerArea / density(kTailStart);  // The lowest layer includes the tail.
    widths[1] = kTailStart;
    for (int i = 2; i < kLayers; ++i)
      widths[i] = std::sqrt(-2 * std::log((kLayerArea / widths[i - 1]) + density(widths[i - 1])));
    for (int i = 0; i <= kLayers; ++i) floors[i] = density(widths[i]);
  }

  std::array<double, kLayers + 1> widths{};
  std::array<double, kLayers + 1> floors{};
};

double normal_tail(Generator& generator) {
  while (true) {
    const double excess = -std::log(generator.uniform()) / Ziggurat::kTailStart;
    if (-2 * std::log(generator.uniform()) > excess * excess) return Ziggurat::kTailStart + excess;
  }
}

}  // namespace

double Generator::normal() {
  static const Ziggurat kZiggurat;
  const auto& [widths, floors] = kZiggurat;
  while (true) {
    const std::uint64_t drawn = bits();
    const std::uint64_t layer = drawn % Ziggurat::kLayers;
    const double x =
        static_cast<double>(static_cast<std::int64_t>(drawn) >> 11) * 0x1p-52 * widths[layer];
    if (std::abs(x) < widths[layer + 1]) return x;
    if (layer == 0) return std::copysign(normal_tail(*this), x);
    if (std::lerp(floors[layer], floors[layer + 1], uniform()) < Ziggurat::density(x)) return x;
  }
}

// The median of that many uniform numbers has a beta distribution, and settles half of the trials.
double Generator::binomial(double trials, double chance) {
  constexpr double kFew = 24;
  if (!(trials >= 0 && trials < 0x1p53 && chance >= 0 && chance <= 1)) return NAN;
  double left = std::floor(trials);
  double count = 0;
  while (left * std::min(chance, 1 - chance) > kFew) {
    const double below = std::floor(left / 2) + 1;
    const double first = GammaSampler(below)(*this);
    const double median = first / (first + GammaSampler(left + 1 - below)(*this));
    if (median >= chance) {
      left = below - 1;
      chance /= median;
    } else {
      count += below;
      left -= below;
      chance = (chance - median) / (1 - median);
    }
  }
  // The rarer outcome is now expected only a few times, so its distribution is walked up from 0.
  const double rare = std::min(chance, 1 - chance);
  const double odds = rare / (1 - rare);
  double times = 0;
  if (rare > 0) {
    double share = std::exp(left * std::log1p(-rare));
    double rest = uniform() - share;
    while (rest > 0 && times < left && share > 0) {
      share *= odds * (left - times) / (times + 1);
      rest -= share;
      ++times;
    }
  }
  return count + (chance <= 0.5 ? times : left - times);
}

GammaSampler::GammaSampler(double shape)
    : shape_(shape),
      center_((shape < 1 ? shape + 1 : shape) - (1.0 / 3)),
      spread_(shape > 0 ? 1 / std::sqrt(9 * center_) : 0) {}

// Marsaglia and Tsang, 2000. The first test spares most of the logarithms.
double GammaSampler::operator()(Generator& generator) const {
  if (!(shape_ > 0) || std::isinf(shape_)) return shape_ >= 0 ? shape_ : NAN;
  const double boost = shape_ < 1 ? std::pow(generator.uniform(), 1 / shape_) : 1;
  while (true) {
    const double x = generator.normal();
    const double root = 1 + (x * spread_);
    const double v = root * root * root;
    const double u = generator.uniform();
    if (v > 0 && (u < 1 - (0.0331 * x * x * x * x) ||
                  std::log(u) < (x * x / 2) + (center_ * (1 - v + std::log(v)))))
      return center_ * v * boost;
  }
}

PoissonSampler::PoissonSampler(double mean)
    : mean_(mean),
      constant_(mean < kSmallPoissonMean ? std::exp(-mean) : 0.931 + (2.53 * std::sqrt(mean))) {}

// Small means invert the distribution function; the others use Hörmann's transformed rejection,
// 1993.
double PoissonSampler::operator()(Generator& generator) const {
  const double mean = mean_;
  if (!(mean >= 0) || std::isinf(mean)) return mean >= 0 ? mean : NAN;
  while (mean < kSmallPoissonMean) {
    // Rounding may leave a sliver of probability that no count reaches, which is drawn again.
    double rest = generator.uniform();
    double chance = constant_;
    for (int count = 0; count < kLargestCount; ++count) {
      if (rest <= chance) return count;
      rest -= chance;
      chance *= mean * kInverses[count];
    }
  }
  const double b = constant_;
  const double a = 0.02483 * b - 0.059;
  while (true) {
    const double u = generator.uniform() - 0.5;
    const double v = generator.uniform();
    const double edge = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / edge + b) * u + mean + 0.43);
    if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (edge < 0.013 && v > edge)) continue;
    int sign = 0;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
    if (std::log(height) <= k * std::log(mean) - mean - lgamma_r(k + 1, &sign)) return k;
  }
}

}  // namespace emmex::ops
