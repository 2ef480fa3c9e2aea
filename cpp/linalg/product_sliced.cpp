#include "linalg/product_sliced.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <span>
#include <vector>

#include "bytes/xor.hpp"
#include "field/slices.hpp"
#include "gf2/kernels.hpp"
#include "linalg/matrix.hpp"
#include "linalg/prefetch.hpp"
#include "linalg/product.hpp"

namespace fewbits {
namespace {

// A term multiplies the sums of the same slices of both operands, and is added to some slices of
// the result. This maps the first set to the second, each as the bits of a word.
using Terms = std::map<uint64_t, uint64_t>;

// Adds `weight` times the product of the polynomials whose coefficients are these sums of slices.
void add_terms(Terms& terms, const Field& field, std::span<const uint64_t> sums, uint64_t weight) {
  if (sums.size() == 1) {
    terms[sums[0]] ^= weight;
    return;
  }
  const size_t half = ceil_div(sums.size(), 2);
  const uint64_t middle = field.multiply(weight, uint64_t{1} << half);
  const uint64_t top = field.multiply(middle, uint64_t{1} << half);
  std::vector<uint64_t> both(sums.begin(), sums.begin() + static_cast<ptrdiff_t>(half));
  for (size_t i = half; i < sums.size(); ++i) both[i - half] ^= sums[i];
  add_terms(terms, field, sums.first(half), weight ^ middle);
  add_terms(terms, field, sums.subspan(half), middle ^ top);
  add_terms(terms, field, both, middle);
}

// Each term is added to a running sum, which then goes to the slices of the result that take this
// term and not the next, or the reverse.
struct Stage {
  uint64_t factors;
  uint64_t targets;
};

// Terms with nearly the same targets are made neighbours, which about halves those additions.
std::vector<Stage> stages_of(const Field& field) {
  std::vector<uint64_t> slices(field.constants().degree);
  for (size_t i = 0; i < slices.size(); ++i) slices[i] = uint64_t{1} << i;
  Terms terms;
  add_terms(terms, field, slices, 1);
  std::vector<Stage> stages;
  for (const auto& [factors, targets] : terms) {
    if (targets != 0) stages.push_back({factors, targets});
  }
  constexpr ptrdiff_t most_candidates = 64;
  for (auto next = stages.begin() + 1; next != stages.end(); ++next) {
    uint64_t& targets = next[-1].targets;
    const auto distance = [&](const Stage& stage) {
      return std::popcount(stage.targets ^ targets);
    };
    const auto end = next + std::min(most_candidates, stages.end() - next);
    std::iter_swap(next, std::ranges::min_element(next, end, {}, distance));
    targets ^= next->targets;
  }
  return stages;
}

// Halving an odd degree leaves one product that two of the three parts share.
size_t term_count(size_t degree) {
  if (degree == 1) return 1;
  return degree % 2 == 0 ? 3 * term_count(degree / 2)
                         : 2 * term_count(degree / 2 + 1) + term_count(degree / 2) - 1;
}

// The slices of a matrix, one after another, and a spare one.
class Slices {
 public:
  // Each has `width` columns. A row between them keeps them from sharing sets of the cache.
  static size_t bytes_for(const Field& field, const View& matrix, size_t width) {
    return round_up((field.constants().degree + 1) * (matrix.rows + 1) * stride_for(width),
                    cache_line);
  }

  Slices(const Field& field, const View& matrix, size_t width, uint8_t* space)
      : slicer_(slicers().by_storage[std::bit_width(field.element_size() / 2)]),
        degree_(field.constants().degree),
        matrix_(matrix),
        bits_{space, static_cast<ptrdiff_t>(stride_for(width)), matrix.rows, width, 1} {}

  [[nodiscard]] View spare() const { return slice(degree_); }

  void cut(bool in_order) const {
    const auto kernel = in_order ? slicer_.cut_in_order : slicer_.cut;
    for_matrix_rows<Intent::read>(
        [&](size_t i) { kernel(slices_of_row(i), matrix_.row(i), matrix_.columns); });
  }

  void join(bool adds) const {
    for_matrix_rows<Intent::write>(
        [&](size_t i) { slicer_.join(matrix_.row(i), matrix_.columns, slices_of_row(i), adds); });
  }

  // It may be the spare slice.
  View sum(uint64_t chosen) {
    if (std::has_single_bit(chosen)) return slice(std::countr_zero(chosen));
    const bool continues = std::popcount(chosen ^ in_spare_) < std::popcount(chosen);
    const uint64_t added = continues ? chosen ^ in_spare_ : chosen & (chosen - 1);
    const uint8_t* const first = slice(std::countr_zero(chosen)).data;
    for_pieces([&](size_t offset, size_t size) {
      const uint8_t* sources[word_bits];
      size_t count = 0;
      for (uint64_t rest = added; rest != 0; rest &= rest - 1) {
        sources[count++] = slice(std::countr_zero(rest)).data + offset;
      }
      if (!continues) std::memcpy(spare().data + offset, first + offset, size);
      xor_kernels().add_bundle(spare().data + offset, sources, count, size);
    });
    in_spare_ = chosen;
    return spare();
  }

  // Adds the spare slice to the chosen ones, which begin as zero.
  void spread(uint64_t chosen) {
    for_pieces([&](size_t offset, size_t size) {
      const uint8_t* source = spare().data + offset;
      for (uint64_t rest = chosen; rest != 0; rest &= rest - 1) {
        const int bit = std::countr_zero(rest);
        if ((written_ >> bit & 1) == 0) {
          std::memcpy(slice(bit).data + offset, source, size);
        } else {
          xor_kernels().add_bundle(slice(bit).data + offset, &source, 1, size);
        }
      }
    });
    written_ |= chosen;
  }

 private:
  static size_t stride_for(size_t width) { return round_up(width, word_bits) / 8; }

  [[nodiscard]] View slice(size_t bit) const {
    return bits_.row_range(bit * (matrix_.rows + 1), matrix_.rows);
  }

  [[nodiscard]] View slices_of_row(size_t i) const {
    return {bits_.row(i), slice(1).data - bits_.data, degree_, bits_.columns, 1};
  }

  template <Intent Purpose, class Body>
  void for_matrix_rows(const Body& body) const {
    const size_t size = matrix_.row_bytes();
    const size_t ahead = ceil_div(4096, size);
    for (size_t i = 0; i < matrix_.rows; ++i) {
      if (i + ahead < matrix_.rows) prefetch<Purpose>(matrix_.row_range(i + ahead, 1));
      body(i);
    }
    poll(real(matrix_.rows * size));
  }

  // Calls body(offset, size) on pieces of a slice's bytes that stay in the first-level cache.
  template <class Body>
  void for_pieces(const Body& body) const {
    constexpr size_t piece = 8192;
    const size_t size = matrix_.rows * static_cast<size_t>(bits_.stride);
    for (size_t offset = 0; offset < size; offset += piece)
      body(offset, smaller(piece, size - offset));
  }

  const Slicer& slicer_;
  size_t degree_;
  View matrix_;
  View bits_;
  uint64_t in_spare_ = 0;  // The slices whose sum it holds.
  uint64_t written_ = 0;
};

void multiply_block(const Field& field, std::span<const Stage> stages, const Product& product,
                    WorkSpace* space) {
  // Several allocations, freed at once, would make glibc give their pages back each time.
  const size_t depth = product.b.rows;
  const size_t width = round_up(product.c.columns, slicers().group);
  const size_t a_size = Slices::bytes_for(field, product.a, depth);
  const size_t b_size = Slices::bytes_for(field, product.b, width);
  const size_t size = a_size + b_size + Slices::bytes_for(field, product.c, width);
  Buffer buffer = space != nullptr ? space->take(size) : Buffer(size);
  Slices a(field, product.a, depth, buffer.data());
  Slices b(field, product.b, width, buffer.data() + a_size);
  Slices c(field, product.c, width, buffer.data() + a_size + b_size);
  a.cut(/*in_order=*/true);
  b.cut(/*in_order=*/false);
  Update update = Update::assign;
  for (const auto [factors, targets] : stages) {
    multiply(Field::gf2(), {c.spare(), a.sum(factors), b.sum(factors), update});
    c.spread(targets);
    update = Update::add;
  }
  c.join(product.update != Update::assign);
  if (space != nullptr) space->give_back(std::move(buffer));
}

// A few columns past a whole number of groups would cost as much as another group.
size_t sliced_columns(size_t columns) {
  const size_t rim = columns % slicers().group;
  return rim <= 8 ? columns - rim : columns;
}

struct Blocks {
  size_t rows;
  size_t depth;
  size_t columns;
};

// A thread takes whole blocks and shares no slices, since cores may not share a cache.
Blocks plan_blocks(const Field& field, const Product& product, size_t threads, size_t room) {
  constexpr size_t strip = 8 * cache_line;  // The kernels' width, and about the least good side.
  const View& c = product.c;
  Blocks blocks{even_part(c.rows, max_sliced_side),
                even_part(product.b.rows, max_sliced_side, word_bits),
                even_part(c.columns, max_sliced_side, strip)};
  const auto cut_rows = [&] { blocks.rows = even_part(c.rows, blocks.rows - 1); };
  const auto cut_columns = [&] {
    blocks.columns = even_part(c.columns, blocks.columns - 1, strip);
  };
  const auto bytes = [&] {
    const size_t entries =
        (blocks.rows + blocks.columns) * blocks.depth + blocks.rows * blocks.columns;
    return entries * (field.constants().degree + 1) / 8;
  };
  while (bytes() > room) {
    if (blocks.rows > std::max({blocks.columns - 1, blocks.depth - 1, 3 * strip / 2})) {
      cut_rows();
    } else if (blocks.columns > std::max(blocks.depth - 1, strip)) {
      cut_columns();
    } else if (blocks.depth > strip) {
      blocks.depth = even_part(product.b.rows, blocks.depth - 1, word_bits);
    } else {
      break;
    }
  }
  // Equal tasks in a multiple of the threads, or so many that the last hardly matters.
  const auto tasks = [&] {
    return ceil_div(c.rows, blocks.rows) * ceil_div(c.columns, blocks.columns);
  };
  while (tasks() % threads != 0 && tasks() < 8 * threads) {
    if (blocks.columns > std::max(2 * blocks.rows, strip)) {
      cut_columns();
    } else if (blocks.rows >= 4 * min_sliced_side) {
      cut_rows();
    } else {
      break;
    }
  }
  return blocks;
}

}  // namespace

double sliced_cycles(const Field& field, const Product& product) {
  const ProductKernel& kernel = bit_kernels().product;
  const size_t degree = field.constants().degree;
  const auto rows = static_cast<double>(product.c.rows);
  const auto depth = static_cast<double>(round_up(product.b.rows, word_bits));
  const auto columns =
      static_cast<double>(round_up(sliced_columns(product.c.columns), slicers().group));
  const double entries = (rows + columns) * depth + rows * columns;
  // Tables cost as much as some more rows, and a narrow strip almost as much as a whole one.
  const double term = kernel.cycles * (rows + 48) * (depth + 16) * (columns + 64) +
                      entries * static_cast<double>(degree + 8) / 1024 + 2000;
  // Only the left operand is cut in order, which costs four times as much.
  return term * static_cast<double>(term_count(degree)) +
         (entries + 3 * rows * depth) * static_cast<double>(field.element_bits() + degree) / 128;
}

void multiply_sliced(const Field& field, const Product& product, WorkSpace* space) {
  const std::vector<Stage> stages = stages_of(field);
  const size_t columns = sliced_columns(product.c.columns);
  const View a = product.a;
  const View b = product.b.column_range(0, columns);
  const View c = product.c.column_range(0, columns);
  const Update update = product.update;
  multiply(field, {product.c.columns_from(columns), a, product.b.columns_from(columns), update});
  const size_t threads = threads_for(sliced_cycles(field, product));
  const Blocks blocks =
      plan_blocks(field, {c, a, b, update}, threads, space != nullptr ? space->room() : size_limit);
  const size_t column_parts = ceil_div(c.columns, blocks.columns);
  parallel_for(ceil_div(c.rows, blocks.rows) * column_parts, threads, [&](size_t task) {
    const size_t row = task / column_parts * blocks.rows;
    const size_t column = task % column_parts * blocks.columns;
    const View target = c.block(row, column, smaller(blocks.rows, c.rows - row),
                                smaller(blocks.columns, c.columns - column));
    for (size_t step = 0; step < b.rows; step += blocks.depth) {
      const size_t steps = smaller(blocks.depth, b.rows - step);
      multiply_block(
          field, stages,
          {target, a.block(row, step, target.rows, steps),
           b.block(step, column, steps, target.columns), step == 0 ? update : Update::add},
          space);
    }
  });
}

}  // namespace fewbits
