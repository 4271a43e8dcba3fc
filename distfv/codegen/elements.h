/* Each lane of a vector is an element, whose nodes lie anywhere. */
#define LANES_2(x, at, k) x[at[k]], x[at[k + 1]]
#define LANES_4(x, at, k) LANES_2(x, at, k), LANES_2(x, at, k + 2)
#define LANES_8(x, at, k) LANES_4(x, at, k), LANES_4(x, at, k + 4)
#if LANES == 2
#define GATHER(x, at) (vector){LANES_2(x, at, 0)}
#elif LANES == 4
#define GATHER(x, at) (vector){LANES_4(x, at, 0)}
#elif LANES == 8
#define GATHER(x, at) (vector){LANES_8(x, at, 0)}
#else
#define GATHER(x, at) (vector){LANES_8(x, at, 0), LANES_8(x, at, 8)}
#endif

/* One lane at a time, as two may have the same node. */
INLINE void scatter(real *x, const int *at, vector a) {
#pragma GCC unroll 16
  EACH_LANE x[at[lane]] += a[lane];
}

/* Some cache lines, into the second cache. */
#define FETCH(ahead, lines) \
  _Pragma("GCC unroll 16") for (int n = 0; n < lines; ++n, ahead += 64) __builtin_prefetch(ahead, 0, 2)
