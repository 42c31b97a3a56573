// Intel's AMX, for the products with weights. All else is left to VNNI.
//
// One instruction multiplies a chunk of 16 inputs by a chunk of a panel, all in bytes. So any wider
// input is split.
#ifdef SENTCOMP_EMULATE_VNNI
#include "emulated_amx.hpp"
#endif

#include <type_traits>

#include "kernels.hpp"

namespace sentcomp {
namespace {

constexpr int kInputs = 16;
// The eight registers. Two operands on each side give four sums, which are the first four.
constexpr int kLeft = 4, kRight = 6;

#ifndef SENTCOMP_EMULATE_VNNI
// GCC 12's intrinsics do not tell the compiler that they read memory.
template <int kRegister>
void load(const void* start, int64_t stride) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2"
               :
               : "r"(start), "r"(stride), "i"(kRegister)
               : "memory");
}
template <int kRegister>
void store(void* start, int64_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)"
               :
               : "r"(start), "r"(stride), "i"(kRegister)
               : "memory");
}
template <int kRegister>
void clear() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kRegister));
}
template <typename Byte, int kSums, int kInput, int kPanel>
void multiply_add() {
  if constexpr (std::is_signed_v<Byte>) {
    asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kInput), "i"(kPanel));
  } else {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kInput), "i"(kPanel));
  }
}

// While one lives, each register has 16 rows of 64 bytes. Other libraries choose other shapes.
struct Registers {
  Registers() {
    alignas(64) static constexpr struct {
      uint8_t palette[16] = {1};
      uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } kShapes;
    asm volatile("ldtilecfg %0" : : "m"(kShapes));
  }
  ~Registers() { asm volatile("tilerelease"); }
};
#endif

// Each chunk of a row becomes its 64 unsigned low bytes, and then its 64 signed high ones.
void quantize_and_split(const Values& rows, int levels, const Rounded& out) {
  kVnniKernels.quantize(rows, levels, out);
  int16_t* const end = out.numbers + int64_t{out.count} * out.stride;
  for (int16_t* chunk = out.numbers; chunk < end; chunk += kChunkColumns) {
    uint8_t bytes[2][kChunkColumns];
    for (int i = 0; i < kChunkColumns; ++i) {
      bytes[0][i] = static_cast<uint8_t>(chunk[i]);
      bytes[1][i] = static_cast<uint8_t>(chunk[i] >> 8);
    }
    __builtin_memcpy(chunk, bytes, sizeof bytes);
  }
}

// The products of two operands with two panels. The operands are the low and the high bytes of 16
// split inputs, or else 32 inputs.
using Sums = uint32_t[2 * kInputs][2 * kPanelRows];

template <bool kIsSplit>
void multiply_block(const Panels<int8_t>& matrix, int first_panel, const Inputs& inputs,
                    int first_input, Sums& sums) {
  const int64_t stride = 2 * int64_t{inputs.stride};
  const int8_t* left = reinterpret_cast<const int8_t*>(inputs.numbers) + first_input * stride;
  const int64_t to_second_left = kIsSplit ? kChunkColumns : kInputs * stride;
  const int8_t* right = matrix.numbers + int64_t{first_panel} * matrix.panel_stride;
  const int64_t to_second_right = first_panel + 1 < matrix.count ? matrix.panel_stride : 0;

  using FirstByte = std::conditional_t<kIsSplit, uint8_t, int8_t>;
  clear<0>(), clear<1>(), clear<2>(), clear<3>();
  for (int column = 0; column < matrix.tiles * kByteColumns; column += kChunkColumns) {
    const int8_t* chunk = left + (kIsSplit ? 2 * column : column);
    load<kLeft>(chunk, stride);
    load<kRight>(right + column * kPanelRows, kChunkColumns);
    multiply_add<FirstByte, 0, kLeft, kRight>();
    load<kRight + 1>(right + to_second_right + column * kPanelRows, kChunkColumns);
    multiply_add<FirstByte, 1, kLeft, kRight + 1>();
    load<kLeft + 1>(chunk + to_second_left, stride);
    multiply_add<int8_t, 2, kLeft + 1, kRight>();
    multiply_add<int8_t, 3, kLeft + 1, kRight + 1>();
  }
  store<0>(&sums[0][0], sizeof sums[0]);
  store<1>(&sums[0][kPanelRows], sizeof sums[0]);
  store<2>(&sums[kInputs][0], sizeof sums[0]);
  store<3>(&sums[kInputs][kPanelRows], sizeof sums[0]);
}

// Scales a block of sums, and writes it to its place.
template <bool kIsSplit>
void finish_block(const Sums& sums, const Panels<int8_t>& matrix, int first_panel,
                  const Inputs& inputs, int first_input, const Outputs& outputs) {
  const int count = smaller(kIsSplit ? kInputs : 2 * kInputs, inputs.count - first_input);
  for (int panel = 0; panel < smaller(2, matrix.count - first_panel); ++panel) {
    const int first_row = (first_panel + panel) * kPanelRows;
    float scales[kPanelRows], bias[kPanelRows];  // copies, which can stay in registers
    __builtin_memcpy(scales, matrix.scales + first_row, sizeof scales);
    __builtin_memcpy(bias, matrix.bias + first_row, sizeof bias);
    float* out = outputs.values + int64_t{first_input} * outputs.stride + first_row;
    for (int input = 0; input < count; ++input, out += outputs.stride) {
      const float scale = inputs.scales[first_input + input];
      _Pragma("omp simd") for (int row = 0; row < kPanelRows; ++row) {
        uint32_t sum = sums[input][panel * kPanelRows + row];
        if constexpr (kIsSplit) sum += sums[kInputs + input][panel * kPanelRows + row] << 8;
        out[row] = static_cast<float>(static_cast<int32_t>(sum)) * scales[row] * scale + bias[row];
      }
    }
  }
}

template <bool kIsSplit>
void times(const Panels<int8_t>& matrix, const Inputs& inputs, const Outputs& outputs) {
  [[maybe_unused]] const Registers registers;
  for (int panel = 0; panel < matrix.count; panel += 2) {
    for (int input = 0; input < inputs.count; input += kIsSplit ? kInputs : 2 * kInputs) {
      alignas(64) Sums sums;
      multiply_block<kIsSplit>(matrix, panel, inputs, input, sums);
      finish_block<kIsSplit>(sums, matrix, panel, inputs, input, outputs);
    }
  }
}

// It counts products with inputs of 16 bits, as the other kernels do.
int64_t run_at_peak(int rounds) {
  [[maybe_unused]] const Registers registers;
  for (int round = 0; round < rounds; ++round) {
    multiply_add<uint8_t, 0, kLeft, kRight>();
    multiply_add<uint8_t, 1, kLeft, kRight + 1>();
    multiply_add<int8_t, 2, kLeft + 1, kRight>();
    multiply_add<int8_t, 3, kLeft + 1, kRight + 1>();
  }
  return int64_t{rounds} * 2 * kInputs * kPanelRows * kChunkColumns;
}

Kernels vnni_with_amx() {
  Kernels kernels = kVnniKernels;
  kernels.name = "amx";
  kernels.exact = {kByteColumns, 0, quantize_and_split, times<true>, times<true>};
  kernels.rough = {kByteColumns, 0, kVnniKernels.rough.round, times<false>, times<false>};
  kernels.run_at_peak = run_at_peak;
  return kernels;
}

}  // namespace

const Kernels& amx_kernels() {
  static const Kernels kernels = vnni_with_amx();
  return kernels;
}

}  // namespace sentcomp
