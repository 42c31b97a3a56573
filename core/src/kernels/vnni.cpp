// AVX-512 VNNI.
#ifdef SENTCOMP_EMULATE_VNNI
#include "emulated_vnni.hpp"
#else
#include <immintrin.h>
#endif

#include "products.hpp"

namespace sentcomp {
namespace {

#ifndef SENTCOMP_EMULATE_VNNI
// With the intrinsics, GCC 12 copies each sum to another register and back.
__m512i dpwssd(__m512i sums, __m512i weights, __m512i inputs) {
  asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
  return sums;
}
__m512i dpbusd(__m512i sums, __m512i weights, __m512i inputs) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(inputs));
  return sums;
}
#endif

struct Vnni {
  static constexpr int kInputs = 6, kPanels = 4;  // 24 of the 32 registers
  using Sums = __m512i;
  using Tile = __m512i;
  using Word = __m512i;

  static Tile load_tile(const int8_t* numbers) {
    return _mm512_cvtepi8_epi16(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(numbers)));
  }
  static Tile load_tile(const void* numbers) { return _mm512_loadu_si512(numbers); }
  static Word load_word(const void* numbers) { return _mm512_set1_epi32(word_at(numbers)); }
  static Sums multiply_add(Sums sums, Tile tile, Word word) { return dpwssd(sums, tile, word); }
  static void store(Sums sums, int32_t* out) { _mm512_storeu_si512(out, sums); }
  static Tile as_tile(Sums sums) { return sums; }
};

struct VnniBytes : Vnni {
  static constexpr int kWeightOffset = 128;
  static Sums multiply_add(Sums sums, Tile tile, Word word) { return dpbusd(sums, tile, word); }
  static Sums end_span(Sums sums) { return sums; }
};

}  // namespace

const Kernels kVnniKernels = kernels_for<Vnni, VnniBytes>("vnni");

}  // namespace sentcomp
