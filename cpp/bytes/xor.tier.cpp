#include "bytes/xor.hpp"
#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

void copy(uint8_t* target, const uint8_t* source, size_t size) {
  size_t offset = 0;
  FEWBITS_UNROLL_TWICE
  for (; offset + vector_size <= size; offset += vector_size) {
    store(target + offset, load<Words>(source + offset));
  }
  store_clipped(target, offset, size, load_clipped(source, offset, size));
}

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

// Calls body.template operator()<Piece>() with the largest power of two, up to a cache line, that
// `size` reaches.
template <size_t Piece = cache_line, class Body>
FEWBITS_INLINE void with_piece(size_t size, const Body& body) {
  if (size >= Piece) return body.template operator()<Piece>();
  if constexpr (Piece > 1) with_piece<Piece / 2>(size, body);
}

template <size_t Size>
struct Piece {
  using Part = Vector<uint8_t, smaller(Size, vector_size)>;
  static constexpr size_t count = Size / sizeof(Part);
  Part parts[count];

  FEWBITS_INLINE Piece(const Addition& addition, size_t offset) {
    FEWBITS_UNROLL
    for (size_t i = 0; i < count; ++i, offset += sizeof(Part)) {
      parts[i] = load<Part>(addition.target + offset) ^ load<Part>(addition.source + offset);
    }
  }

  FEWBITS_INLINE void put(uint8_t* target) const {
    FEWBITS_UNROLL
    for (size_t i = 0; i < count; ++i) store(target + i * sizeof(Part), parts[i]);
  }
};

// Does one addition of at least `Size` bytes, and fetches for a later one. The last piece may
// overlap the one before, so it is read first. An aligned target of one piece lies in one line.
template <size_t Size, bool IsAligned = false>
FEWBITS_INLINE void add_one(Addition own, const uint8_t* later_target,
                            const uint8_t* later_source) {
  const size_t last = own.size - Size;
  const Piece<Size> end(own, last);
  for (size_t offset = 0; offset < last; offset += Size) {
    __builtin_prefetch(later_target + offset, 1);
    __builtin_prefetch(later_source + offset);
    Piece<Size>(own, offset).put(own.target + offset);
  }
  if constexpr (!IsAligned) {
    __builtin_prefetch(later_target + last, 1);
    __builtin_prefetch(later_source + last);
  }
  __builtin_prefetch(later_target + own.size - 1, 1);
  __builtin_prefetch(later_source + own.size - 1);
  end.put(own.target + last);
}

void add_each(const Addition* additions, size_t count, size_t ahead) {
  for (size_t i = 0; i < count; ++i) {
    const Addition later = additions[smaller(i + ahead, count - 1)];
    with_piece(additions[i].size, [&]<size_t Size>() FEWBITS_LAMBDA {
      add_one<Size>(additions[i], later.target, later.source);
    });
  }
}

// Rows and sums are of one piece if `IsWhole`.
template <size_t Size, bool IsWhole>
[[gnu::noinline]] void add_rows_by(const Scatter& given, size_t first, const StreamLabels& labels,
                                   size_t count, size_t ahead) {
  const Scatter scatter = given;
  const size_t size = IsWhole ? Size : scatter.size;
  const size_t sums_stride = IsWhole ? Size : scatter.sums_stride;
  const ptrdiff_t gap = static_cast<ptrdiff_t>(scatter.gap) * scatter.table_stride;
  const ptrdiff_t lead = static_cast<ptrdiff_t>(ahead) * scatter.table_stride;
  const uint8_t* row = scatter.table + static_cast<ptrdiff_t>(first) * scatter.table_stride;
  for (size_t i = 0; i < count; ++i, row += scatter.table_stride) {
    FEWBITS_UNROLL
    for (size_t stream = 0; stream < table_streams; ++stream) {
      const uint32_t label = labels[stream][i];
      uint8_t* sum = scatter.sums + label * sums_stride;
      if (label == scatter.last_label) [[unlikely]]
        sum = given.last_sum;
      const uint8_t* source = row + static_cast<ptrdiff_t>(stream) * gap;
      add_one<Size, IsWhole>({sum, source, size},
                             scatter.sums + labels[stream][i + ahead] * sums_stride, source + lead);
    }
  }
}

void add_rows(const Scatter& scatter, size_t first, const StreamLabels& labels, size_t count,
              size_t ahead) {
  with_piece(scatter.size, [&]<size_t Size>() FEWBITS_LAMBDA {
    if (scatter.sums_stride == Size)
      return add_rows_by<Size, true>(scatter, first, labels, count, ahead);
    add_rows_by<Size, false>(scatter, first, labels, count, ahead);
  });
}

}  // namespace

constinit const XorKernels xor_kernels{copy, add_bundle<>, add_each, add_rows};

}  // namespace fewbits::FEWBITS_TIER
