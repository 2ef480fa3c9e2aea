#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/arrays.hpp"
#include "bindings/batch.hpp"
#include "bindings/input.hpp"
#include "bindings/secure.hpp"
#include "gof/referee.hpp"
#include "gof/reports.hpp"
#include "gof/shuffle.hpp"

namespace fewbits::bindings {
namespace {

using gof::Channel;
using gof::Column;
using gof::Encoder;

constexpr int64_t most_users = int64_t{1} << 53;
constexpr double cycles_per_item = 10;

double cycles_for(size_t items) { return cycles_per_item * static_cast<double>(items); }

Column column_of(const py::array& array) {
  const py::dtype dtype = array.dtype();
  const char kind = dtype.kind();
  require(array.ndim() == 1 && (kind == 'i' || kind == 'u') && dtype.byteorder() != '>',
          "expected a vector of native integers");
  return {bytes_of(array), array.strides(0), static_cast<size_t>(array.size()),
          static_cast<size_t>(array.itemsize()), kind == 'i'};
}

Column column_beside(const py::array& array, const Column& ids) {
  const Column column = column_of(array);
  require(column.count == ids.count, "expected one identifier for each user");
  return column;
}

py::array new_reports(size_t bits, size_t count) {
  const size_t size = gof::report_size(bits);
  check_size(static_cast<double>(count) * static_cast<double>(size), "the reports");
  return {py::dtype("u" + std::to_string(size)), Shape{static_cast<py::ssize_t>(count)}};
}

std::span<uint8_t> memory_of(const py::array& array) {
  return {bytes_of(array), static_cast<size_t>(array.nbytes())};
}

// An int that fits 64 bits, a str or bytes; nothing for other objects.
std::optional<uint64_t> plain_identifier(PyObject* id) {
  if (int64_t number = 0; read_number(id, number)) return static_cast<uint64_t>(number);
  if (PyLong_CheckExact(id)) {
    const uint64_t large = PyLong_AsUnsignedLongLong(id);
    if (PyErr_Occurred() == nullptr) return large;
  } else if (PyBytes_Check(id)) {
    return gof::hash_bytes({PyBytes_AS_STRING(id), static_cast<size_t>(PyBytes_GET_SIZE(id))});
  } else if (PyUnicode_Check(id)) {
    py::ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(id, &size);
    if (text != nullptr) return gof::hash_bytes({text, static_cast<size_t>(size)});
  }
  PyErr_Clear();
  return std::nullopt;
}

uint64_t identifier(const py::handle& id, const py::handle& simplify) {
  std::optional<uint64_t> word = plain_identifier(id.ptr());
  if (!word) word = plain_identifier(simplify(id).ptr());
  if (!word) throw py::type_error("expected an identifier as an int, a str or bytes");
  return *word;
}

Plain<uint64_t> identifiers(const py::tuple& ids, const py::function& simplify) {
  Plain<uint64_t> words(static_cast<py::ssize_t>(ids.size()));
  uint64_t* word = words.mutable_data();
  for (const py::handle id : ids) *word++ = identifier(id, simplify);
  return words;
}

Plain<uint32_t> shuffled_ranks(size_t size, const std::vector<uint64_t>& seeds) {
  require(size <= gof::most_entries, "there are too many symbols");
  const Shape shape{static_cast<py::ssize_t>(seeds.size()), static_cast<py::ssize_t>(size)};
  Plain<uint32_t> ranks = new_like(Plain<uint32_t>(0), shape);
  uint32_t* rows = ranks.mutable_data();
  run_released(cycles_for(size * seeds.size()), [&] {
    parallel_pieces(seeds.size(), 1, cycles_for(size), [&](size_t row, size_t /*one*/) {
      gof::shuffled_ranks(seeds[row], {rows + row * size, size});
    });
  });
  return ranks;
}

Plain<double> agreements(const Plain<uint16_t>& cells) {
  require(cells.ndim() == 2, "expected a row for each symbol");
  const auto symbols = static_cast<size_t>(cells.shape(0));
  const auto seeds = static_cast<size_t>(cells.shape(1));
  Plain<double> result = new_like(Plain<double>(0), Shape(2, cells.shape(0)));
  const uint16_t* rows = cells.data();
  double* counts = result.mutable_data();
  const double cycles = static_cast<double>(symbols * seeds) / 16;
  run_released(cycles * static_cast<double>(symbols), [&] {
    parallel_pieces(symbols, 1, cycles, [&](size_t i, size_t /*one*/) {
      for (size_t j = 0; j <= i; ++j) {
        counts[i * symbols + j] = counts[j * symbols + i] = static_cast<double>(
            gof_kernels().agreements(rows + i * seeds, rows + j * seeds, seeds));
      }
    });
  });
  return result;
}

Plain<uint32_t> assign_groups(const Channel& channel, uint64_t key, const py::array& ids) {
  const Column users = column_of(ids);
  Plain<uint32_t> groups = new_like(Plain<uint32_t>(0), shape_of(ids));
  uint32_t* first = groups.mutable_data();
  run_released(cycles_for(users.count), [&] { gof::assign_groups(channel, key, users, first); });
  return groups;
}

Plain<int64_t> tally(const Channel& channel, uint64_t key, const py::array& reports,
                     const py::array& ids) {
  const Column users = column_of(ids);
  const Column values = column_beside(reports, users);
  Plain<int64_t> table({channel.groups(), channel.reports()});
  int64_t* counts = table.mutable_data();
  run_released(cycles_for(users.count + channel.entries()), [&] {
    std::fill_n(counts, channel.entries(), 0);
    gof::tally(channel, key, values, users, counts);
  });
  return table;
}

void encode_into(const Encoder& encoder, const Column& symbols, const Column& ids,
                 const py::function& source, uint8_t* reports) {
  const size_t bytes = 2 * ids.count * gof::report_size(encoder.channel().bits());
  // The margin is for ties.
  random::SecureBits noise = secure_bits(source, bytes / 7 + 2);
  run_released(cycles_for(ids.count), [&] { encoder.encode(symbols, ids, noise, reports); });
}

py::array encode(const Encoder& encoder, const py::array& symbols, const py::array& ids,
                 const py::function& source) {
  const Column users = column_of(ids);
  const Column values = column_beside(symbols, users);
  py::array reports = new_reports(encoder.channel().bits(), users.count);
  encode_into(encoder, values, users, source, bytes_of(reports));
  return reports;
}

uint64_t report_of(const Encoder& encoder, uint64_t symbol, uint64_t id,
                   const py::function& source) {
  const auto single = [](const uint64_t& word) {
    return Column{reinterpret_cast<const uint8_t*>(&word), sizeof word, 1, sizeof word, false};
  };
  alignas(uint64_t) uint8_t report[sizeof(uint64_t)]{};
  encode_into(encoder, single(symbol), single(id), source, report);
  return load<uint64_t>(report);
}

uint64_t encode_one(const Encoder& encoder, uint64_t symbol, const py::handle& id,
                    const py::handle& simplify, const py::function& source) {
  return report_of(encoder, symbol, identifier(id, simplify), source);
}

// `Protocol.encode` for one plain value and identifier, under the seed of its latest call.
py::object encode_shortcut(py::handle protocol, py::handle value, py::handle id, py::handle seed,
                           py::handle insecure_rng) {
  const py::object latest = protocol.attr(interned<"_latest">());
  if (!insecure_rng.is_none() || latest.is_none() || !PyLong_CheckExact(seed.ptr())) return {};
  const auto fields = latest.cast<py::tuple>();
  const Encoder* encoder = held<Encoder>(fields[2]);
  const py::object symbols = fields[3];
  if (encoder == nullptr || !seed.equal(fields[0])) return {};
  if (!PyLong_CheckExact(value.ptr()) && !PyUnicode_CheckExact(value.ptr())) return {};
  const py::object place =
      symbols.is_none() ? py::reinterpret_borrow<py::object>(value) : item_of(symbols, value);
  int64_t symbol = 0;
  if (!place || !read_number(place.ptr(), symbol)) return {};
  const std::optional<uint64_t> word = plain_identifier(id.ptr());
  if (!word || static_cast<size_t>(symbol) >= encoder->symbols()) return {};
  const auto source = py::reinterpret_borrow<py::function>(fields[4](insecure_rng));
  return py::int_(report_of(*encoder, static_cast<uint64_t>(symbol), *word, source));
}

Plain<uint32_t> noiseless_reports(const Encoder& encoder, size_t group) {
  require(group < encoder.channel().groups(), "there is no such group");
  Plain<uint32_t> reports(static_cast<py::ssize_t>(encoder.symbols()));
  uint32_t* first = reports.mutable_data();
  for (size_t i = 0; i < encoder.symbols(); ++i) first[i] = encoder.noiseless_report(i, group);
  return reports;
}

Plain<uint8_t> pack(const Channel& channel, const py::array& reports) {
  require_unsigned(reports, gof::report_size(channel.bits()));
  const py::array dense = contiguous_copy(reports);
  const auto count = static_cast<size_t>(dense.size());
  Plain<uint8_t> packed(static_cast<py::ssize_t>(ceil_div(count * channel.bits(), 8)));
  const auto source = memory_of(dense);
  const auto target = memory_of(packed);
  run_released(static_cast<double>(count), [&] { gof::pack(source, channel.bits(), target); });
  return packed;
}

py::array unpack(const Channel& channel, const Plain<uint8_t>& packed, size_t count) {
  py::array reports = new_reports(channel.bits(), count);
  const auto source = memory_of(packed);
  const auto target = memory_of(reports);
  run_released(static_cast<double>(count), [&] { gof::unpack(source, channel.bits(), target); });
  return reports;
}

// Private copies, checked once, of what the simulations read.
std::vector<double> laws_of(const Channel& channel, const Plain<double>& array) {
  std::vector<double> laws(array.data(), array.data() + array.size());
  require(!laws.empty() && laws.size() % channel.cells() == 0, "expected a chance for each cell");
  for (size_t first = 0; first < laws.size(); first += channel.cells()) {
    double sum = 0;
    for (const double chance : std::span(laws).subspan(first, channel.cells())) {
      require(chance >= 0, "chances must not be negative");
      sum += chance;
    }
    require(std::abs(sum - 1) < 1e-6, "chances must add up to 1");
  }
  return laws;
}

std::vector<double> law_of(const Channel& channel, const Plain<double>& array) {
  require(static_cast<size_t>(array.size()) == channel.cells(), "expected one law");
  return laws_of(channel, array);
}

std::vector<double> counts_of(const Plain<int64_t>& array, size_t size) {
  require(static_cast<size_t>(array.size()) == size, "the counts do not fit the channel");
  std::vector<double> counts;
  counts.reserve(size);
  int64_t total = 0;
  for (const int64_t count : std::span(array.data(), size)) {
    require(0 <= count && count <= most_users - total, "the counts are out of range");
    total += count;
    counts.push_back(static_cast<double>(count));
  }
  require(total >= 2, "a test needs two users");
  return counts;
}

std::pair<double, double> score(const Channel& channel, const Plain<double>& null,
                                const Plain<int64_t>& by_report) {
  const std::vector<double> law = law_of(channel, null);
  gof::Workspace work;
  work.table = counts_of(by_report, channel.entries());
  return run_released(cycles_for(channel.entries()), [&] {
    std::vector<double> sizes(channel.groups());
    for (size_t i = 0; i < work.table.size(); ++i) sizes[i % sizes.size()] += work.table[i];
    const gof::Referee referee(channel, law, std::move(sizes));
    const double statistic = referee.score_table(work);
    return std::pair(statistic, referee.tie_floor(statistic));
  });
}

py::array_t<double> sample_scores(const Channel& channel, const Plain<double>& null,
                                  const Plain<int64_t>& group_sizes, const py::tuple& batch) {
  const std::vector<double> law = law_of(channel, null);
  const std::vector<double> sizes = counts_of(group_sizes, channel.groups());
  const size_t copies = gof::tables_per_draw(channel);
  const Shape row_shape{static_cast<py::ssize_t>(copies)};
  return sample<double>(batch, row_shape, [&](random::Replicates& runs, double* scores) {
    const gof::Referee referee(channel, law, sizes);
    const gof::Simulator simulator(referee, law, copies);
    const double cycles = referee.cycles() * static_cast<double>(copies);
    // Enough runs in a piece to pay for clearing its workspace.
    const auto granule = static_cast<size_t>(cycles_for(channel.entries()) / cycles) + 4;
    runs.for_each_piece(granule, cycles, [&](size_t first, size_t count) {
      gof::Workspace work;
      for (size_t run = first; run < first + count; ++run) {
        random::Stream stream = runs.stream(run);
        simulator.draw(stream, work, scores + run * copies);
      }
    });
  });
}

py::array_t<int64_t> sample_rejections(const Channel& channel, const Plain<double>& nulls,
                                       const Plain<double>& truths,
                                       const std::vector<std::vector<size_t>>& blocks,
                                       int64_t users, size_t replicates, size_t most_exceedances,
                                       const py::tuple& batch) {
  const std::vector<double> null_laws = laws_of(channel, nulls);
  const std::vector<double> true_laws = laws_of(channel, truths);
  const size_t cells = channel.cells();
  require(null_laws.size() == true_laws.size(), "expected as many truths as nulls");
  require(2 <= users && users <= most_users, "the users are out of range");
  require(most_exceedances < replicates, "there are too few replicates");
  require(batch[2].cast<size_t>() <= blocks.size(), "the batch is past the last block");
  for (const std::vector<size_t>& rows : blocks) {
    require(!rows.empty() && std::ranges::max(rows) < null_laws.size() / cells, "no such law");
  }
  const auto start = batch[1].cast<size_t>();
  return sample<int64_t>(batch, {}, [&](random::Replicates& runs, int64_t* rejections) {
    const double cycles = cycles_for(channel.entries()) * static_cast<double>(replicates);
    runs.for_each(cycles, [&](random::Stream& stream, size_t run) {
      const std::vector<size_t>& rows = blocks[start + run];
      gof::Trials trials{std::span(null_laws).subspan(rows[0] * cells, cells),
                         {},
                         static_cast<double>(users),
                         replicates,
                         most_exceedances};
      for (const size_t row : rows) trials.true_laws.emplace_back(&true_laws[row * cells], cells);
      rejections[run] = gof::count_rejections(stream, channel, trials);
    });
  });
}

py::array_t<double> sample_multinomial(const Plain<double>& chances, int64_t total,
                                       const py::tuple& batch) {
  const auto size = static_cast<size_t>(chances.size());
  const std::vector<double> law = law_of({size, size, gof::most_bits, std::nullopt}, chances);
  require(0 <= total && total <= most_users, "the total is out of range");
  const gof::Multinomial multinomial(law, 1);
  return sample<double>(batch, {chances.size()}, [&](random::Replicates& runs, double* rows) {
    runs.for_each_piece(1, cycles_for(size), [&](size_t first, size_t count) {
      Binomials binomials{};
      for (size_t row = first; row < first + count; ++row) {
        random::Stream stream = runs.stream(row);
        rows[row * size] = static_cast<double>(total);
        multinomial.draw(stream, rows + row * size, binomials);
      }
    });
  });
}

}  // namespace

void bind_gof(py::module_& module) {
  module.attr("MOST_ENTRIES") = gof::most_entries;
  module.attr("MOST_USERS") = most_users;

  py::class_<Channel>(module, "Channel", py::is_final())
      .def(py::init(
          [](size_t cells, size_t occupied, size_t bits, std::optional<uint64_t> threshold) {
            return run_released(cycles_for(cells),
                                [&] { return Channel(cells, occupied, bits, threshold); });
          }))
      .def("__reduce__",
           [](const Channel& self) {
             return py::make_tuple(
                 py::type::of<Channel>(),
                 py::make_tuple(self.cells(), self.occupied(), self.bits(), self.threshold()));
           })
      .def_property_readonly("tables_per_draw", gof::tables_per_draw)
      .def("assign_groups", assign_groups)
      .def("tally", tally)
      .def("pack", pack)
      .def("unpack", unpack)
      .def("score", score);

  py::class_<Encoder>(module, "Encoder", py::is_final())
      .def(py::init([](const Channel& channel, const Plain<uint32_t>& cells, uint64_t key) {
             return Encoder(channel, {cells.data(), static_cast<size_t>(cells.size())}, key);
           }),
           py::keep_alive<1, 2>())
      .def("encode", encode)
      .def("encode_one", encode_one)
      .def("noiseless_reports", noiseless_reports);

  def_shortcut<encode_shortcut>(module, "encode_shortcut");
  module.def("identifiers", identifiers);
  module.def("shuffled_ranks", shuffled_ranks);
  module.def("agreements", agreements);
  module.def("sample_scores", sample_scores);
  module.def("sample_rejections", sample_rejections);
  module.def("sample_multinomial", sample_multinomial);
}

}  // namespace fewbits::bindings
