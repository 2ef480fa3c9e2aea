// The numbers below 2^b are a subspace of the field. Let V be its vanishing polynomial, which is
// linear, and let P interpolate the inputs x on one of its cosets, u. Lagrange's formula gives
//
//   sum over s in u of  x_s / (w + s)  =  P(w) V' / V(w + u),  or P'(w) if w is in u and x_w = 0.
//
// The factor is the same throughout w's coset. So each coset of inputs is interpolated once, each
// coset of outputs sums multiples of those polynomials, and that sum is evaluated once. The
// polynomials are held in the basis of Lin, Chung and Han: products of the smaller subspaces'
// vanishing polynomials, in which both transforms take b 2^(b - 1) multiplications.
#include "erasure/transform.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "bytes/xor.hpp"
#include "linalg/product.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

constexpr size_t max_degree = 16;
// A coset's slots should stay in the first-level cache, and all slots in the second.
constexpr size_t coset_bytes = 32 << 10;
constexpr size_t slots_bytes = 256 << 10;
constexpr size_t most_width = 4096;
// But memory is slow to give narrower strips than this, which only repay it past the last cache.
constexpr size_t streaming_width = 1024;
constexpr size_t most_slots_bytes = 8 << 20;
constexpr size_t least_width = 256;
constexpr size_t tasks_per_thread = 12;
// What planning a step costs, starting it on a strip, and preparing a level.
constexpr double planning_cycles = 40;
constexpr double starting_cycles = 12;
constexpr double level_cycles = 1500;
// Without lists, inputs go in groups that stay in the cache. Each evaluates all outputs again.
constexpr size_t cosets_per_group = 32;

const TransformKernel& kernel_for(const Field& field) {
  return transform_kernels().by_storage[field.element_size() - 1];
}

// The vanishing polynomial of the numbers below 2^level, scaled to be 1 at 2^level.
class Vanishing {
 public:
  // That of level 0, for points of up to `bits` bits.
  explicit Vanishing(size_t bits) : bits_(bits) {
    for (size_t bit = 0; bit < bits; ++bit) images_[bit] = static_cast<uint16_t>(1U << bit);
  }

  [[nodiscard]] uint16_t derivative() const { return derivative_; }

  uint16_t operator()(size_t point) const {
    uint16_t image = 0;
    for (; point != 0; point &= point - 1) image ^= images_[std::countr_zero(point)];
    return image;
  }

  // That of the next level is a multiple of V (V + 1).
  [[nodiscard]] Vanishing next(const Field& field) const {
    Vanishing result = *this;
    ++result.level_;
    const auto unscaled = [&](size_t bit) {
      return field.multiply(images_[bit], images_[bit] ^ 1);
    };
    const uint64_t scale = field.invert(unscaled(result.level_));
    result.images_[level_] = 0;
    for (size_t bit = result.level_; bit < bits_; ++bit) {
      result.images_[bit] = static_cast<uint16_t>(field.multiply(unscaled(bit), scale));
    }
    result.derivative_ = static_cast<uint16_t>(field.multiply(derivative_, scale));
    return result;
  }

 private:
  size_t bits_;
  size_t level_ = 0;
  std::array<uint16_t, max_degree> images_{};
  uint16_t derivative_ = 1;
};

// Consecutive points with no scales, which need no list.
struct Run {
  struct Item {
    size_t point;
    uint16_t scale;
  };

  [[nodiscard]] size_t size() const { return count; }
  Item operator[](size_t i) const { return {first + i, 1}; }

  size_t first;
  size_t count;
};

// Hands each step of a transform to `take`. The first 2^levels slots are for each coset of outputs
// in turn. The cosets of inputs follow.
template <class Inputs, class Outputs, class Take>
class Planner {
 public:
  Planner(const Field& field, size_t levels, Inputs inputs, Outputs outputs, Take take)
      : field_(field), levels_(levels), inputs_(inputs), outputs_(outputs), take_(take) {}

  // Returns the number of slots.
  size_t run() {
    const size_t coset_size = size_t{1} << levels_;
    vanishing_.emplace_back(std::bit_width(inputs_[inputs_.size() - 1].point |
                                           outputs_[outputs_.size() - 1].point | coset_size));
    while (vanishing_.size() <= levels_) vanishing_.push_back(vanishing_.back().next(field_));
    while (next_input_ < inputs_.size()) {
      cosets_.push_back(inputs_[next_input_].point & -coset_size);
      interpolate(cosets_.back(), cosets_.size() << levels_, levels_);
    }
    while (next_output_ < outputs_.size()) {
      const size_t coset = outputs_[next_output_].point & -coset_size;
      sum_polynomials(coset);
      evaluate(coset, 0, levels_);
    }
    return (cosets_.size() + 1) << levels_;
  }

 private:
  void push(Action action, uint64_t factor, size_t target, size_t source, size_t count) {
    take_(Step{action, static_cast<uint16_t>(factor), static_cast<uint32_t>(target),
               static_cast<uint32_t>(source), static_cast<uint32_t>(count)});
  }

  // These two work on 2^level points from `point` on, in the slots from `slot` on.
  void interpolate(size_t point, size_t slot, size_t level) {
    const size_t count = size_t{1} << level;
    if (next_input_ == inputs_.size() || inputs_[next_input_].point >= point + count) {
      return push(Action::clear, 0, slot, slot, count);
    }
    if (level == 0) {
      push(Action::read, inputs_[next_input_].scale, slot, next_input_, 1);
      ++next_input_;
      return;
    }
    const size_t half = count / 2;
    interpolate(point, slot, level - 1);
    interpolate(point + half, slot + half, level - 1);
    push(Action::inverse, vanishing_[level - 1](point), slot, slot + half, half);
  }

  void evaluate(size_t point, size_t slot, size_t level) {
    const size_t count = size_t{1} << level;
    if (next_output_ == outputs_.size() || outputs_[next_output_].point >= point + count) return;
    if (level == 0) {
      for (; next_output_ < outputs_.size() && outputs_[next_output_].point == point;
           ++next_output_) {
        push(Action::write, outputs_[next_output_].scale, next_output_, slot, 1);
      }
      return;
    }
    const size_t half = count / 2;
    push(Action::forward, vanishing_[level - 1](point), slot, slot + half, half);
    evaluate(point, slot, level - 1);
    evaluate(point + half, slot + half, level - 1);
  }

  // (L + V H)' = L' + V' H + V H'
  void add_derivative(size_t target, size_t source, size_t level) {
    if (level == 0) return;
    const size_t half = size_t{1} << (level - 1);
    push(Action::add, vanishing_[level - 1].derivative(), target, source + half, half);
    add_derivative(target, source, level - 1);
    add_derivative(target + half, source + half, level - 1);
  }

  void sum_polynomials(size_t coset) {
    const Vanishing& vanishing = vanishing_.back();
    const size_t count = size_t{1} << levels_;
    Action action = Action::assign;
    size_t own_slot = 0;
    for (size_t i = 0; i < cosets_.size(); ++i) {
      if (cosets_[i] == coset) {
        own_slot = (i + 1) * count;
        continue;
      }
      const uint64_t factor =
          field_.multiply(vanishing.derivative(), field_.invert(vanishing(coset ^ cosets_[i])));
      push(action, factor, 0, (i + 1) * count, count);
      action = Action::add;
    }
    if (action == Action::assign) push(Action::clear, 0, 0, 0, count);
    if (own_slot != 0) add_derivative(0, own_slot, levels_);
  }

  const Field& field_;
  size_t levels_;
  Inputs inputs_;
  Outputs outputs_;
  Take take_;
  size_t next_input_ = 0;
  size_t next_output_ = 0;
  std::vector<Vanishing> vanishing_;  // By level.
  std::vector<size_t> cosets_;        // Of the inputs, by their first points.
};

// By level: how many cosets the points meet.
std::array<size_t, max_degree + 1> count_cosets(std::span<const size_t> points) {
  std::array<size_t, max_degree + 1> counts{};
  for (size_t i = 1; i < points.size(); ++i) ++counts[std::bit_width(points[i - 1] ^ points[i])];
  size_t apart = 1;
  for (size_t level = counts.size(); level-- > 0;) apart += std::exchange(counts[level], apart);
  return counts;
}

size_t count_shared_cosets(std::span<const size_t> a, std::span<const size_t> b, size_t level) {
  const size_t first = std::max(a.front(), b.front()) >> level;
  const size_t last = std::min(a.back(), b.back()) >> level;
  return last < first ? 0 : last - first + 1;
}

size_t best_width(size_t level, size_t slots) {
  return std::clamp(smaller(coset_bytes >> level, slots_bytes / slots),
                    std::clamp(most_slots_bytes / slots, least_width, streaming_width), most_width);
}

template <class Bytes>
std::vector<Bytes> bytes_of(std::span<const Placed<Bytes>> shards) {
  std::vector<Bytes> bytes(shards.size());
  std::ranges::transform(shards, bytes.begin(), &Placed<Bytes>::bytes);
  return bytes;
}

}  // namespace

std::optional<TransformShape> choose_transform(const Field& field, std::span<const size_t> inputs,
                                               std::span<const size_t> outputs, size_t size,
                                               size_t most_bytes) {
  const TransformKernel& kernel = kernel_for(field);
  const double symbols = real(size) / real(field.element_size());
  const size_t shards = inputs.size() + outputs.size();
  // Making and packing a coefficient costs as much as many symbols.
  double least = field.multiplier(false).kernel.cycles * (symbols + 160) *
                 static_cast<double>(inputs.size() * outputs.size() + 4 * shards);
  std::optional<TransformShape> best;
  const auto input_cosets = count_cosets(inputs);
  const auto output_cosets = count_cosets(outputs);
  // Rows of slots that the butterflies of all levels so far have taken, and their steps.
  size_t butterflies = 0;
  size_t butterfly_steps = 0;
  for (size_t level = 0; level < field.constants().degree; ++level) {
    const size_t shared = smaller(count_shared_cosets(inputs, outputs, level),
                                  smaller(input_cosets[level], output_cosets[level]));
    const size_t pairs = input_cosets[level] * output_cosets[level];
    const size_t rows = shards * 3 / 4 + butterflies + ((2 * pairs + shared * level) << level) / 2;
    const size_t steps = shards + butterfly_steps + pairs + (shared << level);
    const size_t slots = (input_cosets[level] + 1) << level;
    const size_t lists_bytes = 2 * steps * sizeof(Step) + 2 * shards * sizeof(Placed<Shard>);
    const double setting_up = real(steps) * planning_cycles + level_cycles * real(level + 1);
    if (setting_up + real(steps) * starting_cycles < least &&
        lists_bytes + slots * kernel.unit <= most_bytes) {
      const size_t room = (most_bytes - lists_bytes) / slots;
      const size_t width = even_part(size, smaller(best_width(level, slots), room), kernel.unit);
      const auto strips = static_cast<double>(ceil_div(size, width));
      const double cycles = setting_up + strips * (kernel.cycles * real(rows * width) +
                                                   starting_cycles * real(steps));
      if (cycles < least) {
        least = cycles;
        best = {level, width, room / width};
      }
    }
    const size_t blocks = input_cosets[level + 1] + output_cosets[level + 1];
    butterflies += blocks << level;
    butterfly_steps += blocks;
  }
  return best;
}

void run_transform(const Field& field, TransformShape shape, std::span<const Placed<Shard>> inputs,
                   std::span<const Placed<uint8_t*>> outputs, size_t size) {
  const TransformKernel& kernel = kernel_for(field);
  const FieldConstants constants = field.multiplier(false).constants;
  std::vector<Step> steps;
  const auto list = [&steps](Step step) { steps.push_back(step); };
  const size_t slot_count = Planner(field, shape.levels, inputs, outputs, list).run();
  const std::vector<Shard> sources = bytes_of(inputs);
  const std::vector<uint8_t*> targets = bytes_of(outputs);
  std::vector<const uint8_t*> visits;
  visits.reserve(sources.size() + targets.size());
  for (const Shard source : sources) {
    if (source.size != 0) visits.push_back(source.data);
  }
  visits.insert(visits.end(), targets.begin(), targets.end());
  const Transform transform{
      steps.data(),  steps.size(), sources.data(), targets.data(), visits.data(),
      visits.size(), size};
  double cycles = 0;
  for (const Step& step : steps) cycles += kernel.cycles * step.count;
  // Stores that straddle vectors are slow, so a short first strip lets the rest start on a line.
  size_t lead = -reinterpret_cast<uintptr_t>(targets[0]) % cache_line;
  if (lead % field.element_size() != 0 || size < 8 * shape.width || targets.size() < sources.size())
    lead = 0;
  // Enough tasks that a thread on a slower core holds up little.
  const size_t threads = smaller(shape.most_threads, threads_for(cycles * real(size)));
  const size_t share = round_up(ceil_div(size, tasks_per_thread * threads), shape.width);
  parallel_for(ceil_div(size - lead, share), threads, [&](size_t task) {
    const Scratch slots(slot_count * shape.width);
    if (task == 0 && lead != 0) kernel.run(constants, transform, 0, kernel.unit, slots.data());
    const size_t end = smaller(size, lead + (task + 1) * share);
    for (size_t offset = lead + task * share; offset < end; offset += shape.width) {
      const size_t width = round_up(smaller(shape.width, end - offset), kernel.unit);
      kernel.run(constants, transform, offset, width, slots.data());
      poll(cycles * real(width));
    }
  });
}

void run_narrow_transform(const Field& field, size_t input_count,
                          const std::function<Shard(size_t)>& input, size_t first_output,
                          const View& out, size_t most_bytes) {
  const TransformKernel& kernel = kernel_for(field);
  const FieldConstants constants = field.multiplier(false).constants;
  // The shorter side then meets at most three cosets.
  const size_t levels = std::bit_width(smaller(input_count, out.rows)) - 1;
  const size_t group = even_part(input_count, cosets_per_group << levels, size_t{1} << levels);
  const size_t slot_count = group + (size_t{1} << levels);
  const size_t symbol = field.element_size();
  const size_t most = even_part(out.columns, std::max(symbol, most_bytes / slot_count), symbol);
  const Buffer slots(slot_count * most);
  for (size_t first = 0; first < input_count; first += group) {
    const Run inputs{first, smaller(group, input_count - first)};
    for (size_t offset = 0; offset < out.columns; offset += most) {
      const size_t width = smaller(most, out.columns - offset);
      const auto take = [&](Step step) {
        if (step.action == Action::read) {
          const Shard shard = input(first + step.source);
          const size_t start = smaller(offset, shard.size);
          uint8_t* const slot = slots.data() + step.target * width;
          std::fill(std::copy_n(shard.data + start, smaller(width, shard.size - start), slot),
                    slot + width, 0);
        } else if (step.action == Action::write) {
          const uint8_t* const slot = slots.data() + step.source * width;
          uint8_t* const target = out.row(step.target) + offset;
          if (first == 0) {
            std::copy_n(slot, width, target);
          } else {
            xor_kernels().add_bundle(target, &slot, 1, width);
          }
        } else {
          kernel.step(constants, step, width, slots.data());
          poll(planning_cycles + kernel.cycles * real(step.count * width));
        }
      };
      Planner(field, levels, inputs, Run{first_output, out.rows}, take).run();
    }
  }
}

}  // namespace fewbits
