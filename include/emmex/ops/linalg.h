#pragma once

#include <cstdint>

#include "emmex/function.h"

namespace emmex::op {

// These work on the matrices in the last two axes, for each position along the others.

/// Takes A, B and C.
struct Gemm {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 1;
  std::int64_t axis = -2;
};
inline constexpr Function<Gemm> linalg_gemm{"_linalg_gemm"};

struct Gemm2 {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  std::int64_t axis = -2;
};
inline constexpr Function<Gemm2> linalg_gemm2{"_linalg_gemm2"};

struct Syrk {
  bool transpose = false;
  double alpha = 1;
};
inline constexpr Function<Syrk> linalg_syrk{"_linalg_syrk"};

/// Takes a triangular A, and B.
struct Triangular {
  bool transpose = false;
  bool rightside = false;
  bool lower = true;
  double alpha = 1;
};
inline constexpr Function<Triangular> linalg_trmm{"_linalg_trmm"};
inline constexpr Function<Triangular> linalg_trsm{"_linalg_trsm"};

struct Cholesky {
  bool lower = true;
};
inline constexpr Function<Cholesky> linalg_potrf{"_linalg_potrf"};
inline constexpr Function<Cholesky> linalg_potri{"_linalg_potri"};

inline constexpr Function<> linalg_sumlogdiag{"_linalg_sumlogdiag"};
inline constexpr Function<> linalg_inverse{"_linalg_inverse"};
inline constexpr Function<> linalg_det{"_linalg_det"};
inline constexpr Function<> linalg_slogdet{"_linalg_slogdet"};
inline constexpr Function<> linalg_gelqf{"_linalg_gelqf"};
inline constexpr Function<> linalg_syevd{"_linalg_syevd"};

struct DiagonalOffset {
  std::int64_t offset = 0;
};
inline constexpr Function<DiagonalOffset> linalg_extractdiag{"_linalg_extractdiag"};
inline constexpr Function<DiagonalOffset> linalg_makediag{"_linalg_makediag"};

struct Triangle {
  std::int64_t offset = 0;
  bool lower = true;
};
inline constexpr Function<Triangle> linalg_extracttrian{"_linalg_extracttrian"};
inline constexpr Function<Triangle> linalg_maketrian{"_linalg_maketrian"};

}  // namespace emmex::op
