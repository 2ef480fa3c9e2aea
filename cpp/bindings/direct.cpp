#include "bindings/direct.hpp"

#include <algorithm>
#include <array>
#include <cstddef>

namespace fewbits::bindings::direct {
namespace {

constexpr py::ssize_t most_parameters = 12;
using Bound = std::array<PyObject*, most_parameters>;

struct Shortcut {
  PyObject head;
  vectorcallfunc call;
  Body body;
  PyObject* general;   // The Python function, or just a name if there is none.
  PyObject* names;     // Of its parameters.
  PyObject* defaults;  // Likewise a tuple, in which `general` stands for no default.
  PyObject* attributes;
  py::ssize_t positional_only, positional;
};

Shortcut& as_shortcut(PyObject* self) { return *reinterpret_cast<Shortcut*>(self); }

// Keywords are matched by identity, as those in source code are interned.
bool bind(const Shortcut& self, Arguments given, PyObject* keywords, Bound& bound) {
  const py::ssize_t count = std::ssize(given);
  const py::ssize_t keyword_count = keywords == nullptr ? 0 : PyTuple_GET_SIZE(keywords);
  if (self.names == nullptr || count > self.positional) return false;
  std::ranges::copy(given, bound.begin());
  py::ssize_t matched = 0;
  for (py::ssize_t i = count; i < self.body.arity; ++i) {
    bound[i] = PyTuple_GET_ITEM(self.defaults, i);
    for (py::ssize_t k = 0; k < keyword_count && i >= self.positional_only; ++k) {
      if (PyTuple_GET_ITEM(keywords, k) != PyTuple_GET_ITEM(self.names, i)) continue;
      bound[i] = *(given.data() + count + k);
      ++matched;
    }
    if (bound[i] == self.general) return false;
  }
  return matched == keyword_count;
}

PyObject* call(PyObject* callable, PyObject* const* values, size_t flags, PyObject* keywords) {
  const Shortcut& self = as_shortcut(callable);
  const Arguments given(values, static_cast<size_t>(PyVectorcall_NARGS(flags)));
  PyObject* result = translated([&] {
    const bool is_complete =
        std::ssize(given) == self.body.arity && self.body.arity == self.positional;
    if (keywords == nullptr && (is_complete || self.body.arity < 0)) return self.body.run(given);
    Bound bound;
    if (!bind(self, given, keywords, bound)) return py::object();
    return self.body.run({bound.data(), static_cast<size_t>(self.body.arity)});
  });
  if (result != nullptr || PyErr_Occurred() != nullptr) return result;
  if (PyUnicode_Check(self.general)) {
    return PyErr_Format(PyExc_TypeError, "%U() got the wrong arguments", self.general);
  }
  return PyObject_Vectorcall(self.general, values, flags, keywords);
}

void destroy(PyObject* object) {
  PyObject_GC_UnTrack(object);
  PyObject_ClearWeakRefs(object);
  deallocate<Shortcut, &Shortcut::general, &Shortcut::names, &Shortcut::defaults,
             &Shortcut::attributes>(object);
}

PyObject* as_method(PyObject* self, PyObject* instance, PyObject*) {
  return instance == nullptr ? Py_NewRef(self) : PyMethod_New(self, instance);
}

PyObject* describe(PyObject* self) { return PyObject_Repr(as_shortcut(self).general); }

// Pickled by name, as functions are.
PyObject* reduce(PyObject* self, PyObject*) { return PyObject_GetAttrString(self, "__qualname__"); }

PyTypeObject* new_shortcut_type() {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", Py_T_PYSSIZET, offsetof(Shortcut, call), Py_READONLY, nullptr},
      {"__dictoffset__", Py_T_PYSSIZET, offsetof(Shortcut, attributes), Py_READONLY, nullptr},
      {}};
  static PyGetSetDef properties[] = {
      {"__dict__", PyObject_GenericGetDict, PyObject_GenericSetDict, nullptr, nullptr}, {}};
  static PyMethodDef methods[] = {{"__reduce__", reduce, METH_NOARGS, nullptr}, {}};
  PyType_Slot slots[] = {
      type_slot(Py_tp_call, PyVectorcall_Call),
      type_slot(Py_tp_descr_get, as_method),
      type_slot(Py_tp_repr, describe),
      type_slot(Py_tp_traverse,
                traverse<Shortcut, &Shortcut::general, &Shortcut::defaults, &Shortcut::attributes>),
      type_slot(Py_tp_dealloc, destroy),
      {Py_tp_members, members},
      {Py_tp_getset, properties},
      {Py_tp_methods, methods},
      {}};
  return new_type({"fewbits._core.Shortcut", sizeof(Shortcut), 0,
                   Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                       Py_TPFLAGS_MANAGED_WEAKREF | Py_TPFLAGS_IMMUTABLETYPE |
                       Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots});
}

void read_parameters(Shortcut& self) {
  const py::handle general = self.general;
  const py::object code = general.attr("__code__");
  self.positional_only = code.attr("co_posonlyargcount").cast<py::ssize_t>();
  self.positional = code.attr("co_argcount").cast<py::ssize_t>();
  const py::ssize_t count = self.positional + code.attr("co_kwonlyargcount").cast<py::ssize_t>();
  if (count != self.body.arity || count > most_parameters) {
    throw py::type_error("a shortcut must take the parameters of its function");
  }
  const py::tuple names = code.attr("co_varnames");
  const py::object trailing = general.attr("__defaults__"), named = general.attr("__kwdefaults__");
  const py::ssize_t required =
      self.positional - (trailing.is_none() ? 0 : static_cast<py::ssize_t>(py::len(trailing)));
  py::tuple defaults(count);
  for (py::ssize_t i = 0; i < count; ++i) {
    defaults[i] = general;
    if (i >= required && i < self.positional) defaults[i] = trailing[py::int_(i - required)];
    if (!named.is_none() && named.contains(names[i])) defaults[i] = named[names[i]];
  }
  self.names = names.inc_ref().ptr();
  self.defaults = defaults.release().ptr();
}

}  // namespace

py::object new_shortcut(Body body, py::handle general) {
  static PyTypeObject* const type = new_shortcut_type();
  py::object result = owned(PyType_GenericAlloc(type, 0));
  Shortcut& self = as_shortcut(result.ptr());
  self.call = call;
  self.body = body;
  self.general = general.inc_ref().ptr();
  self.positional = body.arity;
  if (py::isinstance<py::str>(general)) return result;
  if (body.arity >= 0) read_parameters(self);
  return py::module_::import("functools").attr("update_wrapper")(result, general);
}

}  // namespace fewbits::bindings::direct
