// What the two sets for a 64-bit Arm share.
#pragma once

#include <arm_neon.h>

#include "products.hpp"

namespace sentcomp {
namespace {

struct Neon {
  static constexpr int kInputs = 5, kPanels = 1;  // 20 of the 32 registers
  struct Sums {
    int32x4_t first, second, third, fourth;
  };
  struct Tile {
    int16x8x2_t low, high;  // eight rows each, with a register for each column
  };
  using Word = int16x4_t;

  static Tile load_tile(const int8_t* numbers) {
    const int8x16x2_t columns = vld2q_s8(numbers);
    return {{{vmovl_s8(vget_low_s8(columns.val[0])), vmovl_s8(vget_low_s8(columns.val[1]))}},
            {{vmovl_high_s8(columns.val[0]), vmovl_high_s8(columns.val[1])}}};
  }
  static Tile load_tile(const int16_t* numbers) {
    return {vld2q_s16(numbers), vld2q_s16(numbers + kPanelRows)};
  }
  static Word load_word(const int16_t* numbers) {
    return vreinterpret_s16_s32(vdup_n_s32(word_at(numbers)));
  }
  static Sums multiply_add(Sums sums, Tile tile, Word word) {
    return {add_low(sums.first, tile.low, word), add_high(sums.second, tile.low, word),
            add_low(sums.third, tile.high, word), add_high(sums.fourth, tile.high, word)};
  }
  static void store(Sums sums, int32_t* out) {
    vst1q_s32(out, sums.first);
    vst1q_s32(out + 4, sums.second);
    vst1q_s32(out + 8, sums.third);
    vst1q_s32(out + 12, sums.fourth);
  }
  static Tile as_tile(Sums sums) {
    return {{{vreinterpretq_s16_s32(sums.first), vreinterpretq_s16_s32(sums.second)}},
            {{vreinterpretq_s16_s32(sums.third), vreinterpretq_s16_s32(sums.fourth)}}};
  }

  static int32x4_t add_low(int32x4_t sums, int16x8x2_t columns, Word word) {
    sums = vmlal_lane_s16(sums, vget_low_s16(columns.val[0]), word, 0);
    return vmlal_lane_s16(sums, vget_low_s16(columns.val[1]), word, 1);
  }
  static int32x4_t add_high(int32x4_t sums, int16x8x2_t columns, Word word) {
    sums = vmlal_high_lane_s16(sums, columns.val[0], word, 0);
    return vmlal_high_lane_s16(sums, columns.val[1], word, 1);
  }
};

// `add_dots(sums, rows, word)` adds to each of four sums the dot product of its row with the word.
template <int32x4_t (*add_dots)(int32x4_t, int8x16_t, int8x16_t)>
struct NeonBytes : Neon {
  static constexpr int kWeightOffset = 0;
  using Tile = int8x16x4_t;
  using Word = int8x16_t;

  static Tile load_tile(const uint8_t* numbers) {
    const auto* own = reinterpret_cast<const int8_t*>(numbers);
    return {{vld1q_s8(own), vld1q_s8(own + 16), vld1q_s8(own + 32), vld1q_s8(own + 48)}};
  }
  static Word load_word(const int8_t* numbers) {
    return vreinterpretq_s8_s32(vdupq_n_s32(word_at(numbers)));
  }
  static Sums multiply_add(Sums sums, Tile tile, Word word) {
    return {add_dots(sums.first, tile.val[0], word), add_dots(sums.second, tile.val[1], word),
            add_dots(sums.third, tile.val[2], word), add_dots(sums.fourth, tile.val[3], word)};
  }
  static Sums end_span(Sums sums) { return sums; }
};

}  // namespace
}  // namespace sentcomp
