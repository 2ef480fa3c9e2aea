// Erasure coding.
#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>

#include "bindings/input.hpp"
#include "bindings/raw_arrays.hpp"
#include "erasure/cauchy.hpp"

namespace fewbits::bindings {
namespace {

// The rows of an array of bytes with one or two axes, if each is contiguous.
FEWBITS_INLINE std::optional<View> byte_rows(py::handle object, int axes) {
  const auto* array = &raw(object);
  if (array->nd != axes) return std::nullopt;
  if (array->descr != dtype_of<uint8_t>() && !holds_unsigned(as_array(object), 1)) {
    return std::nullopt;
  }
  const auto rows = static_cast<size_t>(axes == 1 ? 1 : array->dimensions[0]);
  const auto columns = static_cast<size_t>(array->dimensions[axes - 1]);
  if (array->strides[axes - 1] != 1 && columns > 1 && rows > 0) return std::nullopt;
  return View{data_of(object), array->strides[0], rows, columns, 8};
}

// An int that is below `bound`; otherwise the bound.
size_t index_below(py::handle object, size_t bound) {
  const auto* integer = reinterpret_cast<const PyLongObject*>(object.ptr());
  if (!PyLong_CheckExact(object.ptr()) || PyUnstable_Long_IsCompact(integer) == 0) return bound;
  return smaller(static_cast<size_t>(PyUnstable_Long_CompactValue(integer)), bound);
}

uintptr_t address_of(const uint8_t* bytes) { return reinterpret_cast<uintptr_t>(bytes); }

// The arguments of one call. Each function that takes some in says whether they were fit for it.
class Job {
 public:
  // From a tuple of the numbers of data and parity shards.
  explicit Job(py::handle counts) {
    PyObject* const pair = counts.ptr();
    require(PyTuple_CheckExact(pair) && PyTuple_GET_SIZE(pair) == 2, "expected two counts");
    data_ = index_below(PyTuple_GET_ITEM(pair, 0), most_shards + 1);
    total_ = data_ + index_below(PyTuple_GET_ITEM(pair, 1), most_shards + 1);
    require(data_ > 0 && total_ <= most_shards, "there is no such code");
    symbols_ = &ShardField::of(total_);
  }

  ~Job() {
    for (const Given& given : given_) Py_XDECREF(given.owner);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  static Job of(py::handle code) {
    return Job(owned(PyObject_GetAttr(code.ptr(), interned<"_counts">().ptr())));
  }

  [[nodiscard]] size_t data() const { return data_; }
  [[nodiscard]] size_t total() const { return total_; }

  // A table, list or tuple of `count` shards, numbered from 0.
  bool take_shards(py::handle shards, size_t count) {
    room_ = arena_.take<Given>(count);
    if (is_plain_array(shards)) {
      const auto table = byte_rows(shards, 2);
      if (!table || table->rows != count) return false;
      length_ = table->columns;
      for (size_t i = 0; i < count; ++i) room_[i] = {i, table->row(i), nullptr};
      given_ = room_;
      return true;
    }
    if (!is_list_or_tuple(shards)) return false;
    for (size_t i = 0; i < count; ++i) {
      if (listed(shards).size() != count || !take_shard(i, listed(shards)[i])) return false;
    }
    return true;
  }

  bool take_numbered_shards(py::handle shards) {
    if (!PyDict_CheckExact(shards.ptr())) return false;
    room_ = arena_.take<Given>(smaller(static_cast<size_t>(PyDict_GET_SIZE(shards.ptr())), total_));
    PyObject* key = nullptr;
    PyObject* shard = nullptr;
    for (py::ssize_t place = 0; PyDict_Next(shards.ptr(), &place, &key, &shard) != 0;) {
      const size_t index = index_below(key, total_);
      if (index == total_ || given_.size() == room_.size() || !take_shard(index, shard))
        return false;
    }
    return given_.size() >= data_;
  }

  // Shards with the `known` indices.
  bool take_shards(py::handle shards, py::handle known) {
    Points indices;
    if (!read_indices(known, indices) || !take_shards(shards, indices.size())) return false;
    for (size_t i = 0; i < indices.size(); ++i) given_[i].index = indices[i];
    return given_.size() >= data_;
  }

  bool want(py::handle indices) { return read_indices(indices, wanted_); }

  void want(size_t first, size_t end) {
    const std::span indices = arena_.take<size_t>(end - first);
    std::iota(indices.begin(), indices.end(), first);
    wanted_ = indices;
  }

  // Whether an array can take the result, but for what it overlaps.
  [[nodiscard]] bool fits_result(py::handle out) const {
    if (!py::isinstance<py::array>(out)) return false;
    const auto rows = byte_rows(out, 2);
    return rows && rows->rows == wanted_.size() && rows->columns == length_ &&
           as_array(out).writeable() && holds_whole_symbols();
  }

  // `out`, or a new array for None, with the result; or nothing if `out` needs a closer look.
  py::object try_into(py::handle out) {
    if (!holds_whole_symbols()) return {};
    if (out.is_none()) {
      py::object result = new_result();
      run(result);
      return result;
    }
    const auto rows = is_plain_array(out) ? byte_rows(out, 2) : std::nullopt;
    if (!rows || !fits_result(out) || !lies_apart(*rows)) return {};
    run(out);
    return py::reinterpret_borrow<py::object>(out);
  }

  void run(py::handle result) {
    // Each data shard that is given is one fewer to solve for.
    if (!std::ranges::is_sorted(given_, {}, &Given::index)) {
      std::ranges::sort(given_, {}, &Given::index);
    }
    const std::span known = arena_.take<size_t>(data_);
    const std::span offsets = arena_.take<ptrdiff_t>(data_);
    for (size_t i = 0; i < data_; ++i) {
      known[i] = given_[i].index;
      require(i == 0 || known[i] != known[i - 1], "the indices in shards must be distinct");
      offsets[i] =
          static_cast<ptrdiff_t>(address_of(given_[i].bytes) - address_of(given_[0].bytes));
    }
    const uint32_t bits = symbols_->field().element_bits();
    const size_t columns = bits == 8 ? length_ : length_ / 2;
    const View shards{given_[0].bytes, 0, data_, columns, bits, 0, offsets.data()};
    const View out{data_of(result), raw(result).strides[0], wanted_.size(), columns, bits};
    run_released(cubic_cycles(data_, out.rows, columns + 256) / 16,
                 [&] { rebuild_shards(*symbols_, known, shards, wanted_, out); });
  }

 private:
  struct Given {
    size_t index;
    uint8_t* bytes;
    PyObject* owner;  // A reference, which keeps them in place while the GIL is released.
  };

  FEWBITS_INLINE bool take_shard(size_t index, py::handle shard) {
    if (PyBytes_Check(shard.ptr())) {
      return keep(index, shard, PyBytes_AS_STRING(shard.ptr()),
                  static_cast<size_t>(PyBytes_GET_SIZE(shard.ptr())));
    }
    if (!is_plain_array(shard)) return take_buffer(index, shard);
    const auto row = byte_rows(shard, 1);
    return row && keep(index, shard, row->data, row->columns);
  }

  bool take_buffer(size_t index, py::handle shard) {
    if (!PyMemoryView_Check(shard.ptr()) && !PyByteArray_Check(shard.ptr())) return false;
    const auto held = py::reinterpret_borrow<py::object>(shard);  // A subclass may run any code.
    const py::object owner = owned(PyMemoryView_FromObject(held.ptr()));
    const Py_buffer* view = PyMemoryView_GET_BUFFER(owner.ptr());
    const std::string_view format = view->format;
    return view->ndim == 1 && view->itemsize == 1 && PyBuffer_IsContiguous(view, 'C') != 0 &&
           (format.ends_with('B') || format.ends_with('c')) &&
           keep(index, owner, view->buf, static_cast<size_t>(view->len));
  }

  FEWBITS_INLINE bool keep(size_t index, py::handle owner, void* bytes, size_t length) {
    if (given_.empty()) length_ = length;
    room_[given_.size()] = {index, static_cast<uint8_t*>(bytes), Py_NewRef(owner.ptr())};
    given_ = room_.first(given_.size() + 1);
    return length == length_;
  }

  // Other iterables could be read only once.
  bool read_indices(py::handle items, Points& indices) {
    if (!is_list_or_tuple(items) && !PyRange_Check(items.ptr())) return false;
    // A range's items are distinct.
    const std::span found =
        arena_.take<size_t>(is_list_or_tuple(items) ? listed(items).size() : total_);
    size_t count = 0;
    for (const py::handle item : items) {
      const size_t index = index_below(item, total_);
      if (index == total_ || count == found.size()) return false;
      found[count++] = index;
    }
    indices = found.first(count);
    return true;
  }

  [[nodiscard]] bool holds_whole_symbols() const {
    return length_ % 2 == 0 || symbols_->field().element_size() == 1;
  }

  [[nodiscard]] py::object new_result() const {
    check_size(real(wanted_.size()) * real(length_), "the result");
    const std::array shape{std::ssize(wanted_), static_cast<ptrdiff_t>(length_)};
    return new_array(numpy().PyArray_Type_, dtype_of<uint8_t>(), shape);
  }

  // Whether its rows are separate, and no shard lies anywhere between the first and the last.
  [[nodiscard]] bool lies_apart(const View& out) const {
    if (out.is_empty() || (out.rows > 1 && std::cmp_less(std::abs(out.stride), length_))) {
      return false;
    }
    const auto [low, high] = std::minmax({address_of(out.data), address_of(out.row(out.rows - 1))});
    for (const Given& given : given_) {
      const uintptr_t start = address_of(given.bytes);
      if (start < high + length_ && low < start + length_) return false;
    }
    return true;
  }

  size_t data_ = 0;
  size_t total_ = 0;
  const ShardField* symbols_ = nullptr;
  size_t length_ = 0;
  Arena arena_;
  std::span<Given> room_;
  std::span<Given> given_;  // The start of that room.
  Points wanted_;
};

py::object encode(py::handle code, py::handle shards, py::handle out) {
  Job job = Job::of(code);
  if (!job.take_shards(shards, job.data())) return {};
  job.want(job.data(), job.total());
  return job.try_into(out);
}

py::object reconstruct(py::handle code, py::handle shards, py::handle wanted, py::handle out) {
  Job job = Job::of(code);
  if (wanted.is_none()) job.want(0, job.data());
  if (!job.take_numbered_shards(shards) || (!wanted.is_none() && !job.want(wanted))) return {};
  return job.try_into(out);
}

py::object rebuild(py::handle counts, py::handle known, py::handle shards, py::handle wanted,
                   py::handle out) {
  Job job(counts);
  require(job.take_shards(shards, known) && job.want(wanted) && job.fits_result(out),
          "the shards, indices and out do not fit the code");
  job.run(out);
  return py::none();
}

py::tuple shard_symbols(size_t shards) {
  const Field& field = ShardField::of(shards).field();
  return py::make_tuple(field.element_size(), field.constants().modulus + field.largest() + 1);
}

}  // namespace

void bind_erasure(py::module_& module) {
  module.attr("MAX_SHARDS") = most_shards;
  module.def("shard_symbols", shard_symbols);
  def_shortcut<encode>(module, "encode_shortcut");
  def_shortcut<reconstruct>(module, "reconstruct_shortcut");
  def_direct<rebuild>(module, "rebuild_shards");
}

}  // namespace fewbits::bindings
