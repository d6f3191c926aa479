#pragma once

// NumPy's random distributions.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op::np {

// A parameter that is empty comes as an input instead. Without a size, the result has the shape
// to which the parameters broadcast. The forms that end in `_n` put the size in front of that.

struct Uniform {
  std::optional<double> low{};
  std::optional<double> high{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
  DType dtype = DType::kFloat32;
};
/// Draws from a uniform distribution. A parameter that is None comes as an input. Inputs: input1,
/// input2.
inline constexpr Function<Uniform> uniform{"_npi_uniform"};
/// Draws from a uniform distribution, with the size in front of the parameters' shape. A parameter
/// that is None comes as an input. Inputs: input1, input2.
inline constexpr Function<Uniform> uniform_n{"_npi_uniform_n"};

struct Normal {
  std::optional<double> loc{};
  std::optional<double> scale{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
  DType dtype = DType::kFloat32;
};
/// Draws from a normal distribution. A parameter that is None comes as an input. Inputs: input1,
/// input2.
inline constexpr Function<Normal> normal{"_npi_normal"};
/// Draws from a normal distribution, with the size in front of the parameters' shape. A parameter
/// that is None comes as an input. Inputs: input1, input2.
inline constexpr Function<Normal> normal_n{"_npi_normal_n"};
/// Draws from a Laplace distribution. A parameter that is None comes as an input. Inputs: input1,
/// input2.
inline constexpr Function<Normal> laplace{"_npi_laplace"};

struct Gamma {
  std::optional<double> shape{};
  std::optional<double> scale{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
  DType dtype = DType::kFloat32;
};
/// Draws from a gamma distribution. A parameter that is None comes as an input. Inputs: input1,
/// input2.
inline constexpr Function<Gamma> gamma{"_npi_gamma"};

struct Located {
  std::optional<double> loc{};
  std::optional<double> scale{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
};
/// Draws from a Gumbel distribution. A parameter that is None comes as an input. Inputs: input1,
/// input2.
inline constexpr Function<Located> gumbel{"_npi_gumbel"};
/// Draws from a logistic distribution. A parameter that is None comes as an input. Inputs: input1,
/// input2.
inline constexpr Function<Located> logistic{"_npi_logistic"};

struct Scaled {
  std::optional<double> scale = 1;
  std::optional<Shape> size{};
  std::string ctx = "cpu";
};
/// Draws from an exponential distribution. A parameter that is None comes as an input. Inputs:
/// input1.
inline constexpr Function<Scaled> exponential{"_npi_exponential"};
/// Draws from a Rayleigh distribution. A parameter that is None comes as an input. Inputs: input1.
inline constexpr Function<Scaled> rayleigh{"_npi_rayleigh"};

struct Shaped {
  std::optional<double> a{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
};
/// Draws from a Lomax (Pareto II) distribution. A parameter that is None comes as an input. Inputs:
/// input1.
inline constexpr Function<Shaped> pareto{"_npi_pareto"};
/// Draws from a Weibull distribution. A parameter that is None comes as an input. Inputs: input1.
inline constexpr Function<Shaped> weibull{"_npi_weibull"};

struct PowerLaw {
  std::optional<double> a{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
};
/// Draws from a power distribution. A parameter that is None comes as an input. Inputs: input1.
inline constexpr Function<PowerLaw> power_law{"_npi_powerd"};

struct Bernoulli {
  std::optional<double> prob{};
  std::optional<double> logit{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
  DType dtype = DType::kFloat32;
  bool is_logit = false;
};
/// Draws ones and zeros. Without prob and logit, either comes as an input. Inputs: input1.
inline constexpr Function<Bernoulli> bernoulli{"_npi_bernoulli"};

/// Returns positions. Takes a vector unless `a` is its length, then weights if `weighted`.
struct Choice {
  std::optional<std::int64_t> a{};
  std::optional<Shape> size{};
  std::string ctx = "cpu";
  bool replace = true;
  bool weighted = false;
};
/// Draws positions in a vector. Inputs: input1, input2.
inline constexpr Function<Choice> choice{"_npi_choice"};

/// Takes the probabilities as an input unless `pvals` holds them.
struct Multinomial {
  std::int64_t n = 0;
  std::optional<std::vector<double>> pvals{};
  std::optional<Shape> size{};
};
/// Counts how often each outcome comes in n trials. Inputs: a.
inline constexpr Function<Multinomial> multinomial{"_npi_multinomial"};

}  // namespace emmex::op::np
