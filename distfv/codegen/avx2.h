/* AVX2. GCC widens a few lanes at a time unless it is told how. */
#if VECTOR_BYTES == 32
#define NATIVE(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
INLINE bool any(mask m) { return _mm256_movemask_ps((__m256)m) != 0; }
INLINE vector ceil_vector(vector a) { return NATIVE(round)(a, _MM_FROUND_CEIL); }

#if REAL_BYTES == 8
INLINE vector from_floats(floats a) { return _mm256_cvtps_pd(a); }
INLINE vector from_ints(ints a) { return _mm256_cvtepi32_pd((__m128i)a); }
INLINE vector load_float64(const double *p) { return _mm256_loadu_pd(p); }
INLINE ints from_bytes(const unsigned char *p) { int bytes; __builtin_memcpy(&bytes, p, 4); return (ints)_mm_cvtepu8_epi32(_mm_cvtsi32_si128(bytes)); }
INLINE sums widened(vector a) { return a; }
#else
INLINE vector from_floats(floats a) { return a; }
INLINE vector from_ints(ints a) { return CONVERT(a, vector); }
INLINE vector load_float64(const double *p) { return _mm256_set_m128(_mm256_cvtpd_ps(_mm256_loadu_pd(p + 4)), _mm256_cvtpd_ps(_mm256_loadu_pd(p))); }
INLINE ints from_bytes(const unsigned char *p) { return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)p)); }
INLINE sums widened(vector a) { return _mm256_cvtps_pd(_mm256_castps256_ps128(a)) + _mm256_cvtps_pd(_mm256_extractf128_ps(a, 1)); }
#define LOAD_HALVES(p) _mm256_cvtph_ps(_mm_loadu_si128((const void *)p))
#define STORE_HALVES(p, a) _mm_storeu_si128((void *)p, _mm256_cvtps_ph(a, 0))
#endif
#endif
