// Attention over the paged cache, and the read-out. Follows common.cu.

// As in inference/pages.rs.
struct Place { u32 position, slot, first_span, earlier_spans; };
struct Span { u32 page, count; };

// One key-value head's share of a page, each half laid out as the tensor cores read it.
struct Tile {
  Operand keys[PAGE][HEAD_WIDTH];
  Operand values[HEAD_WIDTH][PAGE];
};

// The index-th span that a token attends to; the last is its own page, up to itself.
__device__ Span visible(Place place, const Span* spans, u32 index) {
  if (index < place.earlier_spans) return spans[place.first_span + index];
  return Span{place.slot / PAGE, place.slot % PAGE + 1};
}

// Norms and rotates queries and keys, and files keys and values in their pages.
// A warp per token and head. The norms' weights are null for models without them.
extern "C" __global__ void keep(const float* qkv, const Place* places, const float* frequencies,
                                const float* query_norm, const float* key_norm, Operand* queries,
                                Tile* tiles) {
  const int head = blockIdx.y * WARPS + threadIdx.x / 32, lane = threadIdx.x % 32;
  if (head >= ALL_HEADS) return;
  const u64 token = blockIdx.x;
  const Place place = places[token];
  const float* x = qkv + (token * ALL_HEADS + head) * HEAD_WIDTH;
  Tile* page = tiles + (u64)(place.slot / PAGE) * KV_HEADS;
  if (head >= HEADS + KV_HEADS) {
    Tile& tile = page[head - HEADS - KV_HEADS];
    for (int i = lane; i < HEAD_WIDTH; i += 32) tile.values[i][place.slot % PAGE] = narrow(x[i]);
    return;
  }

  Operand* rotated = head < HEADS ? queries + (token * HEADS + head) * HEAD_WIDTH
                                  : page[head - HEADS].keys[place.slot % PAGE];
  norm_and_rotate(x, head < HEADS ? query_norm : key_norm, place.position, frequencies, rotated);
}

#if BF16 && GROUP <= 8 && HEAD_WIDTH % 32 == 0

// sum += a · b on the tensor cores, for 8 rows, 16 terms and 8 columns. Lane 4r + t holds four
// terms of a's row r and the same four of b's column r, and gets sum[r][2t] and sum[r][2t + 1].
// Which four they are is free, so each lane takes ones that lie side by side.
__device__ void multiply_add(float2& sum, u32 a0, u32 a1, u32 b0, u32 b1) {
  float sums[4] = {sum.x, sum.y, 0, 0};
  multiply_add(sums, uint4{a0, 0, a1, 0}, b0, b1);
  sum = float2{sums[0], sums[1]};
}

// A block per token and key-value head, whose query heads are the rows of the products.
// The warps share out the pages, and merge their running softmaxes at the end.
extern "C" __global__ void __launch_bounds__(THREADS)
    attend(const Operand* queries, const Place* places, const Span* spans, const Tile* tiles,
           Operand* attended) {
  const int warp = threadIdx.x / 32, row = threadIdx.x % 32 / 4, quarter = threadIdx.x % 4;
  const Place place = places[blockIdx.x];
  const u64 first_head = (u64)blockIdx.x * HEADS + blockIdx.y * GROUP;
  uint4 query[HEAD_WIDTH / 32] = {};
  for (int i = 0; i < HEAD_WIDTH / 32 && row < GROUP; i++) {
    query[i] = ((const uint4*)(queries + (first_head + row) * HEAD_WIDTH))[4 * i + quarter];
  }

  float top = MINUS_INFINITY, total = 0;
  float2 sums[HEAD_WIDTH / 8] = {};
  for (u32 index = warp; index <= place.earlier_spans; index += WARPS) {
    const Span span = visible(place, spans, index);
    const Tile& tile = tiles[(u64)span.page * KV_HEADS + blockIdx.y];
    // Keys are dealt to columns so that this lane gets the scores of tokens 4·quarter onwards.
    float scores[4];
#pragma unroll
    for (int half = 0; half < 2; half++) {
      const uint4* key = (const uint4*)tile.keys[row / 2 * 4 + 2 * half + row % 2];
      float2 sum = {};
#pragma unroll
      for (int i = 0; i < HEAD_WIDTH / 32; i++) {
        const uint4 terms = key[4 * i + quarter];
        multiply_add(sum, query[i].x, query[i].y, terms.x, terms.y);
        multiply_add(sum, query[i].z, query[i].w, terms.z, terms.w);
      }
      scores[2 * half] = sum.x;
      scores[2 * half + 1] = sum.y;
    }

    float new_top = top;
#pragma unroll
    for (int i = 0; i < 4; i++) {
      scores[i] = 4 * quarter + i < span.count ? scores[i] * rsqrtf(HEAD_WIDTH) : MINUS_INFINITY;
      new_top = fmaxf(new_top, scores[i]);
    }
    new_top = row_max(new_top);
    const float shrink = __expf(top - new_top);
    top = new_top;
    total *= shrink;
    u32 shares[2] = {};
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const Operand share = narrow(__expf(scores[i] - top));
      total += widen(share);
      shares[i / 2] |= (u32)share << (i % 2 * 16);
    }
#pragma unroll
    for (int i = 0; i < HEAD_WIDTH / 8; i++) {
      const uint2 values = ((const uint2*)tile.values[8 * i + row])[quarter];
      sums[i].x *= shrink;
      sums[i].y *= shrink;
      multiply_add(sums[i], shares[0], shares[1], values.x, values.y);
    }
  }
  total = row_sum(total);

  // Rows are padded so that the lanes write to different banks.
  __shared__ __align__(8) float all_sums[WARPS][8][HEAD_WIDTH + 8];
  __shared__ float tops[WARPS][8], totals[WARPS][8];
#pragma unroll
  for (int i = 0; i < HEAD_WIDTH / 8; i++) *(float2*)&all_sums[warp][row][8 * i + 2 * quarter] = sums[i];
  if (quarter == 0) {
    tops[warp][row] = top;
    totals[warp][row] = total;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < GROUP * HEAD_WIDTH; i += THREADS) {
    const int head = i / HEAD_WIDTH;
    float highest = MINUS_INFINITY, sum = 0, weight = 0;
    for (int w = 0; w < WARPS; w++) highest = fmaxf(highest, tops[w][head]);
    for (int w = 0; w < WARPS; w++) {
      const float shrink = __expf(tops[w][head] - highest);
      sum += shrink * all_sums[w][head][i % HEAD_WIDTH];
      weight += shrink * totals[w][head];
    }
    attended[first_head * HEAD_WIDTH + i] = narrow(sum / weight);
  }
}

#else

// For f32, and for shapes that do not suit the tensor cores. A block per token and key-value
// head, whose warps take its query heads in turn.
extern "C" __global__ void attend(const Operand* queries, const Place* places, const Span* spans,
                                  const Tile* tiles, Operand* attended) {
  const int lane = threadIdx.x % 32;
  const Place place = places[blockIdx.x];
  for (int head = threadIdx.x / 32; head < GROUP; head += WARPS) {
    const u64 start = ((u64)blockIdx.x * HEADS + blockIdx.y * GROUP + head) * HEAD_WIDTH;
    float top = MINUS_INFINITY, total = 0, sums[(HEAD_WIDTH + 31) / 32] = {};
    for (u32 index = 0; index <= place.earlier_spans; index++) {
      const Span span = visible(place, spans, index);
      const Tile& tile = tiles[(u64)span.page * KV_HEADS + blockIdx.y];
      for (u32 token = 0; token < span.count; token++) {
        float score = 0;
        for (int i = lane; i < HEAD_WIDTH; i += 32) score += widen(queries[start + i]) * widen(tile.keys[token][i]);
        score = warp_sum(score) / sqrtf(HEAD_WIDTH);
        const float new_top = fmaxf(top, score), shrink = expf(top - new_top), share = expf(score - new_top);
        top = new_top;
        total = total * shrink + share;
        for (int i = lane; i < HEAD_WIDTH; i += 32) {
          sums[i / 32] = sums[i / 32] * shrink + share * widen(tile.values[i][token]);
        }
      }
    }
    for (int i = lane; i < HEAD_WIDTH; i += 32) attended[start + i] = narrow(sums[i / 32] / total);
  }
}

#endif

// A block per row of logits. Writes the arg-max's id, the log-sum-exp and the picked logits.
extern "C" __global__ void summarise(const float* logits, const u32* picks, u64 picks_per_row,
                                     float* summaries) {
  const float* z = logits + (u64)blockIdx.x * VOCABULARY;
  // A logit's bits, made to sort as an integer, above its id's complement: ties go to the lowest id.
  __shared__ u64 best;
  if (threadIdx.x == 0) best = 0;
  __syncthreads();
  u64 own = 0;
#pragma unroll 8
  for (u32 id = threadIdx.x; id < VOCABULARY; id += blockDim.x) {
    const u32 bits = __float_as_uint(z[id]);
    own = max(own, (u64)(bits >> 31 ? ~bits : bits | 0x80000000u) << 32 | ~id);
  }
  for (int apart = 16; apart > 0; apart /= 2) own = max(own, __shfl_xor_sync(ALL_LANES, own, apart));
  if (threadIdx.x % 32 == 0) atomicMax(&best, own);
  __syncthreads();

  const u32 argmax = ~(u32)best;
  const float top = z[argmax];
  float sum = 0;
#pragma unroll 8
  for (u32 id = threadIdx.x; id < VOCABULARY; id += blockDim.x) sum += expf(z[id] - top);
  sum = block_sum(sum);
  float* summary = summaries + blockIdx.x * (2 + picks_per_row);
  if (threadIdx.x == 0) {
    summary[0] = argmax;
    summary[1] = top + logf(sum);
  }
  if (threadIdx.x < picks_per_row) summary[2 + threadIdx.x] = z[picks[blockIdx.x * picks_per_row + threadIdx.x]];
}
