#pragma once

// The routines of LAPACK and BLAS that Emmex calls, with Fortran's conventions: matrices are
// column-major, every argument is an address, and the lengths of the text arguments come last.

#include <cstddef>

namespace emmex::ops::linalg {

/// OpenBLAS has a fixed number of buffers, and each running call takes one.
inline constexpr int kMostLapackCalls = 64;

/// The routines for float or double. Any thread may call them, and they start no threads.
template <class T>
struct Lapack {
  using Flag = const char*;
  using Int = const int*;
  using Length = std::size_t;

  void (*trsm)(Flag side, Flag uplo, Flag transa, Flag diag, Int m, Int n, const T* alpha,
               const T* a, Int lda, T* b, Int ldb, Length, Length, Length, Length);
  void (*getrf)(Int m, Int n, T* a, Int lda, int* ipiv, int* info);
  void (*potrf)(Flag uplo, Int n, T* a, Int lda, int* info, Length);
  void (*potri)(Flag uplo, Int n, T* a, Int lda, int* info, Length);
  void (*geqrf)(Int m, Int n, T* a, Int lda, T* tau, T* work, Int lwork, int* info);
  void (*orgqr)(Int m, Int n, Int k, T* a, Int lda, const T* tau, T* work, Int lwork, int* info);
  void (*syevd)(Flag jobz, Flag uplo, Int n, T* a, Int lda, T* w, T* work, Int lwork, int* iwork,
                Int liwork, int* info, Length, Length);
  void (*geev)(Flag jobvl, Flag jobvr, Int n, T* a, Int lda, T* wr, T* wi, T* vl, Int ldvl, T* vr,
               Int ldvr, T* work, Int lwork, int* info, Length, Length);
  void (*gesdd)(Flag jobz, Int m, Int n, T* a, Int lda, T* s, T* u, Int ldu, T* vt, Int ldvt,
                T* work, Int lwork, int* iwork, int* info, Length);
  void (*gelsd)(Int m, Int n, Int nrhs, T* a, Int lda, T* b, Int ldb, T* s, const T* rcond,
                int* rank, T* work, Int lwork, int* iwork, int* info);
};

template <class T>
const Lapack<T>& lapack();
template <>
const Lapack<float>& lapack();
template <>
const Lapack<double>& lapack();

}  // namespace emmex::ops::linalg
