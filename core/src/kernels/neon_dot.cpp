// Arm NEON with the dot products of bytes that came with Armv8.2.
#include "neon.hpp"

namespace sentcomp {
namespace {

int32x4_t add_dots(int32x4_t sums, int8x16_t rows, int8x16_t word) {
  return vdotq_s32(sums, rows, word);
}

}  // namespace

const Kernels kNeonDotKernels = kernels_for<Neon, NeonBytes<add_dots>>("neon-dot");

}  // namespace sentcomp
