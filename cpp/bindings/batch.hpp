// How a binding runs a simulation. Its last argument is a fewbits._simulation.Batch:
//
//   module.def("sample_dice", [](uint64_t faces, const py::tuple& batch) {
//     return sample<int64_t>(batch, {}, [&](random::Replicates& replicates, int64_t* rows) {
//       replicates.for_each(10, [&](random::Stream& stream, size_t row) {
//         rows[row] = stream.below(faces);
//       });
//     });
//   });
#pragma once

#include "bindings/common.hpp"
#include "random/replicates.hpp"

namespace fewbits::bindings {

// Allocates a row of `shape` for each replicate, and runs work(replicates, rows) without the GIL.
template <class T, class Work>
py::array_t<T> sample(const py::tuple& batch, Shape shape, const Work& work) {
  random::Key key{};
  const py::tuple words = batch[0];
  for (size_t i = 0; i < key.size(); ++i) key[i] = words[i].cast<uint64_t>();
  const auto start = batch[1].cast<py::ssize_t>();
  const auto stop = batch[2].cast<py::ssize_t>();
  const py::object report = batch[3];
  require(0 <= start && start <= stop, "a batch needs 0 <= start <= stop");

  shape.insert(shape.begin(), stop - start);
  py::array_t<T> result = new_like(py::array_t<T>(0), shape);
  T* rows = result.mutable_data();
  random::Replicates replicates(key, static_cast<uint64_t>(start),
                                static_cast<size_t>(stop - start));
  run_released(
      long_call, [&] { work(replicates, rows); },
      [&] {
        if (!report.is_none()) report(replicates.finished());
      });
  return result;
}

}  // namespace fewbits::bindings
