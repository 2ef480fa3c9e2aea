// Observed entries of a tensor. The indices of all modes are numbered in one sequence, as
// coordinates, and each entry is a row of one coordinate per mode.
#pragma once

#include <algorithm>
#include <span>
#include <type_traits>

#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::tensor {

// A product of this many mantissas is still a normal number.
inline constexpr size_t max_modes = 1000;

struct Entries {
  const uint32_t* coordinates = nullptr;
  size_t rows = 0;
  size_t modes = 0;
  size_t size = 0;  // The number of coordinates.

  [[nodiscard]] std::span<const uint32_t> row(size_t i) const {
    return {coordinates + i * modes, modes};
  }
};

// An array for random access: unlike a vector, a large one gets huge pages.
template <class T>
class Table : public std::span<T> {
 public:
  explicit Table(size_t count = 0, const T& value = T{}) : buffer_(count * sizeof(T)) {
    std::span<T>::operator=({reinterpret_cast<T*>(buffer_.data()), count});
    std::uninitialized_fill(this->begin(), this->end(), value);
  }

 private:
  Buffer buffer_;
};

// Calls body(modes), as a constant for the usual counts.
template <class Body>
FEWBITS_INLINE void with_modes(size_t modes, const Body& body) {
  if (modes == 2) return body(std::integral_constant<size_t, 2>{});
  if (modes == 3) return body(std::integral_constant<size_t, 3>{});
  if (modes == 4) return body(std::integral_constant<size_t, 4>{});
  body(modes);
}

// Calls body(i, row i) for all rows in order, and polls. The items of `table` and `others` that
// the next rows index are fetched ahead.
template <class T, class Body, class... Others>
void for_each_row(const Entries& entries, const T* table, const Body& body,
                  const Others*... others) {
  constexpr size_t piece = 4096;
  constexpr size_t ahead = 12;
  const bool is_large = entries.size * sizeof(T) > size_t{1} << 19;
  with_modes(entries.modes, [&](auto modes) {
    const uint32_t* coordinates = entries.coordinates;
    const size_t fetch_end = is_large && entries.rows > ahead ? entries.rows - ahead : 0;
    for (size_t first = 0; first < entries.rows; first += piece) {
      const size_t end = smaller(entries.rows, first + piece);
      for (size_t i = first; i < end; ++i) {
        const uint32_t* row = coordinates + i * modes;
        if (i < fetch_end) {
          for (const uint32_t j : std::span(row + ahead * modes, modes)) {
            __builtin_prefetch(table + j);
            (__builtin_prefetch(others + j), ...);
          }
        }
        body(i, std::span<const uint32_t>(row, modes));
      }
      poll(8.0 * static_cast<double>((end - first) * modes));
    }
  });
}

}  // namespace fewbits::tensor
