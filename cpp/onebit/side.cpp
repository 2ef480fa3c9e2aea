#include "onebit/side.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "runtime/parallel.hpp"

namespace fewbits::onebit {
namespace {

// An item with this many observations fills all the lanes by itself. That bounds the padding.
constexpr uint32_t spread_count = 1024;
constexpr size_t prefetch_above_bytes = 256 << 10;
constexpr double cycles_per_task = 1e5;
constexpr double cycles_per_index = 5;
constexpr size_t piece = 1 << 16;
constexpr size_t write_delay = 32;

[[noreturn, gnu::noinline]] void refuse_index() {
  throw std::invalid_argument("an index is out of range, or changed meanwhile");
}

// Indices are checked as they are read, since another thread may be writing to them.
uint32_t checked(uint32_t index, size_t bound) {
  if (index >= bound) refuse_index();
  return index;
}

double group_cycles(Format format, size_t steps) {
  const auto width = static_cast<double>(format.padded());
  return static_cast<double>(steps) * (40 + width * (4 + width / 2)) + width * width * width / 2;
}

}  // namespace

uint64_t narrow(std::span<const int64_t> indices, uint32_t* results) {
  std::vector<uint64_t> greatest(indices.size() / piece + 1);
  parallel_pieces(indices.size(), piece, 2, [&](size_t first, size_t count) {
    uint64_t most = 0;
    for (size_t i = first; i < first + count; ++i) {
      const auto index = static_cast<uint64_t>(indices[i]);
      results[i] = static_cast<uint32_t>(index);
      most = std::max(most, index);
    }
    greatest[first / piece] = most;
  });
  return std::ranges::max(greatest);
}

std::pair<Side, Side> Side::make_both(Indices rows, Indices columns, const uint8_t* positive) {
  const std::array indices{rows, columns};
  std::array<Side, 2> sides;
  sides[1].kernels_ = sides[0].kernels_;
  std::array<std::vector<uint32_t>, 2> places;
  const size_t threads = threads_for(10.0 * static_cast<double>(rows.values.size()));
  parallel_for(2, threads, [&](size_t i) { places[i] = sides[i].plan(indices[i]); });
  parallel_for(2, threads, [&](size_t i) {
    sides[i].fill(indices[i], std::move(places[i]), indices[1 - i], sides[1 - i], positive);
  });
  return {std::move(sides[0]), std::move(sides[1])};
}

std::vector<uint32_t> Side::plan(Indices own) {
  slots_.assign(own.length, 0);
  uint32_t* counts = slots_.data();  // Until the slots take their place.
  for_each_polled(own.values.size(), cycles_per_index,
                  [=](size_t i) { ++counts[checked(own.values[i], own.length)]; });

  // A counting sort, so that the items of a group have about as many entries each.
  std::vector<uint32_t> next_slot(spread_count + 1);
  for_each_polled(own.length, cycles_per_index,
                  [&](size_t i) { ++next_slot[std::min(counts[i], spread_count)]; });
  spread_ = next_slot[spread_count];
  for (size_t count = spread_count; count > 0; --count) {
    seen_ += std::exchange(next_slot[count], seen_);
  }
  counts_.resize(seen_);
  for_each_polled(own.length, cycles_per_index, [&](size_t i) {
    const uint32_t count = counts[i];
    slots_[i] = count == 0 ? seen_ : next_slot[std::min(count, spread_count)]++;
    if (count != 0) counts_[slots_[i]] = count;
  });

  const size_t lanes = kernels_->lanes;
  std::vector<uint32_t> places(seen_);
  for (size_t slot = 0; slot < seen_; slot += groups_.back().items) {
    const bool is_spread = slot < spread_;
    const size_t items = is_spread ? 1 : smaller(lanes, seen_ - slot);
    const size_t steps = is_spread ? ceil_div(counts_[slot], lanes) : counts_[slot];
    groups_.push_back({static_cast<uint32_t>(entry_count_), static_cast<uint32_t>(steps),
                       static_cast<uint32_t>(slot), static_cast<uint32_t>(items), is_spread});
    for (size_t lane = 0; lane < items; ++lane) places[slot + lane] = entry_count_ + lane;
    entry_count_ += steps * lanes;
  }
  return places;
}

void Side::fill(Indices own, std::vector<uint32_t> places, Indices other, const Side& other_side,
                const uint8_t* positive) {
  others_seen_ = other_side.seen_;
  const size_t lanes = kernels_->lanes;
  const size_t size = entry_count_ + prefetch_steps * lanes;
  entries_ = Buffer(size * sizeof(uint32_t));
  auto* entries = reinterpret_cast<uint32_t*>(entries_.data());
  for_each_polled(size, cycles_per_index, [=](size_t i) { entries[i] = 0; });
  const uint32_t* slots = slots_.data();
  const uint32_t* other_slots = other_side.slots_.data();
  uint32_t* next = places.data();
  // Each write waits here while its line is fetched. At first they put a zero in the padding.
  std::array<std::pair<uint32_t, uint32_t>, write_delay> queue;
  queue.fill({entry_count_, 0});
  for_each_polled(own.values.size(), cycles_per_index,
                  [=, &queue, seen = seen_, others = others_seen_, spread = spread_,
                   end = entry_count_](size_t i) {
                    const uint32_t slot = checked(slots[checked(own.values[i], own.length)], seen);
                    const uint32_t partner =
                        checked(other_slots[checked(other.values[i], other.length)], others);
                    const uint32_t place = checked(next[slot], end);
                    next[slot] = place + 1 + static_cast<size_t>(slot >= spread) * (lanes - 1);
                    __builtin_prefetch(entries + place, 1);
                    auto& write = queue[i % write_delay];
                    entries[write.first] = write.second;
                    write = {place, partner << flag_bits |
                                        static_cast<uint32_t>(positive[i] == 0) * negative_flag |
                                        observed_flag};
                  });
  for (const auto& [place, entry] : queue) entries[place] = entry;
}

double Side::cycles(Format format) const {
  return static_cast<double>(groups_.size()) *
         group_cycles(format, entry_count_ / kernels_->lanes / groups_.size());
}

// The tasks do not depend on the number of threads, and so neither does the rounding of the sum.
template <class Body>
Progress Side::sum_groups(Pass& pass, const Body& body) const {
  pass.entries = reinterpret_cast<const uint32_t*>(entries_.data());
  pass.should_prefetch = others_seen_ * pass.format.stride() * sizeof(float) > prefetch_above_bytes;
  pass.poll = poll;
  std::vector<size_t> bounds{0};
  double load = 0;
  for (size_t i = 0; i < groups_.size(); ++i) {
    load += group_cycles(pass.format, groups_[i].steps);
    if (load < cycles_per_task && i + 1 < groups_.size()) continue;
    bounds.push_back(i + 1);
    load = 0;
  }
  std::vector<Progress> parts(bounds.size() - 1);
  const auto add = [](Progress& sum, Progress part) {
    sum.objective += part.objective;
    sum.decrease += part.decrease;
  };
  parallel_for(parts.size(), threads_for(cycles(pass.format)), [&](size_t task) {
    const Scratch work(kernels_->work_bytes(pass.format));
    Progress sum{};
    for (size_t i = bounds[task]; i < bounds[task + 1]; ++i)
      add(sum, body(groups_[i], work.data()));
    parts[task] = sum;
    poll(2 * cycles_per_task);
  });
  Progress sum{};
  for (const Progress part : parts) add(sum, part);
  return sum;
}

Progress Side::update(Pass pass, const StepRule& rule, float* records) const {
  return sum_groups(pass, [&](const Group& group, uint8_t* work) {
    return kernels_->update(pass, rule, group, records, work);
  });
}

double Side::loss(Pass pass, const float* records) const {
  const auto group_loss = [&](const Group& group, uint8_t* work) {
    return Progress{kernels_->loss(pass, group, records, work), 0};
  };
  return sum_groups(pass, group_loss).objective;
}

void Side::multiply(Pass pass, const ProductRule& rule, float* records) const {
  sum_groups(pass, [&](const Group& group, uint8_t* /*work*/) {
    kernels_->multiply(pass, rule, group, counts_.data(), records);
    return Progress{};
  });
}

}  // namespace fewbits::onebit
