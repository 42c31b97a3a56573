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
      query_(settings.product, weights, name + ".attention.self.query", settings.width,
             settings.width),
      key_(settings.product, weights, name + ".attention.self.key", settings.width, settings.width),
      value_(settings.product, weights, name + ".attention.self.value", settings.width,
             settings.width),
      merge_(settings.product, weights, name + ".attention.output.dense", settings.width,
             settings.width),
      up_(settings.product, weights, name + ".intermediate.dense", kAnySize, settings.width),
      down_(settings.product, weights, name + ".output.dense", settings.width, up_.rows()),
      first_norm_(load_norm(weights, name + ".attention.output.LayerNorm", settings)),
      second_norm_(load_norm(weights, name + ".output.LayerNorm", settings)),
      attention_(kernels, settings.precision, settings.heads, settings.width / settings.heads,
                 settings.is_causal) {}

// The result holds until the next call.
Inputs Layer::round(Rows<float>& values, LayerScratch& scratch,
                    void (*activation)(float*, int)) const {
  const int levels = settings_.precision.input_levels(values.width());
  round_inputs(settings_.product, values, levels, scratch.inputs, activation);
  return scratch.inputs.all();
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
  Inputs inputs = round(hidden, scratch);
  key_.times(inputs, scratch.attention.keys);
  value_.times(inputs, scratch.attention.values);
  if (leading_only) {
    for (int text = 1, first = runs[0].rows; text < count_of(runs); first += runs[text++].rows) {
      if (first != text) std::copy_n(hidden[first], hidden.width(), hidden[text]);
    }
    hidden.reshape(count_of(runs), hidden.width());
    inputs = round(hidden, scratch);
  }
  query_.times(inputs, scratch.attention.queries);
  attention_.apply(runs, leading_only, scratch.attention);
  merge_.times(round(scratch.attention.mixed, scratch), scratch.branch);
}

void Layer::feed_forward(Rows<float>& hidden, LayerScratch& scratch) const {
  up_.times(round(hidden, scratch), scratch.inner);
  if (settings_.activation == Activation::relu) {
    // Measured: five in six of the numbers of sentcomp-base's decoder are zero here.
    down_.times_sparse(round(scratch.inner, scratch, kernels_.relu), scratch.branch);
  } else {
    down_.times(round(scratch.inner, scratch, kernels_.gelu), scratch.branch);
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
