#include "tensor/walk.hpp"

#include <array>
#include <bit>
#include <numeric>
#include <stdexcept>
#include <string>

#include "gf2/row_space.hpp"
#include "tensor/finite_solver.hpp"
#include "tensor/short_walks.hpp"

namespace fewbits::tensor {
namespace {

class WordSpan {
 public:
  explicit WordSpan(size_t most_rank) : capacity_(smaller(most_rank, word_bits)) {
    std::fill_n(basis_.begin(), capacity_, 0);
  }

  [[nodiscard]] size_t rank() const { return rank_; }

  // Each basis word clears its own highest bit. A fixed count of steps leaves no branch to guess.
  void add(uint64_t word) {
    for (size_t i = 0; i < capacity_; ++i) word = std::min(word, word ^ basis_[i]);
    basis_[rank_] = word;
    rank_ += static_cast<size_t>(word != 0);
  }

 private:
  size_t capacity_;
  size_t rank_ = 0;
  std::array<uint64_t, word_bits + 1> basis_;
};

// Full rank needs every coordinate, and as many rows as the rank, so nothing is solved before
// then. One sparse solve leaves few dimensions to find, and a word per coordinate follows those.
class Walk {
 public:
  Walk(std::span<const uint32_t> shape, size_t core_limit, uint64_t null_mask)
      : shape_(shape),
        size_(std::accumulate(shape.begin(), shape.end(), size_t{0})),
        full_rank_(size_ - shape.size() + 1),
        core_limit_(core_limit),
        null_mask_(null_mask) {
    for (size_t j = 0; j < size_ && size_ <= word_bits; ++j) units_.push_back(uint64_t{1} << j);
  }

  size_t run(random::Stream& stream) {
    if (!units_.empty()) return draws_to_span(stream, units_, full_rank_);
    // With many short modes, peeling would leave nearly everything to the dense core.
    if (size_ <= smaller(2 * shape_.size() * shape_.size(), core_limit_))
      return run_densely(stream);
    coordinates_.clear();
    is_seen_.assign(size_, 0);
    unseen_ = size_;
    for (size_t at_least = full_rank_;;) {
      while (unseen_ != 0 || rows() < at_least) store_draw(stream);
      NullSpace null_space = solve();
      for (uint64_t& word : null_space.sample) word &= null_mask_;
      const auto rank = static_cast<size_t>(std::ranges::count(null_space.is_free, 0));
      const size_t missing = full_rank_ - rank;
      if (missing == 0) return rows();
      if (visible_dimensions(null_space.sample, missing) == missing) {
        return rows() + draws_to_span(stream, null_space.sample, missing);
      }
      at_least = rows() + missing;
    }
  }

 private:
  [[nodiscard]] size_t rows() const { return coordinates_.size() / shape_.size(); }

  template <class Visit>
  void draw(random::Stream& stream, const Visit& visit) const {
    uint32_t offset = 0;
    for (const uint32_t length : shape_) {
      visit(offset + static_cast<uint32_t>(stream.below(length)));
      offset += length;
    }
  }

  size_t run_densely(random::Stream& stream) const {
    const Matrix row = Matrix::zeros(1, size_, 1);
    size_t draws = 0;
    for (RowSpace span(size_); span.rank() < full_rank_; ++draws) {
      clear(row);
      draw(stream, [&](uint32_t j) { set(row, 0, j, 1); });
      span.add(row);
      poll(static_cast<double>(size_ * ceil_div(size_, word_bits)));
    }
    return draws;
  }

  void store_draw(random::Stream& stream) {
    draw(stream, [&](uint32_t j) {
      coordinates_.push_back(j);
      unseen_ -= 1 - is_seen_[j];
      is_seen_[j] = 1;
      if (coordinates_.size() % 4096 == 0) poll(1e5);
    });
  }

  [[nodiscard]] NullSpace solve() const {
    const Peeling peeling({coordinates_.data(), rows(), shape_.size(), size_});
    if (peeling.core.size() > core_limit_) {
      throw std::length_error(
          "a run of this shape leaves a dense core of " + std::to_string(peeling.core.size()) +
          " unknowns to eliminate, past what core_limit=" + std::to_string(core_limit_) +
          " allows");
    }
    return solve_signs(peeling, std::vector<uint8_t>(rows())).null_space;
  }

  // The rank of all entries' words. The null vectors are random, so they may miss a dimension.
  [[nodiscard]] size_t visible_dimensions(std::span<const uint64_t> words, size_t most) const {
    WordSpan span(most);
    uint64_t first_entry = 0;
    for (const uint32_t length : shape_) {
      first_entry ^= words[0];
      for (const uint64_t word : words.first(length)) span.add(word ^ words[0]);
      words = words.subspan(length);
    }
    span.add(first_entry);
    return span.rank();
  }

  // An entry's word is the XOR of its coordinates'.
  // It is the last to use the stream, and a copy stays in registers.
  [[nodiscard]] size_t draws_to_span(random::Stream stream, std::span<const uint64_t> words,
                                     size_t rank) const {
    size_t draws = 0;
    for (WordSpan span(rank); span.rank() < rank;) {
      uint64_t word = 0;
      draw(stream, [&](uint32_t j) { word ^= words[j]; });
      span.add(word);
      if (++draws % 4096 == 0) poll(1e5 * static_cast<double>(shape_.size()));
    }
    return draws;
  }

  std::span<const uint32_t> shape_;
  size_t size_;
  size_t full_rank_;
  size_t core_limit_;
  uint64_t null_mask_;
  std::vector<uint64_t> units_;  // If a row fits in a word, each coordinate's bit.
  std::vector<uint32_t> coordinates_;
  std::vector<uint8_t> is_seen_;
  size_t unseen_ = 0;
};

// Returns false if a row does not fit in a Word.
template <class Word>
bool walk_in_lanes(std::span<const uint32_t> shape, random::Replicates& replicates,
                   int64_t* times) {
  using Walks = ShortWalks<Word>;
  const size_t size = std::accumulate(shape.begin(), shape.end(), size_t{0});
  if (size > Walks::most_coordinates) return false;
  const Walks walks(shape, size - shape.size() + 1);
  replicates.for_each_piece(Walks::lanes, real(3 * size * size), [&](size_t first, size_t count) {
    for (size_t done = 0; done < count; done += Walks::lanes) {
      walks.run(replicates, first + done, smaller(Walks::lanes, count - done), times);
    }
  });
  return true;
}

}  // namespace

void sample_hitting_time(std::span<const uint32_t> shape, size_t core_limit, uint64_t null_mask,
                         random::Replicates& replicates, int64_t* times) {
  if (walk_in_lanes<uint8_t>(shape, replicates, times) ||
      walk_in_lanes<uint16_t>(shape, replicates, times) ||
      walk_in_lanes<uint32_t>(shape, replicates, times)) {
    return;
  }
  const double longest = std::ranges::max(shape);
  const auto modes = static_cast<double>(shape.size());
  const double cycles = 40 * modes * longest * (std::log(longest) + modes);
  replicates.for_each_piece(1, cycles, [&](size_t first, size_t count) {
    Walk walk(shape, core_limit, null_mask);
    for (size_t row = first; row < first + count; ++row) {
      random::Stream stream = replicates.stream(row);
      times[row] = static_cast<int64_t>(walk.run(stream));
    }
  });
}

}  // namespace fewbits::tensor
