#include "gf2/bits.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "gf2/kernels.hpp"
#include "linalg/columns.hpp"

namespace fewbits {
namespace {

// Calls body(first, count) for bands of up to 64 rows, if the rows of bytes are shorter than a
// word and have nothing between them. A band is then converted as one long row.
template <class Body>
bool for_narrow_bands(const View& bytes, const Body& body) {
  if (bytes.is_empty() || bytes.columns >= word_bits ||
      bytes.stride != static_cast<ptrdiff_t>(bytes.columns)) {
    return false;
  }
  parallel_pieces(bytes.rows, word_bits, 4, body);
  return true;
}

// Returns the bits in which any number differs from both 0 and `one`.
template <class T, class Distance>
FEWBITS_INLINE T narrow_numbers(uint8_t* bytes, const uint8_t* numbers, Distance step, size_t count,
                                T one) {
  const int shift = std::countr_zero(one);
  T stray = 0;
  for (size_t j = 0; j < count; ++j) {
    const auto number = load<T>(numbers + static_cast<ptrdiff_t>(j) * step);
    const T bit = number >> shift & 1U;
    stray |= number ^ (one & static_cast<T>(-bit));
    bytes[j] = static_cast<uint8_t>(bit);
  }
  return stray;
}

// Fills a packed row from left to right.
class BitWriter {
 public:
  explicit BitWriter(uint64_t* words) : words_(words) {}

  // `bits` has none above the lowest `count`, which is 1 to 64.
  void append(uint64_t bits, size_t count) {
    pending_ |= bits << filled_;
    *words_ = pending_;
    filled_ += count;
    if (filled_ < word_bits) return;
    filled_ -= word_bits;
    pending_ = bits >> 1 >> (count - filled_ - 1);
    ++words_;
  }

  void finish() {
    if (filled_ > 0) *words_ = pending_;
  }

 private:
  uint64_t* words_;
  uint64_t pending_ = 0;
  size_t filled_ = 0;
};

// With a few of a's bits spread out, an integer product places a copy of b's row at each.
void kronecker_narrow(const View& target, const View& a, const View& b) {
  const size_t width = b.columns;
  const auto group =
      std::min<size_t>({8, std::bit_floor(word_bits / width), std::bit_ceil(a.columns)});
  std::array<uint64_t, 256> spread{};
  for (size_t bits = 1; bits < size_t{1} << group; ++bits) {
    spread[bits] = spread[bits & (bits - 1)] | uint64_t{1} << std::countr_zero(bits) * width;
  }
  for_rows(target, [=, spread = spread.data()](size_t i) {
    const uint64_t* left = a.words(i / b.rows);
    const uint64_t right = *b.words(i % b.rows);
    BitWriter writer(target.words(i));
    for (size_t j = 0; j < a.columns; j += group) {
      const uint64_t bits = left[j / word_bits] >> j % word_bits & low_bits(group);
      writer.append(spread[bits] * right, smaller(group, a.columns - j) * width);
    }
    writer.finish();
  });
}

Matrix row_of_ones(size_t columns) {
  Matrix row(1, columns, 1);
  for (size_t j = 0; j < columns; j += word_bits)
    row.words(0)[j / word_bits] = low_bits(columns - j);
  return row;
}

// Each row of the result is a row of `a`, stretched, AND a row of `b`, repeated.
void kronecker_by_masks(const View& target, const View& a, const View& b) {
  const Matrix stretched(a.rows, target.columns, 1);
  const Matrix repeated(b.rows, target.columns, 1);
  kronecker_narrow(stretched, a, row_of_ones(b.columns));
  kronecker_narrow(repeated, row_of_ones(a.columns), b);
  const size_t count = target.row_bytes() / 8;
  for_rows(target, [&](size_t i) {
    const uint64_t* mask = stretched.words(i / b.rows);
    std::transform(mask, mask + count, repeated.words(i % b.rows), target.words(i), std::bit_and{});
  });
}

void pick_columns(const View& target, const View& source, std::span<const size_t> chosen) {
  for_rows(target, [=](size_t i) {
    const uint64_t* row = source.words(i);
    for (size_t first = 0; first < chosen.size(); first += word_bits) {
      uint64_t word = 0;
      for (size_t j = smaller(chosen.size(), first + word_bits); j-- > first;) {
        word = word << 1 | read_bits(row, chosen[j], 1);
      }
      target.words(i)[first / word_bits] = word;
    }
  });
}

}  // namespace

bool pack_bits(const View& packed, const View& bytes) {
  std::atomic<bool> valid{true};
  const auto pack = bit_kernels().pack;
  const bool is_narrow = for_narrow_bands(bytes, [&](size_t first, size_t count) {
    const View band = packed.row_range(first, count);
    std::array<uint64_t, word_bits> flat;
    if (!pack(flat.data(), bytes.row(first), count * band.columns)) valid = false;
    for (size_t i = 0; i < count; ++i) {
      *band.words(i) = read_bits(flat.data(), i * band.columns, smaller(band.columns, word_bits));
    }
  });
  if (is_narrow) return valid;
  for_rows(bytes, [&](size_t i) {
    if (!pack(packed.words(i), bytes.row(i), bytes.columns)) valid = false;
  });
  return valid;
}

bool pack_numbers(const View& packed, const View& numbers, ptrdiff_t step, uint64_t one) {
  if (numbers.bits == 8 && step == 1) return pack_bits(packed, numbers);
  std::atomic<bool> valid{true};
  const auto pack = bit_kernels().pack;
  with_element_type(numbers.bits / 8, [&]<class T>(T) {
    for_rows(numbers, [&](size_t i) {
      constexpr std::integral_constant<ptrdiff_t, sizeof(T)> adjacent;
      std::array<uint8_t, 1024> bytes;
      for (size_t first = 0; first < numbers.columns; first += bytes.size()) {
        const size_t count = smaller(bytes.size(), numbers.columns - first);
        const auto narrow = [&](auto distance, auto unit) {
          return narrow_numbers(bytes.data(), numbers.row(i) + static_cast<ptrdiff_t>(first) * step,
                                distance, count, static_cast<T>(unit));
        };
        // Constants let the compiler shorten the loop for the usual arrays.
        const T stray = step != adjacent ? narrow(step, one)
                        : one == 1       ? narrow(adjacent, 1)
                                         : narrow(adjacent, one);
        if (stray != 0) valid = false;
        pack(packed.words(i) + first / word_bits, bytes.data(), count);
        if (count == bytes.size()) poll(static_cast<double>(count));
      }
    });
  });
  return valid;
}

void unpack_bits(const View& bytes, const View& packed) {
  const auto unpack = bit_kernels().unpack;
  const bool is_narrow = for_narrow_bands(bytes, [&](size_t first, size_t count) {
    const View band = packed.row_range(first, count);
    std::array<uint64_t, word_bits> flat;
    BitWriter writer(flat.data());
    for (size_t i = 0; i < count; ++i) {
      writer.append(*band.words(i) & low_bits(band.columns), band.columns);
    }
    writer.finish();
    unpack(bytes.row(first), flat.data(), count * band.columns);
  });
  if (is_narrow) return;
  for_rows(bytes, [&](size_t i) { unpack(bytes.row(i), packed.words(i), bytes.columns); });
}

void add_bits(const View& target, const View& source) {
  const size_t count = source.row_bytes() / 8;
  const size_t shift = target.skew;
  const bool spills = target.row_bytes() > source.row_bytes();
  for_rows(source, [=](size_t i) {
    uint64_t* to = target.words(i);
    const uint64_t* from = source.words(i);
    const auto carry = [=](size_t j) { return from[j] >> 1 >> (word_bits - 1 - shift); };
    to[0] ^= from[0] << shift;
    for (size_t j = 1; j < count; ++j) to[j] ^= from[j] << shift | carry(j - 1);
    if (spills) to[count] ^= carry(count - 1);
  });
}

void align_bits(const View& target, const View& source) {
  const size_t last = target.row_bytes() / 8 - 1;
  for_rows(target, [=](size_t i) {
    uint64_t* to = target.words(i);
    const uint64_t* from = source.words(i);
    for (size_t j = 0; j < last; ++j) {
      to[j] = from[j] >> source.skew | from[j + 1] << 1 << (word_bits - 1 - source.skew);
    }
    to[last] = read_bits(from + last, source.skew, (source.columns - 1) % word_bits + 1);
  });
}

void multiply_vector(uint8_t* bytes, const View& matrix, const View& vector) {
  const size_t count = matrix.row_bytes() / 8;
  if (count == 0) std::fill_n(bytes, matrix.rows, 0);
  for_rows(matrix, [=, words = vector.words(0)](size_t i) {
    const uint64_t* row = matrix.words(i);
    uint64_t shared = 0;
    for (size_t j = 0; j < count; ++j) shared ^= row[j] & words[j];
    bytes[i] = __builtin_parityll(shared);
  });
}

void kronecker(const View& target, const View& a, const View& b) {
  if (target.is_empty()) return;
  if (b.columns <= word_bits) {
    const bool repeats_rows = smaller(a.rows, b.rows) > 2 && a.columns > 8;
    return (repeats_rows ? kronecker_by_masks : kronecker_narrow)(target, a, b);
  }
  clear(target);
  const auto cycles = static_cast<double>(b.rows * target.row_bytes());
  parallel_pieces(a.rows, 1, cycles, [&](size_t i, size_t /*count*/) {
    for (size_t first = 0; first < a.columns; first += word_bits) {
      for (uint64_t ones = a.words(i)[first / word_bits]; ones != 0; ones &= ones - 1) {
        const size_t j = first + std::countr_zero(ones);
        add_bits(target.block(i * b.rows, j * b.columns, b.rows, b.columns), b);
        poll(static_cast<double>(b.rows * b.row_bytes()));
      }
    }
  });
}

void select_columns(const View& target, const View& source, std::span<const size_t> chosen) {
  // Picking takes a bit at a time, gathering a word, and transposing 64 rows at once.
  const bool is_increasing =
      std::ranges::adjacent_find(chosen, std::greater_equal{}) == chosen.end();
  if (is_increasing && chosen.size() > 2 * ceil_div(source.columns, word_bits)) {
    return gather_columns(target, source, column_set(chosen, source.columns));
  }
  if (smaller(source.rows, word_bits) * chosen.size() <=
      2 * (source.columns + chosen.size() + 256)) {
    return pick_columns(target, source, chosen);
  }
  // A band of rows at a time is transposed, and its columns are then rows to point at.
  constexpr size_t band = 512;
  const auto cycles = static_cast<double>(source.columns + chosen.size()) / 16;
  const size_t band_size = ceil_div(smaller(band, source.rows), word_bits) * 8;
  std::vector<ptrdiff_t> offsets(chosen.size());
  std::ranges::transform(chosen, offsets.begin(),
                         [&](size_t column) { return static_cast<ptrdiff_t>(column * band_size); });
  parallel_pieces(source.rows, band, cycles, [&](size_t first, size_t count) {
    const Buffer buffer(source.columns * band_size);
    transpose({buffer.data(), static_cast<ptrdiff_t>(band_size), source.columns, count, 1},
              source.row_range(first, count));
    transpose(target.row_range(first, count),
              {buffer.data(), 0, chosen.size(), count, 1, 0, offsets.data()});
  });
}

}  // namespace fewbits
