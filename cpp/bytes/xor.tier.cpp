#include "bytes/xor.hpp"
#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

template <size_t Count>
FEWBITS_INLINE void add_line(uint8_t* target, const uint8_t* const* sources, size_t offset) {
  FEWBITS_UNROLL
  for (size_t part = 0; part < cache_line / vector_size; ++part, offset += vector_size) {
    auto sum = load<Words>(target + offset);
    FEWBITS_UNROLL
    for (size_t i = 0; i < Count; ++i) sum ^= load<Words>(sources[i] + offset);
    store(target + offset, sum);
  }
}

template <size_t Count>
FEWBITS_INLINE void add_tail(uint8_t* target, const uint8_t* const* sources, size_t offset,
                             size_t size) {
  for (; offset < size; offset += vector_size) {
    Words sum = load_clipped(target, offset, size);
    for (size_t i = 0; i < Count; ++i) sum ^= load_clipped(sources[i], offset, size);
    store_clipped(target, offset, size, sum);
  }
}

template <size_t Width = bundle_size>
void add_bundle(uint8_t* target, const uint8_t* const* sources, size_t count, size_t size) {
  for (; count >= Width; count -= Width, sources += Width) {
    // Stores cannot alias this copy, so it stays in registers.
    const uint8_t* rows[Width];
    FEWBITS_UNROLL
    for (size_t i = 0; i < Width; ++i) rows[i] = sources[i];
    size_t offset = 0;
    for (; offset + cache_line <= size; offset += cache_line) add_line<Width>(target, rows, offset);
    add_tail<Width>(target, sources, offset, size);
  }
  if constexpr (Width > 1) add_bundle<Width / 2>(target, sources, count, size);
}

// Does one addition, and fetches for a later one.
FEWBITS_INLINE void add_one(Addition own, const uint8_t* later_target,
                            const uint8_t* later_source) {
  size_t offset = 0;
  for (; offset + cache_line <= own.size; offset += cache_line) {
    __builtin_prefetch(later_target + offset, 1);
    __builtin_prefetch(later_source + offset);
    add_line<1>(own.target, &own.source, offset);
  }
  if (offset == own.size) return;
  __builtin_prefetch(later_target + offset, 1);
  add_tail<1>(own.target, &own.source, offset, own.size);
}

void add_each(const Addition* additions, size_t count, size_t ahead) {
  for (size_t i = 0; i < count; ++i) {
    const Addition later = additions[smaller(i + ahead, count - 1)];
    add_one(additions[i], later.target, later.source);
  }
}

void add_rows(const Scatter& given, size_t first, const uint32_t* labels, size_t count,
              size_t ahead) {
  const Scatter scatter = given;
  const uint8_t* row = scatter.table + static_cast<ptrdiff_t>(first) * scatter.table_stride;
  const ptrdiff_t lead = static_cast<ptrdiff_t>(ahead) * scatter.table_stride;
  const auto in_line = [&](uint32_t label)
                           FEWBITS_LAMBDA { return scatter.sums + label * scatter.sums_stride; };
  for (size_t i = 0; i < smaller(ahead, count); ++i) __builtin_prefetch(in_line(labels[i]), 1);
  for (size_t i = 0; i < count; ++i, row += scatter.table_stride) {
    uint8_t* sum = labels[i] == scatter.last_label ? scatter.last_sum : in_line(labels[i]);
    add_one({sum, row, scatter.size}, in_line(labels[smaller(i + ahead, count - 1)]), row + lead);
  }
}

}  // namespace

constinit const XorKernels xor_kernels{add_bundle<>, add_each, add_rows};

}  // namespace fewbits::FEWBITS_TIER
