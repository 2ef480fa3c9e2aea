#include "kernel_bandits/inner_products.hpp"

#include <utility>

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

using kernel_bandits::Points;

// Leaves the sum of the lanes of vectors[i] in lane i of vectors[0].
template <size_t Distance = 1, size_t... Lane>
FEWBITS_INLINE void fold(Reals (&vectors)[word_lanes], std::index_sequence<Lane...> lanes) {
  FEWBITS_UNROLL
  for (size_t i = 0; i < word_lanes; i += 2 * Distance) {
    const Reals a = vectors[i];
    const Reals b = vectors[i + Distance];
    vectors[i] =
        __builtin_shufflevector(a, b, (Lane + (Lane / Distance % 2) * (word_lanes - Distance))...) +
        __builtin_shufflevector(
            a, b, (Lane + Distance + (Lane / Distance % 2) * (word_lanes - Distance))...);
  }
  if constexpr (2 * Distance < word_lanes) fold<2 * Distance>(vectors, lanes);
}

// The vector from `first` on, with zeros past the first `size` values.
FEWBITS_INLINE Reals clipped(const double* values, size_t first, size_t size) {
  return load_clipped<Reals>(reinterpret_cast<const uint8_t*>(values), first * sizeof(double),
                             size * sizeof(double));
}

// Writes the product of `point` with each of `many`. If Checks, it returns sums of their squared
// coordinates, in which each is counted at least once.
template <bool Checks, bool IsShort>
Reals products_with(const double* point, Points many, size_t width, double* out) {
  const size_t whole = IsShort ? 0 : (width - 1) / word_lanes * word_lanes;
  // Its zeros cancel whatever is read past the end of each of `many`.
  const Reals last = clipped(point, whole, width);
  Reals squares[word_lanes] = {};
  const auto block = [&](const auto& row, const auto& end_of) FEWBITS_LAMBDA {
    Reals sums[word_lanes];
    FEWBITS_UNROLL
    for (size_t i = 0; i < word_lanes; ++i) {
      const Reals values = end_of(row(i));
      sums[i] = values * last;
      if constexpr (Checks) squares[i] += values * values;
    }
    for (size_t k = 0; k < whole; k += word_lanes) {
      const auto part = load<Reals>(point + k);
      FEWBITS_UNROLL
      for (size_t i = 0; i < word_lanes; ++i) {
        const auto values = load<Reals>(row(i) + k);
        sums[i] += values * part;
        if constexpr (Checks) squares[i] += values * values;
      }
    }
    fold(sums, std::make_index_sequence<word_lanes>{});
    return sums[0] + 0.0;  // Which turns -0 into 0.
  };
  const double* start = many.coordinates;
  size_t rest = many.count;
  const auto finish = [&](Reals products, size_t count) FEWBITS_LAMBDA {
    if (many.step == 1 && count == word_lanes) {
      store(out, products);
    } else {
      FEWBITS_UNROLL
      for (size_t i = 0; i < word_lanes; ++i) {
        if (i < count) out[i * many.step] = products[i];
      }
    }
    out += count * many.step;
    start += count * width;
  };
  for (; rest >= 2 * word_lanes; rest -= word_lanes) {
    finish(block([&](size_t i) FEWBITS_LAMBDA { return start + i * width; },
                 [&](const double* row) FEWBITS_LAMBDA { return load<Reals>(row + whole); }),
           word_lanes);
  }
  for (; rest > 0; rest -= smaller(rest, word_lanes)) {
    finish(block([&](size_t i) FEWBITS_LAMBDA { return start + smaller(i, rest - 1) * width; },
                 [&](const double* row) FEWBITS_LAMBDA {
                   return clipped(row, whole, static_cast<size_t>(start + rest * width - row));
                 }),
           smaller(rest, word_lanes));
  }
  fold(squares, std::make_index_sequence<word_lanes>{});
  return squares[0];
}

template <bool IsShort>
Reals products_of(Points many, Points few, size_t width, double* out) {
  Reals squares{};
  for (size_t k = 0; k < few.count * width; k += word_lanes) {
    const Reals values = clipped(few.coordinates, k, few.count * width);
    squares += values * values;
  }
  // A piece stays in the cache while all of `few` pass.
  const size_t piece = round_up(ceil_div(size_t{8192}, width + few.count), 2 * word_lanes);
  for (size_t first = 0; first < many.count; first += piece) {
    const Points some{many.coordinates + first * width, smaller(piece, many.count - first),
                      many.step};
    double* target = out + first * many.step;
    squares += products_with<true, IsShort>(few.coordinates, some, width, target);
    for (size_t j = 1; j < few.count; ++j) {
      products_with<false, IsShort>(few.coordinates + j * width, some, width,
                                    target + j * few.step);
    }
  }
  return squares;
}

bool checked(Points many, Points few, size_t width, double limit, double* out) {
  const Reals squares = width <= word_lanes ? products_of<true>(many, few, width, out)
                                            : products_of<false>(many, few, width, out);
  double total = 0;
  for (size_t lane = 0; lane < word_lanes; ++lane) total += squares[lane];
  return total < limit * limit;
}

}  // namespace

constinit const InnerProductKernels inner_product_kernels{checked};

}  // namespace fewbits::FEWBITS_TIER
