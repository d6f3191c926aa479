#pragma once

// Comes before Highway's headers in every file that is compiled for each target.

// Every target costs build time and size: keep the baseline, AVX2, AVX-512 and NEON.
#define HWY_DISABLED_TARGETS                                                                       \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | \
   HWY_NEON | HWY_NEON_BF16)
