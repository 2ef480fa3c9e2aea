// The Markov chain of the number of types seen, when each round shows `group` different ones.
#pragma once

#include "urns/laws.hpp"

namespace fewbits::urns {

// The first round shows `group` types, and a state counts those seen beyond them. The chain ends
// once `distinct` > `group` are seen.
class Chain {
 public:
  Chain(double types, size_t distinct, size_t group);

  // The rounds until it ends, without running it.
  static Moments moments(double types, size_t distinct, size_t group);

  // The law of the rounds until it ends. It runs the chain that far.
  const Chances& at(size_t rounds);

  // The chance of having seen this many types after the last round that was run.
  [[nodiscard]] double chance_of(size_t seen) const;

 private:
  void take_round();

  size_t group_;
  size_t states_;
  std::vector<double> moves_;  // By the number of new types, and then by state.
  std::vector<double> law_;    // Scaled up, and zero outside [low_, end_).
  std::vector<double> next_;
  size_t low_ = 0;
  size_t end_ = 1;
  std::vector<Chances> rows_;
  double ended_ = 0;
};

}  // namespace fewbits::urns
