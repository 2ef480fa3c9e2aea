#include "tensor/peeling.hpp"

#include <bit>
#include <cmath>
#include <queue>

namespace fewbits::tensor {
namespace {

using Role = Peeling::Role;

uint64_t hash_of(std::span<const uint32_t> row) {
  uint64_t hash = 0;
  for (const uint32_t coordinate : row) {
    hash = (hash + coordinate) * 0x9e3779b97f4a7c15U;
    hash ^= hash >> 29;
  }
  return hash * 0xbf58476d1ce4e5b9U;
}

// A repeated row would hide from the fringe.
void mark_duplicates(const Entries& entries, std::span<Role> roles) {
  struct Slot {
    uint32_t tag;
    uint32_t row_after;  // Zero while the slot is empty.
  };
  constexpr size_t ahead = 16;
  const Table<Slot> slots(entries.rows * 3 / 2 + 1);
  const auto home = [&](uint64_t hash) {
    return static_cast<size_t>(uint128_t{hash} * slots.size() >> 64);
  };
  for (size_t i = 0; i < entries.rows; ++i) {
    if (i + ahead < entries.rows) __builtin_prefetch(&slots[home(hash_of(entries.row(i + ahead)))]);
    const uint64_t hash = hash_of(entries.row(i));
    const auto tag = static_cast<uint32_t>(hash);
    const auto differs = [&](const Slot& slot) {
      return slot.tag != tag ||
             !std::ranges::equal(entries.row(slot.row_after - 1), entries.row(i));
    };
    size_t at = home(hash);
    while (slots[at].row_after != 0 && differs(slots[at])) at = at + 1 < slots.size() ? at + 1 : 0;
    if (slots[at].row_after != 0) roles[i] = Role::duplicate;
    slots[at] = {tag, static_cast<uint32_t>(i + 1)};
    if (i % 4096 == 0) poll(2e5);
  }
}

struct Usage {
  uint32_t degree;
  uint32_t rows_xor;  // At degree 1, the row itself.
};

// Returns how the inner rows use each coordinate.
Table<Usage> strip_fringe(Peeling& peeling) {
  const Entries& entries = peeling.entries;
  Table<Usage> usage(entries.size);
  for_each_row(entries, usage.data(), [&](size_t i, std::span<const uint32_t> row) {
    if (peeling.roles[i] == Role::duplicate) return;
    for (const uint32_t j : row) {
      ++usage[j].degree;
      usage[j].rows_xor ^= static_cast<uint32_t>(i);
    }
  });
  std::vector<uint32_t> lone;
  for (uint32_t j = 0; j < entries.size; ++j) {
    peeling.is_live[j] = usage[j].degree != 0;
    if (usage[j].degree == 1) lone.push_back(j);
  }
  for (size_t next = 0; next < lone.size(); ++next) {
    const uint32_t coordinate = lone[next];
    if (usage[coordinate].degree == 0) continue;
    const uint32_t row = usage[coordinate].rows_xor;
    peeling.fringe.push_back({row, coordinate});
    peeling.roles[row] = Role::fringe;
    peeling.is_free[coordinate] = false;
    for (const uint32_t j : entries.row(row)) {
      usage[j].rows_xor ^= row;
      if (--usage[j].degree == 1) lone.push_back(j);
    }
    poll(50.0 * static_cast<double>(entries.modes));
  }
  std::ranges::reverse(peeling.fringe);
  return usage;
}

class InnerPeeler {
 public:
  InnerPeeler(Peeling& peeling, std::span<const Usage> usage)
      : peeling_(peeling),
        entries_(peeling.entries),
        starts_(entries_.size + 2),
        counts_(entries_.rows,
                {static_cast<uint16_t>(entries_.modes), static_cast<uint16_t>(entries_.modes)}),
        scores_(entries_.size),
        weights_(entries_.modes + 1) {
    for (size_t open = 2; open <= entries_.modes; ++open) {
      weights_[open] = static_cast<float>(std::pow(static_cast<double>(open - 1), -3));
    }
    for (size_t j = 0; j < entries_.size; ++j) {
      starts_[j + 2] = starts_[j + 1] + usage[j].degree;
      scores_[j] = static_cast<float>(usage[j].degree) * weights_.back();
      open_count_ += usage[j].degree != 0 ? 1 : 0;
    }
    rows_ = Table<uint32_t>(starts_.back());
    for_each_row(entries_, starts_.data(), [&](size_t i, std::span<const uint32_t> row) {
      if (peeling_.roles[i] != Role::spare) return;
      for (const uint32_t j : row) rows_[starts_[j + 1]++] = static_cast<uint32_t>(i);
    });
  }

  void run() {
    for (uint32_t row = 0; open_count_ != 0; ++row) {
      if (peeling_.roles[row] == Role::spare && counts_[row].open != 0) peel_part(row);
    }
  }

 private:
  static constexpr float closed = -1;  // The score of a coordinate that is no longer open.

  struct Count {
    uint16_t open;    // A row's open coordinates.
    uint16_t scored;  // The same, as the scores last saw it.
  };

  [[nodiscard]] std::span<const uint32_t> rows_of(uint32_t j) const {
    return rows_.subspan(starts_[j], starts_[j + 1] - starts_[j]);
  }

  [[nodiscard]] bool is_open(uint32_t j) const { return scores_[j] != closed; }

  void peel_part(uint32_t first_row) {
    const std::span<const uint32_t> first = entries_.row(first_row);
    ready_.push_back(first_row);
    for (const uint32_t j : first.subspan(1)) close(j);
    for (cascade(); open_count_ != 0; cascade()) {
      update_scores();
      while (!candidates_.empty() && !is_open(static_cast<uint32_t>(candidates_.top())))
        candidates_.pop();
      if (candidates_.empty()) return;
      const auto best = static_cast<uint32_t>(candidates_.top());
      const std::span<const uint32_t> row = entries_.row(rows_of(best).front());
      peeling_.core.push_back(best);
      peeling_.twins.push_back(first[std::ranges::find(row, best) - row.begin()]);
      peeling_.is_free[best] = false;
      close(best);
    }
  }

  void close(uint32_t j) {
    scores_[j] = closed;
    --open_count_;
    unscored_.push_back(j);
    for (const uint32_t row : rows_of(j)) {
      if (--counts_[row].open == 1) ready_.push_back(row);
    }
    poll(20.0 * static_cast<double>(rows_of(j).size()));
  }

  // First in, first out keeps the chains of substitutions short.
  void cascade() {
    for (size_t next = 0; next < ready_.size() && open_count_ != 0; ++next) {
      if (next + 8 < ready_.size()) {
        __builtin_prefetch(&counts_[ready_[next + 8]]);
        __builtin_prefetch(entries_.row(ready_[next + 8]).data());
      }
      const uint32_t row = ready_[next];
      if (counts_[row].open != 1) continue;
      const uint32_t j =
          *std::ranges::find_if(entries_.row(row), [&](auto k) { return is_open(k); });
      peeling_.inner.push_back({row, j});
      peeling_.roles[row] = Role::inner;
      peeling_.is_free[j] = false;
      close(j);
    }
    ready_.clear();
  }

  // A coordinate scores by how near its rows are to solving another. Scores are brought up to
  // date only when peeling is stuck, so the last cascade, which does most of it, never pays.
  void update_scores() {
    for (const uint32_t closed_coordinate : unscored_) {
      const std::span<const uint32_t> rows = rows_of(closed_coordinate);
      for (const uint32_t row : rows) __builtin_prefetch(entries_.row(row).data());
      for (const uint32_t row : rows) {
        Count& count = counts_[row];
        if (count.open == 0 || count.open == count.scored) continue;
        const float gain = weights_[count.open] - weights_[count.scored];
        count.scored = count.open;
        for (const uint32_t j : entries_.row(row)) {
          if (is_open(j)) raise_score(j, gain);
        }
      }
      poll(50.0 * static_cast<double>(rows.size() * entries_.modes));
    }
    unscored_.clear();
  }

  void raise_score(uint32_t j, float gain) {
    // Positive floats are ordered like their bits; the leading ones are precise enough.
    const uint32_t rank = std::bit_cast<uint32_t>(scores_[j] += gain) >> 19;
    if (rank == queued_ranks_[j]) return;
    queued_ranks_[j] = static_cast<uint16_t>(rank);
    candidates_.push(uint64_t{rank} << 32 | j);
  }

  Peeling& peeling_;
  const Entries entries_;
  Table<size_t> starts_;
  Table<uint32_t> rows_;  // Those of each coordinate, from its start on.
  Table<Count> counts_;
  Table<float> scores_;
  Table<uint16_t> queued_ranks_{entries_.size};
  std::vector<float> weights_;  // Of a row, by its number of open coordinates.
  size_t open_count_ = 0;
  std::vector<uint32_t> ready_;
  std::vector<uint32_t> unscored_;
  std::priority_queue<uint64_t> candidates_;  // Rank, then coordinate. Only the current part's.
};

}  // namespace

Peeling::Peeling(const Entries& observed)
    : entries(observed),
      roles(observed.rows, Role::spare),
      is_live(observed.size),
      is_free(observed.size, true) {
  mark_duplicates(entries, roles);
  InnerPeeler(*this, strip_fringe(*this)).run();
}

}  // namespace fewbits::tensor
