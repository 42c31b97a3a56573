// AMX's instructions as plain loops, so that the tests can run its kernels on any processor.
#pragma once

#include <cstdint>

namespace sentcomp {
namespace {

constexpr int kRegisterRows = 16, kRowBytes = 64;
thread_local uint8_t contents[8][kRegisterRows][kRowBytes];

template <int kRegister>
void load(const void* start, int64_t stride) {
  for (int row = 0; row < kRegisterRows; ++row) {
    const char* from = static_cast<const char*>(start) + row * stride;
    __builtin_memcpy(contents[kRegister][row], from, kRowBytes);
  }
}

template <int kRegister>
void store(void* start, int64_t stride) {
  for (int row = 0; row < kRegisterRows; ++row) {
    __builtin_memcpy(static_cast<char*>(start) + row * stride, contents[kRegister][row], kRowBytes);
  }
}

template <int kRegister>
void clear() {
  __builtin_memset(contents[kRegister], 0, sizeof contents[kRegister]);
}

// It touches only the registers, and checking each of its steps would take the tests minutes.
template <typename Byte, int kSums, int kInput, int kPanel>
[[gnu::no_sanitize("address", "undefined")]] void multiply_add() {
  for (int input = 0; input < kRegisterRows; ++input) {
    uint32_t sums[kRowBytes / 4];
    __builtin_memcpy(sums, contents[kSums][input], sizeof sums);
    for (int column = 0; column < kRowBytes; ++column) {
      const auto number = static_cast<Byte>(contents[kInput][input][column]);
      const uint8_t* weights = contents[kPanel][column / 4] + column % 4;
      for (int row = 0; row < kRowBytes / 4; ++row) {
        sums[row] += number * static_cast<int8_t>(weights[4 * row]);
      }
    }
    __builtin_memcpy(contents[kSums][input], sums, sizeof sums);
  }
}

struct Registers {};

}  // namespace
}  // namespace sentcomp
