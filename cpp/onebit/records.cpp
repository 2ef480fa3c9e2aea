#include "onebit/records.hpp"

#include <algorithm>
#include <vector>

#include "runtime/buffer.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::onebit {
namespace {

// Sums over this many records are accurate in single precision.
constexpr size_t piece = 1024;
constexpr size_t most_tasks = 64;

}  // namespace

float moments(const Records& records, double* gram, double* variances) {
  const Kernels& kernels = onebit_kernels();
  const size_t width = records.format.rank + 1;
  const size_t size = (width + 2) * width;
  const size_t pieces = ceil_div(records.count, piece);
  const size_t tasks = smaller(pieces, most_tasks);
  std::vector<double> parts(tasks * size);
  std::vector<float> longest(tasks);
  const double cycles = records.cycles_each();
  parallel_for(tasks, threads_for(cycles * static_cast<double>(records.count)), [&](size_t task) {
    const Scratch work(kernels.work_bytes(records.format));
    for (size_t first = task * piece; first < records.count; first += tasks * piece) {
      const float length = kernels.add_moments(records.format, records.at(first),
                                               smaller(piece, records.count - first),
                                               &parts[task * size], work.data());
      longest[task] = std::max(longest[task], length);
      poll(cycles * piece);
    }
  });
  for (size_t task = 1; task < tasks; ++task) {
    for (size_t i = 0; i < size; ++i) parts[i] += parts[task * size + i];
  }
  for (size_t j = 0; j < width; ++j) {
    for (size_t i = j; i <= width; ++i) {
      gram[i * (width + 1) + j] = gram[j * (width + 1) + i] = parts[i * width + j];
    }
    variances[j] = parts[(width + 1) * width + j];
  }
  gram[width * (width + 2)] = static_cast<double>(records.count);
  return std::ranges::max(longest);
}

void transform(const Records& records, const float* map, Format to, float* results) {
  const Kernels& kernels = onebit_kernels();
  parallel_pieces(records.count, piece, records.cycles_each(), [&](size_t first, size_t count) {
    kernels.transform(records.format, records.at(first), count, map, to,
                      results + first * to.stride());
  });
}

}  // namespace fewbits::onebit
