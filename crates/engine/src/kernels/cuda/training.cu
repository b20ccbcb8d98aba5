// Attention over a tree of tokens, the gradients and the loss, in bf16. Follows common.cu.
// `at_x` is the loss's gradient at x.

// A block per token.
extern "C" __global__ void rms_norm_back(const float* stream, const float* weight,
                                         const Operand* at_normed, float* at_stream) {
  const u64 start = (u64)blockIdx.x * WIDTH;
  const float* x = stream + start;
  float squares = 0, along = 0;
#pragma unroll 8
  for (int i = threadIdx.x; i < WIDTH; i += blockDim.x) {
    squares += x[i] * x[i];
    along += widen(at_normed[start + i]) * weight[i] * x[i];
  }
  const float scale = 1.0f / sqrtf(block_sum(squares) / WIDTH + NORM_EPS);
  along = block_sum(along) / WIDTH * scale * scale;
#pragma unroll 8
  for (int i = threadIdx.x; i < WIDTH; i += blockDim.x) {
    at_stream[start + i] = (widen(at_normed[start + i]) * weight[i] - x[i] * along) * scale;
  }
}

// A row of blocks per token.
extern "C" __global__ void swiglu_back(const Run* gate_up, const Run* at_gated, Run* at_gate_up) {
  const u64 runs = MLP_WIDTH / RUN, token = blockIdx.x;
  for (u32 i = blockIdx.y * blockDim.x + threadIdx.x; i < runs; i += gridDim.y * blockDim.x) {
    const Run gate = gate_up[2 * token * runs + i], up = gate_up[(2 * token + 1) * runs + i];
    const Run slopes = at_gated[token * runs + i];
    Run at_gate, at_up;
    for (int j = 0; j < RUN; j++) {
      const float g = widen(gate.at[j]), slope = widen(slopes.at[j]);
      const float sigmoid = 1.0f / (1.0f + expf(-g)), silu = g * sigmoid;
      at_gate.at[j] = narrow(slope * widen(up.at[j]) * (silu * (1.0f - sigmoid) + sigmoid));
      at_up.at[j] = narrow(slope * silu);
    }
    at_gate_up[2 * token * runs + i] = at_gate;
    at_gate_up[(2 * token + 1) * runs + i] = at_up;
  }
}

// Norms and rotates queries and keys, and narrows values. A warp per token and head.
extern "C" __global__ void rotate(const float* qkv, const u32* positions, const float* frequencies,
                                  Operand* rotated, const float* query_norm, const float* key_norm) {
  const int head = blockIdx.y * WARPS + threadIdx.x / 32;
  const u64 start = ((u64)blockIdx.x * ALL_HEADS + head) * HEAD_WIDTH;
  if (head < HEADS + KV_HEADS) {
    const float* weight = head < HEADS ? query_norm : key_norm;
    norm_and_rotate(qkv + start, weight, positions[blockIdx.x], frequencies, rotated + start);
  } else if (head < ALL_HEADS) {
    for (int i = threadIdx.x % 32; i < HEAD_WIDTH; i += 32) rotated[start + i] = narrow(qkv[start + i]);
  }
}

// A token's gradients, as each query head finds them. Kept apart and summed afterwards, so that
// no sum depends on the order in which blocks run.
enum Part { QUERIES, KEYS, VALUES };
typedef float ByQueryHead[3][HEADS][HEAD_WIDTH];

// A warp per token and head. `qkv` is read only for models with head norms.
extern "C" __global__ void rotate_back(const ByQueryHead* found, const u32* positions,
                                       const float* frequencies, Operand* at_qkv,
                                       const float* query_norm, const float* key_norm,
                                       const float* qkv) {
  const int head = blockIdx.y * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (head >= ALL_HEADS) return;
  const u64 start = ((u64)blockIdx.x * ALL_HEADS + head) * HEAD_WIDTH;
  const Part part = head < HEADS ? QUERIES : head < HEADS + KV_HEADS ? KEYS : VALUES;
  const int first = part == QUERIES ? head : (head - HEADS) % KV_HEADS * GROUP;
  const float* weight = part == QUERIES ? query_norm : part == KEYS ? key_norm : nullptr;

  const int HALF = HEAD_WIDTH / 2, PAIRS = (HALF + 31) / 32;
  float2 pairs[PAIRS] = {};
  float along = 0;
#pragma unroll
  for (int pair = 0; pair < PAIRS; pair++) {
    const int i = 32 * pair + lane, j = i + HALF;
    if (i >= HALF) break;
    float a = 0, b = 0, sine = 0, cosine = 1;
    for (int member = 0; member < (part == QUERIES ? 1 : GROUP); member++) {
      a += found[blockIdx.x][part][first + member][i];
      b += found[blockIdx.x][part][first + member][j];
    }
    if (part != VALUES) sincosf(positions[blockIdx.x] * frequencies[i], &sine, &cosine);
    pairs[pair] = float2{a * cosine + b * sine, b * cosine - a * sine};
    if (weight) {
      pairs[pair].x *= weight[i];
      pairs[pair].y *= weight[j];
      along += pairs[pair].x * qkv[start + i] + pairs[pair].y * qkv[start + j];
    }
  }
  const float scale = weight ? head_norm_scale(qkv + start) : 1;
  along = warp_sum(along) / HEAD_WIDTH * scale * scale;
#pragma unroll
  for (int pair = 0; pair < PAIRS; pair++) {
    const u64 i = start + 32 * pair + lane, j = i + HALF;
    if (32 * pair + lane >= HALF) break;
    at_qkv[i] = narrow(weight ? (pairs[pair].x - qkv[i] * along) * scale : pairs[pair].x);
    at_qkv[j] = narrow(weight ? (pairs[pair].y - qkv[j] * along) * scale : pairs[pair].y);
  }
}

// The attention kernels have a block per query head and tile of tokens, and a warp per 16 of the
// tile's rows. The block meets each tile that its own is linked to, and no score leaves the chip.

// As in links.rs.
struct Link { u32 tile, columns[TILE]; };

#define TILE_THREADS (TILE / 16 * 32)

// One head of a tile's tokens, padded so that eight rows lie in different banks.
struct __align__(16) Rows { Operand at[TILE][HEAD_WIDTH + 8]; };

// A warp's 16 rows of a product, in the layout of `multiply_add`: [8 columns][a lane's four].
typedef float Scores[TILE / 8][4];
typedef float Sums[HEAD_WIDTH / 8][4];

__device__ int row_of(int element) { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + element / 2 * 8; }
__device__ int column_of(int eight, int element) { return 8 * eight + threadIdx.x % 4 * 2 + element % 2; }
__device__ u32 narrow_pair(float low, float high) { return narrow(low) | (u32)narrow(high) << 16; }

// One head of a tensor with `heads` to a token.
struct Head {
  const Operand* tensor;
  u32 heads, head;
};

// Starts copying a tile. Rows past the end repeat the last token; no link has their bits.
__device__ void fetch(Rows& rows, Head from, u32 tile, u32 tokens) {
#pragma unroll
  for (int done = 0; done < TILE * HEAD_WIDTH / 8; done += TILE_THREADS) {
    const int row = (done + threadIdx.x) / (HEAD_WIDTH / 8), column = (done + threadIdx.x) % (HEAD_WIDTH / 8) * 8;
    const u64 token = min(tile * TILE + row, tokens - 1);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"((u32)__cvta_generic_to_shared(&rows.at[row][column])),
                   "l"(from.tensor + (token * from.heads + from.head) * HEAD_WIDTH + column)
                 : "memory");
  }
}

__device__ void await_fetches() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// Sixteen rows and columns as four 8 × 8 squares: top left, bottom left, top right, bottom right.
template <bool TRANSPOSE_EACH>
__device__ uint4 squares(const Rows& rows, int row, int column) {
  const u32 own = __cvta_generic_to_shared(&rows.at[row + threadIdx.x % 16][column + threadIdx.x % 32 / 16 * 8]);
  uint4 r;
  if (TRANSPOSE_EACH) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "r"(own) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r.x), "=r"(r.y), "=r"(r.z), "=r"(r.w) : "r"(own) : "memory");
  }
  return r;
}

// scores += own · otherᵀ
__device__ void add_scores(Scores& scores, const Rows& own, const Rows& other) {
#pragma unroll
  for (int channel = 0; channel < HEAD_WIDTH; channel += 16) {
    const uint4 a = squares<false>(own, threadIdx.x / 32 * 16, channel);
#pragma unroll
    for (int eight = 0; eight < TILE / 8; eight += 2) {
      const uint4 b = squares<false>(other, 8 * eight, channel);
      multiply_add(scores[eight], a, b.x, b.z);
      multiply_add(scores[eight + 1], a, b.y, b.w);
    }
  }
}

// sums += weights · other
__device__ void add_weighted(Sums& sums, const Scores& weights, const Rows& other) {
#pragma unroll
  for (int eight = 0; eight < TILE / 8; eight += 2) {
    const float(&left)[4] = weights[eight], (&right)[4] = weights[eight + 1];
    const uint4 a = {narrow_pair(left[0], left[1]), narrow_pair(left[2], left[3]),
                     narrow_pair(right[0], right[1]), narrow_pair(right[2], right[3])};
#pragma unroll
    for (int channel = 0; channel < HEAD_WIDTH; channel += 16) {
      const uint4 b = squares<true>(other, 8 * eight, channel);
      multiply_add(sums[channel / 8], a, b.x, b.y);
      multiply_add(sums[channel / 8 + 1], a, b.z, b.w);
    }
  }
}

// Scaled, and minus infinity for tokens that do not meet.
__device__ void masked_scores(Scores& scores, const Rows& own, const Rows& other, const Link& link) {
  const u32 columns[2] = {link.columns[row_of(0)], link.columns[row_of(2)]};
  add_scores(scores, own, other);
#pragma unroll
  for (int i = 0; i < TILE / 2; i++) {
    float& score = scores[i / 4][i % 4];
    score = columns[i % 4 / 2] >> column_of(i / 4, i % 4) & 1 ? score * rsqrtf(HEAD_WIDTH) : MINUS_INFINITY;
  }
}

__device__ Head head_of(const Operand* rotated, Part part) {
  const u32 head = part == QUERIES ? blockIdx.x : HEADS + (part - KEYS) * KV_HEADS + blockIdx.x / GROUP;
  return Head{rotated, ALL_HEADS, head};
}

extern "C" __global__ void __launch_bounds__(TILE_THREADS)
    attend_tree(u64 tokens, const Operand* rotated, const u32* starts, const Link* links,
                Operand* attended, float* log_totals) {
  __shared__ Rows queries, keys, values;
  fetch(queries, head_of(rotated, QUERIES), blockIdx.y, tokens);
  // Finite, since a row may meet nothing in the first tiles.
  float tops[2] = {-1e30f, -1e30f}, totals[2] = {};
  Sums sums = {};
  for (u32 index = starts[blockIdx.y]; index < starts[blockIdx.y + 1]; index++) {
    const Link& link = links[index];
    __syncthreads();
    fetch(keys, head_of(rotated, KEYS), link.tile, tokens);
    fetch(values, head_of(rotated, VALUES), link.tile, tokens);
    await_fetches();
    Scores shares = {};
    masked_scores(shares, queries, keys, link);
#pragma unroll
    for (int half = 0; half < 2; half++) {
      float top = tops[half];
#pragma unroll
      for (int i = 0; i < TILE / 4; i++) top = fmaxf(top, shares[i / 2][2 * half + i % 2]);
      top = row_max(top);
      const float shrink = __expf(tops[half] - top);
      tops[half] = top;
      totals[half] *= shrink;
#pragma unroll
      for (int i = 0; i < TILE / 4; i++) {
        float& share = shares[i / 2][2 * half + i % 2];
        share = __expf(share - top);
        totals[half] += share;
      }
#pragma unroll
      for (int i = 0; i < HEAD_WIDTH / 4; i++) sums[i / 2][2 * half + i % 2] *= shrink;
    }
    add_weighted(sums, shares, values);
  }
#pragma unroll
  for (int half = 0; half < 2; half++) {
    const u64 token = blockIdx.y * TILE + row_of(2 * half);
    const float total = row_sum(totals[half]), scale = 1.0f / total;
    if (token >= tokens) continue;
    if (threadIdx.x % 4 == 0) log_totals[blockIdx.x * tokens + token] = tops[half] + logf(total);
#pragma unroll
    for (int eight = 0; eight < HEAD_WIDTH / 8; eight++) {
      *(u32*)&attended[(token * HEADS + blockIdx.x) * HEAD_WIDTH + column_of(eight, 0)] =
          narrow_pair(sums[eight][2 * half] * scale, sums[eight][2 * half + 1] * scale);
    }
  }
}

// The gradient at a query's shares, averaged by those shares, is its output times the gradient
// there. A warp per token and query head.
extern "C" __global__ void expect_slopes(const Operand* attended, const Operand* at_attended,
                                         float* expected) {
  const int head = blockIdx.y * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (head >= HEADS) return;
  const u64 start = ((u64)blockIdx.x * HEADS + head) * HEAD_WIDTH;
  float sum = 0;
  for (int i = lane; i < HEAD_WIDTH; i += 32) sum += widen(attended[start + i]) * widen(at_attended[start + i]);
  sum = warp_sum(sum);
  if (lane == 0) expected[(u64)head * gridDim.x + blockIdx.x] = sum;
}

__device__ void store(ByQueryHead* found, Part part, const Sums& sums, u32 tokens) {
#pragma unroll
  for (int i = 0; i < HEAD_WIDTH / 4; i++) {
    const int eight = i / 2, element = i % 2 * 2;
    const u32 token = blockIdx.y * TILE + row_of(element);
    if (token >= tokens) continue;
    *(float2*)&found[token][part][blockIdx.x][column_of(eight, 0)] = float2{sums[eight][element], sums[eight][element + 1]};
  }
}

// Works the shares out again. Queries pair with the output's gradient as keys pair with values, so
// one body serves whichever of the two the block's own rows are.
template <Part OWN>
__device__ void attend_back(u32 tokens, const Operand* rotated, const u32* starts, const Link* links,
                            const Operand* at_attended, const float* log_totals,
                            const float* expected, ByQueryHead* found) {
  __shared__ Rows own[2], other[2];
  const auto fetch_side = [&](Rows* rows, bool queries, u32 tile) {
    fetch(rows[0], head_of(rotated, queries ? QUERIES : KEYS), tile, tokens);
    fetch(rows[1], queries ? Head{at_attended, HEADS, blockIdx.x} : head_of(rotated, VALUES), tile, tokens);
  };
  fetch_side(own, OWN == QUERIES, blockIdx.y);
  __shared__ float query_log_totals[TILE], query_expected[TILE];
  Sums at_own = {}, at_values = {};
  for (u32 index = starts[blockIdx.y]; index < starts[blockIdx.y + 1]; index++) {
    const Link& link = links[index];
    __syncthreads();
    fetch_side(other, OWN != QUERIES, link.tile);
    if (threadIdx.x < TILE) {
      const u32 query = min((OWN == QUERIES ? blockIdx.y : link.tile) * TILE + threadIdx.x, tokens - 1);
      query_log_totals[threadIdx.x] = log_totals[blockIdx.x * tokens + query];
      query_expected[threadIdx.x] = expected[blockIdx.x * tokens + query];
    }
    await_fetches();
    Scores shares = {}, slopes = {};
    masked_scores(shares, own[0], other[0], link);
    add_scores(slopes, own[1], other[1]);
#pragma unroll
    for (int i = 0; i < TILE / 2; i++) {
      const int query = OWN == QUERIES ? row_of(i % 4) : column_of(i / 4, i % 4);
      float &share = shares[i / 4][i % 4], &slope = slopes[i / 4][i % 4];
      share = __expf(share - query_log_totals[query]);
      slope = share * (slope - query_expected[query]) * rsqrtf(HEAD_WIDTH);
    }
    add_weighted(at_own, slopes, other[0]);
    if (OWN == KEYS) add_weighted(at_values, shares, other[1]);
  }
  store(found, OWN, at_own, tokens);
  if (OWN == KEYS) store(found, VALUES, at_values, tokens);
}

#define ATTEND_BACK(name, OWN)                                                                     \
  extern "C" __global__ void __launch_bounds__(TILE_THREADS)                                       \
      name(u64 tokens, const Operand* rotated, const u32* starts, const Link* links,               \
           const Operand* at_attended, const float* log_totals, const float* expected,             \
           ByQueryHead* found) {                                                                   \
    attend_back<OWN>(tokens, rotated, starts, links, at_attended, log_totals, expected, found);    \
  }
ATTEND_BACK(attend_back_to_queries, QUERIES)
ATTEND_BACK(attend_back_to_keys, KEYS)

__device__ float warp_max(float x) {
  for (int apart = 16; apart > 0; apart /= 2) x = fmaxf(x, __shfl_xor_sync(ALL_LANES, x, apart));
  return x;
}

// Of a row of logits, for a whole block, in one pass.
__device__ float log_sum_exp(const float* z) {
  float top = -1e30f, sum = 0;
#pragma unroll 8
  for (u32 id = threadIdx.x; id < VOCABULARY; id += blockDim.x) {
    const float new_top = fmaxf(top, z[id]);
    sum = sum * expf(top - new_top) + expf(z[id] - new_top);
    top = new_top;
  }
  __shared__ float tops[32];
  const float warp_top = warp_max(top);
  __syncthreads();
  if (threadIdx.x % 32 == 0) tops[threadIdx.x / 32] = warp_top;
  __syncthreads();
  const float highest = warp_max(tops[threadIdx.x % (blockDim.x / 32)]);
  return highest + logf(block_sum(sum * expf(top - highest)));
}

// A block per row of logits. `wanted` holds a token for each, or else another row of logits.
extern "C" __global__ void __launch_bounds__(1024)
    diverge(const float* logits, const void* wanted, float* divergences, Operand* at_logits,
            u64 is_token, double weight) {
  const u64 start = (u64)blockIdx.x * VOCABULARY;
  const float *z = logits + start, log_z = log_sum_exp(z), scale = weight;
  if (is_token) {
    const u32 token = ((const u32*)wanted)[blockIdx.x];
    for (u32 id = threadIdx.x; id < VOCABULARY; id += blockDim.x) {
      at_logits[start + id] = narrow((expf(z[id] - log_z) - (id == token)) * scale);
    }
    if (threadIdx.x == 0) divergences[blockIdx.x] = log_z - z[token];
    return;
  }
  const float *wanted_z = (const float*)wanted + start, wanted_log_z = log_sum_exp(wanted_z);
  float divergence = 0;
#pragma unroll 4
  for (u32 id = threadIdx.x; id < VOCABULARY; id += blockDim.x) {
    const float logp = z[id] - log_z, wanted_logp = wanted_z[id] - wanted_log_z;
    const float wanted_p = expf(wanted_logp);
    divergence += wanted_p * (wanted_logp - logp);
    at_logits[start + id] = narrow((expf(logp) - wanted_p) * scale);
  }
  divergence = block_sum(divergence);
  if (threadIdx.x == 0) divergences[blockIdx.x] = divergence;
}
