/* The CPU dialect: C with the GCC and Clang extensions. */
typedef long long int64;
#define bool _Bool
#define GLOBAL
#define RESTRICT __restrict__
#define INLINE static inline __attribute__((always_inline, unused))
#define INFINITE __builtin_inf()
#define MATH(name, suffix) __builtin_##name##suffix
#define PUN(From, To, x) ((union { From from; To to; }){x}.to)
#define FLOAT_AS_INT(x) PUN(float, int, x)
#define INT_AS_FLOAT(x) PUN(int, float, x)
#define DOUBLE_AS_INT(x) PUN(double, int64, x)
#define INT_AS_DOUBLE(x) PUN(int64, double, x)

/* GPUs flush single-precision subnormals to zero, so single-precision kernels do it here too. */
#if defined(__x86_64__)
#define FLUSH_BITS 0x8040
INLINE int64 get_mode(void) { return __builtin_ia32_stmxcsr(); }
INLINE void set_mode(int64 mode) { __builtin_ia32_ldmxcsr(mode); }
#elif defined(__aarch64__)
#define FLUSH_BITS (1 << 24)
INLINE int64 get_mode(void) { int64 mode; __asm__ volatile("mrs %0, fpcr" : "=r"(mode)); return mode; }
INLINE void set_mode(int64 mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "distfv's CPU back end needs x86-64 or AArch64"
#endif

#ifdef __FLT16_MAX__
INLINE float load_half(const unsigned short *p) { return PUN(unsigned short, _Float16, *p); }
INLINE void store_half(unsigned short *p, float a) { *p = PUN(_Float16, unsigned short, a); }
#endif
