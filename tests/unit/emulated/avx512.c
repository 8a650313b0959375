/* The AVX-512 kernels on any processor: their source, with SIMDe's plain C for each intrinsic. */
#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <glib.h>

/* What SIMDe 0.7 lacks. */

#define __mmask8 simde__mmask8
#define __mmask16 simde__mmask16
#define __mmask32 simde__mmask32
#define __mmask64 simde__mmask64

enum { N_LANES = 16 };

static __m512i widen_lanes(const void *narrow, gsize width) {
  guint32 lanes[N_LANES] = {0};
  for (gsize i = 0; i < N_LANES; i++) memcpy(&lanes[i], (const char *)narrow + i * width, width);
  return _mm512_loadu_si512(lanes);
}

static guint32 extreme_lane(__m512i vector, gboolean is_least) {
  guint32 lanes[N_LANES];
  _mm512_storeu_si512(lanes, vector);
  for (gsize i = 1; i < N_LANES; i++)
    if ((lanes[i] < lanes[0]) == is_least) lanes[0] = lanes[i];
  return lanes[0];
}

#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_reduce_min_epu32
#undef _mm512_reduce_max_epu32
#define _mm512_cvtepu8_epi32(vector) widen_lanes((__m128i[]){vector}, 1)
#define _mm512_cvtepu16_epi32(vector) widen_lanes((__m256i[]){vector}, 2)
#define _mm512_reduce_min_epu32(vector) extreme_lane(vector, TRUE)
#define _mm512_reduce_max_epu32(vector) extreme_lane(vector, FALSE)

/* GCC's and Clang's guards, which keep the real <immintrin.h> out. */
#define _IMMINTRIN_H_INCLUDED
#define __IMMINTRIN_H

#define ps_kernels_avx512 ps_kernels_emulated
#include "compute/kernels/ps-kernels-avx512.c" /* NOLINT(bugprone-suspicious-include) */
