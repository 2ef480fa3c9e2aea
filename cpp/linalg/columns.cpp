#include "linalg/columns.hpp"

#include <array>
#include <bit>
#include <cstring>

#include "linalg/matrix.hpp"

namespace fewbits {
namespace {

// The chosen bits of one word, moved together in six shifts: a bit that must travel d places
// takes the shifts that d's binary digits name, smallest first, and never meets another.
class WordPlan {
 public:
  explicit WordPlan(uint64_t chosen) : chosen_(chosen), count_(std::popcount(chosen)) {
    if (is_prefix()) return;
    size_t destination = 0;
    for (uint64_t rest = chosen; rest != 0; rest &= rest - 1) {
      size_t place = std::countr_zero(rest);
      const size_t distance = place - destination++;
      for (size_t stage = 0; stage < stages; ++stage) {
        movers_[stage] |= (distance >> stage & 1) << place;
        place -= distance & size_t{1} << stage;
      }
    }
  }

  [[nodiscard]] size_t count() const { return count_; }

  [[nodiscard]] uint64_t gather(uint64_t word) const {
    word &= chosen_;
    if (is_prefix()) return word;
    for (size_t stage = 0; stage < stages; ++stage) {
      const uint64_t moving = word & movers_[stage];
      word ^= moving ^ moving >> (1U << stage);
    }
    return word;
  }

  [[nodiscard]] uint64_t scatter(uint64_t word) const {
    if (is_prefix()) return word;
    for (size_t stage = stages; stage-- > 0;) {
      const uint64_t moved = word << (1U << stage) & movers_[stage];
      word ^= moved ^ moved >> (1U << stage);
    }
    return word;
  }

 private:
  static constexpr size_t stages = 6;
  [[nodiscard]] bool is_prefix() const { return (chosen_ & (chosen_ + 1)) == 0; }

  uint64_t chosen_;
  size_t count_;
  std::array<uint64_t, stages> movers_{};
};

// Calls move(row, plan, first spread bit, first compact bit) for each word with chosen columns.
template <class Move>
void for_words(const View& spread, std::span<const uint64_t> chosen, const Move& move) {
  // A band of rows stays in the cache while its words go by.
  const size_t band = chosen.size() == 1 ? spread.rows + 1 : 256;
  std::vector<WordPlan> plans;
  if (chosen.size() > 1) plans = {chosen.begin(), chosen.end()};
  const auto cycles = static_cast<double>(4 * chosen.size());
  parallel_pieces(spread.rows, band, cycles, [&](size_t first, size_t count) {
    size_t place = 0;
    for (size_t word = 0; word < chosen.size(); ++word) {
      if (chosen[word] == 0) continue;
      const WordPlan plan = plans.empty() ? WordPlan(chosen[word]) : plans[word];
      const Move local = move;
      for (size_t i = first; i < first + count; ++i) local(i, plan, word * word_bits, place);
      place += plan.count();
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
        if ((rest & (rest + 1)) == 0) {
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
  for_words(spread, chosen, [=](size_t i, const WordPlan& plan, size_t from, size_t to) {
    const uint64_t word =
        read_bits(spread.words(i), spread.skew + from, smaller(word_bits, spread.columns - from));
    write_bits(compact.words(i), compact.skew + to, plan.count(), plan.gather(word));
  });
}

void scatter_columns(const View& spread, const View& compact, std::span<const uint64_t> chosen) {
  clear(spread);
  if (compact.is_empty()) return;
  if (!spread.is_packed()) {
    return for_runs(spread, chosen, [=](size_t i, size_t to, size_t from, size_t size) {
      std::memcpy(spread.row(i) + to, compact.row(i) + from, size);
    });
  }
  for_words(spread, chosen, [=](size_t i, const WordPlan& plan, size_t to, size_t from) {
    const uint64_t word = read_bits(compact.words(i), compact.skew + from, plan.count());
    write_bits(spread.words(i), spread.skew + to, smaller(word_bits, spread.columns - to),
               plan.scatter(word));
  });
}

}  // namespace fewbits
