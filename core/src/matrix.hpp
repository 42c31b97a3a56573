// A weight matrix and its bias, laid out in panels for the kernels.
#pragma once

#include <string>

#include "rows.hpp"
#include "weights.hpp"

namespace sentcomp {

// Makes the inputs for any matrix that has this product. Each row goes through any activation
// first, while it is in the cache.
void round_inputs(const Product& product, Rows<float>& values, int levels, Quantized& inputs,
                  void (*activation)(float*, int) = nullptr);

class Matrix {
 public:
  Matrix(const Product& product, const Table& table);

  // The layer of this name, with its bias if it has one.
  Matrix(const Product& product, const Weights& weights, const std::string& name, int rows,
         int columns);

  int rows() const { return rows_; }
  int columns() const { return columns_; }

  // `outputs` gets a row for each input.
  void times(const Inputs& inputs, Rows<float>& outputs) const;

  // The same, but quicker if most of the inputs' numbers are zero.
  void times_sparse(const Inputs& inputs, Rows<float>& outputs) const;

 private:
  template <int kTileColumns>
  void lay_out(const Table& table);
  Panels<int8_t> panels() const;

  const Product& product_;
  int rows_, columns_, tiles_, panel_stride_;
  Buffer<int8_t> numbers_;
  Buffer<float> scales_, bias_;
};

}  // namespace sentcomp
