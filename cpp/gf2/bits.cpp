#include "gf2/bits.hpp"

#include <algorithm>
#include <functional>

#include "gf2/kernels.hpp"
#include "linalg/columns.hpp"

namespace fewbits {

bool pack_bits(const View& packed, const View& bytes) {
  std::atomic<bool> valid{true};
  const auto pack = bit_kernels().pack;
  for_rows(bytes, [&](size_t i) {
    if (!pack(packed.words(i), bytes.row(i), bytes.columns)) valid = false;
  });
  return valid;
}

void unpack_bits(const View& bytes, const View& packed) {
  const auto unpack = bit_kernels().unpack;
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

void select_columns(const View& target, const View& source, std::span<const size_t> chosen) {
  if (std::ranges::adjacent_find(chosen, std::greater_equal{}) == chosen.end()) {
    return gather_columns(target, source, column_set(chosen, source.columns));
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
