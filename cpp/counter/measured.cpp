#include "counter/measured.hpp"

#include "privacy/gaussian.hpp"
#include "privacy/scaling.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::counter {
namespace {

// A sum of products of entries and 128-bit values, kept for each half of the values.
class WideSum {
 public:
  void add(int64_t entry, int128_t value) {
    high_ += int128_t{entry} * static_cast<int64_t>(value >> word_bits);
    low_ += int128_t{entry} * static_cast<uint64_t>(value);
  }

  [[nodiscard]] int128_t rounded() const {
    return (high_ << (word_bits - entry_bits)) + (((low_ >> (entry_bits - 1)) + 1) >> 1);
  }

 private:
  int128_t high_ = 0;
  int128_t low_ = 0;
};

// Calls visit(entry, i, j) for each entry of the row and each coordinate i, where j is that
// coordinate's place in the entry's column of a table with `size` coordinates to a column.
template <class T, class Visit>
void for_products(const SparseRows<T>& matrix, size_t row, size_t size, const Visit& visit) {
  for (int64_t at = matrix.starts[row]; at < matrix.starts[row + 1]; ++at) {
    const size_t first = static_cast<size_t>(matrix.columns[at]) * size;
    for (size_t i = 0; i < size; ++i) visit(matrix.entries[at], i, first + i);
  }
  poll(4 * static_cast<double>(size) *
       static_cast<double>(matrix.starts[row + 1] - matrix.starts[row] + 1));
}

}  // namespace

void advance(const Measured& strategy, const Steps& steps, random::SecureBits& bits,
             uint64_t* state) {
  const size_t size = steps.size;
  const privacy::Scale scaled(strategy.scale);
  uint64_t* const measurements = state + 2 * strategy.horizon * size;
  std::vector<WideSum> sums;
  std::vector<int64_t> draws(size);

  for (size_t done = 0; done < steps.count; ++done) {
    const size_t step = steps.first + done;
    for (size_t i = 0; i < size; ++i) {
      store(state + 2 * (step * size + i), scaled(steps.values[done * size + i]));
    }

    const auto last = static_cast<size_t>(strategy.ready[step]);
    for (auto row = static_cast<size_t>(step > 0 ? strategy.ready[step - 1] : 0); row < last;
         ++row) {
      sums.assign(size, {});
      for_products(strategy.strategy, row, size, [&](int64_t entry, size_t i, size_t j) {
        sums[i].add(entry, load<int128_t>(state + 2 * j));
      });
      privacy::draw_gaussian(bits, draws);
      for (size_t i = 0; i < size; ++i) {
        store(measurements + row * size + i,
              privacy::to_real(sums[i].rounded() + draws[i]) / strategy.scale);
      }
    }

    double* const totals = steps.totals + done * size;
    std::fill_n(totals, size, 0.0);
    for_products(strategy.decoder, step, size, [&](double entry, size_t i, size_t j) {
      totals[i] += entry * load<double>(measurements + j);
    });
  }
}

}  // namespace fewbits::counter
