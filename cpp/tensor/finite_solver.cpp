#include "tensor/finite_solver.hpp"

#include <array>

#include "linalg/elimination.hpp"
#include "linalg/product.hpp"
#include "random/stream.hpp"

namespace fewbits::tensor {
namespace {

// A word holds 64 elements of GF(2), or one residue.
struct Bits {
  static constexpr uint32_t bits = 1;
  static uint64_t subtract(uint64_t a, uint64_t b) { return a ^ b; }
  static uint64_t draw(random::Stream& stream) { return stream.bits(); }
};

struct Residues {
  static constexpr uint32_t bits = 64;
  [[nodiscard]] uint64_t subtract(uint64_t a, uint64_t b) const {
    return std::min(a - b, a - b + prime);
  }
  uint64_t draw(random::Stream& stream) const { return stream.below(prime); }
  uint64_t prime;
};

// The substitutions that some rows depend on, over compactly numbered slots: zero, the core, and
// then one for each step.
struct Circuit {
  Circuit(const Peeling& peeling, std::span<const uint32_t> rows) {
    const Entries& entries = peeling.entries;
    std::vector<bool> is_needed(entries.size);
    const auto need = [&](uint32_t row) {
      for (const uint32_t j : entries.row(row)) is_needed[j] = true;
    };
    std::ranges::for_each(rows, need);
    for (size_t i = peeling.inner.size(); i-- > 0;) {
      if (is_needed[peeling.inner[i].coordinate]) need(peeling.inner[i].row);
    }
    const Table<uint32_t> slot_of(entries.size);
    for (const uint32_t j : peeling.core) slot_of[j] = slots++;
    for (const auto [row, coordinate] : peeling.inner) {
      if (!is_needed[coordinate]) continue;
      for (const uint32_t j : entries.row(row)) {
        if (j != coordinate) inputs.push_back(slot_of[j]);
      }
      slot_of[coordinate] = slots++;
    }
    for (const uint32_t row : rows) {
      for (const uint32_t j : entries.row(row)) inputs.push_back(slot_of[j]);
    }
    inputs.resize(inputs.size() + fetch_ahead);
  }

  static constexpr size_t fetch_ahead = 32;
  uint32_t slots = 1;
  std::vector<uint32_t> inputs;  // Those of each step, then those of each row.
};

// The core's solutions are `particular_ + basis_ * parameters`. Each round of elimination takes
// a few more rows than there are parameters. Those may fall short in rank, so a random null vector
// is then tried on all rows, and the next round takes the rows that it fails.
template <class Arithmetic>
class Solver {
 public:
  Solver(const Peeling& peeling, const Field& field, Arithmetic arithmetic,
         std::span<const uint8_t> targets = {})
      : peeling_(peeling),
        entries_(peeling.entries),
        field_(field),
        arithmetic_(arithmetic),
        targets_(targets),
        parameters_(peeling.core),
        particular_(word_column(peeling.core.size())),
        null_vector_(word_column(peeling.core.size())) {}

  // Returns the number of rounds.
  size_t eliminate() {
    if (parameters_.empty()) return 0;
    draw_null_vector();  // There may be no spare row.
    size_t rounds = 0;
    for (auto rows = spare_rows([](auto) { return true; }); !rows.empty(); ++rounds) {
      constrain(spread_sample(rows, parameters_.size() + extra_rows));
      draw_null_vector();
      if (parameters_.empty()) return rounds + 1;
      const Table<uint64_t> x = extend(null_vector_, {});
      rows = spare_rows([&](auto row) { return remainder(0, x, row) != 0; });
    }
    return rounds;
  }

  void assume_full_rank() { parameters_.clear(); }

  [[nodiscard]] Table<uint64_t> solution() const {
    Table<uint64_t> x = extend(particular_, targets_);
    substitute(x, peeling_.fringe, targets_);
    return x;
  }

  NullSpace null_space() {
    NullSpace space{std::vector<uint64_t>(entries_.size), peeling_.is_free};
    std::vector<uint64_t>& x = space.sample;
    for (uint64_t& word : x) word = arithmetic_.draw(stream_);
    substitute(x, peeling_.inner, {});  // Only each part's first row is right so far.
    for (size_t i = 0; i < peeling_.core.size(); ++i) {
      x[peeling_.core[i]] = arithmetic_.subtract(x[peeling_.twins[i]], *null_vector_.words(i));
    }
    substitute(x, peeling_.inner, {});
    substitute(x, peeling_.fringe, {});
    for (const uint32_t j : parameters_) space.is_free[j] = true;
    return space;
  }

 private:
  static constexpr uint32_t bits = Arithmetic::bits;
  static constexpr size_t extra_rows = 200;
  using Block = std::array<uint64_t, cache_line / sizeof(uint64_t)>;

  static Matrix word_column(size_t rows) { return Matrix::zeros(rows, word_bits / bits, bits); }

  static std::vector<uint32_t> spread_sample(const std::vector<uint32_t>& rows, size_t most) {
    std::vector<uint32_t> sample(smaller(most, rows.size()));
    for (size_t i = 0; i < sample.size(); ++i) sample[i] = rows[i * rows.size() / sample.size()];
    return sample;
  }

  template <class Test>
  [[nodiscard]] std::vector<uint32_t> spare_rows(const Test& test) const {
    std::vector<uint32_t> rows;
    for (uint32_t i = 0; i < entries_.rows; ++i) {
      if (peeling_.roles[i] == Peeling::Role::spare && test(entries_.row(i))) rows.push_back(i);
      if (i % 4096 == 0) poll(1e5);
    }
    return rows;
  }

  [[nodiscard]] uint64_t remainder(uint64_t target, std::span<const uint64_t> x,
                                   std::span<const uint32_t> row) const {
    for (const uint32_t j : row) target = arithmetic_.subtract(target, x[j]);
    return target;
  }

  void substitute(std::span<uint64_t> x, std::span<const Peeling::Step> steps,
                  std::span<const uint8_t> targets) const {
    for (const auto [row, coordinate] : steps) {
      x[coordinate] = 0;
      x[coordinate] = remainder(targets.empty() ? 0 : targets[row], x, entries_.row(row));
    }
    poll(20.0 * static_cast<double>(steps.size() * entries_.modes));
  }

  // The inner coordinates, from the core's; the free ones are zero.
  [[nodiscard]] Table<uint64_t> extend(const View& core, std::span<const uint8_t> targets) const {
    Table<uint64_t> x(entries_.size);
    for (size_t i = 0; i < core.rows; ++i) x[peeling_.core[i]] = *core.words(i);
    substitute(x, peeling_.inner, targets);
    return x;
  }

  // The rows in terms of the parameters, negated. A pass takes a cache line of columns.
  [[nodiscard]] Matrix express(std::span<const uint32_t> rows) const {
    const Circuit circuit(peeling_, rows);
    Matrix matrix(rows.size(), parameters_.size(), bits);
    const size_t passes = ceil_div(matrix.row_bytes(), sizeof(Block));
    const double cycles = 10.0 * static_cast<double>(circuit.inputs.size());
    const size_t threads = smaller(passes, threads_for(cycles * static_cast<double>(passes)));
    parallel_for(threads, threads, [&](size_t thread) {
      const Table<Block> slots(circuit.slots);
      for (size_t pass = thread; pass < passes; pass += threads) {
        run_pass(circuit, slots, matrix, pass * sizeof(Block));
        poll(cycles);
      }
    });
    return matrix;
  }

  void run_pass(const Circuit& circuit, std::span<Block> slots, const View& matrix,
                size_t offset) const {
    const size_t bytes = smaller(sizeof(Block), matrix.row_bytes() - offset);
    const size_t core_size = peeling_.core.size();
    for (size_t i = 0; i < core_size; ++i) {
      Block& block = slots[1 + i] = {};
      const size_t position = i * bits - 8 * offset;  // It wraps for an earlier pass's columns.
      if (!is_first_round()) {
        std::memcpy(&block, basis_.row(i) + offset, bytes);
      } else if (position < 8 * sizeof(Block)) {
        block[position / word_bits] = uint64_t{1} << position % word_bits;
      }
    }
    const uint32_t* input = circuit.inputs.data();
    const auto negated_sum = [&](size_t terms) {
      Block sum{};
      for (const uint32_t* end = input + terms; input != end; ++input) {
        __builtin_prefetch(&slots[input[Circuit::fetch_ahead]]);
        const Block& term = slots[*input];
        for (size_t w = 0; w < sum.size(); ++w) sum[w] = arithmetic_.subtract(sum[w], term[w]);
      }
      return sum;
    };
    for (Block& slot : slots.subspan(1 + core_size)) slot = negated_sum(entries_.modes - 1);
    for (size_t i = 0; i < matrix.rows; ++i) {
      const Block sum = negated_sum(entries_.modes);
      std::memcpy(matrix.row(i) + offset, &sum, bytes);
    }
  }

  [[nodiscard]] bool is_first_round() const { return basis_.rows == 0; }

  // In terms of the core, what `weights` is in terms of the parameters.
  [[nodiscard]] Matrix combine_basis(Matrix weights) const {
    if (is_first_round()) return weights;
    Matrix combined = Matrix::zeros(basis_.rows, weights.columns, bits);
    if (!weights.is_empty()) multiply(field_, {combined, basis_, weights, Update::assign});
    return combined;
  }

  void constrain(const std::vector<uint32_t>& rows) {
    const Matrix matrix = express(rows);
    const Matrix right = word_column(rows.size());
    if (!targets_.empty()) {
      const Table<uint64_t> x = extend(particular_, targets_);
      for (size_t i = 0; i < rows.size(); ++i) {
        *right.words(i) = remainder(targets_[rows[i]], x, entries_.row(rows[i]));
      }
    }
    Elimination elimination(field_, matrix, right);
    const std::vector<size_t>& pivots = elimination.pivots();
    pivots.size() == matrix.columns ? elimination.reduce_companion() : elimination.reduce();

    Matrix step = word_column(matrix.columns);
    for (size_t i = 0; i < pivots.size(); ++i) copy_row(step, pivots[i], right, i);
    step = combine_basis(std::move(step));
    for (size_t i = 0; i < step.rows; ++i) {
      *particular_.words(i) = arithmetic_.subtract(*particular_.words(i), *step.words(i));
    }
    keep_null_space(matrix, pivots);
  }

  // The columns of `reduced` without a pivot become the parameters.
  void keep_null_space(const View& reduced, const std::vector<size_t>& pivots) {
    const size_t nullity = reduced.columns - pivots.size();
    const ColumnSet others = complement(column_set(pivots, reduced.columns), reduced.columns);
    Matrix null = Matrix::zeros(reduced.columns, nullity, bits);
    for (size_t i = 0; i < pivots.size() && nullity != 0; ++i) {
      gather_columns(null.row_range(pivots[i], 1), reduced.row_range(i, 1), others);
    }
    std::vector<uint32_t> kept;
    for (size_t j = 0; j < reduced.columns; ++j) {
      if (read_bits(others.data(), j, 1) == 0) continue;
      set(null, j, kept.size(), arithmetic_.subtract(0, 1));
      kept.push_back(parameters_[j]);
    }
    parameters_ = std::move(kept);
    basis_ = combine_basis(std::move(null));
  }

  void draw_null_vector() {
    Matrix weights = word_column(parameters_.size());
    for (size_t i = 0; i < weights.rows; ++i) *weights.words(i) = arithmetic_.draw(stream_);
    null_vector_ = combine_basis(std::move(weights));
  }

  const Peeling& peeling_;
  const Entries entries_;
  const Field& field_;
  const Arithmetic arithmetic_;
  const std::span<const uint8_t> targets_;  // By row; all are zero if there are none.
  random::Stream stream_{random::Key{}, bits};
  std::vector<uint32_t> parameters_;  // The core coordinates that are still free.
  Matrix basis_;                      // Before the first round, the identity is implied.
  Matrix particular_;
  Matrix null_vector_;
};

}  // namespace

Signs solve_signs(const Peeling& peeling, std::span<const uint8_t> is_negative) {
  Solver solver(peeling, Field::gf2(), Bits{}, is_negative);
  Signs signs;
  signs.eliminations = solver.eliminate();
  signs.null_space = solver.null_space();
  const Table<uint64_t> solution = solver.solution();
  signs.is_negative.assign(solution.begin(), solution.end());
  const uint8_t* x = signs.is_negative.data();
  for_each_row(peeling.entries, x, [&](size_t i, std::span<const uint32_t> row) {
    uint8_t parity = is_negative[i];
    for (const uint32_t j : row) parity ^= x[j];
    if (parity != 0) signs.contradicted.push_back(i);
  });
  return signs;
}

NullSpace null_residues(const Peeling& peeling, uint64_t prime, bool eliminate) {
  const std::unique_ptr<Field> field = Field::prime(prime);
  Solver solver(peeling, *field, Residues{prime});
  if (eliminate) {
    solver.eliminate();
  } else {
    solver.assume_full_rank();
  }
  return solver.null_space();
}

}  // namespace fewbits::tensor
