// Matrix products, and the table of kernels, for any instruction set.
//
// A set is described by two structs, for inputs of 16 bits and for bytes. Each is an `Isa`:
//   Sums, Tile, Word     registers: 16 rows' sums, a tile, and four bytes of one input
//   kInputs, kPanels     the largest block of sums that stays in registers
//   load_tile, load_word, store
//   multiply_add(sums, tile, word)     adds each row's products to its sum
// The first also has
//   as_tile(sums)        the same register taken as a tile, so that `run_at_peak` needs no memory
// and the second
//   kWeightOffset        see `Product`
//   end_span(sums)       for sums that are kept in 16 bits meanwhile
#pragma once

#include "rowwise.hpp"

#define SENTCOMP_UNROLL _Pragma("GCC unroll 24")

namespace sentcomp {
namespace {

// Neighbouring inputs as one word, which one instruction can copy to every lane.
int32_t word_at(const void* numbers) {
  int32_t word;
  __builtin_memcpy(&word, numbers, sizeof word);
  return word;
}

// Scales a block of sums, and writes it to its place.
template <typename Isa, int kWeightOffset, int kInputs, int kPanels, typename Number>
[[gnu::always_inline]] inline void finish_block(const typename Isa::Sums (&sums)[kInputs][kPanels],
                                                const Panels<Number>& matrix, int first_panel,
                                                const Inputs& inputs, int first_input,
                                                const Outputs& outputs) {
  constexpr int kRows = kPanels * kPanelRows;
  int32_t whole[kInputs][kRows];
  SENTCOMP_UNROLL for (int input = 0; input < kInputs; ++input) {
    SENTCOMP_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
      Isa::store(sums[input][panel], whole[input] + panel * kPanelRows);
    }
  }
  const int first_row = first_panel * kPanelRows;
  const float* __restrict scales = matrix.scales + first_row;
  const float* __restrict bias = matrix.bias + first_row;
  for (int input = 0; input < kInputs; ++input) {
    const float scale = inputs.scales[first_input + input];
    const int32_t excess = kWeightOffset * inputs.totals[first_input + input];
    float* __restrict out =
        outputs.values + int64_t{first_input + input} * outputs.stride + first_row;
    _Pragma("omp simd") for (int row = 0; row < kRows; ++row) {
      out[row] = static_cast<float>(whole[input][row] - excess) * scales[row] * scale + bias[row];
    }
  }
}

// Adds the products of one tile of each panel with one word of each input.
template <typename Isa, int kInputs, int kPanels, typename Number, typename Input>
[[gnu::always_inline]] inline void add_tiles(typename Isa::Sums (&sums)[kInputs][kPanels],
                                             const Number* numbers, int64_t panel_stride,
                                             const Input* words, int64_t input_stride) {
  typename Isa::Tile tiles[kPanels];
  SENTCOMP_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
    tiles[panel] = Isa::load_tile(numbers + panel * panel_stride);
  }
  SENTCOMP_UNROLL for (int input = 0; input < kInputs; ++input) {
    const auto word = Isa::load_word(words + input * input_stride);
    SENTCOMP_UNROLL for (int panel = 0; panel < kPanels; ++panel) {
      sums[input][panel] = Isa::multiply_add(sums[input][panel], tiles[panel], word);
    }
  }
}

enum class Form { int16, bytes };  // of the inputs

// The products of kInputs inputs with kPanels panels.
template <typename Isa, Form kForm, int kInputs, int kPanels, typename Number>
void multiply_block(const Panels<Number>& matrix, int first_panel, const Inputs& inputs,
                    int first_input, const Outputs& outputs) {
  const Number* numbers = matrix.numbers + int64_t{first_panel} * matrix.panel_stride;
  const int16_t* words = inputs.numbers + int64_t{first_input} * inputs.stride;
  typename Isa::Sums sums[kInputs][kPanels] = {};
  if constexpr (kForm == Form::int16) {
    // Measured: unrolling gains a tenth on a core that is shared with another thread.
#pragma GCC unroll 2
    for (int left = matrix.tiles; left > 0; --left, numbers += matrix.tile_stride, words += 2) {
      add_tiles<Isa>(sums, numbers, matrix.panel_stride, words, inputs.stride);
    }
    finish_block<Isa, 0>(sums, matrix, first_panel, inputs, first_input, outputs);
  } else {
    const auto* weights = reinterpret_cast<const uint8_t*>(numbers);
    const auto* bytes = reinterpret_cast<const int8_t*>(words);
    for (int left = matrix.tiles; left > 0; left -= kSpanTiles) {
      SENTCOMP_UNROLL for (int tile = 0; tile < kSpanTiles; ++tile) {
        add_tiles<Isa>(sums, weights, matrix.panel_stride, bytes, 2 * int64_t{inputs.stride});
        weights += kPanelRows * kByteColumns;
        bytes += kByteColumns;
      }
      SENTCOMP_UNROLL for (auto& own : sums) {
        SENTCOMP_UNROLL for (auto& each : own) each = Isa::end_span(each);
      }
    }
    finish_block<Isa, Isa::kWeightOffset>(sums, matrix, first_panel, inputs, first_input, outputs);
  }
}

// The inputs from `first_input` on, in the largest blocks that they fill.
template <typename Isa, Form kForm, int kInputs, int kPanels, typename Number>
void multiply_panels(const Panels<Number>& matrix, int first_panel, const Inputs& inputs,
                     int first_input, const Outputs& outputs) {
  for (; first_input + kInputs <= inputs.count; first_input += kInputs) {
    multiply_block<Isa, kForm, kInputs, kPanels>(matrix, first_panel, inputs, first_input, outputs);
  }
  if constexpr (kInputs > 1) {
    multiply_panels<Isa, kForm, kInputs - 1, kPanels>(matrix, first_panel, inputs, first_input,
                                                      outputs);
  }
}

// A few panels stay in the nearest cache while all the inputs pass them.
template <typename Isa, Form kForm, int kPanels, typename Number>
void multiply_from(int panel, const Panels<Number>& matrix, const Inputs& inputs,
                   const Outputs& outputs) {
  for (; panel + kPanels <= matrix.count; panel += kPanels) {
    multiply_panels<Isa, kForm, Isa::kInputs, kPanels>(matrix, panel, inputs, 0, outputs);
  }
  if constexpr (kPanels > 1) multiply_from<Isa, kForm, kPanels / 2>(panel, matrix, inputs, outputs);
}

template <typename Isa, Form kForm = Form::int16, typename Number>
void times(const Panels<Number>& matrix, const Inputs& inputs, const Outputs& outputs) {
  multiply_from<Isa, kForm, Isa::kPanels>(0, matrix, inputs, outputs);
}

// For each of a few inputs, the tiles that it has a number for.
struct UsedTiles {
  static constexpr int kMostInputs = 24, kMostTiles = 512;
  int first_input, inputs;
  int counts[kMostInputs];
  int16_t tiles[kMostInputs][kMostTiles];
};

// Those inputs' products with the panels from `panel` on, from the used tiles alone.
template <typename Isa, int kPanels>
void multiply_used(int panel, const Panels<int8_t>& matrix, const UsedTiles& used,
                   const Inputs& inputs, const Outputs& outputs) {
  const int64_t panel_stride = matrix.panel_stride, tile_stride = matrix.tile_stride;
  for (; panel + kPanels <= matrix.count; panel += kPanels) {
    const int8_t* numbers = matrix.numbers + panel * panel_stride;
    for (int member = 0; member < used.inputs; ++member) {
      const int input = used.first_input + member;
      const int16_t* words = inputs.numbers + int64_t{input} * inputs.stride;
      typename Isa::Sums sums[1][kPanels] = {};
      for (int i = 0; i < used.counts[member]; ++i) {
        const int64_t tile = used.tiles[member][i];
        const auto word = Isa::load_word(words + 2 * tile);
        SENTCOMP_UNROLL for (int own = 0; own < kPanels; ++own) {
          const auto loaded = Isa::load_tile(numbers + tile * tile_stride + own * panel_stride);
          sums[0][own] = Isa::multiply_add(sums[0][own], loaded, word);
        }
      }
      finish_block<Isa, 0>(sums, matrix, panel, inputs, input, outputs);
    }
  }
  if constexpr (kPanels > 1) multiply_used<Isa, kPanels / 2>(panel, matrix, used, inputs, outputs);
}

template <typename Isa>
void times_sparse(const Panels<int8_t>& matrix, const Inputs& inputs, const Outputs& outputs) {
  if (matrix.tiles > UsedTiles::kMostTiles) return times<Isa>(matrix, inputs, outputs);
  UsedTiles used;
  for (used.first_input = 0; used.first_input < inputs.count; used.first_input += used.inputs) {
    used.inputs = smaller(inputs.count - used.first_input, UsedTiles::kMostInputs);
    for (int member = 0; member < used.inputs; ++member) {
      const int16_t* words = inputs.numbers + int64_t{used.first_input + member} * inputs.stride;
      int count = 0;
      for (int tile = 0; tile < matrix.tiles; ++tile) {
        used.tiles[member][count] = static_cast<int16_t>(tile);
        count += word_at(words + 2 * tile) != 0;
      }
      used.counts[member] = count;
    }
    multiply_used<Isa, 4>(0, matrix, used, inputs, outputs);
  }
}

template <typename Isa>
int64_t run_at_peak(int rounds) {
  constexpr int kChains = Isa::kInputs * Isa::kPanels;
  // The start comes from `rounds` and the end goes to a volatile, so that nothing is optimised out.
  int16_t start[kTileSize + kChains];
  for (int i = 0; i < kTileSize + kChains; ++i) start[i] = static_cast<int16_t>(rounds + i);
  const auto word = Isa::load_word(start);
  typename Isa::Sums sums[kChains] = {};
  SENTCOMP_UNROLL for (int chain = 0; chain < kChains; ++chain) {
    sums[chain] = Isa::multiply_add(sums[chain], Isa::load_tile(start + chain), word);
  }
  for (int round = 0; round < rounds; ++round) {
    SENTCOMP_UNROLL for (int chain = 0; chain < kChains; ++chain) {
      sums[chain] = Isa::multiply_add(sums[chain], Isa::as_tile(sums[chain]), word);
    }
  }
  int32_t end[kChains][kPanelRows];
  SENTCOMP_UNROLL for (int chain = 0; chain < kChains; ++chain) Isa::store(sums[chain], end[chain]);
  [[maybe_unused]] volatile int32_t kept = end[rounds % kChains][rounds % kPanelRows];
  return int64_t{rounds} * kChains * kTileSize;
}

template <typename Isa, typename ByteIsa>
constexpr Kernels kernels_for(const char* name) {
  const auto times_bytes = times<ByteIsa, Form::bytes, int8_t>;
  return {name,
          {2, 0, quantize, times<Isa>, times_sparse<Isa>},
          {kByteColumns, ByteIsa::kWeightOffset, quantize_to_bytes, times_bytes, times_bytes},
          quantize,
          times<Isa>,
          times<Isa>,
          add,
          relu,
          gelu,
          normalize,
          frequencies,
          log_sum_exp,
          attention_weights,
          run_at_peak<Isa>};
}

}  // namespace
}  // namespace sentcomp
