// The kernels that work along one row. They are plain loops, which the compiler vectorises for the
// instruction set of the file that includes them.
//
// They call no inline function of the standard library. The linker keeps one copy of each of those,
// and the copy that it picked might use instructions that this processor lacks.
#pragma once

#include <cfloat>

#include "kernels.hpp"

static_assert(FLT_EVAL_METHOD == 0, "records need float32 steps to be rounded to float32");

namespace sentcomp {
namespace {

constexpr float kSmallestPeak = 0x1p-20f;  // clear of subnormals, which some processes flush to 0
// Adding this rounds a small float to a whole number, ties to even, and puts it in the low bits.
constexpr float kRounder = 0x1.8p23f;

template <typename To, typename From>
To same_bits(From value) {
  To result;
  __builtin_memcpy(&result, &value, sizeof result);
  return result;
}

// The next two compare floats as integers, because a compiler may not reorder a float maximum.
float largest_magnitude(const float* values, int count) {
  int32_t largest = 0;
  for (int i = 0; i < count; ++i) {
    largest = larger(largest, same_bits<int32_t>(values[i]) & INT32_MAX);
  }
  return same_bits<float>(largest);
}

float highest(const float* values, int count) {
  const auto flip_if_negative = [](int32_t bits) { return bits ^ ((bits >> 31) & INT32_MAX); };
  int32_t best = INT32_MIN;
  for (int i = 0; i < count; ++i) {
    best = larger(best, flip_if_negative(same_bits<int32_t>(values[i])));
  }
  return same_bits<float>(flip_if_negative(best));
}

// min(|value|, limit), and the limit for a NaN. As floats, this would compile to a branch.
float capped_magnitude(float value, float limit) {
  return same_bits<float>(
      smaller(same_bits<int32_t>(value) & INT32_MAX, same_bits<int32_t>(limit)));
}

// With `?:`, the compiler would mask the store, and the next load would have to wait for it.
float chosen(bool condition, float if_true, float if_false) {
  const int32_t mask = -int32_t{condition};
  return same_bits<float>((same_bits<int32_t>(if_true) & mask) |
                          (same_bits<int32_t>(if_false) & ~mask));
}

int16_t rounded(float value) { return static_cast<int16_t>(same_bits<int32_t>(value + kRounder)); }

// A short row's steps each wait for the one before, so each step is taken for a few rows in turn.
constexpr int kRowsAtOnce = 8;

void quantize(const Values& rows, int levels, const Rounded& out) {
  const int width = rows.width;
  for (int first = 0; first < out.count; first += kRowsAtOnce) {
    const int end = smaller(first + kRowsAtOnce, out.count);
    float factors[kRowsAtOnce];
    for (int row = first; row < end; ++row) {
      const float* values = rows.values + int64_t{row} * rows.stride;
      const float peak = larger(largest_magnitude(values, width), kSmallestPeak);
      factors[row - first] = static_cast<float>(levels) / peak;
      out.scales[row] = peak / static_cast<float>(levels);
    }
    for (int row = first; row < end; ++row) {
      const float* __restrict values = rows.values + int64_t{row} * rows.stride;
      int16_t* __restrict numbers = out.numbers + int64_t{row} * out.stride;
      const float factor = factors[row - first];
      for (int i = 0; i < width; ++i) numbers[i] = rounded(values[i] * factor);
    }
  }
}

// Twice the greater of two sums, of a group's positive numbers and of its negative ones, is the sum
// of their magnitudes plus the magnitude of their sum. This gives the most of that for any group.
float largest_group(const float* values, int count) {
  typedef float Tile __attribute__((vector_size(4 * kByteColumns)));
  typedef int32_t Bits __attribute__((vector_size(4 * kByteColumns)));
  const auto magnitude = [](Tile tile) {
    return same_bits<Tile>(same_bits<Bits>(tile) & INT32_MAX);
  };
  const auto by_group = [](Tile tile) { return tile + Tile{tile[1], tile[0], tile[3], tile[2]}; };
  Bits peaks = {};
  for (int span = 0; span < count; span += kSpanColumns) {
    Tile tiles[kSpanTiles];
    for (int tile = 0; tile < kSpanTiles; ++tile) {
      __builtin_memcpy(&tiles[tile], values + span + tile * kByteColumns, sizeof(Tile));
    }
    Tile sums = tiles[0], magnitudes = magnitude(sums);
    for (int tile = 1; tile < kSpanTiles; ++tile) {
      sums += tiles[tile];
      magnitudes += magnitude(tiles[tile]);
    }
    const auto own = same_bits<Bits>(by_group(magnitudes) + magnitude(by_group(sums)));
    const Bits is_higher = own > peaks;
    peaks = (own & is_higher) | (peaks & ~is_higher);
  }
  return same_bits<float>(larger(peaks[0], peaks[2]));
}

void quantize_to_bytes(const Values& rows, int, const Rounded& out) {
  constexpr float kLevels = 2 * 123;  // rounding may add a half to each of a group's eight numbers
  const int width = rows.width, in_spans = width / kSpanColumns * kSpanColumns;
  for (int row = 0; row < out.count; ++row) {
    const float* __restrict values = rows.values + int64_t{row} * rows.stride;
    float peak = larger(largest_group(values, in_spans), kSmallestPeak);
    if (in_spans < width) {
      float last[kSpanColumns] = {};
      __builtin_memcpy(last, values + in_spans, (width - in_spans) * sizeof(float));
      peak = larger(largest_group(last, kSpanColumns), peak);
    }
    auto* __restrict numbers = reinterpret_cast<int8_t*>(out.numbers + int64_t{row} * out.stride);
    const float factor = kLevels / peak;
    int32_t total = 0;
    for (int i = 0; i < width; ++i) numbers[i] = static_cast<int8_t>(rounded(values[i] * factor));
    for (int i = 0; i < width; ++i) total += numbers[i];
    out.totals[row] = total;
    out.scales[row] = peak / kLevels;
  }
}

void add(float* __restrict values, const float* __restrict others, int count) {
  for (int i = 0; i < count; ++i) values[i] += others[i];
}

void relu(float* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = larger(values[i], 0.0f);
}

// erfc is formula 7.1.28 of Abramowitz and Stegun (1964), which is within 3 × 10^-7.
void gelu(float* values, int count) {
  for (int i = 0; i < count; ++i) {
    const float magnitude = capped_magnitude(values[i], 10.0f);
    const float x = magnitude * 0.70710678f;
    float power = 0.0000430638f * x + 0.0002765672f;
    power = power * x + 0.0001520143f;
    power = power * x + 0.0092705272f;
    power = power * x + 0.0422820123f;
    power = power * x + 0.0705230784f;
    power = power * x + 1.0f;
    for (int squaring = 0; squaring < 4; ++squaring) power *= power;
    values[i] = larger(values[i], 0.0f) - 0.5f * magnitude / power;
  }
}

void normalize(float* __restrict values, const Norm& norm) {
  const int count = norm.width;
  const float peak = larger(largest_magnitude(values, count), kSmallestPeak);
  const float to_levels = static_cast<float>(norm.levels) / peak;
  int32_t whole_total = 0;
  int64_t squares = 0;
  for (int i = 0; i < count; ++i) {
    const int32_t number = rounded(values[i] * to_levels);
    values[i] = static_cast<float>(number);
    whole_total += number;
    squares += number * number;
  }
  const double width = count, total = whole_total;
  const double unit = width / (peak / static_cast<float>(norm.levels));
  const double spread = width * static_cast<double>(squares) - total * total + 1;
  const auto mean = static_cast<float>(total / width);
  const auto factor =
      static_cast<float>(width / __builtin_sqrt(spread + norm.epsilon * unit * unit));
  const float* __restrict gain = norm.gain;
  const float* __restrict bias = norm.bias;
  for (int i = 0; i < count; ++i) values[i] = (values[i] - mean) * factor * gain[i] + bias[i];
}

int64_t counts_by_table(const float* __restrict logits, int count, float top,
                        int32_t* __restrict counts) {
  for (int i = 0; i < count; ++i) {
    counts[i] = static_cast<int32_t>(capped_magnitude((top - logits[i]) * kStepsPerNat, kLastStep));
  }
  const int32_t* __restrict table = frequency_table();
  int64_t total = 0;
  for (int i = 0; i < count; ++i) {
    counts[i] = table[counts[i]];
    total += counts[i];
  }
  return total;
}

// 2^20 exp(logit - top), as a whole power of two times the Taylor series of the rest.
int64_t counts_by_polynomial(const float* __restrict logits, int count, float top,
                             int32_t* __restrict counts) {
  int32_t total = 0;  // there are at most kMostPositions
  for (int i = 0; i < count; ++i) {
    const float exponent = capped_magnitude(top - logits[i], 20.0f) * -1.44269504f;
    // As `rounded`, but in 32 bits, so that the vector code need not pack and unpack it.
    const int32_t whole = same_bits<int32_t>(exponent + kRounder) - same_bits<int32_t>(kRounder);
    const float rest = exponent - static_cast<float>(whole);
    float series = 0.00133335581f * rest + 0.00961812911f;
    series = series * rest + 0.0555041087f;
    series = series * rest + 0.240226507f;
    series = series * rest + 0.693147181f;
    series = series * rest + 1.0f;
    counts[i] = static_cast<int32_t>(series * same_bits<float>((whole + 20 + 127) << 23));
    total += counts[i];
  }
  return total;
}

int64_t frequencies(const float* logits, int count, int32_t* counts) {
  return counts_by_table(logits, count, highest(logits, count), counts);
}

float log_sum_exp(const float* logits, int count, int32_t* counts) {
  const float top = highest(logits, count);
  const int64_t share_of_top = (int64_t{1} << 48) / counts_by_table(logits, count, top, counts);
  const int32_t* table = frequency_table();
  int steps = 0;  // a binary search for the first entry that is no more than the share
  for (int stride = 1024; stride > 0; stride /= 2) {
    steps += table[smaller(steps + stride - 1, kLastStep)] > share_of_top ? stride : 0;
  }
  return top + static_cast<float>(steps) / kStepsPerNat;
}

void attention_weights(Softmax softmax, const Scores& scores, const float* __restrict value_scales,
                       int levels, const Rounded& weights) {
  // Whole panels, so that no loop ends in scalar steps.
  const int padded = (scores.positions + kPanelRows - 1) / kPanelRows * kPanelRows;
  for (int first = 0; first < weights.count; first += kRowsAtOnce) {
    const int count = smaller(kRowsAtOnce, weights.count - first);
    float* const start = scores.values + int64_t{first} * scores.stride;
    int seen[kRowsAtOnce];
    float tops[kRowsAtOnce], shares[kRowsAtOnce];
    alignas(64) int32_t all_counts[kRowsAtOnce * kMostPositions];
    for (int row = 0; row < count; ++row) {
      const int own_seen = seen[row] = smaller(scores.first_seen + first + row, scores.positions);
      float* __restrict own = start + row * scores.stride;
      for (int i = 0; i < padded; ++i) own[i] = chosen(i < own_seen, own[i], -FLT_MAX);
      tops[row] = highest(own, padded);
    }
    for (int row = 0; row < count; ++row) {
      const float* own = start + row * scores.stride;
      int32_t* counts = all_counts + row * padded;
      // The table counts each place of padding as 1, and the polynomial as 0.
      const int64_t total =
          softmax == Softmax::table
              ? counts_by_table(own, padded, tops[row], counts) - (padded - seen[row])
              : counts_by_polynomial(own, padded, tops[row], counts);
      shares[row] = static_cast<float>(1 / static_cast<double>(total));
    }
    for (int row = 0; row < count; ++row) {
      float* __restrict own = start + row * scores.stride;
      const int32_t* __restrict counts = all_counts + row * padded;
      const float share = shares[row];
      const int own_seen = seen[row];
      for (int i = 0; i < padded; ++i) {
        own[i] = chosen(i < own_seen, static_cast<float>(counts[i]) * share * value_scales[i], 0);
      }
    }
    quantize({start, padded, scores.stride}, levels,
             {weights.numbers + int64_t{first} * weights.stride, weights.scales + first, nullptr,
              count, weights.stride});
  }
}

}  // namespace
}  // namespace sentcomp
