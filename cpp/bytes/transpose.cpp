#include "bytes/transpose.hpp"

#include <utility>

#include "simd/lanes.hpp"

namespace fewbits {
namespace {

// The lanes of `a` and `b` in turn, from lane `First` on.
template <size_t First, class V, size_t... Lane>
V zip(V a, V b, std::index_sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * sizeof...(Lane))...);
}

// Each perfect shuffle rotates the bits of an element's place by one.
template <class T, size_t Side>
FEWBITS_INLINE void transpose_square(const View& target, const View& source) {
  using V = Vector<T, Side * sizeof(T)>;
  V rows[Side];
#pragma GCC unroll 16
  for (size_t i = 0; i < Side; ++i) rows[i] = load<V>(source.row(i));
  if constexpr (Side > 1) {
#pragma GCC unroll 4
    for (size_t turned = 1; turned < Side; turned *= 2) {
      V zipped[Side];
#pragma GCC unroll 8
      for (size_t i = 0; i < Side / 2; ++i) {
        zipped[2 * i] = zip<0>(rows[i], rows[i + Side / 2], std::make_index_sequence<Side>{});
        zipped[2 * i + 1] =
            zip<Side / 2>(rows[i], rows[i + Side / 2], std::make_index_sequence<Side>{});
      }
#pragma GCC unroll 16
      for (size_t i = 0; i < Side; ++i) rows[i] = zipped[i];
    }
  }
#pragma GCC unroll 16
  for (size_t i = 0; i < Side; ++i) store(target.row(i), rows[i]);
}

// By the largest squares that fit. The last ones overlap their neighbours.
template <class T, size_t Side = 16 / sizeof(T)>
void transpose_by_squares(View target, View source) {
  if constexpr (Side > 1) {
    if (smaller(source.rows, source.columns) < Side) {
      return transpose_by_squares<T, Side / 2>(target, source);
    }
  }
  target.bits = source.bits = 8 * sizeof(T);  // As a constant.
  // A band of source rows fills whole cache lines of the target.
  constexpr size_t band = cache_line / sizeof(T);
  for (size_t first = 0; first < source.rows; first += band) {
    for (size_t j = 0; j < source.columns; j += Side) {
      const size_t column = smaller(j, source.columns - Side);
      for (size_t i = first; i < smaller(first + band, source.rows); i += Side) {
        const size_t row = smaller(i, source.rows - Side);
        transpose_square<T, Side>(target.block(column, row, Side, Side),
                                  source.block(row, column, Side, Side));
      }
    }
  }
}

}  // namespace

void transpose_elements(const View& target, const View& source) {
  if (source.bits == 8) return transpose_by_squares<uint8_t>(target, source);
  if (source.bits == 16) return transpose_by_squares<uint16_t>(target, source);
  if (source.bits == 32) return transpose_by_squares<uint32_t>(target, source);
  transpose_by_squares<uint64_t>(target, source);
}

}  // namespace fewbits
