#include "linalg/product_sliced.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <vector>

#include "bytes/xor.hpp"
#include "field/slices.hpp"
#include "gf2/kernels.hpp"
#include "linalg/matrix.hpp"
#include "linalg/prefetch.hpp"
#include "linalg/product.hpp"
#include "linalg/slice_stages.hpp"

namespace fewbits {
namespace {

constexpr size_t strip = 8 * cache_line;  // The kernels' width, and about the least good side.

// The slices of a matrix, one after another, and a spare one.
class Slices {
 public:
  // Each has `width` columns. A row between them keeps them from sharing sets of the cache.
  static size_t bytes_for(const Field& field, size_t rows, size_t width) {
    return round_up((field.constants().degree + 1) * (rows + 1) * stride_for(width), cache_line);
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
      if (!continues) xor_kernels().copy(spare().data + offset, first + offset, size);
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
          xor_kernels().copy(slice(bit).data + offset, source, size);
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

size_t bytes_of_slices(const Field& field, size_t rows, size_t depth, size_t columns) {
  const size_t width = round_up(columns, slicers().group);
  return Slices::bytes_for(field, rows, depth) + Slices::bytes_for(field, depth, width) +
         Slices::bytes_for(field, rows, width);
}

// The left operand is cut once, and meets `part` columns of the others at a time.
void multiply_block(const Field& field, std::span<const Stage> stages, const Product& product,
                    size_t part, WorkSpace* space) {
  // Several allocations, freed at once, would make glibc give their pages back each time.
  const size_t depth = product.b.rows;
  const size_t size =
      bytes_of_slices(field, product.c.rows, depth, smaller(part, product.c.columns));
  Buffer buffer = space != nullptr ? space->take(size) : Buffer(size);
  uint8_t* const after_a = buffer.data() + Slices::bytes_for(field, product.a.rows, depth);
  Slices a(field, product.a, depth, buffer.data());
  a.cut(/*in_order=*/true);
  for (size_t column = 0; column < product.c.columns; column += part) {
    const size_t columns = smaller(part, product.c.columns - column);
    const size_t width = round_up(columns, slicers().group);
    Slices b(field, product.b.column_range(column, columns), width, after_a);
    Slices c(field, product.c.column_range(column, columns), width,
             after_a + Slices::bytes_for(field, depth, width));
    b.cut(/*in_order=*/false);
    Update update = Update::assign;
    for (const auto [factors, targets] : stages) {
      multiply(Field::gf2(), {c.spare(), a.sum(factors), b.sum(factors), update});
      c.spread(targets);
      update = Update::add;
    }
    c.join(product.update != Update::assign);
  }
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
  size_t span;  // The columns of a thread's task.
};

// A thread takes whole blocks and shares no slices, since cores may not share a cache.
Blocks plan_blocks(const Field& field, const Product& product, size_t threads, size_t room) {
  const View& c = product.c;
  Blocks blocks{even_part(c.rows, max_sliced_side),
                even_part(product.b.rows, max_sliced_side, word_bits),
                even_part(c.columns, max_sliced_side, strip), round_up(c.columns, strip)};
  const auto cut_rows = [&] { blocks.rows = even_part(c.rows, blocks.rows - 1); };
  while (bytes_of_slices(field, blocks.rows, blocks.depth, smaller(blocks.columns, c.columns)) >
         room) {
    // Each block of rows makes the kernel's tables anew, so rows are kept twice as long.
    const size_t half_rows = (blocks.rows - 1) / 2;
    const size_t least_depth = blocks.rows > strip / 2 ? strip : strip / 2;
    if (blocks.columns > std::max({blocks.depth - 1, half_rows, strip})) {
      blocks.columns = even_part(c.columns, blocks.columns - 1, strip);
    } else if (blocks.depth > std::max(half_rows, least_depth)) {
      blocks.depth = even_part(product.b.rows, blocks.depth - 1, word_bits);
    } else if (blocks.rows > strip / 2) {
      cut_rows();
    } else {
      break;
    }
  }
  // Equal tasks in a multiple of the threads, or so many that the last hardly matters.
  const auto tasks = [&] {
    return ceil_div(c.rows, blocks.rows) * ceil_div(c.columns, blocks.span);
  };
  while (tasks() % threads != 0 && tasks() < 8 * threads) {
    const bool has_even_parts = ceil_div(blocks.span, blocks.columns) % 2 == 0;
    if (has_even_parts || blocks.span > std::max(2 * blocks.rows, strip)) {
      blocks.span = even_part(c.columns, blocks.span - 1, strip);
    } else if (blocks.rows >= 4 * min_sliced_side) {
      cut_rows();
    } else {
      break;
    }
  }
  blocks.columns = even_part(blocks.span, blocks.columns, strip);
  return blocks;
}

}  // namespace

double sliced_cycles(const Field& field, const Product& product) {
  const ProductKernel& kernel = bit_kernels().product;
  const auto degree = static_cast<double>(field.constants().degree);
  const auto rows = static_cast<double>(product.c.rows);
  const auto depth = static_cast<double>(round_up(product.b.rows, word_bits));
  const auto columns =
      static_cast<double>(round_up(sliced_columns(product.c.columns), slicers().group));
  const double entries = (rows + columns) * depth + rows * columns;
  // Tables cost as much as some more rows, and a narrow strip almost as much as a whole one.
  const double term =
      kernel.cycles * (rows + 48) * (depth + 16) * (columns + 64) + entries * degree / 512 + 2000;
  const double planning = 10 * degree * degree * degree;
  // Only the left operand is cut in order, which costs four times as much.
  return term * rough_stage_count(field) +
         (entries + 3 * rows * depth) * (field.element_bits() + degree) / 128 + planning;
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
  // Alone, a product takes half of what all its slices would, if that leaves good blocks.
  const size_t room = space != nullptr
                          ? space->room()
                          : std::max(bytes_of_slices(field, c.rows, b.rows, c.columns) / 2,
                                     bytes_of_slices(field, 2 * strip, strip, strip));
  const Blocks blocks = plan_blocks(field, {c, a, b, update}, threads, room);
  const size_t column_parts = ceil_div(c.columns, blocks.span);
  parallel_for(ceil_div(c.rows, blocks.rows) * column_parts, threads, [&](size_t task) {
    const size_t row = task / column_parts * blocks.rows;
    const size_t column = task % column_parts * blocks.span;
    const View target = c.block(row, column, smaller(blocks.rows, c.rows - row),
                                smaller(blocks.span, c.columns - column));
    for (size_t step = 0; step < b.rows; step += blocks.depth) {
      const size_t steps = smaller(blocks.depth, b.rows - step);
      multiply_block(
          field, stages,
          {target, a.block(row, step, target.rows, steps),
           b.block(step, column, steps, target.columns), step == 0 ? update : Update::add},
          blocks.columns, space);
    }
  });
}

}  // namespace fewbits
