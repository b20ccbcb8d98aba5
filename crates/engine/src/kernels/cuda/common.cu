// What inference and training share. Compiled when a worker starts, after the constants that
// program.rs defines. No headers, so that a pod needs only NVRTC's library.

typedef unsigned int u32;
typedef unsigned long long u64;

#define GROUP (HEADS / KV_HEADS)
#define ALL_HEADS (HEADS + 2 * KV_HEADS)
#define WARPS (THREADS / 32)
#define ALL_LANES 0xffffffffu
#define MINUS_INFINITY __uint_as_float(0xff800000u)

#if BF16
typedef unsigned short Operand;
__device__ float widen(Operand x) { return __uint_as_float((u32)x << 16); }
__device__ Operand narrow(float x) {
  Operand rounded;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
  return rounded;
}
#else
typedef float Operand;
__device__ float widen(Operand x) { return x; }
__device__ Operand narrow(float x) { return x; }
#endif

__device__ float warp_sum(float x) {
  for (int apart = 16; apart > 0; apart /= 2) x += __shfl_xor_sync(ALL_LANES, x, apart);
  return x;
}

__device__ float block_sum(float x) {
  __shared__ float sums[32];
  x = warp_sum(x);
  __syncthreads();  // An earlier call may still be reading.
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = x;
  __syncthreads();
  return warp_sum(threadIdx.x % 32 < blockDim.x / 32 ? sums[threadIdx.x % 32] : 0.0f);
}

// A row of blocks per row selected. Without `rows`, each is the table's first.
extern "C" __global__ void select_rows(const void* table, u64 is_f32, u64 width, const u32* rows,
                                       float* selected) {
  const u64 from = rows ? rows[blockIdx.x] * width : 0;
#pragma unroll 4
  for (u32 i = blockIdx.y * blockDim.x + threadIdx.x; i < width; i += gridDim.y * blockDim.x) {
    selected[blockIdx.x * width + i] =
        is_f32 ? ((const float*)table)[from + i] : widen(((const Operand*)table)[from + i]);
  }
}

// A block per token.
extern "C" __global__ void rms_norm(const float* stream, const float* weight, Operand* normed) {
  const float* x = stream + (u64)blockIdx.x * WIDTH;
  float squares = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < WIDTH; i += blockDim.x) squares += x[i] * x[i];
  float scale = 1.0f / sqrtf(block_sum(squares) / WIDTH + NORM_EPS);
#pragma unroll 8
  for (int i = threadIdx.x; i < WIDTH; i += blockDim.x) {
    normed[(u64)blockIdx.x * WIDTH + i] = narrow(x[i] * scale * weight[i]);
  }
}

// Sixteen bytes at a time where the width allows it.
#define RUN (MLP_WIDTH % (16 / sizeof(Operand)) == 0 ? 16 / sizeof(Operand) : 1)
struct __align__(RUN * sizeof(Operand)) Run { Operand at[RUN]; };

// A row of blocks per token.
extern "C" __global__ void swiglu(const Run* gate_up, Run* gated) {
  const u64 runs = MLP_WIDTH / RUN, token = blockIdx.x;
  for (u32 i = blockIdx.y * blockDim.x + threadIdx.x; i < runs; i += gridDim.y * blockDim.x) {
    Run gate = gate_up[2 * token * runs + i], up = gate_up[(2 * token + 1) * runs + i];
    for (int j = 0; j < RUN; j++) {
      float g = widen(gate.at[j]);
      up.at[j] = narrow(g / (1.0f + expf(-g)) * widen(up.at[j]));
    }
    gated[token * runs + i] = up;
  }
}

// One over the root mean square of a head, for a whole warp.
__device__ float head_norm_scale(const float* x) {
  float squares = 0;
  for (int i = threadIdx.x % 32; i < HEAD_WIDTH; i += 32) squares += x[i] * x[i];
  return 1.0f / sqrtf(warp_sum(squares) / HEAD_WIDTH + NORM_EPS);
}

// One head, by a whole warp. `weight` is null for models without head norms.
__device__ void norm_and_rotate(const float* x, const float* weight, u32 position,
                                const float* frequencies, Operand* rotated) {
  const float scale = weight ? head_norm_scale(x) : 1;
  for (int i = threadIdx.x % 32; i < HEAD_WIDTH / 2; i += 32) {
    const int j = i + HEAD_WIDTH / 2;
    float a = x[i] * (weight ? scale * weight[i] : 1), b = x[j] * (weight ? scale * weight[j] : 1);
    float sine, cosine;
    sincosf(position * frequencies[i], &sine, &cosine);
    rotated[i] = narrow(a * cosine - b * sine);
    rotated[j] = narrow(b * cosine + a * sine);
  }
}

#if BF16

// sums += a · b on the tensor cores, for 16 rows, 16 terms and 8 columns. Lane 4r + t holds
// columns 2t and 2t + 1 of row r, and then of row r + 8.
__device__ void multiply_add(float (&sums)[4], uint4 a, u32 b0, u32 b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

// These two go over the four lanes that hold a row of such a product.
__device__ float row_sum(float x) {
  x += __shfl_xor_sync(ALL_LANES, x, 1);
  return x + __shfl_xor_sync(ALL_LANES, x, 2);
}

__device__ float row_max(float x) {
  x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 1));
  return fmaxf(x, __shfl_xor_sync(ALL_LANES, x, 2));
}

#endif
