/* The OpenCL dialect. */
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef long int64;
#define KERNEL(threads, resident) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define GLOBAL __global
#define SHARED __local
#define RESTRICT restrict
#define INLINE static inline __attribute__((unused))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define GROUP ((int64)get_group_id(0))
#define INFINITE INFINITY
#define MATH(name, suffix) name
#define FLOAT_AS_INT as_int
#define INT_AS_FLOAT as_float
#define DOUBLE_AS_INT as_long
#define INT_AS_DOUBLE as_double
#define load_half(p) vload_half(0, (const __global half *)(p))
#define store_half(p, a) vstore_half_rte(a, 0, (__global half *)(p))
#define narrowed(a) ((float)(a))
