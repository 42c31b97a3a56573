// What the two sets with registers of 256 bits share.
#pragma once

#include <immintrin.h>

#include "products.hpp"

namespace sentcomp {
namespace {

struct Halves {
  static constexpr int kInputs = 6, kPanels = 1;  // 12 of the 16 registers
  struct Sums {
    __m256i low, high;
  };
  using Tile = Sums;
  using Word = __m256i;

  static Tile load_tile(const int8_t* numbers) {
    const auto* halves = reinterpret_cast<const __m128i*>(numbers);
    return {_mm256_cvtepi8_epi16(_mm_loadu_si128(halves)),
            _mm256_cvtepi8_epi16(_mm_loadu_si128(halves + 1))};
  }
  static Tile load_tile(const void* numbers) {  // those that need no widening
    const auto* halves = static_cast<const __m256i*>(numbers);
    return {_mm256_loadu_si256(halves), _mm256_loadu_si256(halves + 1)};
  }
  static Word load_word(const void* numbers) { return _mm256_set1_epi32(word_at(numbers)); }
  static void store(Sums sums, int32_t* out) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), sums.low);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out) + 1, sums.high);
  }
  static Tile as_tile(Sums sums) { return sums; }
};

}  // namespace
}  // namespace sentcomp
