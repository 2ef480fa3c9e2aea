#include "linalg/product.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "gf2/kernels.hpp"
#include "linalg/matrix.hpp"
#include "linalg/product_sliced.hpp"
#include "linalg/product_thin.hpp"
#include "runtime/parallel.hpp"

namespace fewbits {
namespace {

// A kernel call is the time between polls: it covers at most this many tiles of rows.
constexpr size_t max_row_tiles = 512;
// Fewer rows than this do not repay packing the right operand again.
constexpr size_t min_row_tiles = 24;

std::atomic<size_t> forced_cutoff{0};

double cycles_of(const ProductKernel& kernel, size_t rows, size_t depth, size_t columns) {
  // Packing and updating cost about as much as a few more rows and steps of depth.
  return kernel.cycles * static_cast<double>(2 * rows + kernel.tile_rows) / 2 *
         static_cast<double>(depth + 4 * kernel.tile_depth) *
         static_cast<double>(columns + kernel.tile_columns);
}

void multiply_blocks(const Field::Multiplier& multiplier, const Product& product) {
  const ProductKernel& kernel = multiplier.kernel;
  const size_t rows = product.c.rows;
  const size_t depth = product.b.rows;
  const size_t columns = product.c.columns;
  const double cycles = cycles_of(kernel, rows, depth, columns);
  const size_t threads = threads_for(cycles);
  if (threads == 1 && depth <= kernel.max_depth && rows <= max_row_tiles * kernel.tile_rows &&
      (depth + kernel.tile_depth) * (columns + kernel.tile_columns) <= kernel.max_area) {
    kernel.multiply(multiplier.constants, product, Scratch(kernel.scratch_size).data());
    return poll(cycles);
  }

  const size_t depth_part = even_part(depth, kernel.max_depth, kernel.tile_depth);
  size_t column_part = even_part(columns, kernel.max_area / depth_part, kernel.tile_columns);
  size_t row_parts = ceil_div(rows, max_row_tiles * kernel.tile_rows);
  if (threads > 1) {
    // Equal tasks in a multiple of the threads, or so many that the last hardly matters.
    const size_t most_row_parts = std::max(row_parts, rows / (min_row_tiles * kernel.tile_rows));
    size_t column_parts = ceil_div(columns, column_part);
    while (row_parts * column_parts % threads != 0 && row_parts * column_parts < 16 * threads) {
      ++(row_parts < most_row_parts ? row_parts : column_parts);
    }
    column_part = round_up(ceil_div(columns, column_parts), kernel.tile_columns);
  }
  const size_t row_part = round_up(ceil_div(rows, row_parts), kernel.tile_rows);
  const size_t column_parts = ceil_div(columns, column_part);

  parallel_for(ceil_div(rows, row_part) * column_parts, threads, [&](size_t task) {
    const size_t row = task / column_parts * row_part;
    const size_t column = task % column_parts * column_part;
    const View c = product.c.block(row, column, smaller(row_part, rows - row),
                                   smaller(column_part, columns - column));
    const Scratch scratch(kernel.scratch_size);
    Update update = product.update;
    for (size_t step = 0; step < depth; step += depth_part) {
      const size_t steps = smaller(depth_part, depth - step);
      kernel.multiply(multiplier.constants,
                      {c, product.a.block(row, step, c.rows, steps),
                       product.b.block(step, column, steps, c.columns), update},
                      scratch.data());
      if (update == Update::assign) update = Update::add;
      poll(cycles_of(kernel, c.rows, steps, c.columns));
    }
  });
}

// target = x + y or x - y.
void add_matrices(const Field& field, const View& target, const View& x, const View& y,
                  bool subtracts) {
  const Arithmetic& arithmetic = field.arithmetic();
  const ElementwiseKernel kernel = subtracts ? arithmetic.subtract : arithmetic.add;
  const size_t count = target.row_bytes() / field.element_size();
  for_rows(target,
           [&](size_t i) { kernel(field.constants(), target.row(i), x.row(i), y.row(i), count); });
}

std::array<View, 4> quadrants(const View& view) {
  const size_t rows = view.rows / 2;
  const size_t columns = view.columns / 2;
  return {view.block(0, 0, rows, columns), view.block(0, columns, rows, columns),
          view.block(rows, 0, rows, columns), view.block(rows, columns, rows, columns)};
}

// The seven products of a split have one shape, so they share the temporaries of the next.
struct Temporaries {
  Matrix s;
  Matrix t;
  Matrix shared;
  std::unique_ptr<Temporaries> next;
};

void multiply_with(const Field& field, const Product& product, WorkSpace* space,
                   std::unique_ptr<Temporaries>& temporaries);

// Winograd's form. All dimensions are even, in words if packed.
void multiply_strassen(const Field& field, const Product& product, WorkSpace* space,
                       std::unique_ptr<Temporaries>& temporaries) {
  const auto [a11, a12, a21, a22] = quadrants(product.a);
  const auto [b11, b12, b21, b22] = quadrants(product.b);
  const auto [c11, c12, c21, c22] = quadrants(product.c);
  if (!temporaries) {
    const auto like = [](const View& view) { return Matrix(view.rows, view.columns, view.bits); };
    temporaries =
        std::make_unique<Temporaries>(Temporaries{like(a11), like(b11), like(c11), nullptr});
  }
  const View s = temporaries->s;
  const View t = temporaries->t;
  const View shared = temporaries->shared;
  const auto recurse = [&](const Product& part) {
    multiply_with(field, part, space, temporaries->next);
  };
  // How a quadrant of the result takes its first term, and the later ones.
  const Update first = product.update;
  const Update later = first == Update::assign ? Update::add : first;
  const auto add = [&](const View& to, const View& x, const View& y) {
    add_matrices(field, to, x, y, false);
  };
  const auto subtract = [&](const View& to, const View& x, const View& y) {
    add_matrices(field, to, x, y, true);
  };
  const auto share_with = [&](const View& target, Update update) {
    if (update == Update::assign) return copy(target, shared);
    add_matrices(field, target, target, shared, update == Update::subtract);
  };

  add(s, a21, a22);
  subtract(t, b12, b11);
  recurse({shared, s, t, Update::assign});
  share_with(c12, first);
  share_with(c22, first);
  recurse({shared, a11, b11, Update::assign});
  share_with(c11, first);
  recurse({c11, a12, b21, later});
  subtract(s, s, a11);
  subtract(t, b22, t);
  recurse({shared, s, t, Update::add});
  share_with(c12, later);
  subtract(s, a12, s);
  recurse({c12, s, b22, later});
  subtract(t, b21, t);
  recurse({c21, a22, t, first});
  subtract(s, a11, a21);
  subtract(t, b22, b12);
  recurse({shared, s, t, Update::add});
  share_with(c21, later);
  share_with(c22, later);
}

// Strassen's method on the largest part that halves evenly, and plain products for the rim.
void multiply_peeled(const Field& field, const Product& product, WorkSpace* space,
                     std::unique_ptr<Temporaries>& temporaries) {
  const auto& [c, a, b, update] = product;
  const size_t rows = c.rows - c.rows % 2;
  const size_t unit = c.is_packed() ? 2 * word_bits : 2;
  const size_t depth = b.rows - b.rows % unit;
  const size_t columns = c.columns - c.columns % unit;
  const View core = c.block(0, 0, rows, columns);
  multiply_strassen(field,
                    {core, a.block(0, 0, rows, depth), b.block(0, 0, depth, columns), update},
                    space, temporaries);
  multiply(field, {core, a.row_range(0, rows).columns_from(depth),
                   b.rows_from(depth).column_range(0, columns),
                   update == Update::assign ? Update::add : update});
  multiply(field, {c.row_range(0, rows).columns_from(columns), a.row_range(0, rows),
                   b.columns_from(columns), update});
  multiply(field, {c.rows_from(rows), a.rows_from(rows), b, update});
}

bool repays_slicing(const Field& field, const ProductKernel& kernel, const Product& product) {
  const View& c = product.c;
  if (!field.is_binary() || c.is_packed() || smaller(c.rows, c.columns) < min_sliced_side) {
    return false;
  }
  return sliced_cycles(field, product) < cycles_of(kernel, c.rows, product.b.rows, c.columns);
}

// A split saves an eighth of the multiply-adds, and costs passes over memory and more packing.
bool repays_strassen(const Field& field, const ProductKernel& kernel, const Product& product,
                     bool slices) {
  const size_t size = std::min({product.c.rows, product.b.rows, product.c.columns});
  const uint32_t bits = product.c.bits;
  if (product.a.skew != 0 || size < (bits == 1 ? 2 * word_bits : 2)) return false;
  if (const size_t forced = forced_cutoff.load(std::memory_order_relaxed)) return size >= forced;
  if (slices) return size > 2 * max_sliced_side;
  const double saved_cycles = kernel.cycles * static_cast<double>(size);
  if (field.is_binary()) return size >= 768 && saved_cycles >= (bits == 1 ? 1.7 : 3.0 * bits);
  return size >= 448 && saved_cycles >= 1.7 * std::max(bits, 16U);
}

void multiply_with(const Field& field, const Product& product, WorkSpace* space,
                   std::unique_ptr<Temporaries>& temporaries) {
  const View& c = product.c;
  const size_t depth = product.b.rows;
  if (c.is_empty()) return;
  if (depth == 0) {
    if (product.update == Update::assign) clear(c);
    return;
  }
  const Field::Multiplier multiplier = field.multiplier(c.is_packed());
  if (const ThinProduct thin = choose_thin_product(field, multiplier.kernel, product)) {
    return thin(field, product);
  }
  const bool slices = repays_slicing(field, multiplier.kernel, product);
  if (repays_strassen(field, multiplier.kernel, product, slices)) {
    return multiply_peeled(field, product, space, temporaries);
  }
  if (slices) return multiply_sliced(field, product, space);
  multiply_blocks(multiplier, product);
}

}  // namespace

void set_strassen_cutoff(size_t size) { forced_cutoff.store(size); }

void multiply(const Field& field, const Product& product, WorkSpace* space) {
  std::unique_ptr<Temporaries> temporaries;
  multiply_with(field, product, space, temporaries);
}

}  // namespace fewbits
