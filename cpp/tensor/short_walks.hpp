// The walks of a tensor whose rows fit in a Word, with a run in each lane of a vector.
#pragma once

#include <array>
#include <bit>
#include <optional>
#include <span>
#include <vector>

#include "random/replicates.hpp"
#include "simd/lanes.hpp"

namespace fewbits::tensor {

template <class Word>
class ShortWalks {
 public:
  static constexpr size_t lanes = 16 / sizeof(Word);
  static constexpr size_t most_coordinates = 8 * sizeof(Word);

  ShortWalks(std::span<const uint32_t> shape, size_t full_rank)
      : full_rank_(static_cast<Word>(full_rank)) {
    size_t bit = 0;
    for (const uint32_t length : shape) {
      if (groups_.empty() || groups_.back().rows.size() * length > most_combinations) {
        groups_.push_back({.rows = {0}});
      }
      std::vector<Word> rows;
      for (const size_t end = bit + length; bit < end; ++bit) {
        for (const Word row : groups_.back().rows) rows.push_back(row | Word{1} << bit);
      }
      groups_.back().rows = std::move(rows);
    }
    for (Group& group : groups_) {
      for (size_t i = 0; i < batch; ++i) group.batches *= group.rows.size();
      group.surplus = -group.batches % group.batches;
    }
  }

  // At most `lanes` runs, from the row `first`.
  void run(const random::Replicates& replicates, size_t first, size_t count, int64_t* times) const {
    std::array<std::optional<random::Stream>, lanes> streams;
    Lanes rank = Lanes{} + full_rank_;
    for (size_t lane = 0; lane < count; ++lane) {
      streams[lane] = replicates.stream(first + lane);
      rank[lane] = 0;
      times[first + lane] = 0;
    }
    Lanes basis[most_coordinates]{};
    for (size_t going = count; going > 0;) {
      Word rows[batch][lanes]{};
      for (size_t lane = 0; lane < count; ++lane) {
        if (auto& stream = streams[lane]) draw_batch(*stream, rows, lane);
      }
      Lanes draws{};
      for (const auto& next : rows) {
        draws -= as_lanes(rank != full_rank_);
        // Each basis word clears its own highest bit.
        auto row = load<Lanes>(next);
        for (const Lanes& other : std::span(basis, full_rank_)) {
          row = (row ^ other) < row ? row ^ other : row;
        }
        Lanes place = rank;
        for (Lanes& other : std::span(basis, full_rank_)) {
          other |= row & as_lanes(place == 0);
          place -= 1;
        }
        rank -= as_lanes(row != 0);
      }
      going = 0;
      for (size_t lane = 0; lane < count; ++lane) {
        times[first + lane] += draws[lane];
        if (rank[lane] == full_rank_) streams[lane].reset();
        going += static_cast<size_t>(rank[lane] != full_rank_);
      }
    }
  }

 private:
  using Lanes = Vector<Word, 16>;

  // One random word picks a batch of a group's rows, as the digits of one uniform number.
  static constexpr size_t batch = 8;
  static constexpr size_t most_combinations = 128;

  // Neighbouring modes, which are drawn as one.
  struct Group {
    std::vector<Word> rows;
    uint64_t batches = 1;
    uint64_t surplus = 0;  // For Lemire's rejection.
  };

  static Lanes as_lanes(const auto& mask) { return std::bit_cast<Lanes>(mask); }

  void draw_batch(random::Stream& stream, Word (&rows)[batch][lanes], size_t lane) const {
    for (const Group& group : groups_) {
      const std::span<const Word> choices = group.rows;
      uint64_t fraction = stream.bits();
      while (fraction * group.batches < group.surplus) fraction = stream.bits();
      for (auto& row : rows) {
        const uint128_t product = uint128_t{fraction} * choices.size();
        row[lane] |= choices[static_cast<size_t>(product >> 64)];
        fraction = static_cast<uint64_t>(product);
      }
    }
  }

  Word full_rank_;
  std::vector<Group> groups_;
};

}  // namespace fewbits::tensor
