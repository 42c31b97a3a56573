#include "matrix.hpp"

#include <algorithm>
#include <cstring>

namespace sentcomp {

void round_inputs(const Product& product, Rows<float>& values, int levels, Quantized& inputs,
                  void (*activation)(float*, int)) {
  constexpr int kRowsAtOnce = 4;
  const int width = values.width();
  inputs.reshape(values.count(), in_chunks(width), kSpareInputs);
  for (int first = 0; first < values.count(); first += kRowsAtOnce) {
    const int count = std::min(kRowsAtOnce, values.count() - first);
    for (int row = first; activation && row < first + count; ++row) activation(values[row], width);
    product.round({values[first], width, values.stride()}, levels,
                  inputs.part_to_fill(first, count));
  }
}

Matrix::Matrix(const Product& product, const Table& table)
    : product_(product),
      rows_(table.rows),
      columns_(table.columns),
      tiles_(product.tile_columns == 2 ? tiles_for(columns_) : padded(columns_) / kByteColumns),
      panel_stride_(kPanelRows * in_chunks(columns_)),
      numbers_(int64_t{panels_for(rows_)} * panel_stride_),
      scales_(padded(rows_)),
      bias_(padded(rows_)) {
  product.tile_columns == 2 ? lay_out<2>(table) : lay_out<kByteColumns>(table);
  std::copy_n(table.scales, rows_, scales_.begin());
}

Matrix::Matrix(const Product& product, const Weights& weights, const std::string& name, int rows,
               int columns)
    : Matrix(product, weights.table(name, rows, columns)) {
  if (weights.has(name + ".bias")) {
    std::copy_n(weights.floats(name + ".bias", rows_), rows_, bias_.begin());
  }
}

// The padding has no offset, so its products are zero whatever the inputs hold there.
template <int kTileColumns>
void Matrix::lay_out(const Table& table) {
  const int columns = columns_, tiles = tiles_, offset = product_.weight_offset;
  std::vector<uint8_t> padded_row(tiles * kTileColumns);
  uint8_t* __restrict own = padded_row.data();
  for (int row = 0; row < rows_; ++row) {
    const int8_t* __restrict from = table.part(row, 1).numbers;
    for (int i = 0; i < columns; ++i) own[i] = static_cast<uint8_t>(from[i] + offset);
    int8_t* to =
        &numbers_[int64_t{row / kPanelRows} * panel_stride_ + row % kPanelRows * kTileColumns];
    for (int tile = 0; tile < tiles; ++tile) {
      std::memcpy(to + tile * kPanelRows * kTileColumns, own + tile * kTileColumns, kTileColumns);
    }
  }
}

Panels<int8_t> Matrix::panels() const {
  return {numbers_.data(),
          scales_.data(),
          bias_.data(),
          panels_for(rows_),
          tiles_,
          panel_stride_,
          kPanelRows * product_.tile_columns};
}

void Matrix::times(const Inputs& inputs, Rows<float>& outputs) const {
  outputs.reshape(inputs.count, rows_);
  product_.times(panels(), inputs, {outputs[0], outputs.stride()});
}

void Matrix::times_sparse(const Inputs& inputs, Rows<float>& outputs) const {
  outputs.reshape(inputs.count, rows_);
  product_.times_sparse(panels(), inputs, {outputs[0], outputs.stride()});
}

}  // namespace sentcomp
