/* The CUDA and HIP dialect. It needs no header, and assumes no warp width. */
typedef long long int64;
#if defined(__HIP__) || defined(__HIPCC_RTC__) /* where a second bound would count wavefronts */
#define KERNEL(threads, resident) extern "C" __global__ void __launch_bounds__(threads)
#else
#define KERNEL(threads, resident) extern "C" __global__ void __launch_bounds__(threads, resident)
#endif
#define GLOBAL
#define SHARED __shared__
#define RESTRICT __restrict__
#define INLINE __device__ __forceinline__
#define BARRIER __syncthreads()
#define THREAD ((int)threadIdx.x)
#define GROUP ((int64)blockIdx.x)
#define INFINITE __int_as_float(0x7f800000)
#define MATH(name, suffix) name##suffix
#define FLOAT_AS_INT __float_as_int
#define INT_AS_FLOAT __int_as_float
#define DOUBLE_AS_INT __double_as_longlong
#define INT_AS_DOUBLE __longlong_as_double
#define NATIVE_FLOAT_ORDERING
