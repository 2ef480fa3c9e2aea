#include "factorization/kernels.hpp"

#include "simd/vector.hpp"

namespace fewbits::FEWBITS_TIER {
namespace {

FEWBITS_INLINE Reals at(const double* values) { return load<Reals>(values); }

FEWBITS_INLINE double total_of(Reals lanes) {
  double total = lanes[0];
  for (size_t lane = 1; lane < word_lanes; ++lane) total += lanes[lane];
  return total;
}

// One value for each buffer, padded with zeros to whole vectors.
struct Row {
  FEWBITS_INLINE Row(const double* source, size_t count) {
    for (size_t k = 0; k < count; k += word_lanes) {
      store(values + k,
            load_widened<Reals, double>(reinterpret_cast<const uint8_t*>(source), k, count));
    }
  }

  alignas(cache_line) double values[most_buffers];
};

FEWBITS_INLINE double dot(const double* left, const double* right, size_t count) {
  Reals sum{};
  for (size_t k = 0; k < count; k += word_lanes) sum += at(left + k) * at(right + k);
  return total_of(sum);
}

FEWBITS_INLINE double sum_of(const double* values, size_t count) {
  Reals sum{};
  for (size_t k = 0; k < count; k += word_lanes) sum += at(values + k);
  return total_of(sum);
}

void eliminate_down(const Nodes& nodes, Duals duals, size_t first, size_t last, double* carry,
                    double* pivots) {
  const size_t count = nodes.count;
  for (size_t t = first; t < last; ++t, pivots += most_nodes) {
    const double row = duals.rows[t];
    const double column = duals.columns[t];
    for (size_t k = 0; k < count; k += word_lanes) {
      const Reals pivot = at(carry + k) + at(nodes.shifts + k) * column;
      store(pivots + k, pivot);
      store(carry + k, pivot / (1 + pivot * row));
    }
  }
}

void eliminate_up(const Nodes& nodes, Duals duals, size_t first, size_t last, double* carry,
                  const double* pivots, double* diagonal) {
  const size_t count = nodes.count;
  for (size_t t = last; t-- > first;) {
    const double* pivot = pivots + (t - first) * most_nodes;
    const double row = t > 0 ? duals.rows[t - 1] : 0;
    const double column = duals.columns[t];
    Reals sum{};
    for (size_t k = 0; k < count; k += word_lanes) {
      const Reals below = at(carry + k);
      sum += at(nodes.weights + k) / (at(pivot + k) + below);
      const Reals shifted = below + at(nodes.shifts + k) * column;
      store(carry + k, shifted / (1 + shifted * row));
    }
    diagonal[t] = total_of(sum);
  }
}

void factor(const Nodes& nodes, const double* row_weights, const double* decay, size_t first,
            size_t last, Square& remainder, Square& gram, double* scale, double* readout) {
  const size_t count = nodes.count;
  for (size_t t = last; t-- > first;) {
    const Row fading(decay + t * count, count);
    const double* a = fading.values;
    alignas(cache_line) double added[most_buffers];
    alignas(cache_line) double g[most_buffers];
    // The matrices are symmetric, so sums down their columns are those along their rows.
    for (size_t k = 0; k < count; k += word_lanes) {
      Reals sum{};
      for (size_t i = 0; i < count; ++i) sum += a[i] * at(remainder.rows[i] + k);
      const Reals diagonal = at(nodes.weights + k) * at(a + k) * row_weights[t];
      store(added + k, diagonal);
      store(g + k, sum * at(a + k) + diagonal);
    }
    const double inverse_root = 1 / __builtin_sqrt(sum_of(g, count));
    for (size_t k = 0; k < count; k += word_lanes) store(g + k, at(g + k) * inverse_root);
    Reals squared_norm{};
    for (size_t k = 0; k < count; k += word_lanes) {
      const Reals a_k = at(a + k);
      const Reals g_k = at(g + k);
      Reals sum{};
      for (size_t i = 0; i < count; ++i) {
        const Reals faded = a[i] * a_k;
        const Reals outer = g[i] * g_k;
        const Reals entry = faded * at(gram.rows[i] + k) + outer;
        store(remainder.rows[i] + k, faded * at(remainder.rows[i] + k) - outer);
        store(gram.rows[i] + k, entry);
        sum += entry;
      }
      squared_norm += sum;
    }
    for (size_t i = 0; i < count; ++i) {
      remainder.rows[i][i] += added[i];
      readout[t * count + i] = g[i];
    }
    scale[t] = 1 / __builtin_sqrt(total_of(squared_norm));
  }
}

// The decoder adds input = (measurement - readout . buffers) / sum(readout) to each buffer, and
// input / scale to the total.
void variances(const Buffered& strategy, size_t first, size_t last, DecoderNoise& noise,
               double* variances) {
  const size_t count = strategy.buffers;
  for (size_t t = first; t < last; ++t) {
    const Row fading(strategy.decay + t * count, count);
    const Row reading(strategy.readout + t * count, count);
    const double* a = fading.values;
    const double* g = reading.values;
    const double gain = 1 / sum_of(g, count);
    const double unscale = 1 / strategy.scale[t];
    alignas(cache_line) double with_input[most_buffers];
    for (size_t k = 0; k < count; k += word_lanes) {
      Reals sum{};
      for (size_t i = 0; i < count; ++i) sum += g[i] * at(noise.buffers.rows[i] + k);
      store(with_input + k, sum * -gain);
    }
    const double input = gain * (gain - dot(g, with_input, count));
    const double input_with_total = -gain * dot(g, noise.with_total, count);
    noise.total += unscale * (2 * input_with_total + unscale * input);
    variances[t] = noise.total;
    for (size_t k = 0; k < count; k += word_lanes) {
      const Reals a_k = at(a + k);
      const Reals shared = at(with_input + k) + input;
      for (size_t i = 0; i < count; ++i) {
        double* entry = noise.buffers.rows[i] + k;
        store(entry, (at(entry) + (shared + with_input[i])) * (a[i] * a_k));
      }
      store(noise.with_total + k,
            (at(noise.with_total + k) + shared * unscale + input_with_total) * a_k);
    }
  }
}

}  // namespace

constinit const PrefixKernels prefix_kernels{eliminate_down, eliminate_up, factor, variances};

}  // namespace fewbits::FEWBITS_TIER
