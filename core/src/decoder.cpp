#include "decoder.hpp"

#include <algorithm>

namespace sentcomp {
namespace {

constexpr float kRowScale = 1.0f / 16, kTotalScale = 1.0f / 4;

LayerSettings layer_settings(const Table& positions, int heads, const Product& product) {
  const int width = positions.columns;
  require(heads > 0 && width % heads == 0, "the decoder's heads do not divide its width");
  require(positions.rows <= kMostPositions, "the decoder has too many positions");
  return {width, heads,  true, decoder_precision(width / heads, positions.rows), Activation::relu,
          0.0,   product};
}

Table common_rows(const Table& symbols, int common, int block_size) {
  require(common > 0 && common < symbols.rows && block_size > 0 &&
              (symbols.rows - common) % block_size == 0,
          "the decoder's table is not its common symbols and then whole blocks");
  return symbols.part(0, common);
}

}  // namespace

Decoder::Decoder(const Kernels& kernels, const Weights& weights, int heads, int common,
                 int block_size)
    : kernels_(kernels),
      symbols_(weights.table("symbol_table", kAnySize, kAnySize)),
      position_table_(weights.table("position_table", kAnySize, kAnySize)),
      form_table_(weights.table("form_table", kAnySize, position_table_.columns)),
      form_bias_(weights.table("form_bias", symbols_.rows, form_table_.rows)),
      row_size_(symbols_.columns),
      width_(position_table_.columns),
      signs_up_(kernels.exact, weights, "signs_up", kAnySize, kAnySize),
      signs_down_(kernels.exact, weights, "signs_down", row_size_ + width_, signs_up_.rows()),
      signs_linear_(kernels.exact, weights, "signs_linear", row_size_ + width_,
                    signs_up_.columns()),
      row_projection_(kernels.exact, weights, "row_projection", width_, row_size_),
      total_projection_(kernels.exact, weights, "total_projection", width_ + row_size_, row_size_),
      layers_(Layer::load_stack(kernels, weights,
                                layer_settings(position_table_, heads, kernels.exact))),
      form_projection_(kernels.exact, weights, "form_projection", kAnySize, row_size_),
      form_output_(kernels.exact, weights, "form_output", form_table_.rows,
                   form_projection_.rows()),
      output_(kernels.exact, weights, "output", row_size_ + form_projection_.rows(), width_),
      common_(kernels.exact, common_rows(symbols_, common, block_size)),
      block_table_(kernels.exact, weights, "block_table", (symbols_.rows - common) / block_size,
                   row_size_) {
  require(sign_count() % 8 == 0, "the signs do not fill whole bytes");
  for (int first = common; first < slots(); first += block_size) {
    blocks_.emplace_back(kernels.exact, symbols_.part(first, block_size));
  }
  const float* bias = weights.floats("symbol_bias", slots());
  bias_with_signs_ = bias_without_signs_ = {bias, bias + slots()};
  kernels.add(bias_with_signs_.data(), weights.floats("given_bias", slots()), slots());

  Rows<float> zeros;
  zeros.reshape(1, sign_count());
  without_signs_ = Predictor(*this).contexts_of(zeros, false).front();
}

void Predictor::round(Rows<float>& values, Quantized& inputs) const {
  round_inputs(kernels_.exact, values, decoder_levels(values.width()), inputs);
}

void Predictor::linear(const Matrix& matrix, Rows<float>& inputs, Rows<float>& outputs) {
  round(inputs, scratch_.inputs);
  matrix.times(scratch_.inputs.all(), outputs);
}

void Predictor::relu(Rows<float>& values) const {
  for (int row = 0; row < values.count(); ++row) kernels_.relu(values[row], values.width());
}

const float* Predictor::bias(bool has_signs) const {
  return (has_signs ? decoder_.bias_with_signs_ : decoder_.bias_without_signs_).data();
}

std::vector<Context> Predictor::contexts(const std::vector<const std::string*>& signs) {
  std::vector<int> given;
  for (int text = 0; text < count_of(signs); ++text) {
    if (!signs[text]->empty()) given.push_back(text);
  }
  std::vector<Context> contexts(signs.size(), decoder_.without_signs_);
  if (given.empty()) return contexts;

  Rows<float> unpacked;
  unpacked.reshape(count_of(given), decoder_.sign_count());
  for (int row = 0; row < unpacked.count(); ++row) {
    const std::string& packed = *signs[given[row]];
    for (int i = 0; i < unpacked.width(); ++i) {
      unpacked[row][i] = packed[i / 8] & (0x80 >> i % 8) ? 1.0f : -1.0f;
    }
  }
  std::vector<Context> own = contexts_of(unpacked, true);
  for (int row = 0; row < unpacked.count(); ++row) contexts[given[row]] = std::move(own[row]);
  return contexts;
}

std::vector<Context> Predictor::contexts_of(Rows<float>& signs, bool has_signs) {
  const int row_size = decoder_.row_size_, block_size = decoder_.block_size();
  linear(decoder_.signs_linear_, signs, output_);
  linear(decoder_.signs_up_, signs, inner_);
  relu(inner_);
  linear(decoder_.signs_down_, inner_, extra_);

  std::vector<Context> contexts(signs.count());
  rows_.reshape(signs.count(), row_size);
  for (int text = 0; text < signs.count(); ++text) {
    float* features = output_[text];
    kernels_.add(features, extra_[text], output_.width());
    for (int i = 0; i < row_size; ++i) rows_[text][i] = features[i] * kRowScale;
    contexts[text] = {has_signs,
                      {rows_[text], rows_[text] + row_size},
                      {features + row_size, features + output_.width()},
                      std::vector<float>(decoder_.blocks_.size())};
  }

  round(rows_, queries_);
  counts_.resize(block_size);
  for (int block = 0; block < count_of(decoder_.blocks_); ++block) {
    const float* own_bias = bias(has_signs) + decoder_.common() + block * block_size;
    decoder_.blocks_[block].times(queries_.all(), inside_logits_);
    for (int text = 0; text < signs.count(); ++text) {
      float* logits = inside_logits_[text];
      kernels_.add(logits, own_bias, block_size);
      contexts[text].prior[block] = kernels_.log_sum_exp(logits, block_size, counts_.data());
    }
  }
  return contexts;
}

void Predictor::start(TextState& text, Context context) const {
  text.context = std::move(context);
  text.position = 0;
  text.total.assign(decoder_.row_size_, 0.0);
  text.memories.resize(decoder_.layers_.size());
  for (Memory& memory : text.memories) memory.positions = 0;
}

// Fills `hidden_` with the layers' input, and `extra_` with what the texts' totals add.
void Predictor::embed(const std::vector<Reading>& readings, const std::vector<Token>& tokens) {
  const int count = count_of(tokens), row_size = decoder_.row_size_, width = decoder_.width_;
  rows_.reshape(count, row_size);
  totals_.reshape(count, row_size);
  context_of_row_.clear();
  std::vector<int> positions;
  bool any_has_signs = false;
  for (const auto& [text, own_count] : readings) {
    any_has_signs |= text->context.has_signs;
    for (int taken = 0; taken < own_count; ++taken) {
      const int row = count_of(positions);
      positions.push_back(text->position++);
      context_of_row_.push_back(&text->context);
      float* __restrict symbol = rows_[row];
      float* __restrict scaled_total = totals_[row];
      double* __restrict total = text->total.data();
      decoder_.symbols_.copy_row(tokens[row].slot, symbol);
      for (int i = 0; i < row_size; ++i) {
        total[i] += symbol[i];
        scaled_total[i] = static_cast<float>(total[i]) * kTotalScale;
      }
    }
  }

  linear(decoder_.row_projection_, rows_, hidden_);
  if (any_has_signs) linear(decoder_.total_projection_, totals_, extra_);
  for (int row = 0; row < count; ++row) {
    const Context& context = *context_of_row_[row];
    kernels_.add(hidden_[row], context.offset.data(), width);
    decoder_.form_table_.add_row(tokens[row].form, hidden_[row]);
    decoder_.position_table_.add_row(positions[row], hidden_[row]);
    if (context.has_signs) kernels_.add(hidden_[row], extra_[row], width);
  }
}

void Predictor::read(const std::vector<Reading>& readings, const std::vector<Token>& tokens) {
  embed(readings, tokens);
  std::vector<Run> runs;
  for (int depth = 0; depth < count_of(decoder_.layers_); ++depth) {
    runs.clear();
    for (const auto& [text, count] : readings) runs.push_back({&text->memories[depth], count});
    decoder_.layers_[depth].apply(hidden_, runs, scratch_);
  }
  linear(decoder_.output_, hidden_, output_);

  const int count = count_of(tokens), row_size = decoder_.row_size_;
  for (int row = 0; row < count; ++row) {
    float* query = rows_[row];
    std::copy_n(output_[row], row_size, query);
    if (context_of_row_[row]->has_signs) {
      kernels_.add(query, extra_[row] + decoder_.width_, row_size);
    }
    for (int i = 0; i < row_size; ++i) query[i] *= kRowScale;
  }
  linear(decoder_.block_table_, rows_, block_logits_);
  for (int row = 0; row < count; ++row) {
    kernels_.add(rows_[row], context_of_row_[row]->topic.data(), row_size);
  }
  round(rows_, queries_);
  decoder_.common_.times(queries_.all(), common_logits_);
}

Frequencies Predictor::frequencies(const float* logits, int size) {
  if (size > count_of(counts_)) counts_.resize(size);
  return {counts_.data(), size, kernels_.frequencies(logits, size, counts_.data())};
}

Frequencies Predictor::common_or_block(int row) {
  const Context& context = *context_of_row_[row];
  const int common = decoder_.common(), blocks = block_logits_.width();
  joined_logits_.resize(common + blocks);
  float* logits = joined_logits_.data();
  std::copy_n(common_logits_[row], common, logits);
  kernels_.add(logits, bias(context.has_signs), common);
  std::copy_n(block_logits_[row], blocks, logits + common);
  kernels_.add(logits + common, context.prior.data(), blocks);
  return frequencies(logits, common + blocks);
}

Frequencies Predictor::inside_block(int row, int block) {
  const int size = decoder_.block_size(), first = decoder_.common() + block * size;
  decoder_.blocks_[block].times(queries_.part(row, 1), inside_logits_);
  kernels_.add(inside_logits_[0], bias(context_of_row_[row]->has_signs) + first, size);
  return frequencies(inside_logits_[0], size);
}

void Predictor::predict_forms(const std::vector<int>& chosen_slots) {
  const int count = count_of(chosen_slots);
  for (int row = 0; row < count; ++row) decoder_.symbols_.copy_row(chosen_slots[row], rows_[row]);
  linear(decoder_.form_projection_, rows_, inner_);
  for (int row = 0; row < count; ++row) {
    kernels_.add(inner_[row], output_[row] + decoder_.row_size_, inner_.width());
  }
  relu(inner_);
  linear(decoder_.form_output_, inner_, form_logits_);
  for (int row = 0; row < count; ++row) {
    decoder_.form_bias_.add_row(chosen_slots[row], form_logits_[row]);
  }
}

Frequencies Predictor::forms(int row) { return frequencies(form_logits_[row], decoder_.forms()); }

}  // namespace sentcomp
