#include "urns/chain.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/parallel.hpp"

namespace fewbits::urns {
namespace {

// Chances are held times this, so that those which matter are not subnormal, which is slow.
constexpr double scale = 0x1p500;
constexpr double negligible = scale * 0x1p-550 * 0x1p-550;

// The hypergeometric chances of 0, ..., group new types. Working outward from the mode keeps the
// likely ones precise.
void find_moves(double types, size_t state, std::span<double> moves) {
  const size_t group = moves.size() - 1;
  const double unseen = types - real(group + state);
  const auto ways_up = [&](size_t fresh) {
    return std::max(unseen - real(fresh), 0.0) * real(group - fresh);
  };
  const auto ways_down = [&](size_t fresh) { return real(fresh + 1) * real(state + fresh + 1); };
  const size_t mode =
      smaller(static_cast<size_t>(real(group + 1) * ((unseen + 1) / (types + 2))), group);
  std::ranges::fill(moves, 0);
  double total = moves[mode] = scale;
  for (size_t i = mode; i < group && moves[i] > negligible; ++i) {
    total += moves[i + 1] = moves[i] * (ways_up(i) / ways_down(i));
  }
  for (size_t i = mode; i > 0 && moves[i] > negligible; --i) {
    total += moves[i - 1] = moves[i] * (ways_down(i - 1) / ways_up(i - 1));
  }
  for (double& move : moves) move /= total;
  poll(10 * real(group));
}

}  // namespace

Chain::Chain(double types, size_t distinct, size_t group)
    : group_(group),
      states_(distinct - group),
      moves_(states_ * (group + 1)),
      law_(distinct),
      next_(distinct),
      rows_(2, {0, {0, 1}}) {
  law_[0] = scale;
  std::vector<double> moves(group + 1);
  for (size_t state = 0; state < states_; ++state) {
    find_moves(types, state, moves);
    for (size_t fresh = 0; fresh <= group; ++fresh) moves_[fresh * states_ + state] = moves[fresh];
  }
}

Moments Chain::moments(double types, size_t distinct, size_t group) {
  // Of the rounds that remain, by conditioning on the next one.
  std::vector<Moments> remaining(distinct);
  std::vector<double> moves(group + 1);
  for (size_t state = distinct - group; state-- > 0;) {
    find_moves(types, state, moves);
    const Moments* after = &remaining[state];
    double leaves = 0;
    // Measured from the next state's, the sums are small, and their roundings do not pile up.
    Moments gain{1, 0};
    for (size_t fresh = 1; fresh <= group; ++fresh) {
      leaves += moves[fresh];
      gain.mean += moves[fresh] * (after[fresh].mean - after[1].mean);
      gain.variance += moves[fresh] * (after[fresh].variance - after[1].variance);
    }
    const double mean = remaining[state].mean = after[1].mean + gain.mean / leaves;
    for (size_t fresh = 0; fresh <= group; ++fresh) {
      const double surprise = after[fresh].mean - mean + 1;
      gain.variance += moves[fresh] * surprise * surprise;
    }
    remaining[state].variance = after[1].variance + gain.variance / leaves;
  }
  return {1 + remaining[0].mean, remaining[0].variance};
}

const Chances& Chain::at(size_t rounds) {
  while (rows_.size() <= rounds) take_round();
  return rows_[rounds];
}

double Chain::chance_of(size_t seen) const {
  const size_t state = seen - group_;
  return low_ <= state && state < end_ ? law_[state] / scale : 0;
}

void Chain::take_round() {
  double* next = next_.data();
  std::fill(next + low_, next + end_ + group_, 0);
  for (size_t fresh = 0; fresh <= group_; ++fresh) {
    const double* moves = &moves_[fresh * states_];
    for (size_t state = low_; state < end_; ++state)
      next[state + fresh] += law_[state] * moves[state];
    poll(real(end_ - low_));
  }
  const size_t reached = end_ + group_;
  end_ = smaller(reached, states_);
  const double ending = std::reduce(next + end_, next + reached);
  while (low_ < end_ && next[low_] < negligible) ++low_;
  while (low_ < end_ && next[end_ - 1] < negligible) --end_;
  ended_ += ending;
  const double going = std::reduce(next + low_, next + end_);
  rows_.push_back({ending / scale, from_smaller(ended_ / scale, going / scale)});
  law_.swap(next_);
}

}  // namespace fewbits::urns
