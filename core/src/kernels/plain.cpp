// Plain C++, for any processor.
#include "products.hpp"

namespace sentcomp {
namespace {

struct Plain {
  static constexpr int kInputs = 2, kPanels = 1;
  struct Sums {
    int32_t rows[kPanelRows];
  };
  struct Tile {
    int16_t first[kPanelRows], second[kPanelRows];
  };
  struct Word {
    int16_t first, second;
  };

  template <typename Number>
  static Tile load_tile(const Number* numbers) {
    Tile tile;
    _Pragma("omp simd") for (int row = 0; row < kPanelRows; ++row) {
      tile.first[row] = numbers[2 * row];
      tile.second[row] = numbers[2 * row + 1];
    }
    return tile;
  }
  static Word load_word(const int16_t* numbers) { return {numbers[0], numbers[1]}; }
  static Sums multiply_add(Sums sums, const Tile& tile, Word word) {
    _Pragma("omp simd") for (int row = 0; row < kPanelRows; ++row) {
      sums.rows[row] += tile.first[row] * word.first + tile.second[row] * word.second;
    }
    return sums;
  }
  static void store(const Sums& sums, int32_t* out) { __builtin_memcpy(out, &sums, sizeof sums); }
  static Tile as_tile(const Sums& sums) { return same_bits<Tile>(sums); }
};

// A tile of bytes is two of those: each row's even columns, and its odd ones.
struct PlainBytes : Plain {
  static constexpr int kWeightOffset = 128;
  struct Tile {
    Plain::Tile even, odd;
  };
  struct Word {
    Plain::Word even, odd;
  };

  static Tile load_tile(const uint8_t* numbers) {
    Tile tile;
    _Pragma("omp simd") for (int row = 0; row < kPanelRows; ++row) {
      tile.even.first[row] = numbers[4 * row];
      tile.odd.first[row] = numbers[4 * row + 1];
      tile.even.second[row] = numbers[4 * row + 2];
      tile.odd.second[row] = numbers[4 * row + 3];
    }
    return tile;
  }
  static Word load_word(const int8_t* numbers) {
    return {{numbers[0], numbers[2]}, {numbers[1], numbers[3]}};
  }
  static Sums multiply_add(Sums sums, const Tile& tile, Word word) {
    return Plain::multiply_add(Plain::multiply_add(sums, tile.even, word.even), tile.odd, word.odd);
  }
  static Sums end_span(Sums sums) { return sums; }
};

}  // namespace

const Kernels kPlainKernels = kernels_for<Plain, PlainBytes>("plain");

}  // namespace sentcomp
