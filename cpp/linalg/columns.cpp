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
  // A bit travels as far as there are gaps below it. Each stage reads the lowest digit of that
  // count as a running parity, then drops every other gap, which halves the counts.
  uint64_t gaps = ~chosen;
  for (size_t stage = 0; stage < BitMoves::stages; ++stage) {
    uint64_t is_odd = gaps;
    for (size_t reach = 1; reach < word_bits; reach *= 2) is_odd ^= is_odd << reach;
    const uint64_t movers = moves.movers[stage] = chosen & is_odd;
    chosen ^= movers ^ movers >> (1U << stage);
    gaps &= ~is_odd;
  }
  return moves;
}

// The reverse of `read_words`.
void write_words(View view, const uint64_t* words) {
  for (size_t i = 0; i < view.rows; ++i)
    write_bits(view.words(i), view.skew, view.columns, words[i]);
}

// The words of a column set before this one hold only zeros, from `row` down.
size_t first_word(std::span<const size_t> pivots, size_t row) {
  return pivots.empty() ? 0 : pivots[row] / word_bits;
}

template <bool Gathers>
void move_bits(const View& spread, const View& compact, std::span<const uint64_t> chosen,
               std::span<const size_t> pivots) {
  // A band of rows stays in the cache while its words go by.
  constexpr size_t band = 128;
  std::vector<BitMoves> plans(chosen.size());
  std::ranges::transform(chosen, plans.begin(), moves_for);
  const auto move = Gathers ? bit_kernels().gather : bit_kernels().scatter;
  const bool begin_together = spread.data == compact.data && spread.skew == compact.skew;
  const auto cycles = static_cast<double>(6 * chosen.size());
  parallel_pieces(spread.rows, band, cycles, [&](size_t first, size_t count) {
    alignas(cache_line) std::array<uint64_t, band> words;
    size_t place = 0;
    for (size_t word = 0; word < chosen.size(); ++word) {
      if (chosen[word] == 0) continue;
      const View apart = spread.block(first, word * word_bits, count, std::bit_width(chosen[word]));
      const View together = compact.block(first, place, count, std::popcount(chosen[word]));
      place += together.columns;
      const bool stays = begin_together && place == word * word_bits + apart.columns;
      if (stays || word < first_word(pivots, first)) continue;
      read_words(words.data(), Gathers ? apart : together);
      if (apart.columns != together.columns) move(words.data(), count, plans[word]);
      write_words(Gathers ? together : apart, words.data());
    }
  });
}

// Calls move(row, spread byte, compact byte, size) for each run of chosen elements.
template <class Move>
void for_runs(const View& spread, std::span<const uint64_t> chosen, std::span<const size_t> pivots,
              const Move& move) {
  with_element_type(spread.bits / 8, [&]<class T>(T) {
    for_rows(spread, [=](size_t i) {
      size_t place = 0;
      for (size_t word = 0; word < chosen.size(); ++word) {
        const size_t start = word * word_bits * sizeof(T);
        uint64_t rest = chosen[word];
        if (word < first_word(pivots, i)) {
          place += std::popcount(rest) * sizeof(T);
          continue;
        }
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

void gather_columns(const View& compact, const View& spread, std::span<const uint64_t> chosen,
                    std::span<const size_t> pivots) {
  if (compact.is_empty()) return;
  const bool whole_words = (spread.skew | compact.skew | spread.columns % word_bits) == 0;
  if (compact.columns == spread.columns && (whole_words || !spread.is_packed())) {
    return copy(compact, spread);
  }
  if (!spread.is_packed()) {
    return for_runs(spread, chosen, pivots, [=](size_t i, size_t from, size_t to, size_t size) {
      std::memmove(compact.row(i) + to, spread.row(i) + from, size);
    });
  }
  move_bits<true>(spread, compact, chosen, pivots);
}

void scatter_columns(const View& spread, const View& compact, std::span<const uint64_t> chosen,
                     std::span<const size_t> pivots) {
  constexpr size_t band = word_bits;
  if (pivots.empty()) clear(spread);
  parallel_pieces(pivots.size(), band, real(spread.row_bytes()) / 8,
                  [&](size_t first, size_t count) {
                    clear(spread.row_range(first, count).columns_from(first));
                  });
  if (compact.is_empty()) return;
  if (!spread.is_packed()) {
    return for_runs(spread, chosen, pivots, [=](size_t i, size_t to, size_t from, size_t size) {
      std::memcpy(spread.row(i) + to, compact.row(i) + from, size);
    });
  }
  move_bits<false>(spread, compact, chosen, pivots);
}

}  // namespace fewbits
