// AVX-VNNI: the instructions of vnni.cpp on registers of 256 bits.
#include "avx2.hpp"

#ifdef SENTCOMP_EMULATE_VNNI
#include "emulated_vnni.hpp"
#endif

namespace sentcomp {
namespace {

#ifndef SENTCOMP_EMULATE_VNNI
// With the intrinsics, GCC 12 copies each sum to another register and back.
__m256i dpwssd(__m256i sums, __m256i weights, __m256i inputs) {
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(inputs));
  return sums;
}
__m256i dpbusd(__m256i sums, __m256i weights, __m256i inputs) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(inputs));
  return sums;
}
#endif

struct AvxVnni : Halves {
  static Sums multiply_add(Sums sums, Tile tile, Word word) {
    return {dpwssd(sums.low, tile.low, word), dpwssd(sums.high, tile.high, word)};
  }
};

struct AvxVnniBytes : Halves {
  static constexpr int kWeightOffset = 128;
  static Sums multiply_add(Sums sums, Tile tile, Word word) {
    return {dpbusd(sums.low, tile.low, word), dpbusd(sums.high, tile.high, word)};
  }
  static Sums end_span(Sums sums) { return sums; }
};

}  // namespace

const Kernels kAvxVnniKernels = kernels_for<AvxVnni, AvxVnniBytes>("avx-vnni");

}  // namespace sentcomp
