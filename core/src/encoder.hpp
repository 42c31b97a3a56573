// A small BERT whose leading token, projected, is the vector. The reranker is one too.
#pragma once

#include <optional>
#include <vector>

#include "layer.hpp"
#include "team.hpp"

namespace sentcomp {

using TokenIds = std::vector<int>;

class Encoder {
 public:
  // `activation` is "gelu" or "relu". A rough one rounds its matrices' inputs to bytes, which is
  // quicker. Throws std::invalid_argument if the weights do not fit.
  Encoder(const Kernels& kernels, const Weights& weights, int heads, const std::string& activation,
          double epsilon, bool is_rough);

  int vector_size() const { return projection_.rows(); }

  // A row of `vector_size` for each text, not yet scaled. Throws std::invalid_argument if a text
  // is empty or too long, or has an id that is not in the vocabulary.
  // If the weights have a "type_table", the tokens from `second_start` on are of its second type.
  std::vector<float> encode(const std::vector<TokenIds>& texts, Team& team,
                            int second_start = 0) const;

 private:
  struct Scratch;

  void pool(const std::vector<const TokenIds*>& texts, int second_start, Scratch& scratch) const;

  const Kernels& kernels_;
  Table tokens_, positions_;
  std::optional<Table> types_;
  LayerSettings settings_;
  Norm norm_;
  std::vector<Layer> layers_;
  Matrix projection_;
};

}  // namespace sentcomp
