// The queries of fitted models, and shortcuts for those whose rows and columns are plainly valid.
#include <algorithm>
#include <array>

#include "bindings/direct.hpp"
#include "bindings/input.hpp"
#include "bindings/onebit.hpp"
#include "bindings/pointwise.hpp"
#include "onebit/predictor.hpp"

namespace fewbits::bindings {
namespace {

using onebit::Answer;
using onebit::Keys;

// A model's logits, as factors or as a whole table.
struct Lookup {
  std::optional<onebit::Predictor> predictor;
  const double* cells;
  onebit::Link link;
  std::array<size_t, 2> shape;
  py::tuple axes;  // For each, the Axis if it has labels, or else None.
  py::object owner;

  [[nodiscard]] bool can_give(Answer kind) const {
    return kind != Answer::deviation || (predictor && predictor->rows.records.format.has_variances);
  }

  void answer(Answer kind, Keys rows, Keys columns, std::span<double> results) const {
    if (predictor) return predictor->answer(kind, rows, columns, results);
    for_each_polled(results.size(), 30, [&](size_t i) {
      const size_t row = rows.at(i);
      const size_t column = columns.at(i);
      if (row >= shape[0] || column >= shape[1]) throw std::out_of_range("there is no such cell");
      const double logit = cells[row * shape[1] + column];
      results[i] = kind == Answer::logit ? logit : onebit::probability(link, logit, 0);
    });
  }

  [[nodiscard]] py::array answers(Answer kind, Keys rows, Keys columns,
                                  const py::array& model) const {
    Reals array(Shape(model.shape(), model.shape() + model.ndim()));
    const std::span results(array.mutable_data(), static_cast<size_t>(array.size()));
    run_released((predictor ? predictor->cycles_each() : 30) * real(results.size()),
                 [&] { answer(kind, rows, columns, results); });
    return array;
  }
};

Lookup of_factors(const py::tuple& axes, bool is_probit, const Plain<float>& row_records,
                  const Plain<float>& column_records, const Plain<uint32_t>& row_slots,
                  const Plain<uint32_t>& column_slots, size_t rank, double intercept) {
  const onebit::Factors rows{as_records(row_records, rank), items_of(row_slots)};
  const onebit::Factors columns{as_records(column_records, rank), items_of(column_slots)};
  require_alike(rows.records, columns.records);
  require(!rows.slots.empty() && !columns.slots.empty(), "each side needs the prior's slot");
  return {onebit::Predictor{rows, columns, as_link(is_probit), intercept},
          nullptr,
          as_link(is_probit),
          {rows.slots.size() - 1, columns.slots.size() - 1},
          axes,
          py::make_tuple(row_records, column_records, row_slots, column_slots)};
}

Lookup of_cells(const py::tuple& axes, bool is_probit, const Reals& cells) {
  require(cells.ndim() == 2, "expected a matrix");
  const std::array shape{static_cast<size_t>(cells.shape(0)), static_cast<size_t>(cells.shape(1))};
  return {{}, items_of(cells).data(), as_link(is_probit), shape, axes, cells};
}

py::array answer(const Lookup& lookup, uint8_t number, const Plain<int64_t>& rows,
                 const Plain<int64_t>& columns) {
  const auto kind = static_cast<Answer>(number);
  require(kind <= Answer::deviation && lookup.can_give(kind), "the model has no such answer");
  require(rows.size() == columns.size(), "expected pairs");
  return lookup.answers(kind, {items_of(rows).data(), 1}, {items_of(columns).data(), 1}, rows);
}

// One side of a query, read without Python's help.
class CleanKeys {
 public:
  // Whether these are one known label, or one or more indices below `length`.
  bool read(py::handle keys, py::handle axis, size_t length) {
    if (!axis.is_none()) return read_label(keys, axis, length);
    if (read_index(keys, length)) return true;
    array_ = clean_array<int64_t>(keys);
    if (!array_ || array_->ndim() == 0 || array_->size() > most_keys) return false;
    const std::span indices(this->keys().positions, static_cast<size_t>(array_->size()));
    return std::ranges::all_of(indices, [=](int64_t i) { return static_cast<size_t>(i) < length; });
  }

  [[nodiscard]] const std::optional<py::array>& array() const { return array_; }
  [[nodiscard]] Keys keys() const {
    return array_ ? Keys{static_cast<const int64_t*>(array_->data()), 1} : Keys{&single_, 0};
  }

 private:
  static constexpr py::ssize_t most_keys = 1 << 24;

  bool read_index(py::handle key, size_t length) {
    return read_number(key.ptr(), single_) && static_cast<size_t>(single_) < length;
  }

  bool read_label(py::handle key, py::handle axis, size_t length) {
    if (!PyLong_CheckExact(key.ptr()) && !PyUnicode_CheckExact(key.ptr())) return false;
    const py::object place = item_of(axis.attr(interned<"places">()), key);
    return place && read_index(place, length);
  }

  int64_t single_ = 0;
  std::optional<py::array> array_;
};

template <Answer kind>
py::object query(py::handle self, py::handle row_keys, py::handle column_keys) {
  const py::object holder = self.attr(interned<"_lookup">());
  const Lookup* lookup = held<Lookup>(holder);
  CleanKeys rows;
  CleanKeys columns;
  if (lookup == nullptr || !lookup->can_give(kind) ||
      !rows.read(row_keys, lookup->axes[0], lookup->shape[0]) ||
      !columns.read(column_keys, lookup->axes[1], lookup->shape[1])) {
    return {};
  }
  const auto& first = rows.array() ? rows.array() : columns.array();
  if (!first) {
    double result = 0;
    lookup->answer(kind, rows.keys(), columns.keys(), {&result, 1});
    return py::float_(result);
  }
  const auto& second = columns.array();
  if (second && !std::ranges::equal(shape_of(*first), shape_of(*second))) return {};
  return lookup->answers(kind, rows.keys(), columns.keys(), *first);
}

// Known rows and columns get the same answer under either rule for unknown ones.
template <Answer kind>
py::object query_with_rule(py::handle self, py::handle rows, py::handle columns, py::handle rule) {
  if (!rule.is(interned<"raise">()) && !rule.is(interned<"prior">())) return {};
  return query<kind>(self, rows, columns);
}

template <onebit::Link link>
double probability_at(double mean, double variance) {
  return onebit::probability(link, mean, variance);
}

}  // namespace

void bind_onebit_queries(py::module_& module) {
  py::class_<Lookup>(module, "Lookup", py::is_final())
      .def_static("of_factors", of_factors)
      .def_static("of_cells", of_cells)
      .def("answer", answer);
  def_pointwise<probability_at<onebit::Link::logistic>>(module, "logistic_probability");
  def_pointwise<probability_at<onebit::Link::probit>>(module, "probit_probability");
  def_shortcut<query_with_rule<Answer::logit>>(module, "logits_shortcut");
  def_shortcut<query_with_rule<Answer::probability>>(module, "probability_shortcut");
  def_shortcut<query_with_rule<Answer::deviation>>(module, "deviation_shortcut");
  def_shortcut<query<Answer::logit>>(module, "convex_logits_shortcut");
  def_shortcut<query<Answer::probability>>(module, "convex_probability_shortcut");
}

}  // namespace fewbits::bindings
