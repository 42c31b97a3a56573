// The decoder, step for step as in docs/format.md. Records depend on the order of its operations,
// down to which two numbers are added first, so none may ever be rearranged.
#pragma once

#include <string>
#include <vector>

#include "layer.hpp"

namespace sentcomp {

// A symbol, by its slot in the decoder's tables, and its form.
struct Token {
  int slot, form;
};

// What a text's signs give.
struct Context {
  bool has_signs = false;
  std::vector<float> topic;   // added to a query that meets the symbols' rows
  std::vector<float> offset;  // added to the input
  std::vector<float> prior;   // added to each block's logit
};

// A text, part of the way through. One may be reused, which keeps its buffers.
struct TextState {
  Context context;
  int position = 0;
  std::vector<double> total;     // of its symbols' rows so far
  std::vector<Memory> memories;  // for each layer
};

// Whole numbers in the proportions of a softmax. None is zero, so any choice can be coded.
struct Frequencies {
  const int32_t* counts;
  int size;
  int64_t total;
};

class Decoder {
 public:
  // Throws std::invalid_argument if the weights do not fit together.
  Decoder(const Kernels& kernels, const Weights& weights, int heads, int common, int block_size);

  int common() const { return common_.rows(); }
  int block_size() const { return blocks_.front().rows(); }
  int slots() const { return symbols_.rows; }
  int forms() const { return form_table_.rows; }
  int positions() const { return position_table_.rows; }
  int sign_count() const { return signs_up_.columns(); }

 private:
  friend class Predictor;

  const Kernels& kernels_;
  Table symbols_, position_table_, form_table_, form_bias_;
  int row_size_, width_;
  Matrix signs_up_, signs_down_, signs_linear_, row_projection_, total_projection_;
  std::vector<Layer> layers_;
  Matrix form_projection_, form_output_, output_, common_, block_table_;
  std::vector<Matrix> blocks_;
  std::vector<float> bias_without_signs_, bias_with_signs_;
  Context without_signs_;
};

// One thread's view of the decoder: it reads a batch of tokens, and predicts the one after each.
//
// A prediction depends on its text's signs and earlier tokens alone, and not on the batch. So a
// writer can read a whole text at once, and a reader one token at a time.
class Predictor {
 public:
  struct Reading {
    TextState* text;
    int tokens;
  };

  explicit Predictor(const Decoder& decoder) : decoder_(decoder), kernels_(decoder.kernels_) {}

  // The context for each text's packed signs, which are empty if it has none.
  std::vector<Context> contexts(const std::vector<const std::string*>& signs);

  void start(TextState& text, Context context) const;

  // Reads each text's next tokens. A `row` below is a place in `tokens`.
  void read(const std::vector<Reading>& readings, const std::vector<Token>& tokens);

  // Each result holds until the next call.
  Frequencies common_or_block(int row);
  Frequencies inside_block(int row, int block);
  void predict_forms(const std::vector<int>& chosen_slots);
  Frequencies forms(int row);

 private:
  friend class Decoder;

  std::vector<Context> contexts_of(Rows<float>& signs, bool has_signs);
  void embed(const std::vector<Reading>& readings, const std::vector<Token>& tokens);
  void round(Rows<float>& values, Quantized& inputs) const;
  void linear(const Matrix& matrix, Rows<float>& inputs, Rows<float>& outputs);
  void relu(Rows<float>& values) const;
  const float* bias(bool has_signs) const;
  Frequencies frequencies(const float* logits, int size);

  const Decoder& decoder_;
  const Kernels& kernels_;
  std::vector<const Context*> context_of_row_;
  Rows<float> rows_, totals_, hidden_, extra_, output_, inner_;
  Rows<float> common_logits_, block_logits_, inside_logits_, form_logits_;
  Quantized queries_;
  Buffer<float> joined_logits_;
  Buffer<int32_t> counts_;
  LayerScratch scratch_;
};

}  // namespace sentcomp
