#include "field/broadcast.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "field/packing.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

// A row of this many bytes repays a call of its own, and a run of this many stays in the cache.
constexpr size_t long_row = 4096;
constexpr size_t long_run = size_t{128} << 10;

// NumPy's rule: an axis moves inwards if some operand would gain and none would lose.
bool is_faster(std::span<const Source> sources, size_t axis, size_t other) {
  bool gains = false;
  for (const Source& source : sources) {
    if (source.strides[axis] == 0 || source.strides[other] == 0) continue;
    if (std::abs(source.strides[axis]) >= std::abs(source.strides[other])) return false;
    gains = true;
  }
  return gains;
}

template <class T>
FEWBITS_INLINE void gather_row(uint8_t* target, const uint8_t* source, ptrdiff_t stride,
                               size_t count) {
  const auto at = [=](size_t i) { return load<T>(source + static_cast<ptrdiff_t>(i) * stride); };
  if (count < 8) {
    for (size_t i = 0; i < count; ++i) store(target + i * sizeof(T), at(i));
  } else if (stride == 0) {
    fill_elements(target, sizeof(T), count, at(0));
  } else if (stride == sizeof(T)) {
    std::memcpy(target, source, count * sizeof(T));
  } else if (stride == sizeof(uint64_t)) {
    // Elements stored as int64. Whole words narrow in vectors, but the last may not be all there.
    for (size_t i = 0; i + 1 < count; ++i)
      store(target + i * sizeof(T), static_cast<T>(load<uint64_t>(source + i * sizeof(uint64_t))));
    store(target + (count - 1) * sizeof(T), at(count - 1));
  } else if (stride == 2 * sizeof(T)) {
    // Two interleaved streams. A constant stride lets the compiler use vectors.
    for (size_t i = 0; i < count; ++i)
      store(target + i * sizeof(T), load<T>(source + 2 * i * sizeof(T)));
  } else {
    pack_elements<T>(target, count, at);
  }
}

}  // namespace

Broadcast::Broadcast(std::span<const ptrdiff_t> shape, std::span<Source> sources,
                     const ptrdiff_t* layout)
    : sources_(sources) {
  const size_t size = sources[0].element_size;
  std::array<size_t, max_axes> order;
  size_t long_axes = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    result_strides_[axis] = static_cast<ptrdiff_t>(size);
    if (shape[axis] == 1) continue;
    size_t place = long_axes++;
    for (; place > 0; --place) {
      const size_t other = order[place - 1];
      if (layout != nullptr ? layout[axis] > layout[other] : !is_faster(sources, axis, other)) {
        break;
      }
      order[place] = other;
    }
    order[place] = axis;
  }

  std::array<Strides, 2> merged;
  for (const size_t axis : std::span(order).first(long_axes)) {
    bool continues = axes_ > 0;
    for (size_t i = 0; i < sources.size(); ++i) {
      merged[i][axes_] = sources[i].strides[axis];
      continues = continues && merged[i][axes_] ==
                                   merged[i][axes_ - 1] * static_cast<ptrdiff_t>(shape_[axes_ - 1]);
    }
    if (!continues) shape_[axes_++] = 1;
    shape_[axes_ - 1] *= shape[axis];
    result_strides_[axis] = static_cast<ptrdiff_t>(count_ * size);
    count_ *= shape[axis];
  }
  // Gathering always walks two axes.
  for (size_t axis = 0; axis < std::max<size_t>(axes_, 2); ++axis) {
    if (axis >= axes_) shape_[axis] = 1;
    for (size_t i = 0; i < sources.size(); ++i) {
      sources[i].strides[axis] = axis < axes_ ? merged[i][axis] : 0;
    }
  }
}

bool Broadcast::is_contiguous(const Source& source, size_t axes) const {
  size_t stride = source.element_size;
  for (size_t axis = 0; axis < axes; stride *= shape_[axis++]) {
    if (source.strides[axis] != static_cast<ptrdiff_t>(stride)) return false;
  }
  return true;
}

Broadcast::Access Broadcast::access_to(const Source& source, size_t axes) const {
  if (!source.is_aligned) return Access::gathered;
  if (is_contiguous(source, axes)) return Access::contiguous;
  const bool repeats = std::ranges::all_of(std::span(source.strides).first(axes),
                                           [](ptrdiff_t stride) { return stride == 0; });
  return repeats && source.may_be_scalar ? Access::scalar : Access::gathered;
}

bool Broadcast::is_flat() const {
  return std::ranges::none_of(
      sources_, [&](const Source& source) { return access_to(source, axes_) == Access::gathered; });
}

bool Broadcast::is_safe_target(const uint8_t* out) const {
  const size_t size = sources_[0].element_size;
  return std::ranges::all_of(sources_, [&](const Source& source) {
    if (source.data == out && source.element_size == size && is_contiguous(source, axes_)) {
      return true;
    }
    const uint8_t* low = source.data;
    const uint8_t* high = low + source.element_size;
    for (size_t axis = 0; axis < axes_; ++axis) {
      const ptrdiff_t reach = source.strides[axis] * static_cast<ptrdiff_t>(shape_[axis] - 1);
      (reach < 0 ? low : high) += reach;
    }
    return std::less_equal()(high, out) || std::less_equal()(out + count_ * size, low);
  });
}

ptrdiff_t Broadcast::offset_of(const Source& source, size_t position) const {
  ptrdiff_t offset = 0;
  for (size_t axis = 0; position > 0; position /= shape_[axis++]) {
    offset += static_cast<ptrdiff_t>(position % shape_[axis]) * source.strides[axis];
  }
  return offset;
}

void Broadcast::gather(const Source& source, size_t first, size_t count, uint8_t* target) const {
  with_element_type(source.element_size, [&]<class T>(T) {
    const size_t width = shape_[0];
    const ptrdiff_t step = source.strides[0];
    const ptrdiff_t row_step = source.strides[1];
    const uint8_t* const data = source.data;
    uint8_t* next = target;
    for (size_t position = first, end = first + count; position < end;) {
      size_t column = position % width;
      ptrdiff_t row = offset_of(source, position - column);
      for (size_t rows = shape_[1] - position / width % shape_[1]; rows > 0 && position < end;
           --rows, row += row_step, column = 0) {
        const size_t length = smaller(width - column, end - position);
        gather_row<T>(next, data + row + static_cast<ptrdiff_t>(column) * step, step, length);
        next += length * sizeof(T);
        position += length;
      }
    }
  });
}

void Broadcast::run(uint8_t* out, bool in_pieces, double cycles, const Work& work) const {
  const size_t size = sources_[0].element_size;
  const bool by_rows = axes_ > 1 && shape_[0] * size >= long_row;
  std::array<Access, 2> accesses{};
  for (size_t i = 0; i < sources_.size(); ++i) {
    accesses[i] = access_to(sources_[i], by_rows ? 1 : axes_);
  }
  const auto run_piece = [&](size_t first, size_t count) {
    std::array<Piece, 2> copies;
    for (const size_t end = first + count; first < end; first += count) {
      count = by_rows ? smaller(end - first, shape_[0] - first % shape_[0]) : end - first;
      std::array<Operand, 2> operands{};
      for (size_t i = 0; i < sources_.size(); ++i) {
        const Source& source = sources_[i];
        if (accesses[i] == Access::gathered) {
          gather(source, first, count, copies[i].data());
          operands[i] = {copies[i].data()};
        } else {
          operands[i] = {source.data + offset_of(source, first), accesses[i] == Access::scalar};
        }
      }
      work(out + first * size, operands[0], operands[1], count);
    }
  };
  const bool gathers = accesses[0] == Access::gathered || accesses[1] == Access::gathered;
  const size_t piece = (gathers ? piece_size : long_run) / sources_.back().element_size;
  if (count_ <= piece || (!in_pieces && is_flat())) return run_piece(0, count_);
  parallel_pieces(count_, piece, gathers ? cycles + 1 : cycles, run_piece);
}

}  // namespace fewbits
