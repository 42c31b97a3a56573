// The inner loops, compiled once for each instruction set.
//
// Every set gives the same bits. A long sum is always of whole numbers, so its order is free, and
// every other step is one float32 operation, in the order that docs/format.md gives.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace sentcomp {

constexpr int kPanelRows = 16;
constexpr int kTileSize = 2 * kPanelRows;
// Inputs that are bytes come in spans of 16 columns, or four tiles. A span has two groups: the
// first two columns of each tile, and the other two. A group's positive numbers add up to at most
// 127, and its negative ones to at least -127. So its products with unsigned bytes fit a sum of 16
// bits.
constexpr int kByteColumns = 4, kSpanTiles = 4, kSpanColumns = kByteColumns * kSpanTiles;
// AMX reads whole chunks of 64 columns, and 32 inputs at a time. So a panel of weights is padded to
// whole chunks, and spare rows follow the last of their inputs.
constexpr int kChunkColumns = 64, kSpareInputs = 31;
constexpr int kStepsPerNat = 64;
constexpr int kLastStep = 1100;  // by here the table of frequencies has fallen to 1

// In place of std::max and std::min, so that each instruction set keeps its own copy.
template <typename Number>
static Number larger(Number first, Number second) {
  return first > second ? first : second;
}

template <typename Number>
static Number smaller(Number first, Number second) {
  return first < second ? first : second;
}

// A matrix in panels of 16 rows. A panel is a series of tiles, and a tile is the 16 rows' numbers
// in two neighbouring columns, row by row. One instruction multiplies it by two of the inputs.
// For inputs that are bytes, a tile has four columns.
template <typename Number>
struct Panels {
  const Number* numbers;
  const float* scales;  // for each row
  const float* bias;    // for each row
  int count;
  int tiles;  // in each panel
  int panel_stride;
  int tile_stride;
};

// Rows of whole numbers. Each row stands for itself times its scale.
template <typename Number, typename Scale, typename Total>
struct WholeRows {
  Number* numbers;
  Scale* scales;
  Total* totals;  // of each row's numbers, for products whose weights have an offset
  int count;
  int stride;
};
using Inputs = WholeRows<const int16_t, const float, const int32_t>;
using Rounded = WholeRows<int16_t, float, int32_t>;

// Rows that are yet to be rounded.
struct Values {
  const float* values;
  int width;
  int stride;
};

struct Outputs {
  float* values;  // each row has room for whole panels
  int stride;
};

// A head's scores: a row for each query, with room for whole panels. The first query sees
// `first_seen` of the positions, and each later one sees one more, if there is one.
struct Scores {
  float* values;
  int stride;
  int first_seen;
  int positions;
};

struct Norm {
  const float* gain;
  const float* bias;
  int width;
  int levels;
  double epsilon;
};

// How logits become whole numbers in the proportions of their softmax.
enum class Softmax {
  table,       // as records need: in steps of 1/64, and never zero
  polynomial,  // to six digits
};

// One way to multiply by weights: how they are laid out, and how their inputs are made and read.
// An input's row has two bytes for each column of its chunks, to fill in any way.
struct Product {
  int tile_columns;
  int weight_offset;  // added to each, for instructions that need one side unsigned
  void (*round)(const Values&, int levels, const Rounded&);
  // Each input's dot product with each row: ((sum × the row's scale) × the input's) + the bias.
  void (*times)(const Panels<int8_t>&, const Inputs&, const Outputs&);
  // The same, for inputs that are mostly zero.
  void (*times_sparse)(const Panels<int8_t>&, const Inputs&, const Outputs&);
};

struct Kernels {
  const char* name;

  Product exact;  // for inputs of up to 16 bits
  Product rough;  // for bytes, which it rounds as finely as their groups' limit allows

  // Attention's rounding, to whole numbers from -levels to levels, and its products.
  void (*quantize)(const Values&, int levels, const Rounded&);
  void (*times_int8)(const Panels<int8_t>&, const Inputs&, const Outputs&);
  void (*times_int16)(const Panels<int16_t>&, const Inputs&, const Outputs&);

  void (*add)(float* values, const float* others, int count);
  void (*relu)(float* values, int count);
  void (*gelu)(float* values, int count);
  void (*normalize)(float* values, const Norm&);

  // The table's softmax. Returns the total of the counts.
  int64_t (*frequencies)(const float* logits, int count, int32_t* counts);
  float (*log_sum_exp)(const float* logits, int count, int32_t* counts);

  // Each row's softmax, times the values' scales, quantized. A weight is zero where a query does
  // not see, up to the end of the last panel. It overwrites the scores.
  void (*attention_weights)(Softmax, const Scores&, const float* value_scales, int levels,
                            const Rounded&);

  // Multiplies and adds in registers alone, as fast as the processor can. Returns how many times.
  int64_t (*run_at_peak)(int rounds);
};

// The most that a row's positions may number, so that kernels can keep a row on the stack.
constexpr int kMostPositions = 1024;

// floor(2^24 exp(-step / 64)) + 1, for each step up to kLastStep.
const int32_t* frequency_table();

// The names of the sets that this processor can run, fastest first.
std::vector<std::string> kernel_names();

// Throws std::invalid_argument if the name is not one of those.
const Kernels& find_kernels(const std::string& name);

extern const Kernels kPlainKernels, kAvx2Kernels, kAvxVnniKernels, kVnniKernels, kNeonKernels,
    kNeonDotKernels;
const Kernels& amx_kernels();  // only for a processor that has AMX

}  // namespace sentcomp
