// Calls bound straight to CPython, for where a Python frame or pybind11's dispatch would cost more
// than the work. A body is a function from py::handle arguments to a py::object, and may throw.
#pragma once

#include <pybind11/pybind11.h>

#include <span>
#include <type_traits>
#include <utility>

namespace fewbits::bindings {

namespace py = pybind11;

using Arguments = std::span<PyObject* const>;

// A new reference to what `work` returns, or null with its exception set as pybind11 would set it.
template <class Work>
PyObject* translated(const Work& work) {
  try {
    return work().release().ptr();
#ifdef __GLIBCXX__
  } catch (abi::__forced_unwind&) {
    throw;  // The thread is being cancelled.
#endif
  } catch (...) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

// Owns what a function of the C API returned, or throws its error.
inline py::object owned(PyObject* result) {
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

// A type that is never freed.
inline PyTypeObject* new_type(PyType_Spec spec) {
  return reinterpret_cast<PyTypeObject*>(owned(PyType_FromSpec(&spec)).release().ptr());
}

template <class Function>
PyType_Slot type_slot(int number, Function* function) {
  return {number, reinterpret_cast<void*>(function)};
}

// The deallocator of an `Object` that owns the given references, which may be null.
template <class Object, PyObject* Object::*... Owned>
void deallocate(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  (Py_DecRef(reinterpret_cast<Object*>(self)->*Owned), ...);
  type->tp_free(self);
  Py_DECREF(type);
}

// Shows the garbage collector the given references of an `Object`, which may be null.
template <class Object, PyObject* Object::*... Owned>
int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  for (PyObject* part : {reinterpret_cast<Object*>(self)->*Owned...}) Py_VISIT(part);
  return 0;
}

// For an iterator, which `list` or `max` drains without running any Python code.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// The T in an initialised instance of py::class_<T> or of a Python subclass; otherwise null.
template <class T>
T* held(py::handle object) {
  static const py::detail::type_info* const info = py::detail::get_type_info(typeid(T), true);
  if (PyObject_TypeCheck(object.ptr(), info->type) == 0) return nullptr;
  auto* instance = reinterpret_cast<py::detail::instance*>(object.ptr());
  const py::detail::value_and_holder slot = instance->simple_layout
                                                ? py::detail::value_and_holder(instance, info, 0, 0)
                                                : instance->get_value_and_holder(info);
  return slot.holder_constructed() ? slot.template value_ptr<T>() : nullptr;
}

namespace direct {

struct Body {
  py::object (*run)(Arguments);
  int arity;  // -1 for any number of arguments.
};

template <auto body, class... Handles>
constexpr Body erase(py::object (*)(Handles...)) {
  if constexpr (std::is_invocable_v<decltype(body), Arguments>) {
    return {body, -1};
  } else {
    const auto run = [](Arguments arguments) {
      return [&]<size_t... index>(std::index_sequence<index...>) {
        return body(arguments[index]...);
      }(std::index_sequence_for<Handles...>{});
    };
    return {run, sizeof...(Handles)};
  }
}

py::object new_shortcut(Body body, py::handle general);

}  // namespace direct

// Defines a decorator, which puts `body` in front of a Python function or method:
//
//   def_shortcut<add>(module, "add_shortcut");      @_core.add_shortcut
//                                                   def add(self, value, *, weight=1): ...
//
// The body gets one handle for each named parameter, in order, with keywords and defaults bound as
// Python binds them. To decline a call it returns py::object(), having changed nothing, and the
// Python function runs instead; so every rule and message stays there. A body that takes
// `Arguments` gets the positional arguments of any call without keywords.
template <auto body>
void def_shortcut(py::module_& module, const char* name) {
  module.def(name, [](const py::function& general) {
    return direct::new_shortcut(direct::erase<body>(body), general);
  });
}

// Defines a function of a module, or a method of a class (then the first handle is self), which
// takes positional arguments only and never declines.
template <auto body>
void def_direct(py::handle scope, const char* name) {
  scope.attr(name) = direct::new_shortcut(direct::erase<body>(body), py::str(name));
}

}  // namespace fewbits::bindings
