/* SIMD operations on the widest vectors that this CPU has. REAL_BYTES is 4 or 8. */
#if REAL_BYTES == 4
typedef float real;
typedef int real_bits;
#define X86(prefix, name) prefix##_##name##_ps
#define NEON(name) v##name##q_f32
#define SCALAR(name) name##_float
#else
typedef double real;
typedef int64 real_bits;
#define X86(prefix, name) prefix##_##name##_pd
#define NEON(name) v##name##q_f64
#define SCALAR(name) name##_double
#endif

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define NATIVE(name) X86(_mm512, name)
#elif defined(__AVX2__) && defined(__FMA__)
#define VECTOR_BYTES 32
#define NATIVE(name) X86(_mm256, name)
#else
#define VECTOR_BYTES 16
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
#define LANES_OF(T) __attribute__((vector_size(LANES * sizeof(T))))
#define EACH_LANE for (int lane = 0; lane < LANES; ++lane)
#define CONVERT __builtin_convertvector
typedef real vector LANES_OF(real);
typedef real_bits mask LANES_OF(real);
typedef float floats LANES_OF(float);
typedef double doubles LANES_OF(double);
typedef int ints LANES_OF(int);

/* Whole planes could overflow a thread's stack. The empty asm makes their address be found once. */
#define RING(name, depth, shape) real name[depth] shape __attribute__((aligned(64))) = {0}
#define LARGE_RING(name, depth, shape) \
  static __thread real name##_memory[depth] shape __attribute__((aligned(64))); \
  real (*name) shape = name##_memory; __asm__("" : "+r"(name))

INLINE vector splat(real a) { return a - (vector){0}; }
INLINE mask splat_mask(bool a) { return -(real_bits)a - (mask){0}; }
INLINE vector where_vector(mask m, vector a, vector b) { return (vector)((m & (mask)a) | (~m & (mask)b)); }
INLINE vector absolute_vector(vector a) { return (vector)((mask)a & ~(mask)splat(-0.0)); }
INLINE vector flip_sign_vector(vector a, vector b) { return (vector)((mask)a ^ ((mask)b & (mask)splat(-0.0))); }
INLINE vector ceil_vector(vector a) { EACH_LANE a[lane] = SCALAR(ceil)(a[lane]); return a; }

#ifdef NATIVE
#if defined(__clang__) || VECTOR_BYTES == 64
#include <immintrin.h>
#else /* The whole header takes GCC longer to read than most kernels do to compile. */
#define _IMMINTRIN_H_INCLUDED
#include <smmintrin.h>
#include <avxintrin.h>
#include <avx2intrin.h>
#include <fmaintrin.h>
#include <f16cintrin.h>
#endif
INLINE vector fma_vector(vector a, vector b, vector c) { return NATIVE(fmadd)(a, b, c); }
INLINE vector sqrt_vector(vector a) { return NATIVE(sqrt)(a); }
INLINE vector minimum_vector(vector a, vector b) { return NATIVE(min)(a, b); }
INLINE vector maximum_vector(vector a, vector b) { return NATIVE(max)(a, b); }
#else
INLINE vector minimum_vector(vector a, vector b) { return where_vector((mask)(a < b), a, b); }
INLINE vector maximum_vector(vector a, vector b) { return where_vector((mask)(a > b), a, b); }
#ifdef __aarch64__
#include <arm_neon.h>
INLINE vector fma_vector(vector a, vector b, vector c) { return NEON(fma)(c, a, b); }
INLINE vector sqrt_vector(vector a) { return NEON(sqrt)(a); }
#else
INLINE vector fma_vector(vector a, vector b, vector c) { EACH_LANE a[lane] = SCALAR(fma)(a[lane], b[lane], c[lane]); return a; }
INLINE vector sqrt_vector(vector a) { EACH_LANE a[lane] = SCALAR(sqrt)(a[lane]); return a; }
#endif
#endif

#if VECTOR_BYTES == 64
INLINE bool any(mask m) { return _mm512_test_epi32_mask((__m512i)m, (__m512i)m) != 0; }
#elif VECTOR_BYTES == 32
INLINE bool any(mask m) { return _mm256_movemask_ps((__m256)m) != 0; }
#else
INLINE bool any(mask m) { real_bits some = 0; EACH_LANE some |= m[lane]; return some != 0; }
#endif

#if VECTOR_BYTES == 32 && REAL_BYTES == 8 /* GCC widens two lanes at a time unless told how */
#define FROM_floats(a) _mm256_cvtps_pd(a)
#define FROM_ints(a) _mm256_cvtepi32_pd((__m128i)(a))
#else
#define FROM_floats(a) CONVERT(a, vector)
#define FROM_ints(a) CONVERT(a, vector)
#endif
#define FROM_doubles(a) CONVERT(a, vector)
INLINE vector to_bits_vector(vector a) { return FROM_ints((ints)CONVERT(a, floats)); }
INLINE vector from_bits_vector(vector a) { return FROM_floats((floats)CONVERT(a, ints)); }

/* Loads convert from the type in memory. Stores write only the lanes inside the box. */
#define LOAD(name, T, Via) INLINE vector load_##name(const T *p) { \
  T stored LANES_OF(T); __builtin_memcpy(&stored, p, sizeof stored); \
  return FROM_##Via(CONVERT(stored, Via)); }
LOAD(float32, float, floats)
#if VECTOR_BYTES == 32 && REAL_BYTES == 4
INLINE vector load_float64(const double *p) { return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(p + 4)), _mm256_cvtpd_ps(_mm256_loadu_pd(p))); }
#else
LOAD(float64, double, doubles)
#endif
LOAD(int32, int, ints)
#if VECTOR_BYTES == 32 && REAL_BYTES == 4 /* GCC widens bytes one at a time unless told how */
INLINE vector load_uint8(const unsigned char *p) { return CONVERT((ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p)), vector); }
#elif VECTOR_BYTES == 32
INLINE vector load_uint8(const unsigned char *p) { int bytes; __builtin_memcpy(&bytes, p, 4); return FROM_ints(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(bytes))); }
#else
LOAD(uint8, unsigned char, ints)
#endif
INLINE mask first_lanes(int n) { vector number; EACH_LANE number[lane] = lane; return (mask)(number < splat(n)); }
INLINE vector inside(vector a, int n, real other) {
  return __builtin_expect(n >= LANES, 1) ? a : where_vector(first_lanes(n), a, splat(other));
}
INLINE void store(real *p, vector a, int n) {
  if (__builtin_expect(n >= LANES, 1)) __builtin_memcpy(p, &a, sizeof a);
  else EACH_LANE if (lane < n) p[lane] = a[lane];
}
/* Only whole cache lines may go past the caches: one that is also stored to is very slow. */
#ifdef NATIVE
#define WHOLE_LINES(first, width) ((first) % (64 / REAL_BYTES) ? 0 : (width) & -(64 / REAL_BYTES))
#define STREAM(p, a, n) if (x < whole_lines) NATIVE(stream)(p, a); else store(p, a, n)
#define END_STREAMS _mm_sfence()
#else
#define WHOLE_LINES(first, width) 0
#define STREAM store
#define END_STREAMS
#endif

#if defined(__FLT16_MAX__)
INLINE vector load_float16(const unsigned short *p) {
#if VECTOR_BYTES == 32 && REAL_BYTES == 4 && defined(__F16C__)
  return _mm256_cvtph_ps(_mm_loadu_si128((const void *)p));
#elif VECTOR_BYTES == 64 && REAL_BYTES == 4
  return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)p));
#else
  vector a; EACH_LANE a[lane] = load_half(p + lane); return a;
#endif
}
INLINE void store_float16(unsigned short *p, vector a, int n) {
#if VECTOR_BYTES == 32 && REAL_BYTES == 4 && defined(__F16C__)
  if (__builtin_expect(n >= LANES, 1)) return _mm_storeu_si128((void *)p, _mm256_cvtps_ph(a, 0));
#elif VECTOR_BYTES == 64 && REAL_BYTES == 4
  if (__builtin_expect(n >= LANES, 1)) return _mm256_storeu_si256((void *)p, _mm512_cvtps_ph(a, 0));
#endif
  EACH_LANE if (lane < n) store_half(p + lane, a[lane]);
}
#endif

/* Sums are kept in one register of doubles, whatever the precision of their terms. */
#define SUM_LANES (VECTOR_BYTES / 8)
typedef double sums __attribute__((vector_size(VECTOR_BYTES)));
INLINE sums add_widened(sums total, vector a) {
#if REAL_BYTES == 8
  return total + a;
#elif VECTOR_BYTES == 32
  return total + (_mm256_cvtps_pd(_mm256_castps256_ps128(a)) + _mm256_cvtps_pd(_mm256_extractf128_ps(a, 1)));
#else
  union { doubles whole; sums halves[2]; } wide = {CONVERT(a, doubles)};
  return total + (wide.halves[0] + wide.halves[1]);
#endif
}
