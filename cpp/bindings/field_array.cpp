// Shortcuts for the operators and hooks of field arrays. They take arrays of one field's own type.
#include "bindings/field_array.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstring>

#include "bindings/input.hpp"
#include "bindings/raw_arrays.hpp"

namespace fewbits::bindings {
namespace {

// Set once, when the module is imported.
struct {
  py::handle core, implementation, false_scalar, true_scalar;
  py::handle matrix_rank, det, inv, solve, where, concatenate, array_equal;
} known;

// Has the C base and layout of the types that `GF` makes, but not their `__array_finalize__`.
PyTypeObject* unguarded_type = nullptr;

PyTypeObject* type_of(py::handle object) { return Py_TYPE(object.ptr()); }

bool is_array(py::handle object) {
  return PyObject_TypeCheck(object.ptr(), numpy().PyArray_Type_) != 0;
}

// Null for all but the types that `GF` makes: their subclasses only inherit a core.
const Field* field_of_type(PyTypeObject* type) {
  // What `blank_like` relies on: an instance is allocated, tracked and freed in the same way.
  const bool has_layout = type->tp_basicsize == unguarded_type->tp_basicsize &&
                          type->tp_free == unguarded_type->tp_free &&
                          type->tp_dealloc == unguarded_type->tp_dealloc &&
                          (type->tp_flags & Py_TPFLAGS_PREHEADER) == 0;
  if (!has_layout || PyType_IsSubtype(type, numpy().PyArray_Type_) == 0) return nullptr;
  PyObject* core = PyDict_GetItemWithError(type->tp_dict, known.core.ptr());
  return core == nullptr ? nullptr : held<Field>(core);
}

const Field* field_of(py::handle object) { return field_of_type(type_of(object)); }

bool is_text(py::handle object, const char* text) {
  return PyUnicode_CheckExact(object.ptr()) && PyUnicode_EqualToUTF8(object.ptr(), text) != 0;
}

PyObject* own_dtype(const Field& field) {
  return with_element_type(field.element_size(), []<class T>(T) { return dtype_of<T>(); });
}

bool has_own_dtype(const Field& field, py::handle array) {
  return raw(array).descr == own_dtype(field) ||
         holds_unsigned(as_array(array), field.element_size());
}

// The field of arrays that have one type and its own dtype.
template <class... Others>
const Field* shared_field(py::handle first, Others... others) {
  const Field* field = field_of(first);
  const auto fits = [&](py::handle array) {
    return type_of(array) == type_of(first) && has_own_dtype(*field, array);
  };
  return field != nullptr && fits(first) && (fits(others) && ...) ? field : nullptr;
}

size_t size_of(py::handle array) {
  size_t size = 1;
  for (const py::ssize_t extent : extents_of(array)) size *= static_cast<size_t>(extent);
  return size;
}

// Whether the arrays have one shape, and are each a short run that needs no plan, threads or polls.
bool are_short_runs(py::handle a, py::handle b) {
  return is_contiguous(a) && is_contiguous(b) && size_of(a) - 1 < piece_size / sizeof(uint64_t) &&
         std::ranges::equal(extents_of(a), extents_of(b));
}

py::object unless_none(py::object result) {
  return result.is_none() ? py::object() : std::move(result);
}

py::object plain_view(py::handle array) { return new_view(numpy().PyArray_Type_, array); }

py::object wrap(py::handle type, py::handle elements) {
  auto* chosen = reinterpret_cast<PyTypeObject*>(type.ptr());
  require(PyType_Check(type.ptr()) && PyType_IsSubtype(chosen, numpy().PyArray_Type_) != 0,
          "expected a type of arrays");
  if (is_plain_array(elements)) return new_view(chosen, elements);
  constexpr int flags = py::detail::npy_api::NPY_ARRAY_ENSUREARRAY_;
  return new_view(chosen,
                  owned(numpy().PyArray_FromAny_(elements.ptr(), nullptr, 0, 0, flags, nullptr)));
}

py::object construct(py::handle type, py::handle values, py::handle dtype, py::handle copy,
                     py::handle order, py::handle least_axes, py::handle /*verify*/) {
  const bool is_usual = dtype.is_none() && copy.ptr() == Py_True && is_text(order, "K") &&
                        short_integer(least_axes) == 0;
  if (!is_usual || !PyType_Check(type.ptr()) ||
      !(is_list_or_tuple(values) || PyLong_CheckExact(values.ptr()))) {
    return {};
  }
  const Field* field = field_of_type(reinterpret_cast<PyTypeObject*>(type.ptr()));
  if (field == nullptr) return {};
  const py::object elements = read_elements(*field, values, type);
  return elements.is_none() ? py::object() : wrap(type, elements);
}

// The array in the field's own dtype, without a copy: wider integers begin with their elements.
py::object narrowed(const Field& field, py::handle array) {
  static_assert(std::endian::native == std::endian::little);
  if (has_own_dtype(field, array)) return py::reinterpret_borrow<py::object>(array);
  const py::dtype dtype = as_array(array).dtype();
  const bool holds_elements = (dtype.kind() == 'i' || dtype.kind() == 'u') &&
                              dtype.byteorder() != '>' &&
                              static_cast<size_t>(dtype.itemsize()) >= field.element_size();
  return holds_elements ? new_view(type_of(array), array, own_dtype(field)) : py::object();
}

// `array` times the element 1 + 1 + ... + 1.
py::object multiple(py::handle array, py::handle integer) {
  const Field* field = shared_field(array);
  const std::optional<py::ssize_t> count = short_integer(integer);
  if (field == nullptr || !count) return {};
  const uint64_t characteristic = field->is_binary() ? 2 : field->largest() + 1;
  const auto bits = static_cast<uint64_t>(*count);
  const uint64_t residue = (*count < 0 ? -bits : bits) % characteristic;
  const uint64_t factor = *count < 0 ? field->subtract(0, residue) : residue;
  if (!are_short_runs(array, array)) {
    const py::object scalar = blank_like(array, {});
    store_element(data_of(scalar), field->element_size(), factor);
    return unless_none(combined(*field, Operation::multiply, array, scalar, py::none()));
  }
  py::object result = blank_like(array, extents_of(array));
  fill_elements(data_of(result), field->element_size(), size_of(array), factor);
  field->arithmetic().multiply(field->constants(), data_of(result), data_of(result), data_of(array),
                               size_of(array));
  return result;
}

template <Operation Chosen>
py::object arithmetic(py::handle left, py::handle right) {
  if (type_of(left) != type_of(right)) {
    if (Chosen != Operation::multiply) return {};
    return PyLong_CheckExact(left.ptr()) ? multiple(right, left) : multiple(left, right);
  }
  const Field* field = field_of(left);
  if (field == nullptr) return {};
  const py::object a = narrowed(*field, left);
  const py::object b = narrowed(*field, right);
  if (!a || !b) return {};
  if (!are_short_runs(a, b)) return unless_none(combined(*field, Chosen, a, b, py::none()));
  py::object result = blank_like(a, extents_of(a));
  combine(*field, Chosen, data_of(result), {data_of(a)}, {data_of(b)}, size_of(a));
  return result;
}

py::object negative(py::handle a) {
  const Field* field = shared_field(a);
  if (field == nullptr) return {};
  if (!are_short_runs(a, a)) return unless_none(negated(*field, a, py::none()));
  py::object result = blank_like(a, extents_of(a));
  negate(*field, data_of(result), data_of(a), size_of(a));
  return result;
}

bool are_equal_runs(const Field& field, py::handle a, py::handle b) {
  return std::memcmp(data_of(a), data_of(b), size_of(a) * field.element_size()) == 0;
}

py::object compare(py::handle a, py::handle b, int relation) {
  const Field* field = shared_field(a, b);
  if (field == nullptr) return {};
  if ((relation != Py_EQ && relation != Py_NE) || !are_short_runs(a, b)) {
    return owned(PyObject_RichCompare(plain_view(a).ptr(), plain_view(b).ptr(), relation));
  }
  const bool if_equal = relation == Py_EQ;
  if (raw(a).nd == 0) {
    const bool holds = are_equal_runs(*field, a, b) == if_equal;
    return py::reinterpret_borrow<py::object>(holds ? known.true_scalar : known.false_scalar);
  }
  py::object result = new_array(numpy().PyArray_Type_, dtype_of<bool>(), extents_of(a));
  with_element_type(field->element_size(), [&]<class T>(T) {
    const auto* left = reinterpret_cast<const T*>(data_of(a));
    std::transform(left, left + size_of(a), reinterpret_cast<const T*>(data_of(b)), data_of(result),
                   [if_equal](T x, T y) { return (x == y) == if_equal; });
  });
  return result;
}

py::object matmul(py::handle left, py::handle right) {
  const Field* field = shared_field(left, right);
  return field == nullptr ? py::object() : matrix::product(*field, left, right);
}

// Tries `body`, and then the `general` slot of ndarray.
template <auto body, class... Operands>
PyObject* try_before(PyObject* (*general)(Operands...), Operands... operands) {
  PyObject* result = translated([&] { return body(operands...); });
  return result != nullptr || PyErr_Occurred() != nullptr ? result : general(operands...);
}

template <auto body, auto Member, class... Operands>
PyObject* number_slot(Operands... operands) {
  return try_before<body>(numpy().PyArray_Type_->tp_as_number->*Member, operands...);
}

template <auto body, binaryfunc PyNumberMethods::* Member>
constexpr binaryfunc binary_slot = number_slot<body, Member>;

PyObject* comparison_slot(PyObject* a, PyObject* b, int relation) {
  return try_before<compare>(numpy().PyArray_Type_->tp_richcompare, a, b, relation);
}

// Python reaches a slot that a class inherits from C without looking up a method.
PyTypeObject* new_operators_type() {
  using Slots = PyNumberMethods;
  PyType_Slot slots[] = {
      {Py_tp_base, numpy().PyArray_Type_},
      type_slot(Py_nb_add, binary_slot<arithmetic<Operation::add>, &Slots::nb_add>),
      type_slot(Py_nb_subtract, binary_slot<arithmetic<Operation::subtract>, &Slots::nb_subtract>),
      type_slot(Py_nb_multiply, binary_slot<arithmetic<Operation::multiply>, &Slots::nb_multiply>),
      type_slot(Py_nb_true_divide,
                binary_slot<arithmetic<Operation::divide>, &Slots::nb_true_divide>),
      type_slot(Py_nb_matrix_multiply, binary_slot<matmul, &Slots::nb_matrix_multiply>),
      type_slot(Py_nb_negative, unaryfunc{number_slot<negative, &Slots::nb_negative>}),
      type_slot(Py_tp_richcompare, comparison_slot),
      {}};
  return new_type({"fewbits._core.field_array.Operators", 0, 0, Py_TPFLAGS_BASETYPE, slots});
}

py::object row_reduce(py::handle self, py::handle pivot_columns, py::handle eye) {
  const Field* field = shared_field(self);
  const bool is_usual = pivot_columns.is_none() && is_text(eye, "left");
  return field != nullptr && is_usual ? matrix::reduced(*field, self) : py::object();
}

// A new array, or one made from an array of its own type and dtype, has nothing to check.
py::object finalize(py::handle self, py::handle source) {
  const bool is_trusted = source.is_none() || (type_of(source) == type_of(self) && is_array(self) &&
                                               raw(source).descr == raw(self).descr);
  return is_trusted ? py::none() : py::object();
}

py::object view(Arguments arguments) {
  const bool is_plain = arguments.size() == 2 && is_array(arguments[0]) &&
                        arguments[1] == reinterpret_cast<PyObject*>(numpy().PyArray_Type_);
  return is_plain ? plain_view(arguments[0]) : py::object();
}

py::object element_at(const Field& field, py::handle array, ptrdiff_t offset) {
  py::object scalar = blank_like(array, {});
  std::memcpy(data_of(scalar), data_of(array) + offset, field.element_size());
  return scalar;
}

// An element or a view, by an integer for each leading axis.
py::object item(py::handle self, py::handle key) {
  const Arguments indices = PyTuple_CheckExact(key.ptr()) ? listed(key) : Arguments(&key.ptr(), 1);
  const Field* field = shared_field(self);
  if (field == nullptr || indices.size() > extents_of(self).size()) return {};
  ptrdiff_t offset = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const auto position = position_in(indices[axis], extents_of(self)[axis]);
    if (!position) return {};
    offset += *position * raw(self).strides[axis];
  }
  if (std::ssize(indices) == raw(self).nd) return element_at(*field, self, offset);
  return new_view(type_of(self), self, raw(self).descr, static_cast<int>(indices.size()), offset);
}

// The part of `x.flat` that reads single elements. Its Python subclass has `_select` for the rest.
struct FlatReader {
  PyObject head;
  PyObject* base;
  py::ssize_t index;
};

PyTypeObject* reader_type = nullptr;

FlatReader& reader_of(py::handle self) { return *reinterpret_cast<FlatReader*>(self.ptr()); }

py::object new_reader(py::handle type, py::handle array) {
  auto* chosen = reinterpret_cast<PyTypeObject*>(type.ptr());
  require(PyType_Check(type.ptr()) && chosen->tp_base == reader_type && is_array(array),
          "expected a type of flat iterators, and an array");
  py::object reader = owned(chosen->tp_alloc(chosen, 0));
  reader_of(reader).base = array.inc_ref().ptr();
  return reader;
}

// `position` is in range.
py::object flat_element(const Field& field, py::handle array, py::ssize_t position) {
  if (is_contiguous(array)) {
    return element_at(field, array, position * static_cast<ptrdiff_t>(field.element_size()));
  }
  ptrdiff_t offset = 0;
  for (int axis = raw(array).nd; axis-- > 0; position /= raw(array).dimensions[axis]) {
    offset += position % raw(array).dimensions[axis] * raw(array).strides[axis];
  }
  return element_at(field, array, offset);
}

PyObject* flat_item(PyObject* self, PyObject* key) {
  return translated([&]() -> py::object {
    const py::handle array = reader_of(self).base;
    const Field* field = shared_field(array);
    const auto position = position_in(key, static_cast<py::ssize_t>(size_of(array)));
    if (field != nullptr && position) return flat_element(*field, array, *position);
    return py::handle(self).attr("_select")(py::handle(key));
  });
}

PyObject* next_flat_item(PyObject* self) {
  FlatReader& reader = reader_of(self);
  return translated([&] {
    if (reader.index % 1024 == 0) check_signals();
    if (static_cast<size_t>(reader.index) >= size_of(reader.base)) return py::object();
    return owned(flat_item(self, py::int_(reader.index++).ptr()));
  });
}

void destroy_reader(PyObject* self) {
  PyObject_GC_UnTrack(self);
  deallocate<FlatReader, &FlatReader::base>(self);
}

PyTypeObject* new_reader_type() {
  static PyMemberDef members[] = {
      {"base", Py_T_OBJECT_EX, offsetof(FlatReader, base), Py_READONLY, nullptr},
      {"index", Py_T_PYSSIZET, offsetof(FlatReader, index), Py_READONLY, nullptr},
      {}};
  PyType_Slot slots[] = {type_slot(Py_tp_dealloc, destroy_reader),
                         type_slot(Py_tp_traverse, traverse<FlatReader, &FlatReader::base>),
                         type_slot(Py_mp_subscript, flat_item),
                         type_slot(Py_tp_iter, PyObject_SelfIter),
                         type_slot(Py_tp_iternext, next_flat_item),
                         {Py_tp_members, members},
                         {}};
  return new_type({"fewbits._core.field_array.FlatReader", sizeof(FlatReader), 0,
                   Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots});
}

// NumPy's own `function` on plain arrays, for a result in the field of `model`.
template <class... Arrays>
py::object rearranged(py::handle function, py::handle model, const Arrays&... arrays) {
  return wrap(py::type::handle_of(model), function.attr(known.implementation)(arrays...));
}

py::object concatenated(py::handle self, py::handle arrays) {
  if (!is_list_or_tuple(arrays)) return {};
  const py::list views;
  for (PyObject* array : listed(arrays)) {
    if (shared_field(self, array) == nullptr) return {};
    if (PyList_Append(views.ptr(), plain_view(array).ptr()) != 0) throw py::error_already_set();
  }
  return rearranged(known.concatenate, self, views);
}

py::object array_equal(py::handle a, py::handle b) {
  const Field* field = shared_field(a, b);
  if (field == nullptr) return {};
  if (are_short_runs(a, b)) return py::bool_(are_equal_runs(*field, a, b));
  return known.array_equal.attr(known.implementation)(plain_view(a), plain_view(b));
}

py::object array_function(py::handle self, py::handle function, py::handle /*types*/,
                          py::handle positional, py::handle keywords) {
  if (!PyTuple_CheckExact(positional.ptr()) || !PyDict_CheckExact(keywords.ptr()) ||
      PyDict_GET_SIZE(keywords.ptr()) != 0) {
    return {};
  }
  const Arguments given = listed(positional);
  if (given.size() == 1) {
    if (function.is(known.concatenate)) return concatenated(self, given[0]);
    const Field* field = shared_field(given[0]);
    if (field == nullptr) return {};
    if (function.is(known.matrix_rank)) return matrix::rank(*field, given[0]);
    if (function.is(known.det)) return matrix::determinant(*field, given[0]);
    if (function.is(known.inv)) return matrix::inverse(*field, given[0]);
  } else if (given.size() == 2 && function.is(known.array_equal)) {
    return array_equal(given[0], given[1]);
  } else if (given.size() == 2 && function.is(known.solve)) {
    const Field* field = shared_field(given[0], given[1]);
    if (field != nullptr) return matrix::solution(*field, given[0], given[1]);
  } else if (given.size() == 3 && function.is(known.where) && is_plain_array(given[0]) &&
             shared_field(given[1], given[2]) != nullptr) {
    return rearranged(function, given[1], py::handle(given[0]), plain_view(given[1]),
                      plain_view(given[2]));
  }
  return {};
}

}  // namespace

// The type is set last, as assigning to `__class__` sets it, which saves NumPy's call of the hook.
py::object blank_like(py::handle model, std::span<const py::ssize_t> shape) {
  py::object array = new_array(unguarded_type, raw(model).descr, shape);
  Py_INCREF(type_of(model));
  Py_SET_TYPE(array.ptr(), type_of(model));
  Py_DECREF(unguarded_type);
  return array;
}

void bind_field_array(py::module_& module) {
  const auto member = [](const char* parent, const char* child) {
    return py::object(py::module_::import(parent).attr(child)).release();
  };
  known = {.core = interned<"_core">(),
           .implementation = interned<"__wrapped__">(),
           .false_scalar = member("numpy", "False_"),
           .true_scalar = member("numpy", "True_"),
           .matrix_rank = member("numpy.linalg", "matrix_rank"),
           .det = member("numpy.linalg", "det"),
           .inv = member("numpy.linalg", "inv"),
           .solve = member("numpy.linalg", "solve"),
           .where = member("numpy", "where"),
           .concatenate = member("numpy", "concatenate"),
           .array_equal = member("numpy", "array_equal")};
  PyTypeObject* operators_type = new_operators_type();
  unguarded_type = reinterpret_cast<PyTypeObject*>(
      owned(PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyType_Type), "s(O){s()}",
                                  "Unguarded", operators_type, "__slots__"))
          .release()
          .ptr());
  reader_type = new_reader_type();
  for (PyTypeObject* type : {operators_type, reader_type}) {
    if (PyModule_AddType(module.ptr(), type) != 0) throw py::error_already_set();
  }
  def_direct<new_reader>(module, "new_reader");
  def_direct<wrap>(module, "wrap");
  def_shortcut<construct>(module, "construct");
  def_shortcut<row_reduce>(module, "row_reduce");
  def_shortcut<finalize>(module, "finalize");
  def_shortcut<view>(module, "view");
  def_shortcut<item>(module, "item");
  def_shortcut<array_function>(module, "array_function");
}

}  // namespace fewbits::bindings
