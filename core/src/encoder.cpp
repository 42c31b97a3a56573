#include "encoder.hpp"

#include <algorithm>

namespace sentcomp {
namespace {

constexpr int kTextsPerTask = 32;
constexpr int kRowsPerPass = 64;  // measured: many more fall out of the second-level cache

LayerSettings layer_settings(const Table& positions, int heads, const std::string& activation,
                             double epsilon, const Product& product) {
  const int width = positions.columns;
  require(heads > 0 && width % heads == 0, "the encoder's heads do not divide its width");
  require(positions.rows <= kMostPositions, "the encoder has too many positions");
  require(activation == "gelu" || activation == "relu", "the activation is not gelu or relu");
  require(epsilon >= 0 && epsilon <= 1, "layer_norm_eps is out of range");
  return {width,
          heads,
          false,
          encoder_precision(width / heads, positions.rows),
          activation == "gelu" ? Activation::gelu : Activation::relu,
          epsilon,
          product};
}

// Leaves one row for each run: the mean of its rows.
void average(Rows<float>& hidden, const std::vector<Run>& runs) {
  const int width = hidden.width();
  for (int text = 0, first = 0; text < count_of(runs); first += runs[text++].rows) {
    float* mean = hidden[text];
    if (first != text) std::copy_n(hidden[first], width, mean);
    for (int row = first + 1; row < first + runs[text].rows; ++row) {
      for (int i = 0; i < width; ++i) mean[i] += hidden[row][i];
    }
    for (int i = 0; i < width; ++i) mean[i] /= static_cast<float>(runs[text].rows);
  }
  hidden.reshape(count_of(runs), width);
}

}  // namespace

struct Encoder::Scratch {
  Rows<float> hidden, vectors;
  std::vector<Memory> memories;
  LayerScratch layer;
};

Encoder::Encoder(const Kernels& kernels, const Weights& weights, int heads,
                 const std::string& activation, double epsilon, bool is_rough)
    : kernels_(kernels),
      tokens_(weights.table("token_table", kAnySize, kAnySize)),
      positions_(weights.table("position_table", kAnySize, tokens_.columns)),
      settings_(layer_settings(positions_, heads, activation, epsilon,
                               is_rough ? kernels.rough : kernels.exact)),
      norm_(load_norm(weights, "norm", settings_)),
      layers_(Layer::load_stack(kernels, weights, settings_)),
      projection_(kernels.exact, weights, "projection", kAnySize, tokens_.columns) {
  if (weights.has("type_table.weight")) types_ = weights.table("type_table", 2, tokens_.columns);
}

// Leaves a row for each text in `scratch.hidden`.
void Encoder::pool(const std::vector<const TokenIds*>& texts, int second_start,
                   Scratch& scratch) const {
  if (scratch.memories.size() < texts.size()) scratch.memories.resize(texts.size());
  std::vector<Run> runs;
  int rows = 0;
  for (const TokenIds* ids : texts) {
    runs.push_back({&scratch.memories[runs.size()], count_of(*ids)});
    rows += count_of(*ids);
  }

  Rows<float>& hidden = scratch.hidden;
  hidden.reshape(rows, settings_.width);
  int row = 0;
  for (const TokenIds* ids : texts) {
    for (int position = 0; position < count_of(*ids); ++position, ++row) {
      tokens_.copy_row((*ids)[position], hidden[row]);
      positions_.add_row(position, hidden[row]);
      if (types_) types_->add_row(position >= second_start, hidden[row]);
      kernels_.normalize(hidden[row], norm_);
    }
  }

  if (layers_.empty()) average(hidden, runs);
  for (const Layer& layer : layers_) {
    for (const Run& run : runs) run.memory->positions = 0;
    layer.apply(hidden, runs, scratch.layer, /*leading_only=*/&layer == &layers_.back());
  }
}

std::vector<float> Encoder::encode(const std::vector<TokenIds>& texts, Team& team,
                                   int second_start) const {
  std::vector<int> sizes;
  for (const TokenIds& ids : texts) {
    const auto is_known = [&](int id) { return id >= 0 && id < tokens_.rows; };
    require(!ids.empty() && ids.size() <= static_cast<std::size_t>(positions_.rows),
            "a text has no tokens, or more than the encoder has positions");
    require(std::all_of(ids.begin(), ids.end(), is_known), "a token is not in the vocabulary");
    sizes.push_back(count_of(ids));
  }

  std::vector<float> vectors(texts.size() * vector_size());
  const std::vector<Hand> hands = team.deal(sizes, kTextsPerTask);
  team.run(count_of(hands), [&](int task) {
    const Hand& hand = hands[task];
    Scratch scratch;
    for (int first = 0; first < count_of(hand);) {
      team.check();
      std::vector<const TokenIds*> batch;
      for (int rows = 0; rows < kRowsPerPass && first + count_of(batch) < count_of(hand);) {
        batch.push_back(&texts[hand[first + count_of(batch)]]);
        rows += count_of(*batch.back());
      }
      pool(batch, second_start, scratch);
      round_inputs(kernels_.exact, scratch.hidden, encoder_levels(settings_.width),
                   scratch.layer.inputs);
      projection_.times(scratch.layer.inputs.all(), scratch.vectors);
      for (int row = 0; row < count_of(batch); ++row, ++first) {
        const auto place = static_cast<std::size_t>(hand[first]) * vector_size();
        std::copy_n(scratch.vectors[row], vector_size(), &vectors[place]);
      }
    }
  });
  return vectors;
}

}  // namespace sentcomp
