// Rows of activations, padded so that a kernel may always touch whole panels.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

#include "kernels/kernels.hpp"

namespace sentcomp {

static_assert(kPanelRows == kSpanColumns, "padded columns are whole spans too");

constexpr int panels_for(int rows) { return (rows + kPanelRows - 1) / kPanelRows; }
constexpr int padded(int rows) { return panels_for(rows) * kPanelRows; }
constexpr int in_chunks(int columns) {
  return (columns + kChunkColumns - 1) / kChunkColumns * kChunkColumns;
}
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
class Quantized {
 public:
  // Room for the rows, and for `spare` more that may be read.
  Rounded reshape(int count, int width, int spare = 0) {
    numbers_.reshape(count + spare, width);
    scales_.resize(count);
    totals_.resize(count);
    return part_to_fill(0, count);
  }
  Rounded part_to_fill(int first, int count) {
    return {numbers_[first], scales_.data() + first, totals_.data() + first, count,
            numbers_.stride()};
  }
  Inputs part(int first, int count) const {
    return {numbers_[first], scales_.data() + first, totals_.data() + first, count,
            numbers_.stride()};
  }
  Inputs all() const { return part(0, count_of(scales_)); }

 private:
  Rows<int16_t> numbers_;
  std::vector<float> scales_;
  std::vector<int32_t> totals_;
};

}  // namespace sentcomp
