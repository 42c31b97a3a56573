// Choosing the kernels at run time. This file is compiled for any processor of its family.
#include <array>
#include <cmath>
#include <stdexcept>

#include "kernels.hpp"

#if defined(SENTCOMP_X86)
#include <cpuid.h>
#if defined(SENTCOMP_AMX)
#include <sys/syscall.h>
#include <unistd.h>
#endif
#elif defined(SENTCOMP_ARM) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace sentcomp {
namespace {

#if defined(SENTCOMP_EMULATE_VNNI)
bool has_vnni() { return __builtin_cpu_supports("avx2"); }
bool has_avx_vnni() { return __builtin_cpu_supports("avx2"); }
[[maybe_unused]] bool has_amx() { return __builtin_cpu_supports("avx2"); }
#elif defined(SENTCOMP_X86)
bool has_vnni() {
  return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
[[maybe_unused]] bool has_avx_vnni() {  // which only recent compilers know by name
  unsigned eax = 0, ebx, ecx, edx;
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  return __builtin_cpu_supports("avx2") && (eax & 1 << 4) != 0;
}
#if defined(SENTCOMP_AMX)
// Linux lets a process use the registers only once it has asked.
bool has_amx() {
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  unsigned eax, ebx, ecx, edx = 0;
  __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx);
  return has_vnni() && (edx & 1 << 25) != 0 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif
#elif defined(SENTCOMP_ARM)
[[maybe_unused]] bool has_dot_products() {
#if defined(HWCAP_ASIMDDP)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)  // as on every Mac
  return true;
#else
  return false;
#endif
}
#endif

std::vector<const Kernels*> usable_kernels() {
  std::vector<const Kernels*> usable;
#if defined(SENTCOMP_X86)
#if defined(SENTCOMP_AMX)
  if (has_amx()) usable.push_back(&amx_kernels());
#endif
  if (has_vnni()) usable.push_back(&kVnniKernels);
#if defined(SENTCOMP_AVX_VNNI)
  if (has_avx_vnni()) usable.push_back(&kAvxVnniKernels);
#endif
  if (__builtin_cpu_supports("avx2")) usable.push_back(&kAvx2Kernels);
#elif defined(SENTCOMP_ARM)
#if defined(SENTCOMP_NEON_DOT)
  if (has_dot_products()) usable.push_back(&kNeonDotKernels);
#endif
  usable.push_back(&kNeonKernels);  // every 64-bit Arm has it
#endif
  usable.push_back(&kPlainKernels);
  return usable;
}

// Apart from the first, no power is within 10^-5 of a whole number, so any libm's exp will do.
const std::array<int32_t, kLastStep + 1> kFrequencyTable = [] {
  std::array<int32_t, kLastStep + 1> table{};
  for (int step = 0; step <= kLastStep; ++step) {
    const double power = 0x1p24 * std::exp(-static_cast<double>(step) / kStepsPerNat);
    table[step] = static_cast<int32_t>(power) + 1;
  }
  return table;
}();

}  // namespace

const int32_t* frequency_table() { return kFrequencyTable.data(); }

std::vector<std::string> kernel_names() {
  std::vector<std::string> names;
  for (const Kernels* kernels : usable_kernels()) names.emplace_back(kernels->name);
  return names;
}

const Kernels& find_kernels(const std::string& name) {
  for (const Kernels* kernels : usable_kernels()) {
    if (name == kernels->name) return *kernels;
  }
  throw std::invalid_argument("this processor has no kernel called " + name);
}

}  // namespace sentcomp
