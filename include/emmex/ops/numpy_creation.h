#pragma once

// NumPy's operators that create arrays.

#include <cstdint>
#include <optional>
#include <string>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/ops/creation.h"
#include "emmex/shape.h"

namespace emmex::op::np {

/// An array of zeros. Inputs: none.
inline constexpr Function<Filled> zeros{"_npi_zeros"};
/// An array of ones. Inputs: none.
inline constexpr Function<Filled> ones{"_npi_ones"};
/// A matrix with ones on its main diagonal. Inputs: none.
inline constexpr Function<Filled> identity{"_npi_identity"};
/// Numbers at equal steps, from the start up to the stop. Inputs: none.
inline constexpr Function<Arange> arange{"_npi_arange"};

// NOLINTBEGIN(readability-identifier-naming): NumPy's names.
struct Eye {
  std::int64_t N = 0;
  std::optional<std::int64_t> M{};
  std::int64_t k = 0;
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
/// A matrix with ones on one diagonal and zeros elsewhere. Inputs: none.
inline constexpr Function<Eye> eye{"_npi_eye"};
/// A matrix of ones up to a diagonal, and zeros above it. Inputs: none.
inline constexpr Function<Eye> tri{"_npi_tri"};

struct Window {
  std::optional<std::int64_t> M{};
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
// NOLINTEND(readability-identifier-naming)
/// The Blackman window. Inputs: none.
inline constexpr Function<Window> blackman{"_npi_blackman"};
/// The Hamming window. Inputs: none.
inline constexpr Function<Window> hamming{"_npi_hamming"};
/// The Hann window. Inputs: none.
inline constexpr Function<Window> hanning{"_npi_hanning"};

struct FullLike {
  double fill_value = 0;
  std::string ctx{};
  std::optional<DType> dtype{};
};
/// An array of the input's shape, with one number in every element. Inputs: a.
inline constexpr Function<FullLike> full_like{"_npi_full_like"};

struct Logspace {
  double start = 0;
  double stop = 0;
  std::int64_t num = 0;
  bool endpoint = true;
  double base = 10;
  std::string ctx{};
  DType dtype = DType::kFloat32;
};
/// Powers with evenly spaced exponents. Inputs: none.
inline constexpr Function<Logspace> logspace{"_npi_logspace"};

struct Indices {
  Shape dimensions{};
  DType dtype = DType::kInt32;
  std::string ctx{};
};
/// For each axis of a grid, the index of each point along it. Inputs: none.
inline constexpr Function<Indices> indices{"_npi_indices"};

/// The indices of the input's main diagonal.
inline constexpr Function<> diag_indices_from{"_npi_diag_indices_from"};

}  // namespace emmex::op::np
