// Self-attention in whole numbers. Keys and values are kept as panels, so that both of its products
// run on the kernels that the weights do.
#pragma once

#include <vector>

#include "precision.hpp"
#include "rows.hpp"

namespace sentcomp {

// One head's keys and values for one text. Both grow only at their ends.
template <typename Number>
struct HeadMemory {
  Buffer<Number> keys;    // a row for each position, panel after panel
  Buffer<Number> values;  // a column for each position, with all panels' tiles for it together
  Buffer<float> key_scales, value_scales;
};

// What one layer remembers of one text. It uses bytes if its precision allows, because fetching
// the memories is most of a reader's attention.
struct Memory {
  std::vector<HeadMemory<int8_t>> narrow_heads;
  std::vector<HeadMemory<int16_t>> wide_heads;
  int positions = 0;
};

// One text's consecutive rows in a batch.
struct Run {
  Memory* memory;
  int rows;
};

// One thread's working space.
struct AttentionScratch {
  Rows<float> queries, keys, values;  // the input, for a whole batch and all heads
  Rows<float> mixed;                  // the output, likewise

  Quantized head_queries, head_keys, head_values, weights;
  Rows<float> scores, head_mixed;
};

class Attention {
 public:
  Attention(const Kernels& kernels, const Precision& precision, int heads, int head_size,
            bool is_causal);

  // Adds each text's new keys and values to its memory, and then mixes the values for its queries.
  // There is a query for each row or, with `leading_only`, for each text.
  void apply(const std::vector<Run>& runs, bool leading_only, AttentionScratch& scratch) const;

 private:
  struct Range {
    int first, count;
  };

  template <typename Number>
  void remember(Range rows, int positions, HeadMemory<Number>& head,
                const AttentionScratch& scratch) const;
  template <typename Number>
  void attend(Range rows, int column, int positions, const HeadMemory<Number>& head,
              AttentionScratch& scratch) const;

  const Kernels& kernels_;
  Precision precision_;
  int heads_, head_size_;
  bool is_causal_;
  int key_panel_stride_, value_tile_stride_;
  Buffer<float> ones_, zeros_;  // for products that have no scales or no bias
};

}  // namespace sentcomp
