// Binds to OpenBLAS, which is linked statically and not exported. So it shares neither symbols nor
// settings with another BLAS in the process.

#include "ops/linalg/lapack.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace emmex::ops::linalg {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {

std::remove_pointer_t<decltype(Lapack<float>::trsm)> strsm_;
std::remove_pointer_t<decltype(Lapack<float>::getrf)> sgetrf_;
std::remove_pointer_t<decltype(Lapack<float>::potrf)> spotrf_;
std::remove_pointer_t<decltype(Lapack<float>::potri)> spotri_;
std::remove_pointer_t<decltype(Lapack<float>::geqrf)> sgeqrf_;
std::remove_pointer_t<decltype(Lapack<float>::orgqr)> sorgqr_;
std::remove_pointer_t<decltype(Lapack<float>::syevd)> ssyevd_;
std::remove_pointer_t<decltype(Lapack<float>::geev)> sgeev_;
std::remove_pointer_t<decltype(Lapack<float>::gesdd)> sgesdd_;
std::remove_pointer_t<decltype(Lapack<float>::gelsd)> sgelsd_;

std::remove_pointer_t<decltype(Lapack<double>::trsm)> dtrsm_;
std::remove_pointer_t<decltype(Lapack<double>::getrf)> dgetrf_;
std::remove_pointer_t<decltype(Lapack<double>::potrf)> dpotrf_;
std::remove_pointer_t<decltype(Lapack<double>::potri)> dpotri_;
std::remove_pointer_t<decltype(Lapack<double>::geqrf)> dgeqrf_;
std::remove_pointer_t<decltype(Lapack<double>::orgqr)> dorgqr_;
std::remove_pointer_t<decltype(Lapack<double>::syevd)> dsyevd_;
std::remove_pointer_t<decltype(Lapack<double>::geev)> dgeev_;
std::remove_pointer_t<decltype(Lapack<double>::gesdd)> dgesdd_;
std::remove_pointer_t<decltype(Lapack<double>::gelsd)> dgelsd_;

// The linker sends OpenBLAS's calls to these two; see cmake/dependencies.cmake.

// Stands for OPENBLAS_NUM_THREADS, which OpenBLAS reads while the library loads.
[[gnu::visibility("hidden")]] int __wrap_openblas_num_threads_env() { return 1; }

// Fortran's operator //, which is all that these routines need of its 11 MB run-time library.
[[gnu::visibility("hidden")]] void __wrap__gfortran_concat_string(std::size_t length, char* target,
                                                                  std::size_t first_length,
                                                                  const char* first,
                                                                  std::size_t second_length,
                                                                  const char* second) {
  first_length = std::min(first_length, length);
  std::memset(target, ' ', length);
  std::memcpy(target, first, first_length);
  std::memcpy(target + first_length, second, std::min(second_length, length - first_length));
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

template <>
const Lapack<float>& lapack() {
  static constexpr Lapack<float> kRoutines = {strsm_,  sgetrf_, spotrf_, spotri_, sgeqrf_,
                                              sorgqr_, ssyevd_, sgeev_,  sgesdd_, sgelsd_};
  return kRoutines;
}

template <>
const Lapack<double>& lapack() {
  static constexpr Lapack<double> kRoutines = {dtrsm_,  dgetrf_, dpotrf_, dpotri_, dgeqrf_,
                                               dorgqr_, dsyevd_, dgeev_,  dgesdd_, dgelsd_};
  return kRoutines;
}

}  // namespace emmex::ops::linalg
