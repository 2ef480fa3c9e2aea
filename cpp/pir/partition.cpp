#include "pir/partition.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>
#include <string>
#include <utility>

#include "runtime/parallel.hpp"

namespace fewbits::pir {
namespace {

size_t label_width(size_t parts) { return std::bit_width(parts - 1); }

// Writes labels of `width` bits one after another.
class Packer {
 public:
  Packer(uint8_t* target, size_t width) : target_(target), width_(width) {}

  void push(uint64_t label) {
    pending_ |= label << filled_;
    filled_ += width_;
    if (filled_ < 32) return;
    store(target_, static_cast<uint32_t>(pending_));
    target_ += sizeof(uint32_t);
    pending_ >>= 32;
    filled_ -= 32;
  }

  void finish() const {
    for (size_t bit = 0; bit < filled_; bit += 8) {
      target_[bit / 8] = static_cast<uint8_t>(pending_ >> bit);
    }
  }

 private:
  uint8_t* target_;
  size_t width_;
  uint64_t pending_ = 0;
  size_t filled_ = 0;
};

// Eight labels fill `Width` bytes, so that all shifts are constants. It reads a word past them.
template <size_t Width>
void unpack_batch(const uint8_t* bytes, uint32_t* labels) {
  for (size_t first = 0; first < Partition::batch; first += 8, bytes += Width) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      const auto word = load<uint64_t>(bytes + i * Width / 8);
      labels[first + i] = static_cast<uint32_t>(word >> i * Width % 8 & low_bits(Width));
    }
  }
}

constexpr auto batch_unpackers = []<size_t... Width>(std::index_sequence<Width...>) {
  return std::array{unpack_batch<Width>...};
}(std::make_index_sequence<std::bit_width(most_messages)>{});

// The blocks of the positions that lie outside block `skipped`, in a uniform order.
std::vector<uint32_t> shuffled_blocks(random::SecureBits& source, size_t count, size_t block_size,
                                      size_t skipped) {
  std::vector<uint32_t> blocks;
  blocks.reserve(count);
  for (size_t block = 0; block * block_size < count; ++block) {
    if (block == skipped) continue;
    blocks.insert(blocks.end(), smaller(block_size, count - block * block_size),
                  static_cast<uint32_t>(block));
  }
  // Choosing a batch of places first lets their cache misses overlap.
  constexpr size_t batch = 64;
  size_t places[batch];
  for (size_t first = 1; first < blocks.size(); first += batch) {
    const size_t size = smaller(batch, blocks.size() - first);
    for (size_t i = 0; i < size; ++i) {
      places[i] = source.below(first + i + 1);
      __builtin_prefetch(&blocks[places[i]], 1);
    }
    for (size_t i = 0; i < size; ++i) std::swap(blocks[first + i], blocks[places[i]]);
    poll(20 * batch);
  }
  return blocks;
}

}  // namespace

size_t packed_size(size_t count, size_t parts) {
  if (count > most_messages || parts == 0 || parts > count) {
    throw std::invalid_argument("a query must have 1 to " + std::to_string(count) + " parts, got " +
                                std::to_string(parts));
  }
  return ceil_div(count * label_width(parts), 8);
}

Partition::Partition(std::span<const uint8_t> packed, size_t count, size_t parts)
    : packed_(packed), count_(count), parts_(parts), width_(label_width(parts)) {
  const size_t expected = packed_size(count, parts);
  if (packed.size() != expected) {
    throw std::invalid_argument("a query's partition must have " + std::to_string(expected) +
                                " bytes, got " + std::to_string(packed.size()));
  }
}

void Partition::unpack(size_t first, std::span<uint32_t> labels) const {
  const uint8_t* bytes = packed_.data();
  const size_t width = width_;
  const uint64_t mask = low_bits(width);
  size_t bit = first * width;
  if (labels.size() == batch && (bit + batch * width) / 8 + sizeof(uint64_t) <= packed_.size()) {
    batch_unpackers[width](bytes + bit / 8, labels.data());
  } else {
    for (uint32_t& label : labels) {
      uint64_t word = 0;
      for (size_t i = ceil_div(bit + width, 8); i-- > bit / 8;) word = word << 8 | bytes[i];
      label = static_cast<uint32_t>(word >> bit % 8 & mask);
      bit += width;
    }
  }
  poll(8.0 * static_cast<double>(labels.size()));
}

// Adding 2^width - bound to each label of a word carries out of those that reach the bound.
bool Partition::is_below(size_t first, size_t bound) const {
  const size_t width = width_;
  if (bound >> width != 0) return true;
  const size_t end = (first + batch) * width;
  if (bound == 0 || end / 8 + 2 * sizeof(uint64_t) > packed_.size()) return false;
  const size_t step = (word_bits - 8) / width * width;
  const uint64_t ones = low_bits(step) / low_bits(width);
  const uint64_t lift = ones * ((uint64_t{1} << width) - bound);
  uint64_t carries = 0;
  for (size_t bit = first * width; bit < end; bit += step) {
    const uint64_t word = load<uint64_t>(packed_.data() + bit / 8) >> bit % 8;
    carries |= (word + lift) ^ word ^ lift;
  }
  return (carries & ones << width) == 0;
}

void Partition::check() const {
  uint32_t seen = 0;
  bool is_ordered = true;
  uint32_t labels[batch];
  for (size_t first = 0; first < count_; first += batch) {
    poll(batch);
    if (is_below(first, seen)) continue;
    const std::span<uint32_t> some(labels, smaller(batch, count_ - first));
    unpack(first, some);
    for (const uint32_t label : some) {
      is_ordered &= label <= seen;
      seen += static_cast<uint32_t>(label == seen);
    }
  }
  const size_t last_bits = count_ * width_ % 8;
  if (!is_ordered || seen != parts_ || (last_bits != 0 && packed_.back() >> last_bits != 0)) {
    throw std::invalid_argument("a query must number its " + std::to_string(parts_) +
                                " parts in order of their first index, and end in zero bits");
  }
}

size_t Partition::part_of(size_t index) const {
  uint32_t label = 0;
  unpack(index, {&label, 1});
  return label;
}

std::vector<size_t> Partition::members(size_t part) const {
  std::vector<size_t> found;
  scan([&](size_t first, std::span<const uint32_t> labels) {
    for (size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] == part) found.push_back(first + i);
    }
  });
  return found;
}

// Floyd's algorithm.
std::vector<size_t> draw_subset(random::SecureBits& source, size_t count, size_t size) {
  std::vector<uint64_t> taken(ceil_div(count, word_bits));
  for (size_t last = count - size; last < count; ++last) {
    size_t index = source.below(last + 1);
    if ((taken[index / word_bits] >> index % word_bits & 1) != 0) index = last;
    taken[index / word_bits] |= uint64_t{1} << index % word_bits;
    poll(20);
  }
  std::vector<size_t> subset;
  subset.reserve(size);
  for (size_t word = 0; word < taken.size(); ++word) {
    for (uint64_t bits = taken[word]; bits != 0; bits &= bits - 1) {
      subset.push_back(word * word_bits + std::countr_zero(bits));
    }
  }
  return subset;
}

void draw_partition(random::SecureBits& source, size_t count, size_t wanted,
                    std::span<const size_t> helpers, std::span<uint8_t> packed) {
  const size_t block_size = helpers.size() + 1;
  const size_t parts = ceil_div(count, block_size);
  const size_t own_block = source.below(count) / block_size;
  const size_t own_size = smaller(block_size, count - own_block * block_size);
  std::vector<size_t> own = draw_subset(source, helpers.size(), own_size - 1);
  for (size_t& member : own) member = helpers[member];
  own.push_back(wanted);
  std::ranges::sort(own);
  if (own.back() >= count || std::ranges::adjacent_find(own) != own.end()) {
    throw std::invalid_argument("the wanted index and its helpers must be distinct indices");
  }
  own.push_back(count);

  const std::vector<uint32_t> blocks = shuffled_blocks(source, count, block_size, own_block);
  constexpr uint32_t unseen = ~uint32_t{0};
  std::vector<uint32_t> labels(parts, unseen);
  uint32_t seen = 0;
  Packer packer(packed.data(), label_width(parts));
  for (size_t index = 0, passed = 0; index < count; ++index) {
    const bool is_own = index == own[passed];
    uint32_t& label = labels[is_own ? own_block : blocks[index - passed]];
    passed += static_cast<size_t>(is_own);
    if (label == unseen) label = seen++;
    packer.push(label);
    if (index % Partition::batch == 0) poll(8 * Partition::batch);
  }
  packer.finish();
}

}  // namespace fewbits::pir
