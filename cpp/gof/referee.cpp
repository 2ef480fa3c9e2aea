#include "gof/referee.hpp"

#include <algorithm>
#include <limits>
#include <queue>

#include "runtime/parallel.hpp"

namespace fewbits::gof {
namespace {

constexpr double impossible = std::numeric_limits<double>::infinity();
constexpr double sparse_users_per_cell = 6;
constexpr double cycles_per_draw = 30;
constexpr size_t most_tables_per_draw = 20;
constexpr double tie_tolerance = 1e-9;

std::variant<Multinomial, AliasTable> sampler_of(const Referee& referee, std::vector<double> law,
                                                 size_t copies) {
  if (referee.is_sparse()) return AliasTable(law);
  const size_t groups = referee.channel().groups();
  if (copies == 1) return Multinomial(std::move(law), groups);
  std::vector<double> repeated(copies * law.size());
  for (size_t i = 0; i < copies * referee.channel().reports(); ++i) {
    std::copy_n(&law[i / copies * groups], groups, &repeated[i * groups]);
  }
  return Multinomial(std::move(repeated), copies * groups);
}

}  // namespace

Referee::Referee(const Channel& channel, std::span<const double> cell_law,
                 std::vector<double> sizes)
    : channel_(channel),
      law_(channel.law(cell_law)),
      sizes_(std::move(sizes)),
      rules_out_(std::ranges::count(law_, 0.0) > 0) {
  if (channel.groups() == 1) {
    weigh_cells();
  } else {
    weigh_masks();
  }
}

void Referee::weigh_cells() {
  const auto possible = std::ranges::count_if(law_, [](double chance) { return chance > 0; });
  const double typical = 1 / static_cast<double>(possible);
  weights_.reserve(law_.size());
  for (const double chance : law_) {
    weights_.push_back(1 / std::max(chance, typical));
    empty_score_ += chance * chance * weights_.back();
  }
}

void Referee::weigh_masks() {
  weights_.resize(channel_.groups());
  for (size_t selection = 1; selection < channel_.reports(); ++selection) {
    add_shifted(sizes_.data(), selection, weights_.data());
  }
  for (double& users : weights_) users = users > 0 ? 1 / std::sqrt(users) : 0;
}

void Referee::add_shifted(const double* row, size_t selection, double* sums) const {
  const size_t shift = channel_.shift(selection);
  const size_t unwrapped = channel_.groups() - shift;
  for (size_t group = 0; group < unwrapped; ++group) sums[shift + group] += row[group];
  for (size_t i = 0; i < shift; ++i) sums[i] += row[unwrapped + i];
}

bool Referee::is_sparse() const {
  // A table takes a binomial for each cell but one.
  return channel_.groups() == 1 && sizes_[0] <= sparse_users_per_cell * real(law_.size() - 1);
}

double Referee::cycles() const {
  return cycles_per_draw * (is_sparse() ? sizes_[0] : static_cast<double>(law_.size()));
}

double Referee::tie_floor(double score) const {
  if (score == impossible) return score;
  // With many users the central score is of the order of cells / users, and so is its rounding.
  const double scale =
      channel_.groups() == 1 ? std::min(1.0, static_cast<double>(law_.size()) / sizes_[0]) : 1;
  return score - tie_tolerance * std::max(scale, std::abs(score));
}

double Referee::score_table(Workspace& work) const {
  for (size_t i = 0; rules_out_ && i < law_.size(); ++i) {
    if (law_[i] == 0 && work.table[i] > 0) return impossible;
  }
  if (channel_.groups() > 1) return mask_score(work);
  if (!is_sparse()) return central_score(work.table);
  // The replicates' own formula, so that it rounds as theirs do.
  work.draws.clear();
  for (uint32_t cell = 0; cell < law_.size(); ++cell) {
    work.draws.insert(work.draws.end(), static_cast<size_t>(work.table[cell]), cell);
  }
  return score_draws(work);
}

// The square is completed: the expanded form would cancel when there are many users.
double Referee::central_score(const std::vector<double>& counts) const {
  const double users = sizes_[0];
  double sum = 0;
  for (size_t cell = 0; cell < law_.size(); ++cell) {
    const double mean = (users - 1) * law_[cell];
    const double excess = counts[cell] - mean;
    sum += (excess * excess - counts[cell] + mean * law_[cell]) * weights_[cell];
  }
  return sum / (users * (users - 1));
}

double Referee::score_draws(Workspace& work) const {
  work.seen.resize(law_.size());
  double collisions = 0;
  double overlap = 0;
  bool is_possible = true;
  for (const uint32_t cell : work.draws) {
    collisions += weights_[cell] * work.seen[cell]++;
    overlap += weights_[cell] * law_[cell];
    is_possible &= law_[cell] > 0;
  }
  for (const uint32_t cell : work.draws) work.seen[cell] = 0;
  const double users = sizes_[0];
  return is_possible ? empty_score_ + 2 * (collisions / (users - 1) - overlap) / users : impossible;
}

double Referee::mask_score(Workspace& work) const {
  const size_t groups = channel_.groups();
  double* table = work.table.data();
  for (size_t first = 0; first < law_.size(); first += groups) {
    for (size_t i = 0; i < groups; ++i) table[first + i] -= sizes_[i] * law_[first + i];
  }
  gof_kernels().transform(table, channel_.reports(), groups);
  work.sums.assign(groups, 0);
  for (size_t selection = 1; selection < channel_.reports(); ++selection) {
    add_shifted(table + selection * groups, selection, work.sums.data());
  }
  for (size_t i = 0; i < groups; ++i) work.sums[i] *= weights_[i];

  double sum = 0;
  if (channel_.occupied() == channel_.cells()) {
    // By Parseval's identity, the transform would not change the sum of squares.
    for (const double value : work.sums) sum += value * value;
    return sum;
  }
  work.spectrum.assign(channel_.cells(), 0);
  for (size_t i = 0; i < groups; ++i) work.spectrum[channel_.mask(i)] = work.sums[i];
  gof_kernels().transform(work.spectrum.data(), channel_.cells(), 1);
  for (const double value : std::span(work.spectrum).first(channel_.occupied())) {
    sum += value * value;
  }
  return sum / static_cast<double>(channel_.cells());
}

size_t tables_per_draw(const Channel& channel) {
  return std::clamp<size_t>(4 * Binomials::capacity / channel.entries(), 1, most_tables_per_draw);
}

Simulator::Simulator(const Referee& referee, std::span<const double> cell_law, size_t copies)
    : referee_(referee),
      copies_(copies),
      sampler_(sampler_of(referee, referee.channel().law(cell_law), copies)) {}

void Simulator::draw(random::Stream& stream, Workspace& work, double* scores) const {
  poll(referee_.cycles() * static_cast<double>(copies_));
  if (const auto* alias = std::get_if<AliasTable>(&sampler_)) {
    work.draws.resize(static_cast<size_t>(referee_.sizes()[0]));
    for (size_t copy = 0; copy < copies_; ++copy) {
      for (uint32_t& cell : work.draws) cell = alias->draw(stream);
      scores[copy] = referee_.score_draws(work);
    }
    return;
  }
  const Channel& channel = referee_.channel();
  const size_t groups = channel.groups();
  work.table.resize(channel.entries());
  std::vector<double>& tables = copies_ > 1 ? work.tables_side_by_side : work.table;
  tables.resize(copies_ * channel.entries());
  for (size_t copy = 0; copy < copies_; ++copy) {
    std::ranges::copy(referee_.sizes(), &tables[copy * groups]);
  }
  std::get<Multinomial>(sampler_).draw(stream, tables.data(), work.binomials);
  for (size_t copy = 0; copy < copies_; ++copy) {
    for (size_t report = 0; copies_ > 1 && report < channel.reports(); ++report) {
      const double* row = &tables[(report * copies_ + copy) * groups];
      for (size_t i = 0; i < groups; ++i) work.table[report * groups + i] = row[i];
    }
    scores[copy] = referee_.score_table(work);
  }
}

int64_t count_rejections(random::Stream& stream, const Channel& channel, const Trials& trials) {
  Workspace work;
  std::vector<double> sizes(channel.groups(), trials.users);
  Multinomial(std::vector<double>(sizes.size(), 1), 1).draw(stream, sizes.data(), work.binomials);
  const Referee referee(channel, trials.null_law, std::move(sizes));

  double scores[most_tables_per_draw];
  std::vector<double> floors;
  for (size_t trial = 0; trial < trials.true_laws.size();) {
    const std::span<const double> law = trials.true_laws[trial];
    const Simulator truth(referee, law, 1);
    for (; trial < trials.true_laws.size() && trials.true_laws[trial].data() == law.data();
         ++trial) {
      truth.draw(stream, work, scores);
      floors.push_back(referee.tie_floor(scores[0]));
    }
  }

  // A trial rejects if it is above the least of these, the highest replicates.
  std::priority_queue<double, std::vector<double>, std::greater<>> highest(
      {}, std::vector<double>(trials.most_exceedances + 1, -impossible));
  const size_t copies = tables_per_draw(channel);
  const Simulator null(referee, trials.null_law, copies);
  const double best = std::ranges::max(floors);
  for (size_t i = 0; i < trials.replicates && highest.top() < best; ++i) {
    if (i % copies == 0) null.draw(stream, work, scores);
    const double score = scores[i % copies];
    if (score <= highest.top()) continue;
    highest.pop();
    highest.push(score);
  }
  return std::ranges::count_if(floors, [&](double floor) { return floor > highest.top(); });
}

}  // namespace fewbits::gof
