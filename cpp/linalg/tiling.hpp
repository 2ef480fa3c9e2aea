// The loops that every tier's product kernels share.
//
// A scheme packs the right operand once, into panels that stay in the second-level cache, then
// packs a few rows of the left operand at a time and runs them along all the panels. It provides
//   rows, columns, depth_step   the size of a tile
//   max_depth, max_area, cycles see ProductKernel
//   left_size                   the bytes of packed left rows
//   pack_depth                  max_depth, or fewer if a panel is its bands one after another
//   right_size(depth)           the bytes of one panel
//   pack_left(out, a), pack_right(out, b)
//   tile<Height>(c, left, right, depth, update), where Height = ceil(c.rows / row_step).
#pragma once

#include "linalg/prefetch.hpp"
#include "linalg/product_kernel.hpp"
#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {

inline constexpr size_t tile_width = 2;  // In vectors.

template <size_t Height, class V = Words>
using Sums = V[Height][tile_width];

// An initialiser would be a memset, which leaves the sums in memory.
template <size_t Height, class V>
FEWBITS_INLINE void start_sums(Sums<Height, V>& sums, V value = V{}) {
  FEWBITS_UNROLL
  for (size_t i = 0; i < Height; ++i) sums[i][0] = sums[i][1] = value;
}

// Calls body.template operator()<height>() for a height in [1, Most].
template <size_t Most, class Body>
FEWBITS_INLINE void with_height(size_t height, const Body& body) {
  if constexpr (Most > 1) {
    if (height < Most) return with_height<Most - 1>(height, body);
  }
  body.template operator()<Most>();
}

template <class Scheme>
void multiply_tiled(const FieldConstants& field, const Product& product, uint8_t* scratch) {
  const Scheme scheme{field};
  const View c = product.c;
  const View a = product.a;
  const View b = product.b;
  const size_t depth = b.rows;
  const size_t panel_size = Scheme::right_size(depth);
  uint8_t* const panels = scratch + Scheme::left_size;
  const auto width_at = [&](size_t column) { return smaller(Scheme::columns, c.columns - column); };
  const bool prefetching = depth * 4 > Scheme::max_depth && c.rows > 8 * Scheme::rows;

  // A few rows at a time, which the processor can read ahead.
  for (size_t step = 0; step < depth; step += Scheme::pack_depth) {
    const View band = b.row_range(step, smaller(Scheme::pack_depth, depth - step));
    uint8_t* panel = panels + (step == 0 ? 0 : Scheme::right_size(step));
    for (size_t column = 0; column < c.columns; column += Scheme::columns, panel += panel_size) {
      scheme.pack_right(panel, band.column_range(column, width_at(column)));
    }
  }
  for (size_t row = 0; row < c.rows; row += Scheme::rows) {
    const size_t rows = smaller(Scheme::rows, c.rows - row);
    scheme.pack_left(scratch, a.row_range(row, rows));
    // A whole row of tiles ahead: the lines may be in the cache of a distant core.
    const View below = c.row_range(row + rows, smaller(Scheme::rows, c.rows - row - rows));
    if (prefetching) prefetch(a.row_range(row + rows, below.rows));
    with_height<Scheme::rows / Scheme::row_step>(
        ceil_div(rows, Scheme::row_step), [&]<size_t Height>() {
          const uint8_t* right = panels;
          for (size_t column = 0; column < c.columns; column += Scheme::columns) {
            const View target = c.block(row, column, rows, width_at(column));
            if (prefetching) prefetch<Intent::write>(below.column_range(column, target.columns));
            scheme.template tile<Height>(target, scratch, right, depth, product.update);
            right += panel_size;
          }
        });
  }
}

template <class Scheme>
constexpr ProductKernel kernel_of(
    decltype(ProductKernel::multiply) multiply = multiply_tiled<Scheme>) noexcept {
  static_assert(Scheme::left_size % cache_line == 0);
  static_assert(Scheme::max_area >= Scheme::max_depth * Scheme::columns);
  // The shallowest panels take the most room per entry.
  constexpr size_t most_panels = Scheme::max_area / (Scheme::depth_step * Scheme::columns) + 1;
  return {multiply,
          Scheme::rows,
          Scheme::columns,
          Scheme::depth_step,
          Scheme::max_depth,
          Scheme::max_area,
          Scheme::left_size + most_panels * Scheme::right_size(Scheme::depth_step),
          Scheme::cycles};
}

}  // namespace fewbits::FEWBITS_TIER
