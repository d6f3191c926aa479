#pragma once

// Random sampling operators.

#include <cstdint>
#include <optional>
#include <string>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

// Each distribution comes in three forms: `random_*` takes numbers and a shape, `random_*_like`
// numbers and a tensor whose shape and dtype the draws get, and `sample_*` tensors of parameters.
// A parameter out of range is an error of the result, raised when that is read.

struct RandomUniform {
  double low = 0;
  double high = 1;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws from a uniform distribution. Inputs: none.
inline constexpr Function<RandomUniform> random_uniform{"_random_uniform"};

struct RandomNormal {
  double loc = 0;
  double scale = 1;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws from a normal distribution. Inputs: none.
inline constexpr Function<RandomNormal> random_normal{"_random_normal"};

struct RandomGamma {
  double alpha = 1;
  double beta = 1;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws from a gamma distribution. Inputs: none.
inline constexpr Function<RandomGamma> random_gamma{"_random_gamma"};

struct RandomRate {
  double lam = 1;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws from an exponential distribution. Inputs: none.
inline constexpr Function<RandomRate> random_exponential{"_random_exponential"};
/// Draws from a Poisson distribution. Inputs: none.
inline constexpr Function<RandomRate> random_poisson{"_random_poisson"};

struct RandomNegativeBinomial {
  std::int64_t k = 1;
  double p = 1;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws from a negative binomial distribution. Inputs: none.
inline constexpr Function<RandomNegativeBinomial> random_negative_binomial{
    "_random_negative_binomial"};

struct RandomDispersed {
  double mu = 1;
  double alpha = 1;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws from a negative binomial distribution of given mean and dispersion. Inputs: none.
inline constexpr Function<RandomDispersed> random_generalized_negative_binomial{
    "_random_generalized_negative_binomial"};

struct UniformLike {
  double low = 0;
  double high = 1;
};
/// Draws from a uniform distribution, in the input's shape and dtype.
inline constexpr Function<UniformLike> random_uniform_like{"_random_uniform_like"};

struct NormalLike {
  double loc = 0;
  double scale = 1;
};
/// Draws from a normal distribution, in the input's shape and dtype.
inline constexpr Function<NormalLike> random_normal_like{"_random_normal_like"};

struct GammaLike {
  double alpha = 1;
  double beta = 1;
};
/// Draws from a gamma distribution, in the input's shape and dtype.
inline constexpr Function<GammaLike> random_gamma_like{"_random_gamma_like"};

struct RateLike {
  double lam = 1;
};
/// Draws from an exponential distribution, in the input's shape and dtype.
inline constexpr Function<RateLike> random_exponential_like{"_random_exponential_like"};
/// Draws from a Poisson distribution, in the input's shape and dtype.
inline constexpr Function<RateLike> random_poisson_like{"_random_poisson_like"};

struct NegativeBinomialLike {
  std::int64_t k = 1;
  double p = 1;
};
/// Draws from a negative binomial distribution, in the input's shape and dtype.
inline constexpr Function<NegativeBinomialLike> random_negative_binomial_like{
    "_random_negative_binomial_like"};

struct DispersedLike {
  double mu = 1;
  double alpha = 1;
};
/// Draws from a negative binomial distribution of given mean and dispersion, in the input's shape
/// and dtype.
inline constexpr Function<DispersedLike> random_generalized_negative_binomial_like{
    "_random_generalized_negative_binomial_like"};

/// The result has the parameters' axes, and then those of `shape`.
struct Sample {
  Shape shape{};
  std::optional<DType> dtype{};
};
/// Draws from a uniform distribution for each element of the parameters. Inputs: low, high.
inline constexpr Function<Sample> sample_uniform{"_sample_uniform"};
/// Draws from a normal distribution for each element of the parameters. Inputs: mu, sigma.
inline constexpr Function<Sample> sample_normal{"_sample_normal"};
/// Draws from a gamma distribution for each element of the parameters. Inputs: alpha, beta.
inline constexpr Function<Sample> sample_gamma{"_sample_gamma"};
/// Draws from an exponential distribution for each element of the parameters. Inputs: lam.
inline constexpr Function<Sample> sample_exponential{"_sample_exponential"};
/// Draws from a Poisson distribution for each element of the parameters. Inputs: lam.
inline constexpr Function<Sample> sample_poisson{"_sample_poisson"};
/// Draws from a negative binomial distribution for each element of the parameters. Inputs: k, p.
inline constexpr Function<Sample> sample_negative_binomial{"_sample_negative_binomial"};
/// Draws from a negative binomial distribution of given mean and dispersion for each element of the
/// parameters. Inputs: mu, alpha.
inline constexpr Function<Sample> sample_generalized_negative_binomial{
    "_sample_generalized_negative_binomial"};

/// Draws from a binomial distribution for each element of the parameters. Inputs: n, p.
inline constexpr Function<Sample> sample_binomial{"_sample_binomial"};

struct RandomBinomial {
  std::int64_t n = 1;
  double p = 1;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws from a binomial distribution. Inputs: none.
inline constexpr Function<RandomBinomial> random_binomial{"_random_binomial"};

/// Takes numbers of trials, and a vector of probabilities for each.
struct SampleCounts {
  Shape shape{};
  std::string ctx{};
  /// By default that of the probabilities.
  std::optional<DType> dtype{};
};
/// Counts how often each outcome comes in n trials. MXNet 2.0 calls it _sample_multinomial. Inputs:
/// n, p.
inline constexpr Function<SampleCounts> sample_multinomial_counts{"_sample_multinomial_counts"};

struct RandomInteger {
  std::int64_t low = 0;
  std::int64_t high = 0;
  Shape shape = Shape::unknown();
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// Draws integers, each as likely as any other. Inputs: none.
inline constexpr Function<RandomInteger> random_randint{"_random_randint"};

struct Multinomial {
  Shape shape{};
  bool get_prob = false;
  DType dtype = DType::kInt32;
};
/// Draws positions along the last axis, which holds their probabilities.
inline constexpr Function<Multinomial> sample_multinomial{"_sample_multinomial"};

struct UniqueZipfian {
  std::int64_t range_max = 0;
  Shape shape = Shape::unknown();
};
/// Draws rows of distinct classes from a log-uniform distribution, and counts the tries. Inputs:
/// none.
inline constexpr Function<UniqueZipfian> sample_unique_zipfian{"_sample_unique_zipfian"};

/// Puts the first axis in a random order.
inline constexpr Function<> shuffle{"_shuffle"};

/// Takes samples, then the parameters, whose axes are the samples' first ones.
struct Density {
  bool is_log = false;
};
/// The density of a uniform distribution at each sample. Inputs: sample, low, high.
inline constexpr Function<Density> pdf_uniform{"_random_pdf_uniform"};
/// The density of a normal distribution at each sample. Inputs: sample, mu, sigma.
inline constexpr Function<Density> pdf_normal{"_random_pdf_normal"};
/// The density of a gamma distribution with rate beta at each sample. Inputs: sample, alpha, beta.
inline constexpr Function<Density> pdf_gamma{"_random_pdf_gamma"};
/// The density of an exponential distribution at each sample. Inputs: sample, lam.
inline constexpr Function<Density> pdf_exponential{"_random_pdf_exponential"};
/// The density of a Poisson distribution at each sample. Inputs: sample, lam.
inline constexpr Function<Density> pdf_poisson{"_random_pdf_poisson"};
/// The density of a negative binomial distribution at each sample. Inputs: sample, k, p.
inline constexpr Function<Density> pdf_negative_binomial{"_random_pdf_negative_binomial"};
/// The density of a negative binomial distribution of given mean and dispersion at each sample.
/// Inputs: sample, mu, alpha.
inline constexpr Function<Density> pdf_generalized_negative_binomial{
    "_random_pdf_generalized_negative_binomial"};
/// The density of a Dirichlet distribution at each sample. Inputs: sample, alpha.
inline constexpr Function<Density> pdf_dirichlet{"_random_pdf_dirichlet"};

}  // namespace emmex::op
