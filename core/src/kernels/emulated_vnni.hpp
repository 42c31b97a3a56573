// VNNI on SIMDe's emulation, so that the tests can run its kernels on processors that lack it.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/cvt.h>
#include <simde/x86/avx512/loadu.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/storeu.h>

#include "rowwise.hpp"

namespace sentcomp {
namespace {

// Adds to each 32-bit lane the dot product of the numbers in that lane of the other two.
template <typename Weight, typename Input, typename Register>
Register add_dot_products(Register sums, Register weights, Register inputs) {
  constexpr int kLanes = sizeof(Register) / 4, kEach = 4 / sizeof(Input);
  struct Lanes {
    uint32_t sums[kLanes];
    Weight weights[kLanes][kEach];
    Input inputs[kLanes][kEach];
  };
  const Register registers[] = {sums, weights, inputs};
  Lanes lanes;
  __builtin_memcpy(&lanes, registers, sizeof lanes);
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < kEach; ++i)
      lanes.sums[lane] += lanes.weights[lane][i] * lanes.inputs[lane][i];
  }
  __builtin_memcpy(&sums, lanes.sums, sizeof sums);
  return sums;
}

template <typename Register>
Register dpwssd(Register sums, Register weights, Register inputs) {
  return add_dot_products<int16_t, int16_t>(sums, weights, inputs);
}

template <typename Register>
Register dpbusd(Register sums, Register weights, Register inputs) {
  return add_dot_products<uint8_t, int8_t>(sums, weights, inputs);
}

}  // namespace
}  // namespace sentcomp
