// Products and other bulk work on packed bits.
#include "gf2/kernels.hpp"

#include "gf2/blocks.hpp"
#include "gf2/tables.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

FEWBITS_INLINE size_t lowest_bit(uint64_t word) { return __builtin_ctzll(word); }

void add_row(uint8_t* target, const uint8_t* source, size_t size) {
  for (size_t offset = 0; offset < size; offset += vector_size) {
    update_xor(target, offset, size, load_clipped(source, offset, size), Update::add);
  }
}

// Calls body(column) for each 1 in a row.
template <class Body>
FEWBITS_INLINE void for_set_bits(View view, size_t row, const Body& body) {
  for (size_t k = 0; k < view.columns; k += word_bits) {
    uint64_t bits = read_bits(view.words(row), view.skew + k, smaller(word_bits, view.columns - k));
    for (; bits != 0; bits &= bits - 1) body(k + lowest_bit(bits));
  }
}

// For a few rows: adds the rows of `b` that each selects.
void multiply_by_rows(const Product& product) {
  const View c = product.c;
  const View b = product.b;
  const size_t size = c.row_bytes();
  for (size_t i = 0; i < c.rows; ++i) {
    if (product.update == Update::assign) __builtin_memset(c.row(i), 0, size);
    if (size == sizeof(uint64_t)) {
      uint64_t sum = 0;
      for_set_bits(product.a, i, [&](size_t k) FEWBITS_LAMBDA { sum ^= *b.words(k); });
      *c.words(i) ^= sum;
    } else {
      for_set_bits(product.a, i,
                   [&](size_t k) FEWBITS_LAMBDA { add_row(c.row(i), b.row(k), size); });
    }
  }
}

void multiply(const FieldConstants& field, const Product& product, uint8_t* scratch) {
  const View& c = product.c;
  if (c.rows <= (has_gfni ? 4 : 12) && c.skew == 0) return multiply_by_rows(product);
  if constexpr (has_gfni) {
    if (c.row_bytes() > 16) return multiply_tiled<Blocks>(field, product, scratch);
  }
  Tables::multiply(product, scratch);
}

constexpr ProductKernel product_kernel() noexcept {
  constexpr ProductKernel tables = Tables::kernel(multiply);
  if constexpr (!has_gfni) return tables;
  constexpr ProductKernel blocks = kernel_of<Blocks>(multiply);
  static_assert(!has_gfni || (blocks.scratch_size >= tables.scratch_size &&
                              blocks.max_depth <= tables.max_depth));
  return blocks;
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

constinit const BitKernels bit_kernels{product_kernel(), clear_column, gather, scatter,
                                       add_row,          pack,         unpack, transpose};

}  // namespace fewbits::FEWBITS_TIER
