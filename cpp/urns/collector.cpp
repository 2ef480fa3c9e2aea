// The draws arrive as a Poisson process of rate 1. Type i is complete when its clock, which runs
// at rate p_i, reaches a gamma variate; the draws that it absorbs after that are a Poisson count.
#include "urns/collector.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <unordered_set>

#include "urns/equal_types.hpp"
#include "urns/hazard_table.hpp"
#include "urns/kernels.hpp"

namespace fewbits::urns {
namespace {

using random::checked_sum;
using random::Replicates;
using random::Stream;
using Probabilities = std::span<const double>;
using Copies = std::span<const int64_t>;

// Up to these sizes, a vector exponential for every copy is the quickest way.
constexpr int64_t most_raced_single_types = 200;
constexpr int64_t most_raced_copies = 16;
// Each task of an executor builds its own table, so larger ones would not pay.
constexpr int64_t most_tabulated_types = 10000;
constexpr size_t types_between_polls = 4096;
constexpr double cycles_per_variate = 100;

// `collect(stream)` samples one collector. Each piece of the work uses its own copy of it.
template <class Collect>
void sample_slowest(Replicates& replicates, int64_t* rows, int64_t urns, double cycles,
                    const Collect& collect) {
  replicates.for_each_piece(1, cycles * real(urns), [&](size_t first, size_t count) {
    Collect own = collect;
    for (size_t row = first; row < first + count; ++row) {
      Stream stream = replicates.stream(row);
      int64_t slowest = 0;
      for (int64_t urn = 0; urn < urns; ++urn) {
        if (urn > 0) poll(cycles);
        slowest = std::max(slowest, own(stream));
      }
      rows[row] = slowest;
    }
  });
}

// All the types, with a replicate in each lane.
void race_in_lanes(Replicates& replicates, int64_t* rows, Probabilities probabilities,
                   Copies copies, int64_t urns) {
  const auto race = urn_kernels().race;
  const int64_t wanted = std::reduce(copies.begin(), copies.end());
  const double cycles = (8 * real(wanted) + cycles_per_variate) * real(urns);
  replicates.for_each_block(cycles, [&](random::StreamBlock& streams, size_t first, size_t count) {
    std::fill_n(rows + first, count, 0);
    for (int64_t urn = 0; urn < urns; ++urn) {
      RaceBlock block{};
      for (size_t type = 0; type < copies.size(); type += types_between_polls) {
        const size_t types = smaller(types_between_polls, copies.size() - type);
        race(streams, count, block, &probabilities[type], &copies[type], types);
        poll(cycles_per_variate * static_cast<double>(types));
      }
      for (size_t lane = 0; lane < count; ++lane) {
        Stream stream(streams, lane);
        const int64_t spare = random::poisson(stream, block.latest[lane] - block.sum[lane]);
        stream.save(streams, lane);
        rows[first + lane] = std::max(rows[first + lane], checked_sum(wanted, spare));
      }
    }
  });
}

// One copy of every type, from the clocks of about the square root of their number: the rarest
// types, and then the largest clocks of the others, until no smaller one can finish last.
class LastArrival {
 public:
  explicit LastArrival(Probabilities probabilities) : probabilities_(probabilities) {}

  int64_t operator()(Stream& stream) {
    const size_t types = probabilities_.size();
    double latest = 0;
    double sum = 0;
    const auto record = [&](size_t type, double clock) {
      latest = std::max(latest, clock / probabilities_[type]);
      sum += clock;
    };

    size_t rare = 0;
    const auto expected_rivals = [&] {
      return static_cast<double>(types - rare) * std::exp(-latest * probabilities_[rare]);
    };
    do {
      const size_t end = smaller(types, rare + rare / 2 + 8);
      for (; rare < end; ++rare) record(rare, stream.exponential());
    } while (rare < types && expected_rivals() > rivals_per_rare_type * static_cast<double>(rare));

    auto others = static_cast<int64_t>(types - rare);
    double log_cdf = 0;
    double clock = 0;
    chosen_.clear();
    while (others > 0) {
      log_cdf -= stream.exponential() / real(others--);
      clock = -std::log(-std::expm1(log_cdf));
      record(rare + choose_new(stream, types - rare), clock);
      if (clock <= latest * probabilities_[rare]) break;
    }
    const int64_t early = checked_sum(static_cast<int64_t>(types), repeats(stream, others, clock));
    return checked_sum(early, random::poisson(stream, latest - sum - real(others) * clock));
  }

 private:
  // The search from the top seldom meets all its rivals, since it raises `latest` as it goes.
  static constexpr double rivals_per_rare_type = 16;

  size_t choose_new(Stream& stream, size_t bound) {
    const size_t rank = stream.below(bound - chosen_.size());
    const auto place = std::ranges::partition_point(chosen_, [&](const size_t& earlier) {
      return earlier <= rank + static_cast<size_t>(&earlier - chosen_.data());
    });
    return *chosen_.insert(place, rank + static_cast<size_t>(place - chosen_.begin()));
  }

  Probabilities probabilities_;
  std::vector<size_t> chosen_;  // Ascending.
};

// It reorders `values`. Its partitions have no branch to mispredict, which makes it quicker than
// std::nth_element. Pivots from fixed places would take quadratic time on nearly ordered values.
double value_of_rank(std::span<double> values, size_t rank) {
  while (values.size() > 16) {
    const size_t third = values.size() / 3;
    const auto offset =
        static_cast<size_t>(uint128_t{random::mix(uint64_t{values.size()})} * third >> 64);
    double sample[]{values[offset], values[third + offset], values[2 * third + offset]};
    std::ranges::sort(sample);
    const double pivot = sample[1];
    size_t below = 0;
    for (double& place : values) {
      const double value = place;
      place = values[below];
      values[below] = value;
      below += static_cast<size_t>(value < pivot);
    }
    poll(static_cast<double>(values.size()));
    if (below == 0) break;  // Ties, as among the types that start complete.
    values = rank < below ? values.first(below) : values.subspan(below);
    if (rank >= below) rank -= below;
  }
  std::ranges::nth_element(values, values.begin() + static_cast<ptrdiff_t>(rank));
  return values[rank];
}

// Any goal, from the clocks of all the types.
class Race {
 public:
  Race(Probabilities probabilities, Copies copies, int64_t distinct, bool is_single)
      : probabilities_(probabilities),
        copies_(copies),
        distinct_(distinct),
        is_single_(is_single) {}

  int64_t operator()(Stream& stream) {
    draw_times(stream);
    ranked_ = times_;
    const double last = value_of_rank(ranked_, static_cast<size_t>(distinct_ - 1));

    int64_t draws = 0;
    double spare_time = 0;
    for_each_polled(copies_.size(), cycles_per_variate, [&](size_t type) {
      const auto is_complete = static_cast<int64_t>(times_[type] <= last);
      draws = checked_sum(draws, is_complete * copies_[type]);
      spare_time += probabilities_[type] * (last - std::min(times_[type], last));
      if (copies_[type] > 1 && is_complete == 0) {
        draws =
            checked_sum(draws, random::binomial(stream, copies_[type] - 1, last / times_[type]));
      }
    });
    return checked_sum(draws, random::poisson(stream, spare_time));
  }

 private:
  static constexpr size_t least_vector_types = 32;

  void draw_times(Stream& stream) {
    const size_t types = copies_.size();
    times_.resize(round_up(types, random::block_lanes));
    if (is_single_ && types >= least_vector_types) {
      random::StreamBlock streams;
      const random::Key key{stream.bits(), stream.bits(), stream.bits(), stream.bits()};
      for (size_t lane = 0; lane < random::block_lanes; ++lane) {
        Stream(key, lane).save(streams, lane);
      }
      for (size_t first = 0; first < types; first += types_between_polls) {
        const size_t count = smaller(types_between_polls, times_.size() - first);
        urn_kernels().exponentials(streams, &times_[first], count);
        poll(8.0 * static_cast<double>(count));
      }
    } else {
      for_each_polled(types, cycles_per_variate, [&](size_t type) {
        times_[type] = random::gamma(stream, real(copies_[type]));
      });
    }
    times_.resize(types);
    std::ranges::transform(times_, probabilities_, times_.begin(), std::divides{});
  }

  Probabilities probabilities_;
  Copies copies_;
  int64_t distinct_;
  bool is_single_;
  std::vector<double> times_;
  std::vector<double> ranked_;
};

// For a goal that takes far fewer draws than there are types.
int64_t collect_draw_by_draw(Stream& stream, Probabilities cumulative, int64_t distinct) {
  std::unordered_set<const double*> seen(static_cast<size_t>(distinct));
  int64_t draws = 0;
  for (; std::ssize(seen) < distinct; ++draws) {
    seen.insert(&*std::ranges::lower_bound(cumulative, stream.uniform() * cumulative.back()));
    poll(cycles_per_variate);
  }
  return draws;
}

class GroupCollector {
 public:
  GroupCollector(const std::vector<Level>& levels, int64_t group, int64_t distinct)
      : start_(levels), group_(group), distinct_(distinct) {
    for (const Level& level : levels) types_ = checked_sum(types_, level.types);
  }

  [[nodiscard]] int64_t types() const { return types_; }

  int64_t operator()(Stream& stream) {
    next_.clear();
    lacking_ = types_;
    for (const Level& level : start_) keep(level);
    int64_t rounds = 0;
    while (types_ - lacking_ < distinct_) {
      levels_.swap(next_);
      next_.clear();
      int64_t useful = next_useful_round(stream, rounds);
      int64_t others = lacking_;
      for (const Level& level : levels_) {
        others -= level.types;
        const int64_t drawn =
            others == 0 ? useful : random::hypergeometric(stream, level.types, others, useful);
        useful -= drawn;
        keep({level.need - 1, drawn});
        keep({level.need, level.types - drawn});
      }
      poll(cycles_per_variate * static_cast<double>(levels_.size()));
    }
    return rounds;
  }

 private:
  // Counts the rounds that pass, and returns how many of the last one's types are lacking.
  int64_t next_useful_round(Stream& stream, int64_t& rounds) const {
    const int64_t complete = types_ - lacking_;
    const double mean = real(group_) * real(lacking_) / real(types_);
    if (mean >= 1) {
      rounds = checked_sum(rounds, 1);
      return random::hypergeometric(stream, lacking_, complete, group_);
    }
    // Propose rounds with chance `mean` and a size-biased count, and keep one in that count.
    while (true) {
      rounds = checked_sum(rounds, random::geometric(stream, mean));
      const int64_t useful = 1 + random::hypergeometric(stream, lacking_ - 1, complete, group_ - 1);
      if (stream.below(static_cast<uint64_t>(useful)) == 0) return useful;
    }
  }

  void keep(Level level) {
    if (level.need == 0) {
      lacking_ -= level.types;
    } else if (!next_.empty() && next_.back().need == level.need) {
      next_.back().types += level.types;
    } else if (level.types > 0) {
      next_.push_back(level);
    }
  }

  std::span<const Level> start_;
  int64_t group_;
  int64_t distinct_;
  int64_t types_ = 0;
  int64_t lacking_ = 0;
  std::vector<Level> levels_;
  std::vector<Level> next_;
};

void sample_without_table(Replicates& replicates, int64_t* rows, int64_t types, Goal goal) {
  if (goal.distinct == types && types <= most_raced_single_types) {
    const auto count = static_cast<size_t>(types);
    return race_in_lanes(replicates, rows, std::vector(count, 1 / real(types)),
                         std::vector<int64_t>(count, 1), goal.urns);
  }
  sample_slowest(replicates, rows, goal.urns, 15 * cycles_per_variate,
                 [&](Stream& stream) { return collect_equal(stream, types, goal.distinct); });
}

}  // namespace

void sample_equal_collector(Replicates& replicates, int64_t* rows, int64_t types, Goal goal) {
  if (goal.distinct == 0 || goal.distinct > most_tabulated_types) {
    return sample_without_table(replicates, rows, types, goal);
  }
  // A table takes over once the earlier replicates have cost as much as it does. That goes by the
  // replicate's number, not by the size of the run, so that a run is a prefix of a longer one.
  const double table_cost = 64 + real(goal.distinct) * (1 + std::sqrt(real(goal.distinct)) / 8);
  Replicates early = replicates.take_before(static_cast<uint64_t>(table_cost / real(goal.urns)));
  sample_without_table(early, rows, types, goal);
  if (replicates.count() == 0) return;
  const HazardTable table = collector_table(types, goal.distinct);
  sample_slowest(replicates, rows + early.count(), goal.urns, cycles_per_variate, std::cref(table));
}

void sample_collector(Replicates& replicates, int64_t* rows, Probabilities probabilities,
                      Copies copies, Goal goal) {
  const int64_t types = std::ssize(copies);
  const auto [fewest, most] = std::ranges::minmax(copies);
  const bool is_single = fewest == 1 && most == 1;
  const auto run = [&](double variates, const auto& collect) {
    sample_slowest(replicates, rows, goal.urns, cycles_per_variate * variates, collect);
  };
  if (goal.distinct == 0) return run(0, [](Stream&) { return int64_t{0}; });
  if (most == 1 && goal.distinct == std::ranges::count(copies, 0) + 1) {
    // The first useful draw is the last.
    const double chance =
        fewest == 1
            ? 1
            : std::inner_product(probabilities.begin(), probabilities.end(), copies.begin(), 0.0);
    return run(0.5, [=](Stream& stream) { return random::geometric(stream, chance); });
  }
  if (goal.distinct == types) {
    if (is_single && types > most_raced_single_types) {
      return run(15 + std::sqrt(real(types)) / 4, LastArrival(probabilities));
    }
    if (most <= most_raced_copies) {
      return race_in_lanes(replicates, rows, probabilities, copies, goal.urns);
    }
  } else if (is_single) {
    std::vector<double> cumulative(probabilities.size());
    std::partial_sum(probabilities.begin(), probabilities.end(), cumulative.begin());
    // Each draw is new with at least the chance that the commonest types leave over.
    const double draws =
        real(goal.distinct) / cumulative[static_cast<size_t>(types - goal.distinct)];
    if (draws < real(types) / 4) {
      return run(draws, [&](Stream& stream) {
        return collect_draw_by_draw(stream, cumulative, goal.distinct);
      });
    }
  }
  run(real(types), Race(probabilities, copies, goal.distinct, is_single));
}

void sample_group_collector(Replicates& replicates, int64_t* rows, const std::vector<Level>& levels,
                            int64_t group, Goal goal) {
  const GroupCollector collector(levels, group, goal.distinct);
  const double rounds = real(collector.types()) / real(group) * real(levels.back().need);
  sample_slowest(replicates, rows, goal.urns, 4 * cycles_per_variate * rounds, collector);
}

}  // namespace fewbits::urns
