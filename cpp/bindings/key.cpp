#include "bindings/key.hpp"

// macOS declares getentropy in the first of these, and POSIX in the second.
#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "bindings/input.hpp"
#include "random/seed.hpp"

namespace fewbits::bindings {
namespace {

// The start of bitgen_t, in NumPy's C interface.
struct BitGenerator {
  void* state;
  uint64_t (*next_word)(void*);
};

bool is_generator(py::handle rng) {
  // An import within a static's initialiser could deadlock on the GIL.
  static py::handle type;
  if (!type) type = py::object(py::module_::import("numpy.random").attr("Generator")).release();
  return PyObject_TypeCheck(rng.ptr(), reinterpret_cast<PyTypeObject*>(type.ptr())) != 0;
}

random::Key next_words(py::handle generator) {
  const py::object bits = generator.attr(interned<"bit_generator">());
  const py::object capsule = bits.attr(interned<"capsule">());
  const py::object lock = bits.attr(interned<"lock">());
  const auto* source =
      static_cast<const BitGenerator*>(PyCapsule_GetPointer(capsule.ptr(), "BitGenerator"));
  if (source == nullptr) throw py::error_already_set();
  if (source->next_word == nullptr) {
    throw py::type_error("rng must have a bit generator that draws, got " +
                         std::string(py::repr(bits)));
  }
  random::Key key{};
  owned(PyObject_CallMethodNoArgs(lock.ptr(), interned<"acquire">().ptr()));
  for (uint64_t& word : key) word = source->next_word(source->state);
  owned(PyObject_CallMethodNoArgs(lock.ptr(), interned<"release">().ptr()));
  return key;
}

}  // namespace

std::optional<random::Key> key_of(py::handle rng) {
  if (rng.is_none()) {
    random::Key key{};
    if (getentropy(key.data(), sizeof key) != 0) {
      throw std::system_error(errno, std::generic_category(), "getentropy");
    }
    return key;
  }
  if (int64_t seed = 0; read_number(rng.ptr(), seed) && seed >= 0) {
    return random::key_of_seed(static_cast<uint64_t>(seed));
  }
  return is_generator(rng) ? std::optional(next_words(rng)) : std::nullopt;
}

}  // namespace fewbits::bindings
