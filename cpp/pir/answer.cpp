#include "pir/answer.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "bytes/xor.hpp"
#include "runtime/parallel.hpp"

namespace fewbits::pir {
namespace {

constexpr size_t least_bundled_length = 4096;
// Every thread reads the whole query, which only messages of this length repay.
constexpr size_t least_shared_length = 256;
constexpr size_t least_thread_columns = 4096;
constexpr size_t prefetched_bytes = 1024;

void add_long(uint8_t* target, std::span<const Message> sources) {
  const XorKernels& kernels = xor_kernels();
  for (size_t done = 0;;) {
    const uint8_t* unfinished[bundle_size];
    size_t count = 0;
    size_t size = bytes_between_polls;
    for (const Message source : sources) {
      if (source.size() <= done) continue;
      unfinished[count++] = source.data() + done;
      size = smaller(size, source.size() - done);
    }
    if (count == 0) return;
    kernels.add_bundle(target + done, unfinished, count, size);
    poll(static_cast<double>(count * size));
    done += size;
  }
}

void clear(View out) {
  if (out.stride == static_cast<ptrdiff_t>(out.columns)) {
    out.columns *= std::exchange(out.rows, 1);
  }
  for (size_t row = 0; row < out.rows; ++row) {
    for (size_t done = 0; done < out.columns; done += bytes_between_polls) {
      const size_t size = smaller(bytes_between_polls, out.columns - done);
      std::fill_n(out.row(row) + done, size, 0);
      poll(static_cast<double>(size));
    }
  }
}

// Short messages are read in order, since fetching them part by part would wait on memory.
void add_one_by_one(const Messages& messages, const Partition& partition, size_t first_part,
                    const View& out, size_t start = 0) {
  const XorKernels& kernels = xor_kernels();
  const size_t ahead = ceil_div(prefetched_bytes, std::max(messages.longest, cache_line));
  Addition additions[Partition::batch];
  partition.scan(
      [&](size_t first, std::span<const uint32_t> labels) {
        const Messages own = messages;
        const View sums = out;
        size_t count = 0;
        for (size_t i = 0; i < labels.size(); ++i) {
          const size_t row = labels[i] - first_part;
          const Message message = own[first + i];
          additions[count] = {sums.row(smaller(row, sums.rows - 1)), message.data(),
                              message.size()};
          count += static_cast<size_t>(row < sums.rows);
        }
        kernels.add_each(additions, count, ahead);
        poll(static_cast<double>(count * own.longest) / 8);
      },
      start);
}

// All parts of a table of short messages. The sums, which are visited at random, are made a little
// way into `out`, where each touches the fewest cache lines, and then moved back.
void add_table(const Messages& messages, const Partition& partition, const View& out) {
  static_assert(rows_per_batch == Partition::batch);
  const size_t size = out.columns;
  const size_t shift = -reinterpret_cast<uintptr_t>(out.data) % smaller(cache_line, size & -size);
  const auto last = static_cast<uint32_t>(out.rows - 1);
  uint8_t last_sum[least_bundled_length];
  std::fill_n(last_sum, size, 0);
  // Streams a large power of two apart would evict each other. The rows left over come last.
  const size_t gap = (messages.count - messages.count / 1021) / (8 * table_streams) * 8;
  const Scatter scatter{
      messages.table, messages.stride, messages.longest, gap, out.data + shift, size,
      last,           last_sum};
  const size_t ahead = ceil_div(most_rows_ahead * cache_line, std::max(size, cache_line));
  StreamLabels labels{};
  for (size_t first = 0; first < gap; first += rows_per_batch) {
    const size_t count = smaller(rows_per_batch, gap - first);
    for (size_t stream = 0; stream < table_streams; ++stream) {
      partition.unpack(stream * gap + first, {labels[stream], count});
    }
    xor_kernels().add_rows(scatter, first, labels, count, ahead);
    poll(real(table_streams * count * size) / 8);
  }
  for (size_t done = 0, total = last * size; done < total; done += bytes_between_polls) {
    xor_kernels().copy(out.data + done, out.data + done + shift,
                       smaller(bytes_between_polls, total - done));
    poll(bytes_between_polls / 8.0);
  }
  std::copy_n(last_sum, size, out.row(last));
  add_one_by_one(messages, partition, 0, out, table_streams * gap);
}

// Long messages wait until their part has a bundle of them, which then costs one pass over its sum.
void add_in_bundles(const Messages& messages, const Partition& partition, size_t first_part,
                    size_t first_column, const View& out) {
  struct Bundle {
    uint32_t count;
    uint32_t indices[bundle_size];
  };
  std::vector<Bundle> bundles(out.rows);
  const auto flush = [&](size_t row) {
    Bundle& bundle = bundles[row];
    Message sources[bundle_size];
    for (size_t i = 0; i < bundle.count; ++i) {
      sources[i] = clip(messages[bundle.indices[i]], first_column, out.columns);
    }
    add_long(out.row(row), {sources, bundle.count});
    bundle.count = 0;
  };
  partition.scan([&](size_t first, std::span<const uint32_t> labels) {
    for (size_t i = 0; i < labels.size(); ++i) {
      const size_t row = labels[i] - first_part;
      if (row >= out.rows) continue;
      Bundle& bundle = bundles[row];
      bundle.indices[bundle.count++] = static_cast<uint32_t>(first + i);
      if (bundle.count == bundle_size) flush(row);
    }
  });
  for (size_t row = 0; row < out.rows; ++row) flush(row);
}

}  // namespace

void sum_parts(const Messages& messages, const Partition& partition, size_t first,
               const View& out) {
  if (out.is_empty()) return;
  const auto bytes = static_cast<double>(ceil_div(messages.count, partition.parts()) * out.rows) *
                     static_cast<double>(out.columns);
  const size_t threads = messages.longest < least_shared_length ? 1 : threads_for(bytes / 8);
  const bool is_bundled = messages.longest >= least_bundled_length;
  const bool is_table = messages.listed == nullptr && out.columns <= least_bundled_length &&
                        out.stride == static_cast<ptrdiff_t>(out.columns);
  const bool splits_columns =
      is_bundled && out.columns >= threads * least_thread_columns && out.rows < 8 * threads;
  const size_t columns =
      splits_columns ? round_up(ceil_div(out.columns, threads), cache_line) : out.columns;
  const size_t rows = splits_columns ? out.rows : ceil_div(out.rows, threads);
  const size_t tasks = ceil_div(out.columns, columns) * ceil_div(out.rows, rows);
  parallel_for(tasks, threads, [&](size_t task) {
    const size_t row = splits_columns ? 0 : task * rows;
    const size_t column = splits_columns ? task * columns : 0;
    const View share = out.block(row, column, smaller(rows, out.rows - row),
                                 smaller(columns, out.columns - column));
    clear(share);
    if (is_bundled) {
      add_in_bundles(messages, partition, first + row, column, share);
    } else if (is_table && share.rows == partition.parts()) {
      add_table(messages, partition, share);
    } else {
      add_one_by_one(messages, partition, first + row, share);
    }
  });
}

}  // namespace fewbits::pir
