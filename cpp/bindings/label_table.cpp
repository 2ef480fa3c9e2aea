#include "bindings/label_table.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "bindings/borrowed.hpp"
#include "random/splitmix.hpp"

namespace fewbits::bindings {
namespace {

constexpr py::ssize_t nowhere = -1;

// Hashing and comparing may run any Python code, which cannot change a tuple.
py::object as_tuple(py::handle items) { return owned(PySequence_Tuple(items.ptr())); }

class LabelTable {
 public:
  explicit LabelTable(py::handle labels)
      : labels_(as_tuple(labels)), slots_(std::bit_ceil(2 * listed(labels_).size() + 1)) {
    require(listed(labels_).size() < vacant, "there are too many labels");
    search(listed(labels_), [&](size_t i, size_t slot, uint32_t tag) {
      if (slots_[slot].place != vacant && repeated_ == nowhere) repeated_ = slots_[slot].place;
      slots_[slot] = {static_cast<uint32_t>(i), tag};
    });
    are_strings_ = std::ranges::all_of(
        listed(labels_), [](PyObject* label) { return PyUnicode_CheckExact(label) != 0; });
  }

  [[nodiscard]] py::ssize_t repeated() const { return repeated_; }
  [[nodiscard]] bool are_strings() const { return are_strings_; }

  [[nodiscard]] py::object find(py::handle given) const {
    const py::object keys = as_tuple(given);
    auto places = fresh<py::ssize_t>(listed(keys).size());
    auto* const found = places.mutable_data();
    search(listed(keys), [&](size_t i, size_t slot, uint32_t /*tag*/) {
      found[i] = slots_[slot].place == vacant ? nowhere : py::ssize_t{slots_[slot].place};
    });
    return places;
  }

  [[nodiscard]] py::object filled(const py::dict& values) const {
    // A subclass's own order or storage may not be the dict's.
    const py::object plain =
        PyDict_CheckExact(values.ptr()) ? py::object(values) : py::type::of(py::dict())(values);
    const py::object keys = owned(PyDict_Keys(plain.ptr()));
    const py::object entries = owned(PyDict_Values(plain.ptr()));
    require(listed(keys).size() == listed(entries).size(), "the mapping changed while it was read");
    std::vector<PyObject*> by_place(listed(labels_).size());
    bool is_one_each = true;
    search(listed(keys), [&](size_t i, size_t slot, uint32_t /*tag*/) {
      const uint32_t place = slots_[slot].place;
      is_one_each = is_one_each && place != vacant && by_place[place] == nullptr;
      if (is_one_each) by_place[place] = listed(entries)[i];
    });
    if (!is_one_each) return py::none();
    const py::int_ zero(0);
    py::list result(by_place.size());
    for (size_t place = 0; PyObject* entry : by_place) {
      PyList_SET_ITEM(result.ptr(), place++, Py_NewRef(entry == nullptr ? zero.ptr() : entry));
    }
    return result;
  }

  // A label may refer to the table's owner. No tp_clear: a cycle has a mutable link elsewhere.
  static void enable_collection(PyHeapTypeObject* heap_type) {
    heap_type->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
    heap_type->ht_type.tp_traverse = [](PyObject* self, visitproc visit, void* arg) {
      Py_VISIT(Py_TYPE(self));
      if (const auto* table = held<LabelTable>(self)) Py_VISIT(table->labels_.ptr());
      return 0;
    };
  }

 private:
  static constexpr uint32_t vacant = UINT32_MAX;

  struct Slot {
    uint32_t place = vacant;
    uint32_t tag = 0;  // Bits of the hash that did not choose the slot.
  };

  // Calls visit(i, slot, tag) with the slot that holds key i, or else the vacant one for it.
  template <class Visit>
  void search(Arguments keys, const Visit& visit) const {
    const size_t mask = slots_.size() - 1;
    std::array<uint64_t, 64> hashes;
    for (size_t first = 0; first < keys.size(); first += hashes.size()) {
      const Arguments some = keys.subspan(first, smaller(hashes.size(), keys.size() - first));
      for (size_t i = 0; i < some.size(); ++i) {
        hashes[i] = random::mix(static_cast<uint64_t>(py::hash(some[i])));
        __builtin_prefetch(&slots_[hashes[i] & mask]);
      }
      for (size_t i = 0; i < some.size(); ++i) {
        const auto tag = static_cast<uint32_t>(hashes[i] >> 32);
        size_t slot = hashes[i] & mask;
        while (holds_another(slots_[slot], tag, some[i])) slot = (slot + 1) & mask;
        visit(first + i, slot, tag);
      }
      check_signals();
    }
  }

  // The label is on the left, as in a dict: np.int64(2) == Decimal(2), but the reverse raises.
  [[nodiscard]] bool holds_another(Slot slot, uint32_t tag, py::handle key) const {
    return slot.place != vacant &&
           (slot.tag != tag || !py::handle(listed(labels_)[slot.place]).equal(key));
  }

  py::object labels_;
  std::vector<Slot> slots_;
  py::ssize_t repeated_ = nowhere;
  bool are_strings_ = false;
};

}  // namespace

void bind_label_table(const py::module_& module) {
  py::class_<LabelTable>(module, "LabelTable", py::is_final(),
                         py::custom_type_setup(LabelTable::enable_collection))
      .def(py::init<py::handle>(), py::arg("labels"))
      .def_property_readonly("repeated", &LabelTable::repeated)
      .def_property_readonly("are_strings", &LabelTable::are_strings)
      .def("find", &LabelTable::find, py::arg("given"))
      .def("filled", &LabelTable::filled, py::arg("values"));
}

}  // namespace fewbits::bindings
