#include "urns/kernels.hpp"

#include "random/vector_stream.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

void race(random::StreamBlock& streams, size_t rows, RaceBlock& block, const double* probabilities,
          const int64_t* copies, size_t types) {
  for (size_t first = 0; first < rows; first += word_lanes) {
    VectorStream stream(streams, first);
    auto latest = load<Reals>(block.latest + first);
    auto sum = load<Reals>(block.sum + first);
    for (size_t type = 0; type < types; ++type) {
      Reals clock{};
      for (int64_t copy = 0; copy < copies[type]; ++copy) clock += stream.exponential();
      const Reals time = clock / probabilities[type];
      latest = time > latest ? time : latest;
      sum += clock;
    }
    stream.save();
    store(block.latest + first, latest);
    store(block.sum + first, sum);
  }
}

void exponentials(random::StreamBlock& streams, double* draws, size_t count) {
  for (size_t first = 0; first < random::block_lanes; first += word_lanes) {
    VectorStream stream(streams, first);
    for (size_t i = first; i < count; i += random::block_lanes) {
      store(draws + i, stream.exponential());
    }
    stream.save();
  }
}

// The words are unsigned so that a lane in doubt may wrap. All bounds but the last, which is the
// total, are shifted up to compare with a product.
template <size_t Colours, bool Balanced, bool Removes>
class Urns {
 public:
  FEWBITS_INLINE Urns(const UrnBlock& block, size_t first, const UrnRule& rule)
      : doubt_(load<Words>(block.doubt + first)) {
    FEWBITS_UNROLL
    for (size_t j = 0; j < Colours; ++j) {
      bounds_[j] = load<Words>(block.bounds[j] + first) << shift_of(j);
      FEWBITS_UNROLL
      for (size_t i = 0; i < Colours; ++i) {
        changes_[i][j] = broadcast(rule.changes[i][j]) << shift_of(j);
      }
    }
  }

  FEWBITS_INLINE void save(UrnBlock& block, size_t first) const {
    FEWBITS_UNROLL
    for (size_t j = 0; j < Colours; ++j) store(block.bounds[j] + first, bounds_[j] >> shift_of(j));
    store(block.doubt + first, doubt_);
  }

  // The low halves of `bits` begin a uniform number, whose product with the total picks a ball.
  FEWBITS_INLINE void step(Words bits) {
    const Words total = bounds_[last];
    const Words product = multiply_unsigned(bits, total);
    Words within[last];
    FEWBITS_UNROLL
    for (size_t i = 0; i < last; ++i) {
      within[i] = is_less(product, bounds_[i]);
      doubt_ |= within[i] ^ is_less(product + total, bounds_[i]);
    }
    FEWBITS_UNROLL
    for (size_t j = 0; j < Colours; ++j) {
      bounds_[j] += changes_[last][j];
      if (Balanced && j == last) break;
      FEWBITS_UNROLL
      for (size_t i = 0; i < last; ++i) bounds_[j] += within[i] & changes_[i][j];
    }
    if constexpr (Removes) {
      doubt_ |= (total - 1) | bounds_[0] | ((bounds_[last] << pick_bits) - bounds_[last - 1]);
      FEWBITS_UNROLL
      for (size_t j = 1; j < last; ++j) doubt_ |= bounds_[j] - bounds_[j - 1];
    }
  }

 private:
  static constexpr size_t last = Colours - 1;

  FEWBITS_INLINE static int shift_of(size_t colour) { return colour == last ? 0 : pick_bits; }

  FEWBITS_INLINE static Words is_less(Words a, Words b) {
    return Words(SignedWords(a) < SignedWords(b));
  }

  Words doubt_;
  Words bounds_[Colours];
  Words changes_[Colours][Colours];
};

template <size_t Colours, bool Balanced, bool Removes>
void run_urns(random::StreamBlock& streams, size_t rows, UrnBlock& block, const UrnRule& rule,
              size_t steps) {
  for (size_t first = 0; first < rows; first += word_lanes) {
    VectorStream stream(streams, first);
    Urns<Colours, Balanced, Removes> urns(block, first, rule);
    for (size_t pair = 0; pair < steps / 2; ++pair) {
      const Words bits = stream.bits();
      urns.step(bits);
      urns.step(bits >> pick_bits);
    }
    if (steps % 2 != 0) urns.step(stream.bits());
    stream.save();
    urns.save(block, first);
  }
}

template <size_t Colours = 2>
void replace(random::StreamBlock& streams, size_t rows, UrnBlock& block, const UrnRule& rule,
             size_t steps) {
  if constexpr (Colours < most_vector_colours) {
    if (rule.colours > Colours) return replace<Colours + 1>(streams, rows, block, rule, steps);
  }
  // With more colours the special cases save too little of a step.
  constexpr bool few = Colours <= 3;
  constexpr decltype(UrnKernels::replace) variants[2][2]{
      {run_urns<Colours, false, !few>, run_urns<Colours, false, true>},
      {run_urns<Colours, few, !few>, run_urns<Colours, few, true>}};
  variants[rule.is_balanced][rule.removes](streams, rows, block, rule, steps);
}

}  // namespace

constinit const UrnKernels urn_kernels{race, exponentials, replace<>};

}  // namespace fewbits::FEWBITS_TIER
