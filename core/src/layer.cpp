#include "layer.hpp"

#include <algorithm>

namespace sentcomp {

Norm load_norm(const Weights& weights, const std::string& name, const LayerSettings& settings) {
  return {weights.floats(name + ".weight", settings.width),
          weights.floats(name + ".bias", settings.width), settings.width,
          settings.precision.norm_levels, settings.epsilon};
}

std::vector<Layer> Layer::load_stack(const Kernels& kernels, const Weights& weights,
                                     const LayerSettings& settings) {
  std::vector<Layer> layers;
  while (true) {
    const std::string name = "stack.layers." + std::to_string(layers.size());
    if (!weights.has(name + ".output.dense.weight")) return layers;
    layers.push_back(Layer(kernels, weights, name, settings));
  }
}

Layer::Layer(const Kernels& kernels, const Weights& weights, const std::string& name,
             const LayerSettings& settings)
    : kernels_(kernels),
      settings_(settings),
      query_(kernels, weights, name + ".attention.self.query", settings.width, settings.width,
             settings.inputs),
      key_(kernels, weights, name + ".attention.self.key", settings.width, settings.width,
           settings.inputs),
      value_(kernels, weights, name + ".attention.self.value", settings.width, settings.width,
             settings.inputs),
      merge_(kernels, weights, name + ".attention.output.dense", settings.width, settings.width,
             settings.inputs),
      up_(kernels, weights, name + ".intermediate.dense", kAnySize, settings.width,
          settings.inputs),
      down_(kernels, weights, name + ".output.dense", settings.width, up_.rows(), settings.inputs),
      first_norm_(load_norm(weights, name + ".attention.output.LayerNorm", settings)),
      second_norm_(load_norm(weights, name + ".output.LayerNorm", settings)),
      attention_(kernels, settings.precision, settings.heads, settings.width / settings.heads,
                 settings.is_causal) {}

// Makes the inputs of `times`. Each row goes through any activation first, while it is in the
// cache.
void Layer::round(Rows<float>& values, LayerScratch& scratch,
                  void (*activation)(float*, int)) const {
  const int width = values.width(), levels = settings_.precision.input_levels(width);
  const bool in_bytes = settings_.inputs == InputType::bytes;
  Quantized& inputs = scratch.inputs;
  in_bytes ? scratch.bytes.reshape(values.count(), width) : inputs.reshape(values.count(), width);
  for (int row = 0; row < values.count(); ++row) {
    if (activation) activation(values[row], width);
    if (in_bytes) {
      scratch.bytes.round_row(kernels_, values[row], row);
    } else {
      inputs.scales[row] = kernels_.quantize(values[row], width, levels, inputs.numbers[row]);
    }
  }
}

void Layer::times(const Matrix& matrix, const LayerScratch& scratch, Rows<float>& outputs) const {
  if (settings_.inputs == InputType::bytes) {
    matrix.times(scratch.bytes.all(), outputs);
  } else {
    matrix.times(scratch.inputs.all(), outputs);
  }
}

void Layer::add_and_normalize(Rows<float>& hidden, const Rows<float>& branch,
                              const Norm& norm) const {
  for (int row = 0; row < hidden.count(); ++row) {
    kernels_.add(hidden[row], branch[row], hidden.width());
    kernels_.normalize(hidden[row], norm);
  }
}

// Leaves its result in `scratch.branch`, as `feed_forward` does.
void Layer::attend(Rows<float>& hidden, const std::vector<Run>& runs, LayerScratch& scratch,
                   bool leading_only) const {
  round(hidden, scratch);
  times(key_, scratch, scratch.attention.keys);
  times(value_, scratch, scratch.attention.values);
  if (leading_only) {
    for (int text = 1, first = runs[0].rows; text < count_of(runs); first += runs[text++].rows) {
      if (first != text) std::copy_n(hidden[first], hidden.width(), hidden[text]);
    }
    hidden.reshape(count_of(runs), hidden.width());
    round(hidden, scratch);
  }
  times(query_, scratch, scratch.attention.queries);

  scratch.attention.mixed.reshape(hidden.count(), hidden.width());
  int first_key = 0, first_query = 0;
  for (const auto& [memory, rows] : runs) {
    const int queries = leading_only ? 1 : rows;
    attention_.apply({first_key, rows}, {first_query, queries}, *memory, scratch.attention);
    first_key += rows;
    first_query += queries;
  }
  round(scratch.attention.mixed, scratch);
  times(merge_, scratch, scratch.branch);
}

void Layer::feed_forward(Rows<float>& hidden, LayerScratch& scratch) const {
  round(hidden, scratch);
  times(up_, scratch, scratch.inner);
  const bool is_relu = settings_.activation == Activation::relu;
  round(scratch.inner, scratch, is_relu ? kernels_.relu : kernels_.gelu);
  if (is_relu && settings_.inputs == InputType::int16) {
    // Measured: nine in ten of the numbers of sentcomp-base's decoder are zero here.
    down_.times_sparse(scratch.inputs.all(), scratch.branch);
  } else {
    times(down_, scratch, scratch.branch);
  }
}

void Layer::apply(Rows<float>& hidden, const std::vector<Run>& runs, LayerScratch& scratch,
                  bool leading_only) const {
  attend(hidden, runs, scratch, leading_only);
  add_and_normalize(hidden, scratch.branch, first_norm_);
  feed_forward(hidden, scratch);
  add_and_normalize(hidden, scratch.branch, second_norm_);
}

}  // namespace sentcomp
