// Products and other bulk work on packed bits.
#include "gf2/kernels.hpp"

#include "field/byte_maps.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

FEWBITS_INLINE size_t lowest_bit(uint64_t word) { return __builtin_ctzll(word); }

// Eight rows, bit-transposed, are eight vectors whose bytes are short columns. An 8x8 block of the
// left operand is then a byte map.
struct Blocks {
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
          group[map_takes_rows ? 7 - i : i] = bits;
        }
        if constexpr (!map_takes_rows) transpose_fields<1>(group);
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

void add_row(uint8_t* target, const uint8_t* source, size_t size) {
  for (size_t offset = 0; offset < size; offset += vector_size) {
    update_xor(target, offset, size, load_clipped(source, offset, size), Update::add);
  }
}

// For a few rows: adds the rows of `b` that each selects.
void multiply_by_rows(const Product& product) {
  const auto [c, a, b, update] = product;
  const size_t size = c.row_bytes();
  for (size_t i = 0; i < c.rows; ++i) {
    if (update == Update::assign) __builtin_memset(c.row(i), 0, size);
    for (size_t k = 0; k < b.rows; k += word_bits) {
      uint64_t chosen = read_bits(a.words(i), a.skew + k, smaller(word_bits, b.rows - k));
      for (; chosen != 0; chosen &= chosen - 1)
        add_row(c.row(i), b.row(k + lowest_bit(chosen)), size);
    }
  }
}

// For one word of columns: the method of four Russians, with Bits rows to a table.
template <size_t Bits>
void multiply_by_tables(const Product& product, uint8_t* scratch) {
  constexpr size_t entries = size_t{1} << Bits;
  const View c = product.c;
  const View a = product.a;
  const View b = product.b;
  auto* tables = reinterpret_cast<uint64_t*>(scratch);
  for (size_t k = 0; k < b.rows; k += word_bits) {
    const size_t depth = smaller(word_bits, b.rows - k);
    for (size_t first = 0; first < depth; first += Bits) {
      uint64_t* table = tables + first / Bits * entries;
      table[0] = 0;
      FEWBITS_UNROLL
      for (size_t bit = 0; bit < Bits; ++bit) {
        if (first + bit == depth) break;
        const uint64_t row = read_bits(b.words(k + first + bit), b.skew, b.columns) << c.skew;
        const size_t filled = size_t{1} << bit;
        for (size_t entry = 0; entry < filled; ++entry) table[filled + entry] = table[entry] ^ row;
      }
    }
    const uint64_t kept = k > 0 || product.update != Update::assign ? ~uint64_t{0} : 0;
    const auto add_rows = [&](size_t count) FEWBITS_LAMBDA {
      for (size_t i = 0; i < c.rows; ++i) {
        const uint64_t chosen = read_bits(a.words(i), a.skew + k, depth);
        uint64_t sum = *c.words(i) & kept;
        FEWBITS_UNROLL
        for (size_t table = 0; table < count; ++table) {
          sum ^= tables[table * entries + (chosen >> table * Bits & (entries - 1))];
        }
        *c.words(i) = sum;
      }
    };
    if (depth > word_bits - Bits) {
      add_rows(ceil_div(word_bits, Bits));
    } else {
      add_rows(ceil_div(depth, Bits));
    }
  }
}

void multiply(const FieldConstants& field, const Product& product, uint8_t* scratch) {
  const size_t rows = product.c.rows;
  if (product.c.row_bytes() == 8) {
    return rows < 200 ? multiply_by_tables<4>(product, scratch)
                      : multiply_by_tables<8>(product, scratch);
  }
  if (rows <= 4) return multiply_by_rows(product);
  multiply_tiled<Blocks>(field, product, scratch);
}

template <class Change>
FEWBITS_INLINE void change_words(uint64_t* words, size_t count, const Change& change) {
  auto* bytes = reinterpret_cast<uint8_t*>(words);
  for (size_t offset = 0; offset < 8 * count; offset += vector_size) {
    store_clipped(bytes, offset, 8 * count, change(load_clipped(bytes, offset, 8 * count)));
  }
}

void clear_column(uint64_t* words, size_t count, uint64_t pivot, size_t column) {
  change_words(words, count, [=](Words rows) FEWBITS_LAMBDA {
    return rows ^ (Words(Lanes<int64_t>(rows << (63 - column)) < 0) & pivot);
  });
}

void gather(uint64_t* words, size_t count, const BitMoves& moves) {
  change_words(words, count, [moves](Words bits) FEWBITS_LAMBDA {
    bits &= moves.chosen;
    FEWBITS_UNROLL
    for (size_t stage = 0; stage < BitMoves::stages; ++stage) {
      const Words moving = bits & moves.movers[stage];
      bits ^= moving ^ moving >> (1U << stage);
    }
    return bits;
  });
}

void scatter(uint64_t* words, size_t count, const BitMoves& moves) {
  change_words(words, count, [moves](Words bits) FEWBITS_LAMBDA {
    FEWBITS_UNROLL
    for (size_t i = 1; i <= BitMoves::stages; ++i) {
      const size_t stage = BitMoves::stages - i;
      const Words moved = bits << (1U << stage) & moves.movers[stage];
      bits ^= moved ^ moved >> (1U << stage);
    }
    return bits;
  });
}

bool pack(uint64_t* words, const uint8_t* bytes, size_t count) {
  Words seen{};
  for (size_t first = 0; first < count; first += word_bits) {
    uint64_t word = 0;
    FEWBITS_UNROLL
    for (size_t offset = 0; offset < word_bits; offset += vector_size) {
      const Words entries = load_clipped(bytes, first + offset, count);
      seen |= entries;
      word |= bytes_to_bits(entries) << offset;
    }
    words[first / word_bits] = word;
  }
  uint64_t all = 0;
  for (size_t lane = 0; lane < word_lanes; ++lane) all |= seen[lane];
  return (all & ~0x0101010101010101U) == 0;
}

void unpack(uint8_t* bytes, const uint64_t* words, size_t count) {
  for (size_t first = 0; first < count; first += vector_size) {
    store_clipped(bytes, first, count,
                  bits_to_bytes(words[first / word_bits] >> first % word_bits));
  }
}

// Each lane transposes its own 64x64 block, as bits within bytes and then as bytes within words.
void transpose(const View& target, const View& source) {
  const size_t size = source.row_bytes();
  for (size_t offset = 0; offset < size; offset += vector_size) {
    for (size_t first = 0; first < source.rows; first += word_bits) {
      Words groups[8][8];
      for (size_t i = 0; i < 8; ++i) {
        Words group[8];
        FEWBITS_UNROLL
        for (size_t j = 0; j < 8; ++j) {
          const size_t row = first + 8 * i + j;
          group[j] = row < source.rows ? load_clipped(source.row(row), offset, size) : Words{};
        }
        transpose_fields<1>(group);
        FEWBITS_UNROLL
        for (size_t j = 0; j < 8; ++j) groups[j][i] = group[j];
      }
      for (auto& group : groups) transpose_fields<8>(group);
      const size_t count = smaller(8 * vector_size, target.rows - 8 * offset);
      const View part = target.block(8 * offset, first, count, 1);
      for (size_t row = 0; row < count; ++row) {
        *part.words(row) = groups[row % 8][row / 8 % 8][row / word_bits];
      }
    }
  }
}

}  // namespace

constinit const BitKernels bit_kernels{
    kernel_of<Blocks>(multiply), clear_column, gather, scatter, add_row, pack, unpack, transpose};

}  // namespace fewbits::FEWBITS_TIER
