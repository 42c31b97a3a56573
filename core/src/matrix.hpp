// A weight matrix and its bias, laid out in panels for the kernels.
#pragma once

#include <string>

#include "rows.hpp"
#include "weights.hpp"

namespace sentcomp {

// The numbers that a matrix is to be multiplied by. Each kind needs tiles of its own.
enum class InputType { int16, bytes };

class Matrix {
 public:
  Matrix(const Kernels& kernels, const Table& table, InputType type = InputType::int16);

  // The layer of this name, with its bias if it has one.
  Matrix(const Kernels& kernels, const Weights& weights, const std::string& name, int rows,
         int columns, InputType type = InputType::int16);

  int rows() const { return rows_; }
  int columns() const { return columns_; }

  // `outputs` gets a row for each input, which must be of this matrix's type.
  void times(const Inputs& inputs, Rows<float>& outputs) const;
  void times(const ByteInputs& inputs, Rows<float>& outputs) const;

  // The same, but quicker if most of the inputs' numbers are zero.
  void times_sparse(const Inputs& inputs, Rows<float>& outputs) const;

 private:
  template <int kTileColumns>
  void lay_out(const Table& table, int tiles, int offset);
  template <typename Number>
  Panels<Number> panels() const;

  const Kernels& kernels_;
  int rows_, columns_, tiles_ = 0, tile_size_ = 0;
  Buffer<uint8_t> numbers_;
  Buffer<float> scales_, bias_;
};

}  // namespace sentcomp
