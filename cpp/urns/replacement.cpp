#include "urns/replacement.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "random/samplers.hpp"
#include "urns/counts.hpp"
#include "urns/hazard_table.hpp"
#include "urns/kernels.hpp"
#include "urns/reinforced.hpp"

namespace fewbits::urns {
namespace {

using random::Stream;

constexpr int64_t steps_between_polls = 1 << 14;
// Each task of an executor builds its own table, so larger ones would not pay.
constexpr int64_t most_tabulated_masses = 1 << 16;
constexpr double direct_cycles_per_colour = 300;
constexpr int64_t most_balls = std::numeric_limits<int64_t>::max();

[[noreturn]] void throw_empty(int64_t steps_taken) {
  throw std::domain_error("the urn must not be empty at a draw, but it is at step " +
                          std::to_string(steps_taken + 1));
}

[[noreturn]] void throw_negative(int64_t steps_taken, size_t drawn, size_t colour, int64_t count) {
  throw std::domain_error("replacement must not make a count negative, but drawing colour " +
                          std::to_string(drawn) + " at step " + std::to_string(steps_taken + 1) +
                          " leaves " + std::to_string(count) + " of colour " +
                          std::to_string(colour));
}

// Whether the matrix is c times the identity, and no count can pass over zero.
bool has_direct_law(Counts start, Counts matrix) {
  const int64_t added = matrix[0];
  for (size_t i = 0; i < start.size(); ++i) {
    for (size_t j = 0; j < start.size(); ++j) {
      if (matrix[i * start.size() + j] != (i == j ? added : 0)) return false;
    }
  }
  return added >= 0 || std::ranges::all_of(start, [&](int64_t n) { return n % added == 0; });
}

double stepwise_cycles(size_t colours, int64_t steps) { return (30 + real(colours)) * real(steps); }

class Urn {
 public:
  Urn(Counts start, Counts matrix, int64_t steps)
      : start_(start), matrix_(matrix), colours_(start.size()), steps_(steps) {
    if (sum_of(start) > most_balls) random::throw_overflow();
    total_ = static_cast<int64_t>(sum_of(start));
    if (total_ == 0 && steps > 0) throw_empty(0);
    growth_.reserve(colours_);
    for (size_t colour = 0; colour < colours_; ++colour) growth_.push_back(sum_of(row(colour)));
  }

  void sample(random::Replicates& replicates, int64_t* rows) const {
    if (has_direct_law(start_, matrix_)) {
      check_direct_horizon();
      sample_direct_law(replicates, rows);
    } else if (fits_in_lanes()) {
      sample_in_lanes(replicates, rows);
    } else {
      replicates.for_each(stepwise_cycles(colours_, steps_), [&](Stream& stream, size_t replicate) {
        sample_stepwise(stream, rows + replicate * colours_);
      });
    }
  }

 private:
  [[nodiscard]] Counts row(size_t colour) const {
    return matrix_.subspan(colour * colours_, colours_);
  }

  void check_direct_horizon() const {
    const int128_t final_total = total_ + growth_[0] * steps_;
    if (final_total > most_balls) random::throw_overflow();
    if (final_total < 0) throw_empty(-(total_ / matrix_[0]));
  }

  // A table for the first colour takes over once the earlier replicates have cost as much as it.
  void sample_direct_law(random::Replicates& replicates, int64_t* rows) const {
    const auto run = [&](random::Replicates& part, const auto& draw_first) {
      part.for_each(direct_cycles_per_colour * real(colours_),
                    [&](Stream& stream, size_t replicate) {
                      sample_directly(stream, draw_first(stream), rows + replicate * colours_);
                    });
      rows += part.count() * colours_;
    };
    const ReinforcedDraws law{start_[0], total_ - start_[0], matrix_[0], steps_};
    const bool can_tabulate = law.added != 0 && law.own > 0 && law.others > 0 &&
                              law.mass_count() <= most_tabulated_masses;
    random::Replicates early =
        replicates.take_before(can_tabulate ? 16 + law.mass_count() / 4 : UINT64_MAX);
    run(early, [&](Stream& stream) { return law.sample(stream); });
    if (replicates.count() == 0) return;
    ReinforcedDraws::Masses listed = law.masses();
    const HazardTable table(std::move(listed.masses), 1);
    run(replicates, [&](Stream& stream) { return listed.first + table(stream); });
  }

  void sample_directly(Stream& stream, int64_t first_draws, int64_t* counts) const {
    int64_t later = total_;
    int64_t steps = steps_;
    for (size_t colour = 0; colour < colours_; ++colour) {
      const int64_t own = start_[colour];
      later -= own;
      const int64_t drawn =
          colour == 0 ? first_draws : ReinforcedDraws{own, later, matrix_[0], steps}.sample(stream);
      steps -= drawn;
      counts[colour] = own + matrix_[0] * drawn;
    }
  }

  // This defines a replicate. A step's bits, times the total, plus a uniform number below the
  // total, are exactly uniform below total * 2^32. The lanes leave out that last number, which
  // changes the colour about once in 2^32 steps, and say when it could have.
  void sample_stepwise(Stream& stream, int64_t* counts) const {
    Stream remainders = stream.fork();
    std::ranges::copy(start_, counts);
    auto total = static_cast<uint64_t>(total_);
    uint64_t word = 0;
    for (int64_t step = 0; step < steps_; ++step) {
      if (total == 0) throw_empty(step);
      word = step % 2 == 0 ? stream.bits() : word >> pick_bits;
      const uint128_t pick =
          uint128_t{word & low_bits(pick_bits)} * total + remainders.below(total);
      auto ball = static_cast<int64_t>(pick >> pick_bits);
      size_t drawn = 0;
      for (size_t colour = 0; colour + 1 < colours_; ++colour) {
        ball -= counts[colour];
        drawn += ball >= 0;
      }
      if (total + growth_[drawn] > most_balls) random::throw_overflow();
      total += static_cast<uint64_t>(growth_[drawn]);
      add_row(counts, drawn, step);
      if (step % 256 == 255) poll(stepwise_cycles(colours_, 256));
    }
  }

  void add_row(int64_t* counts, size_t drawn, int64_t step) const {
    const Counts added = row(drawn);
    int64_t signs = 0;
    for (size_t colour = 0; colour < added.size(); ++colour) {
      counts[colour] = static_cast<int64_t>(static_cast<uint64_t>(counts[colour]) +
                                            static_cast<uint64_t>(added[colour]));
      signs |= counts[colour];
    }
    if (signs >= 0) return;
    size_t colour = 0;
    while (counts[colour] >= 0) ++colour;
    if (added[colour] > 0) random::throw_overflow();
    throw_negative(step, drawn, colour, counts[colour]);
  }

  // Whether every bound stays below 2^31 in size, up to and including a step that fails.
  [[nodiscard]] bool fits_in_lanes() const {
    if (colours_ < 2 || colours_ > most_vector_colours) return false;
    double reach =
        real(total_) + real(steps_) * std::max(static_cast<double>(std::ranges::max(growth_)), 0.0);
    for (const int64_t entry : matrix_) reach += std::abs(real(entry));
    return reach < 0x1p31;
  }

  [[nodiscard]] UrnRule rule() const {
    UrnRule rule{colours_,
                 std::ranges::min(growth_) == std::ranges::max(growth_),
                 std::ranges::min(matrix_) < 0,
                 {}};
    for (size_t i = 0; i < colours_; ++i) {
      std::partial_sum(row(i).begin(), row(i).end(), rule.changes[i]);
      for (size_t j = 0; i > 0 && j < colours_; ++j) rule.changes[i - 1][j] -= rule.changes[i][j];
    }
    return rule;
  }

  void sample_in_lanes(random::Replicates& replicates, int64_t* rows) const {
    const auto replace = urn_kernels().replace;
    const UrnRule changes = rule();
    UrnBlock initial{};
    for (size_t colour = 0; colour < colours_; ++colour) {
      std::ranges::fill(initial.bounds[colour],
                        static_cast<int64_t>(sum_of(start_.first(colour + 1))));
    }
    const double cycles_per_step = static_cast<double>(matrix_.size()) / 3;
    const auto run_block = [&](random::StreamBlock& streams, size_t first, size_t count) {
      UrnBlock block = initial;
      const std::span doubts(block.doubt, count);
      const auto is_in_doubt = [](int64_t doubt) { return doubt < 0; };
      for (int64_t left = steps_; left > 0 && !std::ranges::all_of(doubts, is_in_doubt);) {
        const int64_t steps = std::min(left, steps_between_polls);
        replace(streams, count, block, changes, static_cast<size_t>(steps));
        left -= steps;
        poll(cycles_per_step * random::block_lanes * real(steps));
      }
      for (size_t lane = 0; lane < count; ++lane) {
        int64_t* counts = rows + (first + lane) * colours_;
        if (is_in_doubt(doubts[lane])) {
          Stream stream = replicates.stream(first + lane);
          sample_stepwise(stream, counts);
          continue;
        }
        for (size_t j = 0; j < colours_; ++j) {
          counts[j] = block.bounds[j][lane] - (j == 0 ? 0 : block.bounds[j - 1][lane]);
        }
      }
    };
    replicates.for_each_block(30 + cycles_per_step * real(steps_), run_block);
  }

  Counts start_;
  Counts matrix_;
  size_t colours_;
  int64_t steps_;
  int64_t total_ = 0;
  std::vector<int128_t> growth_;  // The sum of each row.
};

}  // namespace

void sample_replacement(random::Replicates& replicates, int64_t* rows, Counts start, Counts matrix,
                        int64_t steps) {
  Urn(start, matrix, steps).sample(replicates, rows);
}

double replacement_cycles(Counts start, Counts matrix, int64_t steps) {
  return real(matrix.size()) + direct_cycles_per_colour * real(start.size()) +
         (has_direct_law(start, matrix) ? 0 : stepwise_cycles(start.size(), steps));
}

}  // namespace fewbits::urns
