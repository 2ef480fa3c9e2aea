#include "pir/kernels.hpp"
#include "simd/logarithms.hpp"

namespace fewbits::pir::FEWBITS_TIER {
namespace {

using namespace fewbits::FEWBITS_TIER;

constexpr size_t node_vectors = pir::node_lanes / word_lanes;

FEWBITS_INLINE Reals get(const AtNodes& values, size_t part) {
  return load<Reals>(values.lane + part * word_lanes);
}

FEWBITS_INLINE void put(AtNodes& values, size_t part, Reals value) {
  store(values.lane + part * word_lanes, value);
}

void write_factors(Factor* factors, const double* excess, size_t count, const AtNodes& times,
                   const AtNodes& light_below) {
  for (size_t part = 0; part < node_vectors; ++part) {
    const Reals time = get(times, part);
    const Reals bound = get(light_below, part);
    for (size_t i = 0; i < count; ++i) {
      const Reals exponent = time * excess[i];
      Decay decays[1];
      decay({exponent < 700 ? exponent : Reals{} + 700}, decays);
      const auto [left, lost] = decays[0];
      const auto is_light = excess[i] < bound;
      put(factors[i].unmarked, part, is_light ? Reals{} + 1 : left);
      put(factors[i].marked, part, is_light ? lost / left : lost);
    }
  }
}

void absorb(AtNodes* polynomial, size_t terms, const Factor* factors, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    Reals unmarked[node_vectors];
    Reals marked[node_vectors];
    Reals lower[node_vectors]{};
    FEWBITS_UNROLL
    for (size_t part = 0; part < node_vectors; ++part) {
      unmarked[part] = get(factors[i].unmarked, part);
      marked[part] = get(factors[i].marked, part);
    }
    for (size_t power = 0; power < terms; ++power) {
      FEWBITS_UNROLL
      for (size_t part = 0; part < node_vectors; ++part) {
        const Reals own = get(polynomial[power], part);
        put(polynomial[power], part, own * unmarked[part] + lower[part] * marked[part]);
        lower[part] = own;
      }
    }
  }
}

void add_scaled(AtNodes* sum, const AtNodes* polynomial, size_t terms, const AtNodes& scale) {
  for (size_t part = 0; part < node_vectors; ++part) {
    const Reals factor = get(scale, part);
    for (size_t power = 0; power < terms; ++power) {
      put(sum[power], part, get(sum[power], part) + factor * get(polynomial[power], part));
    }
  }
}

}  // namespace

constinit const PolynomialKernels mark_kernels{write_factors, absorb, add_scaled};

}  // namespace fewbits::pir::FEWBITS_TIER
