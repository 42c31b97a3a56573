#include "matrix.hpp"

#include <algorithm>
#include <cstring>

namespace sentcomp {

Matrix::Matrix(const Kernels& kernels, const Table& table, InputType type)
    : kernels_(kernels),
      rows_(table.rows),
      columns_(table.columns),
      scales_(padded(rows_)),
      bias_(padded(rows_)) {
  if (type == InputType::bytes) {
    lay_out<kByteColumns>(table, padded(columns_) / kByteColumns, kernels.weight_offset);
  } else {
    lay_out<2>(table, tiles_for(columns_), 0);
  }
  std::copy_n(table.scales, rows_, scales_.begin());
}

Matrix::Matrix(const Kernels& kernels, const Weights& weights, const std::string& name, int rows,
               int columns, InputType type)
    : Matrix(kernels, weights.table(name, rows, columns), type) {
  if (weights.has(name + ".bias")) {
    std::copy_n(weights.floats(name + ".bias", rows_), rows_, bias_.begin());
  }
}

template <int kTileColumns>
void Matrix::lay_out(const Table& table, int tiles, int offset) {
  constexpr int kSize = kPanelRows * kTileColumns;
  tiles_ = tiles;
  tile_size_ = kSize;
  const int64_t panel_size = int64_t{tiles} * kSize;
  numbers_.resize(panels_for(rows_) * panel_size);
  const int columns = columns_;
  std::vector<uint8_t> padded_row(tiles * kTileColumns);
  uint8_t* __restrict own = padded_row.data();
  for (int row = 0; row < rows_; ++row) {
    const int8_t* __restrict from = table.part(row, 1).numbers;
    for (int i = 0; i < columns; ++i) own[i] = static_cast<uint8_t>(from[i] + offset);
    uint8_t* to = numbers_.data() + row / kPanelRows * panel_size + row % kPanelRows * kTileColumns;
    for (int tile = 0; tile < tiles; ++tile) {
      std::memcpy(to + tile * kSize, own + tile * kTileColumns, kTileColumns);
    }
  }
}

template <typename Number>
Panels<Number> Matrix::panels() const {
  const auto* numbers = reinterpret_cast<const Number*>(numbers_.data());
  return {numbers, scales_.data(),      bias_.data(), panels_for(rows_),
          tiles_,  tiles_ * tile_size_, tile_size_};
}

void Matrix::times(const Inputs& inputs, Rows<float>& outputs) const {
  outputs.reshape(inputs.count, rows_);
  kernels_.times_int8(panels<int8_t>(), inputs, {outputs[0], outputs.stride()});
}

void Matrix::times(const ByteInputs& inputs, Rows<float>& outputs) const {
  outputs.reshape(inputs.count, rows_);
  kernels_.times_bytes(panels<uint8_t>(), inputs, {outputs[0], outputs.stride()});
}

void Matrix::times_sparse(const Inputs& inputs, Rows<float>& outputs) const {
  outputs.reshape(inputs.count, rows_);
  kernels_.times_sparse(panels<int8_t>(), inputs, {outputs[0], outputs.stride()});
}

}  // namespace sentcomp
