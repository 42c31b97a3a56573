// Rows of activations, padded so that a kernel may always touch whole panels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <vector>

#include "kernels/kernels.hpp"

namespace sentcomp {

static_assert(kPanelRows == kSpanColumns, "a padded row is whole spans too");

constexpr int panels_for(int rows) { return (rows + kPanelRows - 1) / kPanelRows; }
constexpr int padded(int rows) { return panels_for(rows) * kPanelRows; }
constexpr int tiles_for(int columns) { return (columns + 1) / 2; }

template <typename Container>
int count_of(const Container& items) {
  return static_cast<int>(items.size());
}

// Starts each buffer on a cache line, so that no vector load straddles two.
template <typename Value>
struct CacheAligned {
  using value_type = Value;
  static constexpr std::align_val_t kLine{64};

  CacheAligned() = default;
  template <typename Other>
  CacheAligned(const CacheAligned<Other>&) {}
  Value* allocate(std::size_t count) {
    return static_cast<Value*>(::operator new(count * sizeof(Value), kLine));
  }
  void deallocate(Value* values, std::size_t) { ::operator delete(values, kLine); }
  bool operator==(const CacheAligned&) const { return true; }
  bool operator!=(const CacheAligned&) const { return false; }
};

template <typename Value>
using Buffer = std::vector<Value, CacheAligned<Value>>;

template <typename Value>
class Rows {
 public:
  // The buffer only grows, and what it held stays in it, so a batch of the same size is free.
  void reshape(int count, int width) {
    count_ = count;
    width_ = width;
    const std::size_t size = static_cast<std::size_t>(count) * stride();
    if (size > values_.size()) values_.resize(size);
  }
  int count() const { return count_; }
  int width() const { return width_; }
  int stride() const { return padded(width_); }
  Value* operator[](std::ptrdiff_t row) { return values_.data() + row * stride(); }
  const Value* operator[](std::ptrdiff_t row) const { return values_.data() + row * stride(); }

 private:
  Buffer<Value> values_;
  int count_ = 0, width_ = 0;
};

// Rows of whole numbers. Each row stands for itself times its scale.
struct Quantized {
  Rows<int16_t> numbers;
  std::vector<float> scales;

  void reshape(int count, int width) {
    numbers.reshape(count, width);
    scales.resize(count);
  }
  void round(const Kernels& kernels, const Rows<float>& values, int levels) {
    reshape(values.count(), values.width());
    for (int row = 0; row < values.count(); ++row) {
      scales[row] = kernels.quantize(values[row], values.width(), levels, numbers[row]);
    }
  }
  Inputs all() const { return {numbers[0], scales.data(), numbers.count(), numbers.stride()}; }
  Inputs only(int row) const { return {numbers[row], &scales[row], 1, numbers.stride()}; }
};

// The same in bytes.
struct QuantizedBytes {
  Rows<int8_t> numbers;
  std::vector<float> scales;
  std::vector<int32_t> totals;

  void reshape(int count, int width) {
    numbers.reshape(count, width);
    scales.resize(count);
    totals.resize(count);
  }
  // It overwrites the padding of `values`.
  void round_row(const Kernels& kernels, float* values, int row) {
    std::fill(values + numbers.width(), values + numbers.stride(), 0.0f);
    scales[row] = kernels.quantize_to_bytes(values, numbers.stride(), numbers[row], &totals[row]);
  }
  ByteInputs all() const {
    return {numbers[0], scales.data(), totals.data(), numbers.count(), numbers.stride()};
  }
};

}  // namespace sentcomp
