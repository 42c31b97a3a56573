#include "attention.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace sentcomp {
namespace {

constexpr int kQueriesAtOnce = 24;  // few enough that their scores stay in the nearest cache

void times(const Kernels& kernels, const Panels<int8_t>& panels, const Inputs& inputs,
           Rows<float>& outputs) {
  kernels.times_int8(panels, inputs, {outputs[0], outputs.stride()});
}

void times(const Kernels& kernels, const Panels<int16_t>& panels, const Inputs& inputs,
           Rows<float>& outputs) {
  kernels.times_int16(panels, inputs, {outputs[0], outputs.stride()});
}

}  // namespace

Attention::Attention(const Kernels& kernels, const Precision& precision, int heads, int head_size,
                     bool is_causal)
    : kernels_(kernels),
      precision_(precision),
      heads_(heads),
      head_size_(head_size),
      is_causal_(is_causal),
      key_panel_stride_(tiles_for(head_size) * kTileSize),
      value_tile_stride_(panels_for(head_size) * kTileSize),
      ones_(padded(head_size), 1.0f),
      zeros_(std::max(padded(head_size), kMostPositions), 0.0f) {}

// The head holds `positions` before these rows.
template <typename Number>
void Attention::remember(Range rows, int positions, HeadMemory<Number>& head,
                         const AttentionScratch& scratch) const {
  if (const int room = padded(positions + rows.count); room > count_of(head.key_scales)) {
    head.keys.resize(panels_for(room) * key_panel_stride_);
    head.values.resize(tiles_for(room) * value_tile_stride_);
    head.key_scales.resize(room);
    head.value_scales.resize(room);
  }
  const Inputs keys = scratch.head_keys.part(rows.first, rows.count);
  const Inputs values = scratch.head_values.part(rows.first, rows.count);
  std::copy_n(keys.scales, rows.count, &head.key_scales[positions]);
  std::copy_n(values.scales, rows.count, &head.value_scales[positions]);
  const int size = head_size_;
  for (int row = 0; row < rows.count; ++row) {
    const int position = positions + row;
    const int16_t* __restrict key = keys.numbers + row * keys.stride;
    Number* __restrict key_row =
        &head.keys[position / kPanelRows * key_panel_stride_ + position % kPanelRows * 2];
    for (int tile = 0; tile < tiles_for(size); ++tile) {
      const Number pair[] = {static_cast<Number>(key[2 * tile]),
                             static_cast<Number>(key[2 * tile + 1])};
      std::memcpy(key_row + tile * kTileSize, pair, sizeof pair);
    }

    // Writing both numbers of each pair lets the compiler use whole vectors.
    const int16_t* __restrict value = values.numbers + row * values.stride;
    Number* __restrict pairs = &head.values[position / 2 * value_tile_stride_];
    const Number keep_first = position % 2 ? -1 : 0;
    for (int i = 0; i < size; ++i) {
      const auto number = static_cast<Number>(value[i]);
      pairs[2 * i] = (pairs[2 * i] & keep_first) | (number & ~keep_first);
      pairs[2 * i + 1] = number;
    }
  }
}

// If attention is causal, the rows are the queries of the last of the positions.
template <typename Number>
void Attention::attend(Range rows, int column, int positions, const HeadMemory<Number>& head,
                       AttentionScratch& scratch) const {
  for (int done = 0; done < rows.count; done += kQueriesAtOnce) {
    const int first = rows.first + done, count = std::min(kQueriesAtOnce, rows.count - done);
    const int first_seen = is_causal_ ? positions - rows.count + done + 1 : positions;
    const int seen = std::min(first_seen + count - 1, positions);

    const Panels<Number> keys{head.keys.data(), head.key_scales.data(), zeros_.data(),
                              panels_for(seen), tiles_for(head_size_),  key_panel_stride_,
                              kTileSize};
    Rows<float>& scores = scratch.scores;
    scores.reshape(count, seen);
    times(kernels_, keys, scratch.head_queries.part(first, count), scores);
    kernels_.attention_weights(precision_.softmax, {scores[0], scores.stride(), first_seen, seen},
                               head.value_scales.data(), precision_.weight_levels,
                               scratch.weights.reshape(count, seen));

    const Panels<Number> values{head.values.data(),     ones_.data(),    zeros_.data(),
                                panels_for(head_size_), tiles_for(seen), kTileSize,
                                value_tile_stride_};
    scratch.head_mixed.reshape(count, head_size_);
    times(kernels_, values, scratch.weights.all(), scratch.head_mixed);
    for (int row = 0; row < count; ++row) {
      std::copy_n(scratch.head_mixed[row], head_size_, scratch.mixed[first + row] + column);
    }
  }
}

void Attention::apply(const std::vector<Run>& runs, bool leading_only,
                      AttentionScratch& scratch) const {
  const int size = head_size_, width = heads_ * size;
  const auto factor = static_cast<float>(1 / std::sqrt(size));
  for (int row = 0; row < scratch.queries.count(); ++row) {
    float* query = scratch.queries[row];
    for (int i = 0; i < width; ++i) query[i] *= factor;
  }
  scratch.mixed.reshape(scratch.queries.count(), width);

  for (int head = 0; head < heads_; ++head) {
    // An odd size ends in half a tile. Nothing writes to the other half, so that stays zero.
    const auto round = [&](const Rows<float>& rows, int levels, Quantized& rounded) {
      kernels_.quantize({rows[0] + head * size, size, rows.stride()}, levels,
                        rounded.reshape(rows.count(), size));
    };
    round(scratch.queries, precision_.query_levels, scratch.head_queries);
    round(scratch.keys, precision_.key_levels, scratch.head_keys);
    round(scratch.values, precision_.value_levels, scratch.head_values);

    Range keys{0, 0}, queries{0, 0};
    for (const Run& run : runs) {
      keys = {keys.first + keys.count, run.rows};
      queries = {queries.first + queries.count, leading_only ? 1 : run.rows};
      const auto apply_to = [&](auto& heads) {
        heads.resize(heads_);
        remember(keys, run.memory->positions, heads[head], scratch);
        attend(queries, head * size, run.memory->positions + run.rows, heads[head], scratch);
      };
      if (std::max(precision_.key_levels, precision_.value_levels) <= INT8_MAX) {
        apply_to(run.memory->narrow_heads);
      } else {
        apply_to(run.memory->wide_heads);
      }
    }
  }
  for (const Run& run : runs) run.memory->positions += run.rows;
}

}  // namespace sentcomp
