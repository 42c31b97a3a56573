// AVX2.
#include "avx2.hpp"

namespace sentcomp {
namespace {

struct Avx2 : Halves {
  static Sums multiply_add(Sums sums, Tile tile, Word word) {
    return {add_in_place(sums.low, _mm256_madd_epi16(tile.low, word)),
            add_in_place(sums.high, _mm256_madd_epi16(tile.high, word))};
  }

  // With the intrinsic, GCC 12 copies each sum to another register and back.
  static __m256i add_in_place(__m256i sums, __m256i products) {
    asm("vpaddd %1, %0, %0" : "+x"(sums) : "x"(products));
    return sums;
  }
};

// Widening products takes the multiplier as long as making them, so it is done once a span.
struct Avx2Bytes : Halves {
  static constexpr int kInputs = 4, kWeightOffset = 128;
  struct Sums {
    Halves::Sums wide, narrow;  // the second has a 16-bit sum for each group of this span
  };

  static Sums multiply_add(Sums sums, Tile tile, Word word) {
    return {sums.wide,
            {add_product(sums.narrow.low, tile.low, word),
             add_product(sums.narrow.high, tile.high, word)}};
  }
  static Sums end_span(Sums sums) {
    const __m256i ones = _mm256_set1_epi16(1);
    Sums widened{};
    widened.wide.low = _mm256_add_epi32(sums.wide.low, _mm256_madd_epi16(sums.narrow.low, ones));
    widened.wide.high = _mm256_add_epi32(sums.wide.high, _mm256_madd_epi16(sums.narrow.high, ones));
    return widened;
  }
  static void store(Sums sums, int32_t* out) { Halves::store(sums.wide, out); }

  static __m256i add_product(__m256i sums, __m256i weights, Word word) {
    sums = _mm256_add_epi16(sums, _mm256_maddubs_epi16(weights, word));
    asm("" : "+x"(sums));  // or GCC makes all of a span's products first, and runs out of registers
    return sums;
  }
};

}  // namespace

const Kernels kAvx2Kernels = kernels_for<Avx2, Avx2Bytes>("avx2");

}  // namespace sentcomp
