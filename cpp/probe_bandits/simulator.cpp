// While a pair is sure to stay ahead, its rewards matter only through their mean and their squared
// deviations, so a run draws just those two for a whole block of rounds. A block that might change
// the choice is split in two, by the law of its halves given the whole. Nothing is approximated.
#include "probe_bandits/simulator.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "random/samplers.hpp"

namespace fewbits::probe_bandits {
namespace {

using random::Stream;

// Shorter blocks cost more than their rounds do one by one.
constexpr double shortest_block = 12;
// A block is sized so that its lead is this many times what it needs, if it is typical.
constexpr double need_factor = 4.0 / 3;
// Single rounds take normals that are drawn so many at a time. A block is then considered again.
constexpr size_t single_rounds = 64;
constexpr size_t time_steps = 60;
constexpr int decisions_per_poll = 16;
constexpr double slow_decision = 1e6;  // In cycles; each such is followed by a poll.
// A streak is cut after this many blocks, since polls come between decisions.
constexpr int blocks_per_decision = 1 << 12;

double chi_square(Stream& stream, double freedom) {
  if (freedom != 1) return freedom == 0 ? 0 : 2 * random::gamma(stream, freedom / 2);
  const double root = random::normal(stream);
  return root * root;
}

// A block of standard normals.
FEWBITS_INLINE Block draw_noise(Stream& stream, double count) {
  if (count == 1) return {1, random::normal(stream), 0};
  const double mean = random::normal(stream) / std::sqrt(count);
  return {count, mean, chi_square(stream, count - 1)};
}

// Given its mean and squares, a block is uniform on a sphere: a fresh one, moved and scaled to fit.
std::pair<Block, Block> split(Stream& stream, Block whole) {
  const double half = std::floor(whole.count / 2);
  const Block first = draw_noise(stream, half);
  const Block second = draw_noise(stream, whole.count - half);
  const double share = half / whole.count;
  const double gap = first.mean - second.mean;
  const double squares = first.squares + second.squares + gap * gap * share * second.count;
  const double ratio = squares > 0 ? whole.squares / squares : 0;
  const double fitted_gap = gap * std::sqrt(ratio);
  return {{first.count, whole.mean + fitted_gap * (1 - share), first.squares * ratio},
          {second.count, whole.mean - fitted_gap * share, second.squares * ratio}};
}

// The observer's `drawn` sees every block in order, and `told` the same merged as the policy does.
template <class Observer>
class Run {
 public:
  Run(Stream stream, const Instance& instance, Settings settings, Observer observer)
      : stream_(stream),
        instance_(instance),
        observer_(observer),
        policy_({instance.means.size(), instance.variances.size()}, settings, policy_key(stream_)) {
    for (const double variance : instance.variances) deviations_.push_back(std::sqrt(variance));
  }

  // GCC makes slower code of this loop inside its caller.
  [[gnu::noinline]] const Record& play(double horizon) {
    const Record& record = policy_.state().record;
    while (record.rounds < horizon) {
      const double before = record.rounds;
      const double cycles = policy_.cycles();
      const int decisions = cycles < slow_decision ? decisions_per_poll : 1;
      for (int i = 0; i < decisions && record.rounds < horizon; ++i) {
        step(horizon - record.rounds);
      }
      poll(decisions * cycles + std::min(record.rounds - before, 1e6));
    }
    return record;
  }

 private:
  FEWBITS_INLINE void step(double left) {
    const Pair pair = policy_.ask();
    Lead lead = policy_.rule() == Rule::batched ? Lead{} : policy_.lead(pair);
    lead.rounds = std::min(lead.rounds, left);
    const Block rewards =
        Streak(lead).holds() ? draw_while_ahead(pair, lead) : draw_blindly(pair, left);
    observer_.told(pair, rewards.count);
    policy_.tell(pair, rewards);
  }

  // A batch, or one round.
  [[gnu::noinline]] Block draw_blindly(Pair pair, double left) {
    const Block noise = policy_.rule() == Rule::batched
                            ? draw_noise(stream_, std::min(left, policy_.batch_size(pair)))
                            : next_noise(1, [](const Block&) { return false; });
    const Block rewards = rewards_of(pair, noise);
    observer_.drawn(pair, rewards);
    return rewards;
  }

  FEWBITS_INLINE Block draw_while_ahead(Pair pair, const Lead& lead) {
    const double deviation = deviations_[pair.probe];
    const double fall = std::max(lead.par - instance_.means[pair.action], 0.0);
    // A block of k rounds is given these times k of the two reserves. They bear on speed alone.
    const double action_need = (deviation / 2 + fall) * need_factor;
    const double probe_need = deviation * deviation * need_factor;
    Streak streak(lead);
    const auto is_safe = [&](const Block& noise) {
      return streak.survives(rewards_of(pair, noise));
    };
    bool holds = true;
    for (int i = 0; i < blocks_per_decision && holds; ++i) {
      const bool has_room = streak.action_reserve() >= shortest_block * action_need &&
                            streak.probe_reserve() >= shortest_block * probe_need &&
                            streak.rounds_left() >= shortest_block;
      if (has_room || !waiting_.empty()) {
        // In this order, a quotient of two zeros is passed over.
        const double reach = std::min({streak.rounds_left(), streak.action_reserve() / action_need,
                                       streak.probe_reserve() / probe_need});
        holds = take(streak, pair, rewards_of(pair, next_noise(reach, is_safe)));
      } else {
        holds = take_single_rounds(streak, pair);
      }
    }
    return streak.rewards();
  }

  // These two return whether the lead still holds.
  FEWBITS_INLINE bool take(Streak& streak, Pair pair, const Block& rewards) {
    observer_.drawn(pair, rewards);
    streak.add(rewards);
    return streak.holds();
  }

  FEWBITS_INLINE bool take_single_rounds(Streak& streak, Pair pair) {
    if (used_normals_ == single_rounds) {
      random::normals(stream_, normals_);
      used_normals_ = 0;
    }
    const double mean = instance_.means[pair.action];
    const double deviation = deviations_[pair.probe];
    size_t used = used_normals_;
    bool holds = true;
    while (holds && used < single_rounds) {
      // The compiler may drop an addition of -0.0, but not one of 0.0.
      holds = take(streak, pair, {1, mean + deviation * normals_[used++], -0.0});
    }
    used_normals_ = used;
    return holds;
  }

  // The noise of the next round, or of a block that is safe. What is split off waits its turn.
  template <class IsSafe>
  FEWBITS_INLINE Block next_noise(double reach, const IsSafe& is_safe) {
    Block noise{};
    if (waiting_.empty()) {
      noise = draw_noise(stream_, real(static_cast<int64_t>(reach)));
    } else {
      noise = waiting_.back();
      waiting_.pop_back();
    }
    while (noise.count > 1 && !is_safe(noise)) {
      const auto [first, second] = split(stream_, noise);
      waiting_.push_back(second);
      noise = first;
    }
    return noise;
  }

  [[nodiscard]] Block rewards_of(Pair pair, const Block& noise) const {
    return {noise.count, instance_.means[pair.action] + deviations_[pair.probe] * noise.mean,
            instance_.variances[pair.probe] * noise.squares};
  }

  Stream stream_;
  Instance instance_;
  Observer observer_;
  Policy policy_;
  std::vector<double> deviations_;
  std::vector<Block> waiting_;  // The earliest is last.
  // Nothing looks at these before their rounds, so it does not matter when they were drawn.
  std::array<double, single_rounds> normals_{};
  size_t used_normals_ = single_rounds;
};

// Records the regret at each of `times`.
struct Curve {
  void drawn(Pair /*pair*/, const Block& /*rewards*/) {}

  void told(Pair pair, double count) {
    const double gap = (best_mean - instance.means[pair.action]) +
                       (instance.variances[pair.probe] - least_variance);
    for (; !times.empty() && times.front() <= now + count; times = times.subspan(1)) {
      *points++ = std::bit_cast<int64_t>(regret + gap * (times.front() - now));
    }
    now += count;
    regret += gap * count;
  }

  Instance instance;
  std::span<const double> times;
  int64_t* points;
  double best_mean = std::ranges::max(instance.means);
  double least_variance = std::ranges::min(instance.variances);
  double now = 0;
  double regret = 0;
};

// Splits each block down to its rewards, on a stream of its own, and records them.
struct Transcript {
  void drawn(Pair pair, const Block& rewards) {
    if (rewards.count > 1) {
      poll(100);
      const auto [first, second] = split(stream, rewards);
      drawn(pair, first);
      return drawn(pair, second);
    }
    *rounds++ = static_cast<double>(pair.action);
    *rounds++ = static_cast<double>(pair.probe);
    *rounds++ = rewards.mean;
  }

  void told(Pair /*pair*/, double /*count*/) {}

  Stream stream;
  double* rounds;
};

}  // namespace

std::vector<int64_t> spaced_times(int64_t horizon) {
  std::vector<int64_t> times;
  times.reserve(time_steps + 1);
  for (size_t step = 0; step <= time_steps; ++step) {
    const int64_t time = std::llrint(std::pow(real(horizon), real(step) / time_steps));
    if (times.empty() || time > times.back()) times.push_back(time);
  }
  return times;
}

void simulate(random::Replicates& replicates, int64_t* rows, const Instance& instance,
              Settings settings, std::span<const double> times) {
  const size_t probes = instance.variances.size();
  const size_t pairs = instance.means.size() * probes;
  const double cycles = 100 * std::min(times.back(), 1e4) + static_cast<double>(pairs);
  replicates.for_each(cycles, [&](Stream& stream, size_t row) {
    int64_t* curve = rows + row * (times.size() + pairs);
    Run run(stream, instance, settings, Curve{instance, times, curve});
    int64_t* pulls = curve + times.size();
    std::fill_n(pulls, pairs, 0);
    for (const Cell& cell : run.play(times.back()).cells) {
      pulls[cell.pair.action * probes + cell.pair.probe] = static_cast<int64_t>(cell.count);
    }
  });
}

void trace(Stream stream, double* rounds, const Instance& instance, Settings settings,
           double horizon) {
  Run(stream, instance, settings, Transcript{stream.fork(), rounds}).play(horizon);
}

}  // namespace fewbits::probe_bandits
