#include "linalg/columns.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "gf2/kernels.hpp"
#include "linalg/matrix.hpp"

namespace fewbits {
namespace {

bool is_prefix(uint64_t chosen) { return (chosen & (chosen + 1)) == 0; }

BitMoves moves_for(uint64_t chosen) {
  BitMoves moves{chosen, {}};
  if (is_prefix(chosen)) return moves;
  // Bits with no gap between them travel together.
  size_t destination = 0;
  for (uint64_t rest = chosen; rest != 0;) {
    const size_t place = std::countr_zero(rest);
    uint64_t run = rest & ~(rest + (rest & -rest));
    const size_t distance = place - destination;
    destination += std::bit_width(run) - place;
    rest ^= run;
    for (size_t stage = 0; stage < BitMoves::stages; ++stage) {
      moves.movers[stage] |= run & -(distance >> stage & 1);
      run >>= distance & size_t{1} << stage;
    }
  }
  return moves;
}

// The reverse of `read_words`.
void write_words(View view, const uint64_t* words) {
  for (size_t i = 0; i < view.rows; ++i)
    write_bits(view.words(i), view.skew, view.columns, words[i]);
}

template <bool Gathers>
void move_bits(const View& spread, const View& compact, std::span<const uint64_t> chosen) {
  // A band of rows stays in the cache while its words go by.
  constexpr size_t band = 128;
  std::vector<BitMoves> plans(chosen.size());
  std::ranges::transform(chosen, plans.begin(), moves_for);
  const auto move = Gathers ? bit_kernels().gather : bit_kernels().scatter;
  const auto cycles = static_cast<double>(6 * chosen.size());
  parallel_pieces(spread.rows, band, cycles, [&](size_t first, size_t count) {
    alignas(cache_line) std::array<uint64_t, band> words;
    size_t place = 0;
    for (size_t word = 0; word < chosen.size(); ++word) {
      if (chosen[word] == 0) continue;
      const View apart = spread.block(first, word * word_bits, count, std::bit_width(chosen[word]));
      const View together = compact.block(first, place, count, std::popcount(chosen[word]));
      read_words(words.data(), Gathers ? apart : together);
      if (apart.columns != together.columns) move(words.data(), count, plans[word]);
      write_words(Gathers ? together : apart, words.data());
      place += together.columns;
    }
  });
}

// Calls move(row, spread byte, compact byte, size) for each run of chosen elements.
template <class Move>
void for_runs(const View& spread, std::span<const uint64_t> chosen, const Move& move) {
  with_element_type(spread.bits / 8, [&]<class T>(T) {
    for_rows(spread, [=](size_t i) {
      size_t place = 0;
      for (size_t word = 0; word < chosen.size(); ++word) {
        const size_t start = word * word_bits * sizeof(T);
        uint64_t rest = chosen[word];
        if (is_prefix(rest)) {
          const size_t size = std::bit_width(rest) * sizeof(T);
          move(i, start, place, size);
          place += size;
          continue;
        }
        for (; rest != 0; rest &= rest - 1, place += sizeof(T)) {
          move(i, start + std::countr_zero(rest) * sizeof(T), place, sizeof(T));
        }
      }
    });
  });
}

}  // namespace

ColumnSet column_set(std::span<const size_t> members, size_t columns) {
  ColumnSet set(ceil_div(columns, word_bits));
  for (const size_t column : members) set[column / word_bits] |= uint64_t{1} << column % word_bits;
  return set;
}

ColumnSet complement(ColumnSet set, size_t columns) {
  for (size_t i = 0; i < set.size(); ++i) set[i] ^= low_bits(columns - i * word_bits);
  return set;
}

void gather_columns(const View& compact, const View& spread, std::span<const uint64_t> chosen) {
  if (compact.is_empty()) return;
  const bool whole_words = (spread.skew | compact.skew | spread.columns % word_bits) == 0;
  if (compact.columns == spread.columns && (whole_words || !spread.is_packed())) {
    return copy(compact, spread);
  }
  if (!spread.is_packed()) {
    return for_runs(spread, chosen, [=](size_t i, size_t from, size_t to, size_t size) {
      std::memmove(compact.row(i) + to, spread.row(i) + from, size);
    });
  }
  move_bits<true>(spread, compact, chosen);
}

void scatter_columns(const View& spread, const View& compact, std::span<const uint64_t> chosen) {
  clear(spread);
  if (compact.is_empty()) return;
  if (!spread.is_packed()) {
    return for_runs(spread, chosen, [=](size_t i, size_t to, size_t from, size_t size) {
      std::memcpy(spread.row(i) + to, compact.row(i) + from, size);
    });
  }
  move_bits<false>(spread, compact, chosen);
}

}  // namespace fewbits
