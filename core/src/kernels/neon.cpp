// Arm NEON, in its 64-bit form.
#include "neon.hpp"

namespace sentcomp {
namespace {

int32x4_t add_dots(int32x4_t sums, int8x16_t rows, int8x16_t word) {
  const int16x8_t low = vmull_s8(vget_low_s8(rows), vget_low_s8(word));
  return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(rows, word)));
}

}  // namespace

const Kernels kNeonKernels = kernels_for<Neon, NeonBytes<add_dots>>("neon");

}  // namespace sentcomp
