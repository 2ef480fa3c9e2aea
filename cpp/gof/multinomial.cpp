#include "gof/multinomial.hpp"

#include <algorithm>
#include <numeric>

#include "random/samplers.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::gof {
namespace {

constexpr double least_proposed_mean = 16;
constexpr double most_proposed_trials = 0x1p40;
constexpr double most_inverted_trials = 0x1p16;
constexpr double cycles_per_binomial = 40;

// Whether the mass at `successes` is at least `height` times the mode's. The walk from the mode is
// as rare as it is long.
bool mass_reaches(double trials, double chance, double successes, double height) {
  const auto mode = static_cast<int64_t>(trials * chance + chance);
  const auto target = static_cast<int64_t>(successes);
  const double odds = chance / (1 - chance);
  const auto rise = [&](int64_t k) { return (trials - real(k)) * odds / real(k + 1); };
  double ratio = 1;
  for (int64_t k = mode; k < target && ratio >= height; ++k) ratio *= rise(k);
  for (int64_t k = mode; k > target && ratio >= height; --k) ratio /= rise(k - 1);
  return ratio >= height;
}

void fill_bits(random::Stream& stream, uint64_t* words, size_t count) {
  random::Stream in_registers = stream;
  for (size_t i = 0; i < count; ++i) words[i] = in_registers.bits();
  stream = in_registers;
}

// Draws the first `open` of the batch, each into its place in `successes`.
void draw_by_rejection(random::Stream& stream, Binomials& batch, size_t open, uint32_t* places,
                       double* successes) {
  while (open > 0) {
    fill_bits(stream, batch.position_bits, open);
    fill_bits(stream, batch.height_bits, open);
    gof_kernels().propose(batch, open);
    size_t left = 0;
    for (size_t i = 0; i < open; ++i) {
      const double height = batch.height[i];
      bool stands = height == Binomials::accepted;
      // Neither accepted nor rejected, in one predictable branch.
      if (height * (Binomials::rejected - height) > 0) [[unlikely]] {
        stands = mass_reaches(batch.trials[i], batch.chance[i], batch.successes[i], height);
      }
      successes[places[i]] = batch.successes[i];
      batch.trials[left] = batch.trials[i];
      batch.chance[left] = batch.chance[i];
      places[left] = places[i];
      left += !stands;
    }
    open = left;
  }
}

// Up to Binomials::capacity draws, whose chances are the magnitudes of `chances`.
void draw_binomials(random::Stream& stream, const double* trials, const double* chances,
                    size_t count, double* successes, Binomials& batch) {
  uint32_t places[Binomials::capacity]{};
  // Moves into the batch those that `suits(trials, mean)`, without a branch.
  const auto gather = [&](const auto& suits) {
    size_t size = 0;
    for (size_t i = 0; i < count; ++i) {
      const double chance = std::abs(chances[i]);
      const double mean = trials[i] * chance;
      batch.trials[size] = trials[i];
      batch.chance[size] = chance;
      places[size] = static_cast<uint32_t>(i);
      size += suits(trials[i], mean);
    }
    return size;
  };
  const size_t proposed = gather([](double size, double mean) {
    return (mean >= least_proposed_mean) & (size <= most_proposed_trials);
  });
  if (proposed < count) std::fill_n(successes, count, 0);
  draw_by_rejection(stream, batch, proposed, places, successes);
  if (proposed == count) return;

  const size_t inverted = gather([](double size, double mean) {
    return (mean > 0) & (mean < least_proposed_mean) & (size <= most_inverted_trials);
  });
  fill_bits(stream, batch.position_bits, inverted);
  gof_kernels().invert(batch, inverted);
  for (size_t i = 0; i < inverted; ++i) successes[places[i]] = batch.successes[i];
  if (proposed + inverted == count) return;

  const size_t others = gather([](double size, double mean) {
    return size > most_inverted_trials &&
           (mean < least_proposed_mean || size > most_proposed_trials);
  });
  for (size_t i = 0; i < others; ++i) {
    const auto size = static_cast<int64_t>(batch.trials[i]);
    successes[places[i]] = real(random::binomial(stream, size, batch.chance[i]));
  }
}

}  // namespace

Multinomial::Multinomial(std::vector<double> law, size_t columns)
    : sizes_{law.size()}, chances_(std::move(law)) {
  for (size_t size = chances_.size(); size > columns; size = sizes_.back()) {
    const size_t half = ceil_div(size / columns, 2) * columns;
    for (size_t i = half; i < size; ++i) {
      const double moved = chances_[i];
      const double kept = chances_[i - half];
      const double both = chances_[i - half] = kept + moved;
      chances_[i] = moved == 0 ? 0 : moved <= kept ? moved / both : -(kept / both);
    }
    sizes_.push_back(half);
  }
  std::ranges::reverse(sizes_);
}

void Multinomial::draw(random::Stream& stream, double* table, Binomials& binomials) const {
  for (size_t level = 1; level < sizes_.size(); ++level) {
    const size_t half = sizes_[level - 1];
    for (size_t first = half; first < sizes_[level]; first += Binomials::capacity) {
      const size_t count = smaller(Binomials::capacity, sizes_[level] - first);
      double* kept = table + (first - half);
      double* moved = table + first;
      const double* chances = &chances_[first];
      draw_binomials(stream, kept, chances, count, moved, binomials);
      for (size_t i = 0; i < count; ++i) {
        // -0.0 counts as negative. Arithmetic spares a branch that cannot be predicted.
        const double swapped = 0.5 - std::copysign(0.5, chances[i]);
        moved[i] += swapped * (kept[i] - 2 * moved[i]);
        kept[i] -= moved[i];
      }
      if (count == Binomials::capacity) poll(cycles_per_binomial * Binomials::capacity);
    }
  }
}

AliasTable::AliasTable(std::span<const double> law) : slots_(law.size()) {
  const double scale = static_cast<double>(law.size()) / std::reduce(law.begin(), law.end());
  // A slot that rounding leaves unfilled gives its remainder to a symbol that is possible.
  const auto likeliest = static_cast<uint32_t>(std::ranges::max_element(law) - law.begin());
  std::vector<uint32_t> light;
  std::vector<uint32_t> heavy;
  for (uint32_t i = 0; i < law.size(); ++i) {
    slots_[i] = {law[i] * scale, likeliest};
    (slots_[i].own < 1 ? light : heavy).push_back(i);
  }
  while (!light.empty() && !heavy.empty()) {
    Slot& slot = slots_[light.back()];
    light.pop_back();
    slot.other = heavy.back();
    slots_[slot.other].own -= 1 - slot.own;
    if (slots_[slot.other].own < 1) {
      light.push_back(slot.other);
      heavy.pop_back();
    }
  }
}

}  // namespace fewbits::gof
