// Using a fitted model: scores, leaves, derived features, links and SHAP.
#include <optional>

#include "bindings/bindings.hpp"
#include "model/derivation.hpp"
#include "model/explainer.hpp"
#include "model/links.hpp"
#include "model/median.hpp"

namespace fastboost {
namespace {

using Threads = std::variant<size_t, Team*>;
using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

Input as_input(py::handle source) {
  if (py::isinstance<py::array>(source) || py::isinstance<py::list>(source)) return as_table(source);
  return as_sparse_rows(source);
}

// Runs work(team) without the GIL: on the caller's team, or on one of up to `threads` for this call.
template <class Work>
void with_team(const Threads& threads, size_t useful, Work work) {
  const py::gil_scoped_release released;
  if (Team* const* team = std::get_if<Team*>(&threads)) {
    work(**team);
    return;
  }
  Team team(std::min(std::get<size_t>(threads), useful), check_signals);
  work(team);
}

void add_scores(const Predictor& predictor, py::handle source, py::array_t<double> scores,
                const Threads& threads) {
  const Input input = as_input(source);
  require(scores.ndim() == 2 && static_cast<size_t>(scores.shape(0)) == row_count(input) &&
              static_cast<size_t>(scores.shape(1)) == predictor.width() && scores.strides(0) >= 0 &&
              scores.strides(1) >= 0,
          "scores must be rows by outputs");
  const Predictor::Scores to{scores.mutable_data(), scores.strides(0) / sizeof(double),
                             scores.strides(1) / sizeof(double)};
  with_team(threads, predictor.useful_threads(row_count(input)),
            [&](Team& team) { predictor.add_scores(input, to, team); });
}

Array<NodeId> find_leaves(const Predictor& predictor, py::handle source, size_t threads) {
  const Input input = as_input(source);
  Array<NodeId> leaves({row_count(input), predictor.trees()});
  NodeId* data = leaves.mutable_data();
  with_team(threads, predictor.useful_threads(4 * row_count(input)),
            [&](Team& team) { predictor.find_leaves(input, data, team); });
  return leaves;
}

Array<double> find_medians(const Median& median, py::handle source, size_t trees, const Threads& threads) {
  const Input input = as_input(source);
  Array<double> medians = new_matrix(row_count(input), 1);
  with_team(threads, median.predictor().useful_threads(4 * row_count(input)),
            [&, to = medians.mutable_data()](Team& team) { median.find(input, trees, to, team); });
  return medians;
}

Array<float> derive(const Derivation& derivation, py::handle source, const Threads& threads) {
  constexpr size_t kTaskRows = 8192;
  const Table table = as_table(source);
  derivation.check(table);
  Array<float> features({derivation.features(), table.rows});
  with_team(threads, 1 + table.rows * derivation.features() / 200'000,
            [&, to = features.mutable_data()](Team& team) {
              team.for_each(ceil_div(table.rows, kTaskRows), [&](size_t task, size_t) {
                derivation.derive(table, tile(table.rows, kTaskRows, task), to, table.rows);
              });
            });
  return features;
}

Array<int64_t> combined_keys(const py::list& columns, std::vector<uint64_t> sizes) {
  const Table table = as_table(columns);
  require(table.columns.size() == sizes.size(), "each column needs its size");
  Combination combination{{}, std::move(sizes)};
  for (uint32_t source = 0; source < table.columns.size(); ++source) combination.sources.push_back(source);
  Array<int64_t> keys(static_cast<py::ssize_t>(table.rows));
  combination.find_keys(table, {0, table.rows}, reinterpret_cast<uint64_t*>(keys.mutable_data()));
  return keys;
}

// Scores a few rows with nothing set up for the call. The GIL guards its working memory.
class Scorer {
 public:
  Scorer(const Predictor& predictor, const Derivation& derivation, std::vector<double> intercept,
         bool squeezed)
      : predictor_(predictor),
        derivation_(derivation),
        intercept_(std::move(intercept)),
        flat_(squeezed && intercept_.size() == 1),
        columns_(predictor.reader().slots().size() - derivation.features()) {
    require(intercept_.size() == predictor.width(), "the intercept must have one entry for each output");
  }

  // None for anything but a small matrix of floats, or small CSR rows in order, with the model's columns.
  py::object score(py::handle source) {
    if (!py::isinstance<py::array>(source)) return score_sparse(as_sparse_rows(source));
    const auto matrix = py::reinterpret_borrow<py::array>(source);
    if (matrix.ndim() != 2 || !is_small(matrix.shape(0), matrix.shape(1)) || !holds_values(matrix))
      return py::none();
    if (matrix.shape(0) == 1 && derivation_.features() == 0) {
      Values row = as_values(matrix);
      row.stride = matrix.strides(1) / matrix.itemsize();
      return score_row(row);
    }
    Table table = as_table(source);
    derivation_.check(table);
    float* derived = derived_.reserve(derivation_.features() * table.rows);
    derivation_.derive(table, {0, table.rows}, derived, table.rows);
    for (size_t i = 0; i < derivation_.features(); ++i) {
      table.columns.push_back({{derived + i * table.rows, 1, false}, table.rows, false, nullptr});
    }
    return score_block(std::move(table));
  }

 private:
  [[nodiscard]] bool is_small(size_t rows, size_t columns) const {
    return columns == columns_ && rows > 0 && rows <= kReplayRows && predictor_.useful_threads(rows) == 1;
  }

  [[nodiscard]] Array<double> start(size_t rows) const {
    Array<double> scores = new_matrix(rows, intercept_.size(), flat_);
    double* to = scores.mutable_data();
    for (size_t row = 0; row < rows; ++row) to = std::copy(intercept_.begin(), intercept_.end(), to);
    return scores;
  }

  py::object score_row(Values row) {
    Array<double> scores = start(1);
    const std::vector<uint32_t>& used = predictor_.reader().used();
    double* values = scratch_.values.reserve(used.size());
#pragma GCC unroll 4
    for (size_t slot = 0; slot < used.size(); ++slot) values[slot] = row[used[slot]];
    predictor_.add_row(values, scores.mutable_data(), 1, scratch_);
    return std::move(scores);
  }

  py::object score_sparse(const SparseRows& sparse) {
    if (!is_small(sparse.rows, sparse.columns) || derivation_.features() > 0) return py::none();
    for (size_t row = 0; row < sparse.rows; ++row) {
      const int32_t* end = sparse.indices + sparse.starts[row + 1];
      if (std::adjacent_find(sparse.indices + sparse.starts[row], end, std::greater_equal<>()) != end)
        return py::none();
    }
    return score_block(sparse);
  }

  py::object score_block(const Input& input) {
    Array<double> scores = start(row_count(input));
    predictor_.add_block(input, {0, row_count(input)}, {scores.mutable_data(), intercept_.size(), 1},
                         scratch_);
    return std::move(scores);
  }

  const Predictor& predictor_;
  const Derivation& derivation_;
  std::vector<double> intercept_;
  bool flat_;
  size_t columns_;
  Predictor::Scratch scratch_;
  Buffer<float> derived_;
};

void explain(const Explainer& explainer, py::handle source, py::handle background, Array<double> values,
             size_t threads) {
  const Input input = as_input(source);
  const std::optional<Input> others =
      background.is_none() ? std::nullopt : std::optional(as_input(background));
  const bool pairs = values.ndim() == 4;
  require(static_cast<size_t>(values.size()) == row_count(input) * explainer.columns() *
                                                    (pairs ? explainer.columns() : 1) *
                                                    explainer.expected().size(),
          "values must be rows by columns, once or twice, by outputs");
  const size_t work =
      round_up(row_count(input), kShapLanes) * (others ? row_count(*others) : 1) * (pairs ? 4 : 1);
  with_team(threads, explainer.useful_threads(work), [&, to = values.mutable_data()](Team& team) {
    explainer.explain(input, others ? &*others : nullptr, pairs, to, team);
  });
}

// Binds link(scores, rows, outputs, out), where `out` has `copies` columns for each output.
template <class Link>
Array<double> linked(py::handle source, size_t copies, Link link) {
  const Doubles scores =
      py::isinstance<Doubles>(source) ? py::reinterpret_borrow<Doubles>(source) : source.cast<Doubles>();
  require(scores.ndim() == 2 && scores.shape(1) > 0, "scores must be rows by outputs");
  Array<double> out = new_matrix(scores.shape(0), copies * scores.shape(1));
  link(scores.data(), scores.shape(0), scores.shape(1), out.mutable_data());
  return out;
}

void bind_links(py::module_& module) {
  module.def("exponential", [](py::handle scores) {
    return linked(scores, 1, [](const double* from, size_t rows, size_t outputs, double* to) {
      std::copy_n(from, rows * outputs, to);
      kernels().exponentiate(to, rows * outputs);
    });
  });
  module.def("logistic", [](py::handle scores, double factor) {
    return linked(scores, 2, [=](const double* from, size_t rows, size_t outputs, double* to) {
      logistic(from, rows * outputs, factor, to);
    });
  });
  module.def("softmax", [](py::handle scores) { return linked(scores, 1, softmax); });
}

}  // namespace

void bind_serve(py::module_& module) {
  bind_links(module);
  module.def("combined_keys", &combined_keys, "columns"_a, "sizes"_a);
  py::class_<Predictor>(module, "Predictor")
      .def(py::init([](const Ensemble& ensemble, size_t begin, size_t end) {
             return Predictor(ensemble, {begin, end});
           }),
           "ensemble"_a, "begin"_a, "end"_a, py::call_guard<py::gil_scoped_release>())
      .def("add_scores", &add_scores, "X"_a, "scores"_a.noconvert(), "threads"_a)
      .def("find_leaves", &find_leaves, "X"_a, "threads"_a);
  py::class_<Median>(module, "Median")
      .def(py::init<const Ensemble&>(), "ensemble"_a, py::call_guard<py::gil_scoped_release>())
      .def("find", &find_medians, "X"_a, "trees"_a, "threads"_a);
  py::class_<Derivation>(module, "Derivation")
      .def(py::init<>())
      .def(
          "add",
          [](Derivation& derivation, std::vector<uint32_t> sources, std::vector<uint64_t> sizes,
             const Array<uint64_t>& keys, const Array<float>& values) {
            derivation.add({std::move(sources), std::move(sizes)}, to_vector(keys), to_vector(values),
                           values.shape(0));
          },
          "sources"_a, "sizes"_a, "keys"_a, "values"_a)
      .def("derive", &derive, "X"_a, "threads"_a);
  py::class_<Scorer>(module, "Scorer")
      .def(py::init<const Predictor&, const Derivation&, std::vector<double>, bool>(), "predictor"_a,
           "derivation"_a, "intercept"_a, "squeezed"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("score", &Scorer::score);
  py::class_<Explainer>(module, "Explainer")
      .def(py::init([](const Ensemble& ensemble, const std::vector<std::vector<uint32_t>>& sources) {
             return without_gil([&] { return std::make_unique<Explainer>(ensemble, sources); });
           }),
           "ensemble"_a, "sources"_a)
      .def_property_readonly("expected",
                             [](const Explainer& explainer) { return to_array(explainer.expected()); })
      .def("explain", &explain, "X"_a, "background"_a, "values"_a.noconvert(), "threads"_a);
}

}  // namespace fastboost
