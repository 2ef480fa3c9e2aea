// Private information retrieval.
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bytes.hpp"
#include "bindings/checksum.hpp"
#include "bindings/common.hpp"
#include "bindings/secure.hpp"
#include "pir/answer.hpp"
#include "pir/fingerprint.hpp"
#include "pir/marks.hpp"

namespace fewbits::bindings {
namespace {

View byte_table(const py::array& array) {
  require_unsigned(array, 1);
  require(array.ndim() == 2 && has_contiguous_rows(array), "expected contiguous rows");
  return last_matrix(array);
}

class BorrowedPartition {
 public:
  BorrowedPartition(const py::object& packed, size_t count, size_t parts)
      : partition_(borrow(packed, owner_), count, parts) {
    run_released(cycles(), [&] { partition_.check(); });
  }

  [[nodiscard]] const pir::Partition& get() const { return partition_; }

  [[nodiscard]] py::tuple part_with(size_t index) const {
    require(index < partition_.count(), "the index is out of range");
    const size_t part = partition_.part_of(index);
    return py::make_tuple(part, run_released(cycles(), [&] { return partition_.members(part); }));
  }

 private:
  [[nodiscard]] double cycles() const { return 4 * static_cast<double>(partition_.count()); }

  py::object owner_;
  pir::Partition partition_;
};

class BorrowedMessages {
 public:
  explicit BorrowedMessages(const py::object& rows) {
    if (py::isinstance<py::array>(rows)) {
      const View table = byte_table(rows);
      owners_.push_back(rows);
      messages_ = {table.rows, table.columns, table.data, table.stride};
      return;
    }
    for (const py::handle row : rows) {
      listed_.push_back(borrow(row, owners_.emplace_back()));
      messages_.longest = std::max(messages_.longest, listed_.back().size());
    }
    messages_.count = listed_.size();
    messages_.listed = listed_.data();
  }

  void sum_parts(const BorrowedPartition& borrowed, size_t first, const py::array& out) const {
    const pir::Partition& partition = borrowed.get();
    require(partition.count() == messages_.count, "the partition is of another count");
    const View sums = output(out, first, partition.parts());
    run_released(cycles(), [&] { pir::sum_parts(messages_, partition, first, sums); });
  }

  void write_parity(size_t held, size_t first, const py::array& out) const {
    const size_t count = messages_.count;
    require(held > 0 && held < count && count <= most_shards, "there is no such code");
    const View rows = output(out, first, count - held);
    const ShardField& code = ShardField::of(count);
    require(rows.columns % code.field().element_size() == 0, "rows must hold whole symbols");
    run_released(cubic_cycles(rows.rows, held + 2, rows.columns + 256) / 16,
                 [&] { pir::write_parity(code, messages_, held, first, rows); });
  }

  [[nodiscard]] py::tuple add_and_condense(size_t first, const py::array& out,
                                           uint32_t value) const {
    const View rows = output(out, first, messages_.count);
    require(has_flags(out, contiguous), "out must be contiguous");
    return condensed({rows.data, rows.rows * rows.columns}, value, [&](Condenser& condenser) {
      pir::add_messages(messages_, first, rows, condenser);
    });
  }

  void copy_to(size_t first, const py::array& out) const {
    const View rows = output(out, first, messages_.count);
    run_released(cycles(), [&] { pir::copy_messages(messages_, first, rows); });
  }

  [[nodiscard]] py::array fingerprints(size_t count) const {
    const Field& field = ShardField::of(count).field();
    py::array_t<uint64_t> prints(static_cast<py::ssize_t>(messages_.count));
    uint64_t* out = prints.mutable_data();
    run_released(8 * cycles(), [&] { pir::write_fingerprints(field, messages_, out); });
    return prints;
  }

 private:
  [[nodiscard]] View output(const py::array& out, size_t first, size_t rows) const {
    const View view = byte_table(out);
    require(out.writeable() && view.columns >= messages_.longest && first <= rows &&
                view.rows <= rows - first,
            "out must be writable and fit the rows");
    return view;
  }

  [[nodiscard]] double cycles() const {
    return static_cast<double>(messages_.count) * static_cast<double>(messages_.longest + 64) / 8;
  }

  std::vector<py::object> owners_;
  std::vector<pir::Message> listed_;
  pir::Messages messages_;
};

py::array draw_subset(const py::function& source, size_t count, size_t size) {
  require(size <= count && count <= pir::most_messages, "the subset does not fit");
  random::SecureBits bits = secure_bits(source, size);
  return to_indices(run_released(static_cast<double>(20 * size + ceil_div(count, word_bits)),
                                 [&] { return pir::draw_subset(bits, count, size); }));
}

py::array draw_partition(const py::function& source, size_t count, size_t wanted,
                         const std::vector<size_t>& helpers) {
  require(helpers.size() < count, "there are too many helpers");
  const size_t size = pir::packed_size(count, ceil_div(count, helpers.size() + 1));
  py::array_t<uint8_t> packed(static_cast<py::ssize_t>(size));
  const std::span out(packed.mutable_data(), size);
  random::SecureBits bits = secure_bits(source, count);
  run_released(20 * static_cast<double>(count),
               [&] { pir::draw_partition(bits, count, wanted, helpers, out); });
  return packed;
}

void bind_marks(const py::module_& module) {
  using pir::Marks;
  py::class_<Marks>(module, "Marks")
      .def(py::init([](const Reals& popularity, const Reals& sorted, size_t held) {
        const auto all = items_of(popularity);
        const auto in_order = items_of(sorted);
        require(held < all.size() && all.size() == in_order.size(), "the sizes do not match");
        return run_released(long_call, [&] { return Marks(all, in_order, held); });
      }))
      .def("nodes",
           [](const Marks& marks) {
             return py::make_tuple(to_array(marks.times()), to_array(marks.weights()));
           })
      .def("summarise",
           [](const Marks& marks) {
             const auto summary = run_released(long_call, [&] { return marks.summarise(); });
             return py::make_tuple(to_array(summary.mean_reciprocals), to_array(summary.least_cdf));
           })
      .def("cdf", [](const Marks& marks, size_t wanted) {
        require(wanted < marks.count(), "the index is out of range");
        return to_array(run_released(long_call, [&] { return marks.cdf(wanted); }));
      });
}

}  // namespace

void bind_pir(py::module_& module) {
  module.attr("MAX_MESSAGES") = pir::most_messages;
  module.def("packed_size", pir::packed_size);
  module.def("draw_subset", draw_subset);
  module.def("draw_partition", draw_partition);
  bind_marks(module);
  py::class_<BorrowedPartition>(module, "Partition")
      .def(py::init<const py::object&, size_t, size_t>())
      .def("part_with", &BorrowedPartition::part_with);
  py::class_<BorrowedMessages>(module, "Messages")
      .def(py::init<const py::object&>())
      .def("sum_parts", &BorrowedMessages::sum_parts)
      .def("write_parity", &BorrowedMessages::write_parity)
      .def("add_and_condense", &BorrowedMessages::add_and_condense)
      .def("copy_to", &BorrowedMessages::copy_to)
      .def("fingerprints", &BorrowedMessages::fingerprints);
}

}  // namespace fewbits::bindings
