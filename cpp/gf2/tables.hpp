// Products of packed bits by the method of four Russians, with its tables in the first-level cache.
#pragma once

#include "field/byte_maps.hpp"

namespace fewbits::FEWBITS_TIER {

// A strip of columns goes by one word of depth at a time. Each few rows of the right operand give a
// table of all their sums, from which each row of the left operand picks one.
class Tables {
 public:
  static constexpr ProductKernel kernel(decltype(ProductKernel::multiply) multiply) {
    return {multiply,
            /*tile_rows=*/band / 64,
            /*tile_columns=*/8 * strip_size,
            /*tile_depth=*/word_bits,
            max_depth,
            /*max_area=*/max_depth * 8192,
            tables_size + sums_size + band * max_depth / 8,
            /*cycles=*/0.6 * table_count / (word_bits * 8 * vector_size)};
  }

  static void multiply(const Product& product, uint8_t* scratch) {
    const size_t size = product.c.row_bytes();
    auto* choices = reinterpret_cast<uint64_t*>(scratch + tables_size + sums_size);
    const size_t part = ceil_div(product.c.rows, ceil_div(product.c.rows, band));
    for (size_t row = 0; row < product.c.rows; row += part) {
      const View c = product.c.row_range(row, smaller(part, product.c.rows - row));
      pack_choices(choices, product.a.row_range(row, c.rows));
      for (size_t offset = 0; offset < size; offset += strip_size) {
        const size_t width = smaller(8 * strip_size, c.columns - 8 * offset);
        const Product strip{c.column_range(8 * offset, width),
                            {},
                            product.b.column_range(8 * offset, width),
                            product.update};
        with_height<strip_size / vector_size>(
            ceil_div(strip.c.row_bytes(), vector_size), [&]<size_t Width>() {
              multiply_strip<Width>(strip, choices, reinterpret_cast<Words*>(scratch));
            });
      }
    }
  }

 private:
  static constexpr size_t bits = 5;
  static constexpr size_t entries = size_t{1} << bits;
  static constexpr size_t table_count = ceil_div(word_bits, bits);
  static constexpr size_t strip_size = cache_line;
  static constexpr size_t tables_size = table_count * entries * strip_size;
  // A band's sums stay in the second-level cache.
  static constexpr size_t band = 2048;
  static constexpr size_t sums_size = band * strip_size;
  static constexpr size_t max_depth = 1024;
  static constexpr ptrdiff_t rows_ahead = 32;
  // A power of two.
  template <size_t Width>
  static constexpr size_t entry_vectors = Width == 3 ? 4 : Width;

  // [word of depth][row]
  static void pack_choices(uint64_t* choices, View a) {
    constexpr size_t group = 32;
    for (size_t first = 0; first < a.rows; first += group) {
      const View rows = a.row_range(first, smaller(group, a.rows - first));
      prefetch(a.row_range(first + rows.rows, smaller(group, a.rows - first - rows.rows)));
      for (size_t k = 0; k < a.columns; k += word_bits) {
        read_words(choices + k / word_bits * a.rows + first,
                   rows.column_range(k, smaller(word_bits, a.columns - k)));
      }
    }
  }

  template <size_t Width>
  FEWBITS_INLINE static void fill_tables(Words* tables, const View& b) {
    const size_t size = b.row_bytes();
    Words wanted = ~Words{};
    wanted[0] <<= b.skew;
    for (size_t first = 0; first < b.rows;
         first += bits, tables += entries * entry_vectors<Width>) {
      FEWBITS_UNROLL
      for (size_t j = 0; j < Width; ++j) {
        Words rows[bits];
        FEWBITS_UNROLL
        for (size_t i = 0; i < bits; ++i) {
          rows[i] =
              load_clipped(b.row(smaller(first + i, b.rows - 1)), j * vector_size, size) & wanted;
        }
        // In Gray's order each entry is one row away from the last.
        Words sum{};
        tables[j] = sum;
        FEWBITS_UNROLL
        for (size_t i = 1; i < entries; ++i) {
          sum ^= rows[__builtin_ctzll(i)];
          tables[(i ^ i >> 1) * entry_vectors<Width> + j] = sum;
        }
      }
    }
  }

  // Calls finish(row, vector, start(row, vector) ^ what the row picks from `count` tables).
  template <size_t Width, class Start, class Finish>
  FEWBITS_INLINE static void pick(const Words* tables, size_t count, const uint64_t* choices,
                                  size_t rows, const Start& start, const Finish& finish) {
    constexpr size_t entry_shift = __builtin_ctzll(entry_vectors<Width> * vector_size);
    for (size_t i = 0; i < rows; ++i) {
      const uint64_t choice = choices[i];
      Words sums[Width];
      FEWBITS_UNROLL
      for (size_t j = 0; j < Width; ++j) sums[j] = start(i, j);
      FEWBITS_UNROLL
      for (size_t table = 0; table < count; ++table) {
        // One rotation both finds the entry and scales it.
        const size_t turn = (table * bits - entry_shift) % word_bits;
        const uint64_t mask = low_bits(smaller(bits, word_bits - table * bits)) << entry_shift;
        const auto* entry =
            reinterpret_cast<const uint8_t*>(tables + table * entries * entry_vectors<Width>) +
            ((choice >> turn | choice << (-turn % word_bits)) & mask);
        FEWBITS_UNROLL
        for (size_t j = 0; j < Width; ++j) sums[j] ^= reinterpret_cast<const Words*>(entry)[j];
      }
      FEWBITS_UNROLL
      for (size_t j = 0; j < Width; ++j) finish(i, j, sums[j]);
    }
  }

  template <size_t Width>
  [[gnu::noinline]] static void multiply_strip(const Product& strip, const uint64_t* choices,
                                               Words* tables) {
    const View c = strip.c;
    const View b = strip.b;
    const Update update = strip.update;
    const size_t size = ceil_div(c.skew + c.columns, word_bits) * 8;
    Words* const partial = tables + tables_size / vector_size;
    const auto zero = [](size_t, size_t) FEWBITS_LAMBDA { return Words{}; };
    const auto resume = [=](size_t i, size_t j) FEWBITS_LAMBDA { return partial[i * Width + j]; };
    const auto save = [=](size_t i, size_t j, Words sum)
                          FEWBITS_LAMBDA { partial[i * Width + j] = sum; };
    const auto deliver = [=](size_t i, size_t j, Words sum) FEWBITS_LAMBDA {
      uint8_t* row = c.data + static_cast<ptrdiff_t>(i) * c.stride;
      if (j + 1 < Width) return update_xor(row, j * vector_size, strip_size, sum, update);
      // The strip may lie across two lines.
      prefetch_line<Intent::write>(row + rows_ahead * c.stride);
      prefetch_line<Intent::write>(row + rows_ahead * c.stride + size - 1);
      update_xor(row, j * vector_size, size, sum, update);
    };
    for (size_t k = 0; k < b.rows; k += word_bits, choices += c.rows) {
      const size_t depth = smaller(word_bits, b.rows - k);
      const size_t count = ceil_div(depth, bits);
      fill_tables<Width>(tables, b.row_range(k, depth));
      prefetch(b.row_range(k + depth, smaller(word_bits, b.rows - k - depth)));
      const auto run = [&](size_t used, const auto& finish) FEWBITS_LAMBDA {
        if (k == 0) return pick<Width>(tables, used, choices, c.rows, zero, finish);
        pick<Width>(tables, used, choices, c.rows, resume, finish);
      };
      if (k + depth < b.rows) {
        run(table_count, save);
      } else if (count == table_count) {
        run(table_count, deliver);
      } else {
        run(count, deliver);
      }
    }
  }
};

}  // namespace fewbits::FEWBITS_TIER
