#include "probe_bandits/thompson.hpp"

#include "probe_bandits/best.hpp"
#include "random/samplers.hpp"

namespace fewbits::probe_bandits {

Thompson::Thompson(size_t actions, double exploration)
    : exploration_(exploration), means_(actions, infinity), spreads_(actions), normals_(actions) {}

void Thompson::update_action(const Record& record, const Estimates& estimates, size_t action) {
  if (record.action_pulls[action] == 0) return;
  means_[action] = estimates.mean(action);
  spreads_[action] = std::sqrt(exploration_ * estimates.variance_of_mean(action));
}

Pair Thompson::choose(const Record& record, random::Stream stream) {
  const size_t probe = best_of(record.probes(), [&](size_t p) {
    return -record.squares[p] / random::gamma(stream, record.freedom[p] / 2);
  });
  random::normals(stream, normals_);
  const size_t action =
      best_of(record.actions(), [&](size_t a) { return means_[a] + spreads_[a] * normals_[a]; });
  return {action, probe};
}

Pair flat_thompson(const Record& record, double exploration, random::Stream stream) {
  if (record.cells.size() < record.actions() * record.probes()) {
    for (size_t next = 0;; ++next) {
      const Pair pair{next / record.probes(), next % record.probes()};
      if (record.find(pair) == nullptr) return pair;
    }
  }
  const size_t best = best_of(record.cells.size(), [&](size_t place) {
    const Cell& cell = record.cells[place];
    const double mean = cell.mean() + std::sqrt(exploration / cell.count) * random::normal(stream);
    return mean - (cell.squares + 1) / 2 / random::gamma(stream, (cell.count + 1) / 2);
  });
  return record.cells[best].pair;
}

}  // namespace fewbits::probe_bandits
