#include "kernel_bandits/panels.hpp"

#include "simd/logarithms.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

using kernel_bandits::Family;
using kernel_bandits::negligible_decay;
using kernel_bandits::Profile;
using kernel_bandits::Row;
using kernel_bandits::triangle_offset;

constexpr size_t parts = kernel_bandits::panel_width / word_lanes;
// The rows that share one reading of a panel, which may be too long for the first cache.
constexpr size_t together = 6;

FEWBITS_INLINE Reals part_of(const Row& row, size_t part) {
  return load<Reals>(row.lanes + part * word_lanes);
}

FEWBITS_INLINE void set_part(Row& row, size_t part, Reals value) {
  store(row.lanes + part * word_lanes, value);
}

// Calls finish(part, sums) for each part of the lanes, where sums[i] is that part of the sum over
// j < depth of weights[i][j] * panel[j].
template <size_t Count, class Finish>
FEWBITS_INLINE void accumulate(const Row* panel, size_t depth,
                               const double* const (&weights)[Count], const Finish& finish) {
  // Up to twelve vectors of sums fit in the registers.
  constexpr size_t width = smaller(parts, Count == together ? 2 : 8 / Count);
  for (size_t start = 0; start < parts; start += width) {
    Reals sums[width][Count] = {};
    for (size_t j = 0; j < depth; ++j) {
      FEWBITS_UNROLL
      for (size_t i = 0; i < Count; ++i) {
        FEWBITS_UNROLL
        for (size_t part = 0; part < width; ++part) {
          sums[part][i] += part_of(panel[j], start + part) * weights[i][j];
        }
      }
    }
    FEWBITS_UNROLL
    for (size_t part = 0; part < width; ++part) finish(start + part, sums[part]);
  }
}

template <size_t Count>
FEWBITS_INLINE void combine_rows(const Row* panel, size_t depth, const double* weights,
                                 size_t stride, Row* out) {
  const double* rows[Count];
  FEWBITS_UNROLL
  for (size_t i = 0; i < Count; ++i) rows[i] = weights + i * stride;
  accumulate(panel, depth, rows, [&](size_t part, const Reals* sums) FEWBITS_LAMBDA {
    FEWBITS_UNROLL
    for (size_t i = 0; i < Count; ++i) set_part(out[i], part, sums[i]);
  });
}

void combine(const Row* panel, size_t depth, const double* weights, size_t stride, size_t count,
             Row* out) {
  size_t i = 0;
  for (; i + together <= count; i += together) {
    combine_rows<together>(panel, depth, weights + i * stride, stride, out + i);
  }
  for (; i + 2 <= count; i += 2)
    combine_rows<2>(panel, depth, weights + i * stride, stride, out + i);
  if (i < count) combine_rows<1>(panel, depth, weights + i * stride, stride, out + i);
}

template <size_t Count>
FEWBITS_INLINE void substitute_rows(Row* panel, const double* triangle, size_t first,
                                    Row& variance) {
  const double* rows[Count];
  double inverses[Count];
  FEWBITS_UNROLL
  for (size_t i = 0; i < Count; ++i) {
    rows[i] = triangle + triangle_offset(first + i);
    const double pivot = rows[i][first + i];
    inverses[i] = pivot > 0 ? 1 / pivot : 0;
  }
  accumulate(panel, first, rows, [&](size_t part, Reals* sums) FEWBITS_LAMBDA {
    FEWBITS_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      const Reals solved = (part_of(panel[first + i], part) - sums[i]) * inverses[i];
      set_part(panel[first + i], part, solved);
      set_part(variance, part, part_of(variance, part) - solved * solved);
      FEWBITS_UNROLL
      for (size_t later = i + 1; later < Count; ++later) {
        sums[later] += solved * rows[later][first + i];
      }
    }
  });
}

void substitute(Row* panel, const double* triangle, size_t first, size_t last, Row& variance) {
  for (; first + together <= last; first += together) {
    substitute_rows<together>(panel, triangle, first, variance);
  }
  for (; first + 2 <= last; first += 2) substitute_rows<2>(panel, triangle, first, variance);
  if (first < last) substitute_rows<1>(panel, triangle, first, variance);
}

template <size_t Count>
FEWBITS_INLINE void multiply_rows(Row* panel, const double* triangle, size_t zeros, size_t first) {
  const double* rows[Count];
  FEWBITS_UNROLL
  for (size_t i = 0; i < Count; ++i) rows[i] = triangle + triangle_offset(first + i) + zeros;
  const size_t depth = first - zeros;
  accumulate(panel + zeros, depth, rows, [&](size_t part, Reals* sums) FEWBITS_LAMBDA {
    FEWBITS_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      const Reals value = part_of(panel[first + i], part);
      FEWBITS_UNROLL
      for (size_t later = i; later < Count; ++later) sums[later] += value * rows[later][depth + i];
      set_part(panel[first + i], part, sums[i]);
    }
  });
}

void multiply(Row* panel, const double* triangle, size_t first, size_t last) {
  for (; first + together <= last; last -= together) {
    multiply_rows<together>(panel, triangle, first, last - together);
  }
  for (; first < last; --last) multiply_rows<1>(panel, triangle, first, last - 1);
}

void squared_distances(const Row* panel, size_t depth, const double* point, Row& out) {
  Reals sums[parts] = {};
  for (size_t j = 0; j < depth; ++j) {
    FEWBITS_UNROLL
    for (size_t part = 0; part < parts; ++part) {
      const Reals difference = part_of(panel[j], part) - point[j];
      sums[part] += difference * difference;
    }
  }
  FEWBITS_UNROLL
  for (size_t part = 0; part < parts; ++part) set_part(out, part, sums[part]);
}

// The number factor * exp(-x), for x >= 0.
struct Term {
  Reals x;
  Reals factor = Reals{} + 1;
};

FEWBITS_INLINE void evaluate(const Term (&terms)[parts], Row& out) {
  Reals exponents[parts];
  FEWBITS_UNROLL
  for (size_t part = 0; part < parts; ++part) exponents[part] = terms[part].x;
  Decay decays[parts];
  decay(exponents, decays);
  FEWBITS_UNROLL
  for (size_t part = 0; part < parts; ++part) {
    set_part(
        out, part,
        terms[part].factor * (exponents[part] < negligible_decay ? decays[part].left : Reals{}));
  }
}

FEWBITS_INLINE Reals root(Reals x) {
  FEWBITS_UNROLL
  for (size_t lane = 0; lane < word_lanes; ++lane) x[lane] = __builtin_sqrt(x[lane]);
  return x;
}

// A squared distance's leading bits name its piece, and the rest are its place there.
FEWBITS_INLINE Reals decay_of(const Profile& profile, Reals square) {
  constexpr int place_bits = 52 - Profile::octave_bits;
  const Words last = Words{} + ((profile.pieces << place_bits) - 1);
  Words offset = Words(square) - broadcast(profile.start);
  offset = offset < last ? offset : last;
  const Reals place = Reals(offset << (64 - place_bits) >> 12 | broadcast(2.0)) - 3;
  const Words first_term = (offset >> place_bits) * Profile::terms;
  Reals sums[2] = {};
  FEWBITS_UNROLL
  for (size_t power = Profile::terms; power-- > 0;) {
    Reals coefficient{};
    FEWBITS_UNROLL
    for (size_t lane = 0; lane < word_lanes; ++lane) {
      coefficient[lane] = profile.coefficients[first_term[lane] + power];
    }
    sums[power % 2] = sums[power % 2] * (place * place) + coefficient;
  }
  const Reals decay = sums[0] + sums[1] * place;
  return ((square >= profile.start) & (decay > 0)) ? decay : Reals{};
}

template <class Shape>
FEWBITS_INLINE void radial(const Row* panels, size_t dimension, size_t count, const double* point,
                           Row* out, const Shape& shape) {
  for (size_t i = 0; i < count; ++i) {
    squared_distances(panels + i * dimension, dimension, point, out[i]);
    Term terms[parts];
    FEWBITS_UNROLL
    for (size_t part = 0; part < parts; ++part) terms[part] = shape(part_of(out[i], part));
    evaluate(terms, out[i]);
  }
}

void covariances(Family family, const Profile& profile, const Row* panels, size_t dimension,
                 size_t count, const double* point, Row* out) {
  const auto apply = [&](const auto& shape)
                         FEWBITS_LAMBDA { radial(panels, dimension, count, point, out, shape); };
  if (family == Family::squared_exponential) {
    apply([](Reals square) FEWBITS_LAMBDA { return Term{square * 0.5}; });
  } else if (family == Family::matern1) {
    apply([](Reals square) FEWBITS_LAMBDA { return Term{root(square)}; });
  } else if (family == Family::matern3) {
    apply([](Reals square) FEWBITS_LAMBDA {
      const Reals r = root(square * 3);
      return Term{r, 1 + r};
    });
  } else if (family == Family::matern5) {
    apply([](Reals square) FEWBITS_LAMBDA {
      const Reals r = root(square * 5);
      return Term{r, 1 + r + square * (5.0 / 3)};
    });
  } else if (family == Family::matern) {
    apply([&](Reals square) FEWBITS_LAMBDA { return Term{decay_of(profile, square)}; });
  } else {
    for (size_t i = 0; i < count; ++i) {
      combine_rows<1>(panels + i * dimension, dimension, point, 0, out + i);
    }
  }
}

void subtract_scaled(Row* target, const Row* source, size_t count, double factor) {
  for (size_t i = 0; i < count; ++i) {
    FEWBITS_UNROLL
    for (size_t part = 0; part < parts; ++part) {
      set_part(target[i], part, part_of(target[i], part) - part_of(source[i], part) * factor);
    }
  }
}

}  // namespace

constinit const PanelKernels panel_kernels{combine,           substitute,  multiply,
                                           squared_distances, covariances, subtract_scaled};

}  // namespace fewbits::FEWBITS_TIER
