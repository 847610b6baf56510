// Sampling rows and growing trees. Gradients, hessians and scores are outputs by rows.
#include <optional>

#include "bindings/bindings.hpp"
#include "grow/column_mapping.hpp"
#include "grow/proposing_splitter.hpp"
#include "grow/quinlan_splitter.hpp"
#include "grow/sampling.hpp"
#include "grow/sorted_splitter.hpp"
#include "grow/tree_learner.hpp"

namespace fastboost {
namespace {

const Reducer one_machine;

using Learner = WithColumns<TreeLearner>;

std::unique_ptr<Learner> make_learner(const ColumnIndices& columns, size_t rows, const TreeOptions& options,
                                      Team& team, MakeSplitter make, const Reducer* reducer = nullptr) {
  return make_with_columns(columns, [&] {
    return TreeLearner(to_selected_columns(options, columns), rows, std::move(make), team,
                       reducer != nullptr ? *reducer : one_machine);
  });
}

// Without hessians, each is 1. Neighbouring outputs can share a row of hessians, or of `in_bag`.
std::vector<GradientView> as_views(const py::array& gradient, const std::optional<py::array>& hessian,
                                   const std::optional<Array<uint8_t>>& in_bag, size_t rows) {
  const bool is_double = py::isinstance<Array<double>>(gradient);
  const auto fits = [&](const py::array& array) {
    return (is_double ? py::isinstance<Array<double>>(array) : py::isinstance<Array<float>>(array)) &&
           array.ndim() == 2 && array.shape(0) > 0 && gradient.shape(0) % array.shape(0) == 0 &&
           static_cast<size_t>(array.shape(1)) == rows;
  };
  require(fits(gradient) && (!hessian || fits(*hessian)),
          "gradients and hessians must be alike, outputs by rows");
  const size_t bags = in_bag && in_bag->ndim() == 2 ? in_bag->shape(0) : 1;
  require(!in_bag || (bags > 0 && static_cast<size_t>(in_bag->size()) == bags * rows),
          "in_bag must have one entry for each row, or for each tree and row");
  std::vector<GradientView> views;
  views.reserve(gradient.shape(0));
  for (py::ssize_t k = 0; k < gradient.shape(0); ++k) {
    views.push_back({gradient.data(k),
                     hessian ? hessian->data(k * hessian->shape(0) / gradient.shape(0)) : nullptr, 1,
                     is_double, in_bag ? in_bag->data() + k * bags / gradient.shape(0) * rows : nullptr});
  }
  return views;
}

std::vector<Tree> grow(Learner& learner, const py::array& gradient, const std::optional<py::array>& hessian,
                       const std::optional<Array<uint8_t>>& in_bag, uint64_t seed, Array<NodeId> leaves,
                       size_t first) {
  const std::vector<GradientView> views = as_views(gradient, hessian, in_bag, learner.value.rows());
  require(leaves.ndim() == 2 && leaves.shape(0) > 0 && views.size() % leaves.shape(0) == 0 &&
              static_cast<size_t>(leaves.shape(1)) == learner.value.rows(),
          "leaves must be trees by rows");
  const size_t width = views.size() / leaves.shape(0);
  NodeId* data = leaves.mutable_data();
  const py::gil_scoped_release released;
  std::vector<Tree> trees = learner.value.grow(views, width, seed, data, first);
  for (Tree& tree : trees) restore_source_columns(tree, learner.columns);
  return trees;
}

void add_scores(Learner& learner, const std::vector<const Tree*>& trees, double weight,
                const Array<NodeId>& leaves, Array<double> scores) {
  size_t outputs = 0;
  for (const Tree* tree : trees) outputs += tree->width;
  require(static_cast<size_t>(leaves.size()) == trees.size() * learner.value.rows() &&
              static_cast<size_t>(scores.size()) == outputs * learner.value.rows(),
          "leaves and scores must match the trees");
  double* data = scores.mutable_data();
  const py::gil_scoped_release released;
  learner.value.add_scores(trees, weight, leaves.data(), data);
}

void bind_options(py::module_& module) {
  py::enum_<Growth>(module, "Growth")
      .value("leafwise", Growth::kLeafwise)
      .value("depthwise", Growth::kDepthwise)
      .value("symmetric", Growth::kSymmetric);
  py::class_<SplitRules>(module, "SplitRules")
      .def(py::init<double, double, double, double, double, size_t, size_t, size_t, double, std::vector<int>,
                    bool>(),
           "reg_lambda"_a, "reg_alpha"_a, "max_delta_step"_a, "min_split_gain"_a, "min_child_weight"_a,
           "min_child_samples"_a, "max_one_hot"_a, "min_category_count"_a, "category_smoothing"_a,
           "monotone"_a, "entropy"_a = false);
  py::class_<FeatureRules>(module, "FeatureRules")
      .def(py::init<double, double, double, std::vector<std::vector<uint32_t>>, bool>(), "colsample_bytree"_a,
           "colsample_bylevel"_a, "colsample_bynode"_a, "interaction_groups"_a, "constrained"_a);
  py::class_<TreeOptions>(module, "TreeOptions")
      .def(py::init([](Growth growth, std::optional<size_t> leaves, std::optional<size_t> depth, bool prune,
                       bool precise, const SplitRules& rules, const FeatureRules& features, bool exhaustive,
                       size_t min_split_rows, bool routes_all) {
             return TreeOptions{growth,
                                leaves.value_or(SIZE_MAX),
                                depth.value_or(SIZE_MAX),
                                prune,
                                precise,
                                exhaustive,
                                min_split_rows,
                                routes_all,
                                rules,
                                features};
           }),
           "growth"_a, "max_leaves"_a, "max_depth"_a, "prune"_a, "precise"_a, "rules"_a, "features"_a,
           "exhaustive"_a = false, "min_split_rows"_a = 0, "routes_all"_a = true);
}

// Binds a method of RowSampler that reweights the gradients.
template <class... Rates, class Method>
auto reweighting(Method method) {
  return [method](RowSampler& sampler, const py::array& gradient, const py::array& hessian, Rates... rates,
                  const std::optional<Array<uint8_t>>& active, uint64_t seed, Array<uint8_t> in_bag) {
    require(gradient.writeable() && hessian.writeable(), "gradients and hessians must be writeable");
    require(gradient.size() == hessian.size(), "each gradient needs a hessian of its own");
    require(static_cast<size_t>(in_bag.size()) == sampler.rows(), "in_bag must have one entry for each row");
    const std::vector<GradientView> views = as_views(gradient, hessian, active, sampler.rows());
    uint8_t* data = in_bag.mutable_data();
    const py::gil_scoped_release released;
    (sampler.*method)(views, rates..., seed, data);
  };
}

void bind_sampler(py::module_& module) {
  py::class_<RowSampler>(module, "RowSampler")
      .def(py::init([](size_t rows, Team& team, const Reducer* reducer) {
             return RowSampler(rows, team, reducer != nullptr ? *reducer : one_machine);
           }),
           "rows"_a, "team"_a, "reducer"_a = nullptr, py::keep_alive<1, 3>(), py::keep_alive<1, 4>())
      .def(
          "uniform",
          [](RowSampler& sampler, double rate, const std::optional<Array<uint8_t>>& active, uint64_t seed,
             Array<uint8_t> in_bag) {
            require(!active || active->size() == in_bag.size(), "active must have one entry for each row");
            require(static_cast<size_t>(in_bag.size()) == sampler.rows(),
                    "in_bag must have one entry for each row");
            uint8_t* data = in_bag.mutable_data();
            const py::gil_scoped_release released;
            sampler.uniform(rate, active ? active->data() : nullptr, seed, data);
          },
          "rate"_a, "active"_a, "seed"_a, "in_bag"_a.noconvert())
      .def("goss", reweighting<double, double>(&RowSampler::goss), "gradient"_a, "hessian"_a, "top_rate"_a,
           "other_rate"_a, "active"_a, "seed"_a, "in_bag"_a.noconvert())
      .def("mvs", reweighting<double>(&RowSampler::mvs), "gradient"_a, "hessian"_a, "rate"_a, "active"_a,
           "seed"_a, "in_bag"_a.noconvert());
}

}  // namespace

void bind_grow(py::module_& module) {
  bind_options(module);
  bind_sampler(module);
  py::class_<WithColumns<QuinlanData>>(module, "QuinlanData")
      .def(py::init([](py::handle source, const py::sequence& levels, bool gain_ratio) {
             return make_from_nonempty_columns(
                 source, levels, [&](Table table, std::vector<size_t> selected_levels) {
                   return QuinlanData{std::move(table), std::move(selected_levels), gain_ratio};
                 });
           }),
           "X"_a, "levels"_a, "gain_ratio"_a, py::keep_alive<1, 2>());
  py::class_<Learner>(module, "TreeLearner")
      .def(py::init([](const WithColumns<BinnedData>& data, const TreeOptions& options, Team& team,
                       bool subtract, const Reducer* reducer) {
             return make_learner(
                 data.columns, data.value.rows(), options, team,
                 [&data, subtract](const SplitRules& rules, const Workplace& place) {
                   return std::make_unique<HistogramSplitter>(data.value, rules, place, subtract);
                 },
                 reducer);
           }),
           "data"_a, "options"_a, "team"_a, "subtract"_a = true, "reducer"_a = nullptr,
           py::keep_alive<1, 6>(), py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def(py::init([](const WithColumns<SortedColumns>& data, const TreeOptions& options, Team& team,
                       size_t max_bin) {
             return make_learner(data.columns, data.value.table.rows, options, team,
                                 [&data, max_bin](const SplitRules& rules, const Workplace& place) {
                                   return std::make_unique<SortedSplitter>(data.value, max_bin, rules, place);
                                 });
           }),
           "data"_a, "options"_a, "team"_a, "max_bin"_a = 0, py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def(py::init([](const WithColumns<ProposalData>& data, const TreeOptions& options, Team& team) {
             return make_learner(data.columns, data.value.table.rows, options, team,
                                 [&data](const SplitRules& rules, const Workplace& place) {
                                   return std::make_unique<ProposingSplitter>(data.value, rules, place);
                                 });
           }),
           "data"_a, "options"_a, "team"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def(py::init([](const WithColumns<QuinlanData>& data, const TreeOptions& options, Team& team) {
             return make_learner(data.columns, data.value.table.rows, options, team,
                                 [&data](const SplitRules& rules, const Workplace& place) {
                                   return std::make_unique<QuinlanSplitter>(data.value, rules, place);
                                 });
           }),
           "data"_a, "options"_a, "team"_a, py::keep_alive<1, 2>(), py::keep_alive<1, 4>())
      .def("grow", &grow, "gradient"_a, "hessian"_a, "in_bag"_a, "seed"_a, "leaves"_a.noconvert(),
           "first"_a = 0)
      .def(
          "route",
          [](Learner& learner, const Tree& tree, Array<NodeId> leaves) {
            require(static_cast<size_t>(leaves.size()) == learner.value.rows(),
                    "leaves must have one entry for each row");
            NodeId* data = leaves.mutable_data();
            const py::gil_scoped_release released;
            learner.value.route(to_selected_columns(tree, learner.columns), data);
          },
          "tree"_a, "leaves"_a.noconvert())
      .def("add_scores", &add_scores, "trees"_a, "weight"_a, "leaves"_a, "scores"_a.noconvert());
}

}  // namespace fastboost
