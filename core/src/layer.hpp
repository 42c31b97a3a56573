// A BertLayer, as the encoder and the decoder both use it.
#pragma once

#include <string>
#include <vector>

#include "attention.hpp"
#include "matrix.hpp"

namespace sentcomp {

enum class Activation { gelu, relu };

// What differs between the two sides' layers.
struct LayerSettings {
  int width, heads;
  bool is_causal;
  Precision precision;
  Activation activation;
  double epsilon;
  const Product& product;  // of its matrices
};

// One thread's working space.
struct LayerScratch {
  Quantized inputs;
  Rows<float> inner, branch;
  AttentionScratch attention;
};

Norm load_norm(const Weights& weights, const std::string& name, const LayerSettings& settings);

class Layer {
 public:
  // Every layer whose name starts with "stack.layers.".
  static std::vector<Layer> load_stack(const Kernels& kernels, const Weights& weights,
                                       const LayerSettings& settings);

  // Adds the rows to their texts' memories, and replaces them with the layer's output. With
  // `leading_only`, the output has just a row for each text: that of its first token.
  void apply(Rows<float>& hidden, const std::vector<Run>& runs, LayerScratch& scratch,
             bool leading_only = false) const;

 private:
  Layer(const Kernels& kernels, const Weights& weights, const std::string& name,
        const LayerSettings& settings);

  Inputs round(Rows<float>& values, LayerScratch& scratch,
               void (*activation)(float*, int) = nullptr) const;
  void attend(Rows<float>& hidden, const std::vector<Run>& runs, LayerScratch& scratch,
              bool leading_only) const;
  void feed_forward(Rows<float>& hidden, LayerScratch& scratch) const;
  void add_and_normalize(Rows<float>& hidden, const Rows<float>& branch, const Norm& norm) const;

  const Kernels& kernels_;
  LayerSettings settings_;
  Matrix query_, key_, value_, merge_, up_, down_;
  Norm first_norm_, second_norm_;
  Attention attention_;
};

}  // namespace sentcomp
