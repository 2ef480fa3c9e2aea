// Products of packed bits by GFNI, whose maps take row 7 - i of a block in byte i.
#pragma once

#include "field/byte_maps.hpp"

namespace fewbits::FEWBITS_TIER {

// Eight rows, bit-transposed, are eight vectors whose bytes are short columns. An 8x8 block of the
// left operand is then a byte map.
struct Blocks {
  // How many maps deep a tile may be and still stay in the first-level cache.
  static constexpr size_t map_depth = 128;
  static constexpr size_t row_step = 8;
  static constexpr size_t rows = 8 * tile_rows;
  static constexpr size_t columns = 8 * vector_size;
  static constexpr size_t depth_step = 8;
  static constexpr size_t max_depth = 8 * map_depth;
  static constexpr size_t pack_depth = max_depth;
  static constexpr size_t max_area = 8 * cache_budget / digit_count;
  static constexpr double cycles = map_cycles / 64;
  static constexpr size_t left_size = map_depth * tile_rows * sizeof(ByteMap);
  static constexpr size_t parts = 8 / tile_width;
  static constexpr size_t right_size(size_t depth) {
    return parts * ceil_div(depth, 8) * step_vectors * vector_size;
  }

  explicit Blocks(const FieldConstants& /*field*/) {}

  // Bits past the depth do no harm: they meet the zeros that pad the right operand.
  static void pack_left(uint8_t* out, const View& view) {
    const View a = view;
    const size_t size = a.row_bytes();
    const size_t steps = ceil_div(a.columns, 8);
    for (size_t first = 0; first < a.rows; first += 8) {
      for (size_t offset = 0; offset < steps; offset += vector_size) {
        Words group[8];
        FEWBITS_UNROLL
        for (size_t i = 0; i < 8; ++i) {
          const uint8_t* row = a.row(smaller(first + i, a.rows - 1));
          Words bits = load_clipped(row, offset, size);
          if (a.skew != 0) {
            bits = bits >> a.skew | load_clipped(row, offset + 8, size) << (word_bits - a.skew);
          }
          group[7 - i] = bits;
        }
        transpose_fields<8>(group);
        alignas(Words) uint64_t blocks[8][word_lanes];
        FEWBITS_UNROLL
        for (size_t i = 0; i < 8; ++i) store(blocks[i], group[i]);
        auto* map = reinterpret_cast<ByteMap*>(out) + offset * tile_rows + first / 8;
        for (size_t lane = 0; lane < word_lanes && offset + 8 * lane < steps; ++lane) {
          FEWBITS_UNROLL
          for (size_t i = 0; i < 8; ++i, map += tile_rows) make_map(*map, blocks[i][lane]);
        }
      }
    }
  }

  static void pack_right(uint8_t* out, const View& view) {
    const View b = view;
    const size_t size = b.row_bytes();
    const size_t steps = ceil_div(b.rows, 8);
    for (size_t step = 0; step < steps; ++step) {
      Words group[8];
      FEWBITS_UNROLL
      for (size_t i = 0; i < 8; ++i) {
        group[i] = 8 * step + i < b.rows ? load_clipped(b.row(8 * step + i), 0, size) : Words{};
      }
      transpose_fields<1>(group);
      FEWBITS_UNROLL
      for (size_t i = 0; i < 8; ++i) {
        store_digits(reinterpret_cast<Words*>(out) + (i / tile_width * steps + step) * step_vectors,
                     i % tile_width, group[i]);
      }
    }
  }

  template <size_t Height>
  [[gnu::noinline]] static void tile(const View& c, const uint8_t* left, const uint8_t* right,
                                     size_t depth, Update update) {
    const size_t steps = ceil_div(depth, 8);
    Words groups[Height][8];
    for (size_t part = 0; part < parts; ++part) {
      Sums<Height> sums;
      start_sums(sums);
      apply_panel<tile_rows>(sums, reinterpret_cast<const ByteMap*>(left),
                             reinterpret_cast<const Words*>(right) + part * steps * step_vectors,
                             steps);
      FEWBITS_UNROLL
      for (size_t i = 0; i < Height * tile_width; ++i) {
        groups[i / 2][part * tile_width + i % 2] = sums[i / 2][i % 2];
      }
    }
    store_groups(c, groups, update);
  }

  static void store_groups(const View& view, const Words (*groups)[8], Update update) {
    const View c = view;
    const size_t size = c.row_bytes();
    for (size_t first = 0; first < c.rows; first += 8, ++groups) {
      Words group[8];
      FEWBITS_UNROLL
      for (size_t i = 0; i < 8; ++i) group[i] = (*groups)[i];
      transpose_fields<1>(group);
      FEWBITS_UNROLL
      for (size_t i = 0; i < 8; ++i) {
        if (first + i < c.rows) update_xor(c.row(first + i), 0, size, group[i], update);
      }
    }
  }
};

}  // namespace fewbits::FEWBITS_TIER
