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
constexpr int kStepsPerNat = 64;
constexpr int kLastStep = 1100;  // by here the table of frequencies has fallen to 1

// A matrix in panels of 16 rows. A panel is a series of tiles, and a tile is the 16 rows' numbers
// in two neighbouring columns, row by row. One instruction multiplies it by two of the inputs.
// For inputs that are bytes, a tile has four columns, and `weight_offset` is added to its numbers.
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
struct Inputs {
  const int16_t* numbers;
  const float* scales;
  int count;
  int stride;
};

struct ByteInputs {
  const int8_t* numbers;
  const float* scales;
  const int32_t* totals;  // of each row's numbers
  int count;
  int stride;
};

struct Outputs {
  float* values;  // each row has room for whole panels
  int stride;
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

struct Kernels {
  const char* name;
  int weight_offset;  // 128 on x86, which multiplies only an unsigned byte by a signed one

  // Each input's dot product with each row: ((sum × the row's scale) × the input's) + the bias.
  // `times_sparse` suits inputs that are mostly zero.
  void (*times_int8)(const Panels<int8_t>&, const Inputs&, const Outputs&);
  void (*times_sparse)(const Panels<int8_t>&, const Inputs&, const Outputs&);
  void (*times_int16)(const Panels<int16_t>&, const Inputs&, const Outputs&);
  void (*times_bytes)(const Panels<uint8_t>&, const ByteInputs&, const Outputs&);

  // Rounds to whole numbers from -levels to levels, and returns their scale.
  float (*quantize)(const float* values, int count, int levels, int16_t* numbers);
  // Rounds as finely as the groups' limit allows. Both arrays hold whole spans.
  float (*quantize_to_bytes)(const float* values, int count, int8_t* numbers, int32_t* total);

  void (*add)(float* values, const float* others, int count);
  void (*relu)(float* values, int count);
  void (*gelu)(float* values, int count);
  void (*normalize)(float* values, const Norm&);

  // The table's softmax. Returns the total of the counts.
  int64_t (*frequencies)(const float* logits, int count, int32_t* counts);
  float (*log_sum_exp)(const float* logits, int count, int32_t* counts);

  // The softmax of the first `count` scores, times the values' scales, quantized. Each array has
  // room for whole panels, and the weights after `count` are zero there. Returns their scale.
  float (*attention_weights)(Softmax, float* scores, const float* value_scales, int count,
                             int levels, int16_t* weights);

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

}  // namespace sentcomp
