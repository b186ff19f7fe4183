#include <stddef.h>

// One tile of out = a + (b - a) * alpha. Each buffer arrives as a base pointer and an offset in elements.
void blend_tile(const float *a, size_t a_offset, const float *b, size_t b_offset, float *out, size_t out_offset,
                size_t begin, size_t end, float alpha) {
  for (size_t i = begin; i < end; i++) {
    float from = a[a_offset + i];
    out[out_offset + i] = from + (b[b_offset + i] - from) * alpha;
  }
}
