cmake_minimum_required(VERSION 3.18)
project(sentcomp_core LANGUAGES CXX)

option(SENTCOMP_MODULE "Build the Python module" ON)
option(SENTCOMP_DRIVER "Build the program that the tests run without Python" OFF)
option(SENTCOMP_FUZZER "Build the fuzzer, with Clang" OFF)
option(SENTCOMP_EMULATE_VNNI "Run the VNNI kernels on SIMDe, with AVX2 alone" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang" OR MSVC)
  message(FATAL_ERROR "The core needs GCC or Clang")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(Threads REQUIRED)

add_library(core STATIC
  src/attention.cpp src/coder.cpp src/decoder.cpp src/encoder.cpp src/interval.cpp src/layer.cpp
  src/matrix.cpp src/scan.cpp src/team.cpp src/weights.cpp
  src/kernels/choice.cpp src/kernels/plain.cpp)
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC Threads::Threads)
# These follow any CXXFLAGS, and so win. A fused or reordered float operation would change records.
target_compile_options(core
  PUBLIC -Wall -Wextra -Wshadow
  PRIVATE -fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math -fopenmp-simd)
# Absurd weights may overflow a sum. The vector instructions wrap, and so must the plain kernel.
set_source_files_properties(src/kernels/plain.cpp PROPERTIES COMPILE_OPTIONS -fwrapv)

# The compiler's own target, which CMAKE_SYSTEM_PROCESSOR is not when cross-compiling on a Mac.
include(CheckCXXCompilerFlag)
include(CheckCXXSourceCompiles)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TARGETS_X86)
check_cxx_symbol_exists(__AARCH64EL__ "" TARGETS_ARM)
if(TARGETS_X86)
  target_sources(core PRIVATE src/kernels/avx2.cpp src/kernels/vnni.cpp)
  target_compile_definitions(core PRIVATE SENTCOMP_X86)
  set(vnni_options -mavx512vnni -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  if(SENTCOMP_EMULATE_VNNI)
    target_compile_definitions(core PRIVATE SENTCOMP_EMULATE_VNNI)
    set(vnni_options -mavx2 -Wno-psabi)
  endif()
  set_source_files_properties(src/kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(src/kernels/vnni.cpp PROPERTIES COMPILE_OPTIONS "${vnni_options}")
  # An older assembler does not know it.
  check_cxx_source_compiles("int main() { asm(\"{vex} vpdpbusd %ymm2, %ymm1, %ymm0\"); }" HAS_AVX_VNNI)
  if(HAS_AVX_VNNI)
    target_sources(core PRIVATE src/kernels/avx_vnni.cpp)
    target_compile_definitions(core PRIVATE SENTCOMP_AVX_VNNI)
    set_source_files_properties(src/kernels/avx_vnni.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-Wno-psabi")
  endif()
elseif(TARGETS_ARM)
  target_sources(core PRIVATE src/kernels/neon.cpp)
  target_compile_definitions(core PRIVATE SENTCOMP_ARM)
  set(dot_option -march=armv8.2-a+dotprod)
  check_cxx_compiler_flag(${dot_option} HAS_NEON_DOT)
  if(HAS_NEON_DOT)
    target_sources(core PRIVATE src/kernels/neon_dot.cpp)
    target_compile_definitions(core PRIVATE SENTCOMP_NEON_DOT)
    set_source_files_properties(src/kernels/neon_dot.cpp PROPERTIES COMPILE_OPTIONS ${dot_option})
  endif()
endif()

if(SENTCOMP_MODULE)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOSTRIP src/bindings.cpp)
  target_link_libraries(_core PRIVATE core)
  if(SKBUILD_STATE STREQUAL "editable")
    # The module goes beside the source, and the clone goes on the path. scikit-build-core's own way
    # is an import hook, which would win over PYTHONPATH and so hide any other checkout.
    get_filename_component(clone "${PROJECT_SOURCE_DIR}" DIRECTORY)
    install(TARGETS _core LIBRARY DESTINATION "${clone}/sentcomp/records")
    file(WRITE "${SKBUILD_PLATLIB_DIR}/sentcomp.pth" "${clone}\n")
  else()
    install(TARGETS _core LIBRARY DESTINATION sentcomp/records)
  endif()
endif()

if(SENTCOMP_DRIVER)
  add_executable(driver tests/driver.cpp)
  target_link_libraries(driver PRIVATE core)
  add_library(fuzzer_check OBJECT tests/fuzzer.cpp)  # so that it keeps compiling
  target_link_libraries(fuzzer_check PRIVATE core)
endif()

if(SENTCOMP_FUZZER)
  add_executable(fuzzer tests/fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE core -fsanitize=fuzzer)
endif()
