// Binds to OpenBLAS, which is linked statically and not exported. So it shares neither symbols nor
// settings with another BLAS in the process.

#include "ops/linalg/lapack.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <type_traits>

#include "base/error.h"

namespace emmex::ops::linalg {
namespace {

std::atomic<int> buffers_in_use = 0;
std::atomic<int> buffers_mapped = 0;

bool has_room_for_buffer() {
  // What OpenBLAS asks for on x86-64, and more than on Arm. It touches few of the pages.
  constexpr std::size_t kBufferBytes = 129 << 20;
  void* const room =
      mmap(nullptr, kBufferBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, kBufferBytes) == 0;
}

}  // namespace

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

// The linker sends OpenBLAS's calls to these; see cmake/dependencies.cmake.

void* __real_blas_memory_alloc(int position);
void __real_blas_memory_free(void* buffer);

// OpenBLAS ends the process if it can't map one more buffer, so this throws first.
[[gnu::visibility("hidden")]] void* __wrap_blas_memory_alloc(int position) {
  if (const int wanted = ++buffers_in_use; wanted > buffers_mapped) {
    if (!has_room_for_buffer()) {
      --buffers_in_use;
      fail("out of memory: LAPACK needs 128 MiB of address space");
    }
    buffers_mapped = wanted;
  }
  return __real_blas_memory_alloc(position);
}

[[gnu::visibility("hidden")]] void __wrap_blas_memory_free(void* buffer) {
  __real_blas_memory_free(buffer);
  --buffers_in_use;
}

// Stands for OPENBLAS_NUM_THREADS, which OpenBLAS reads while the library loads.
[[gnu::visibility("hidden")]] int __wrap_openblas_num_threads_env() { return 1; }

// With no threads to start, this would only map a buffer while the library loads.
[[gnu::visibility("hidden")]] int __wrap_blas_thread_init() { return 0; }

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
