// The loops of a round that NumPy cannot express.
#include <optional>

#include "bindings/bindings.hpp"
#include "kernels/newton.hpp"
#include "round/descent.hpp"
#include "round/leaf_quantiles.hpp"
#include "round/ordered_statistics.hpp"
#include "round/queries.hpp"

namespace fastboost {
namespace {

void require_rows(size_t rows, std::initializer_list<py::ssize_t> sizes) {
  for (const py::ssize_t size : sizes)
    require(static_cast<size_t>(size) == rows, "each array must have one entry for each row");
}

Array<double> find_quantiles(LeafQuantiles& quantiles, const Array<double>& values,
                             const std::optional<Array<double>>& weights,
                             const std::optional<Array<uint8_t>>& in_bag, const Array<NodeId>& leaves,
                             size_t nodes, double level, double reach, Team& team,
                             const std::optional<Array<double>>& scores) {
  const auto rows = static_cast<size_t>(values.size());
  require_rows(rows, {leaves.size(), weights ? weights->size() : values.size(),
                      in_bag ? in_bag->size() : values.size(), scores ? scores->size() : values.size()});
  const Residuals residuals{rows,
                            values.data(),
                            weights ? weights->data() : nullptr,
                            in_bag ? in_bag->data() : nullptr,
                            leaves.data(),
                            scores ? scores->data() : nullptr};
  return to_array(without_gil([&] { return quantiles.find(residuals, nodes, level, reach, team); }));
}

double newton_value(double gradient, double hessian, double lambda, double alpha, double limit) {
  constexpr double kFlat = 1e-150;  // a step on less curvature could overflow
  return hessian + lambda > kFlat ? newton_fit(gradient, hessian, lambda, alpha, -limit, limit, 0.0).value
                                  : 0;
}

Array<Row> order_queries(const Queries& queries, const Array<double>& scores, Team& team) {
  require_rows(queries.rows(), {scores.size()});
  Array<Row> ordered(scores.size());
  without_gil([&, to = ordered.mutable_data()] { queries.order(scores.data(), to, team); });
  return ordered;
}

void pair_gradients(const Queries& queries, const Array<double>& scores, const Array<float>& gains,
                    size_t truncation, Array<float> gradient, Array<float> hessian, Team& team) {
  require_rows(queries.rows(), {scores.size(), gains.size(), gradient.size(), hessian.size()});
  without_gil([&, g = gradient.mutable_data(), h = hessian.mutable_data()] {
    queries.gradients(scores.data(), gains.data(), truncation, g, h, team);
  });
}

double sweep(const py::list& parts, Array<double> gradient, const Array<double>& hessian, double reg_lambda,
             double reg_alpha, Array<double> weights, Array<double> change, Team& team) {
  Table table{static_cast<size_t>(gradient.size()), {}};
  std::vector<size_t>
      weight_indices;  // by column of `table`: a sweep leaves the weight of an empty column unchanged
  size_t column_count = 0;
  for (const py::handle part : parts) {
    const ColumnIndices columns = find_nonempty_columns(part);
    const Table selected = as_table(part, columns);
    require(selected.rows == table.rows, "each part must have all rows");
    table.columns.insert(table.columns.end(), selected.columns.begin(), selected.columns.end());
    for (const uint32_t column : columns) weight_indices.push_back(column_count + column);
    column_count += part.attr("shape")[py::int_(1)].cast<size_t>();
  }
  for (const Column& column : table.columns)
    require(column.values.stride == 1 || column.stored < 2, "columns must be contiguous");
  require_rows(table.rows, {hessian.size(), change.size()});
  require(static_cast<size_t>(weights.size()) == column_count, "weights must have one entry for each column");
  return without_gil([&, g = gradient.mutable_data(), w = weights.mutable_data(), c = change.mutable_data()] {
    std::vector<double> selected_weights(weight_indices.size());
    for (size_t i = 0; i < weight_indices.size(); ++i) selected_weights[i] = w[weight_indices[i]];
    const double intercept =
        descend(table, g, hessian.data(), {reg_lambda, reg_alpha}, selected_weights.data(), c, team);
    for (size_t i = 0; i < weight_indices.size(); ++i) w[weight_indices[i]] = selected_weights[i];
    return intercept;
  });
}

void add_statistics(const Array<int32_t>& levels, size_t count, const Array<double>& target,
                    const Array<double>& weight, const std::optional<Array<int32_t>>& twins,
                    const Array<Row>& order, double prior_weight, double share, Array<float> statistics) {
  const auto rows = static_cast<size_t>(levels.size());
  require_rows(rows,
               {target.size(), weight.size(), statistics.size(), twins ? twins->size() : levels.size()});
  require(std::all_of(order.data(), order.data() + order.size(), [&](Row row) { return row < rows; }),
          "a row is out of range");
  const LevelTargets targets{levels.data(), count, target.data(), weight.data(),
                             twins ? twins->data() : nullptr};
  without_gil([&, to = statistics.mutable_data()] {
    add_ordered_statistics(targets, order.data(), order.size(), prior_weight, share, to);
  });
}

}  // namespace

void bind_round(py::module_& module) {
  py::class_<LeafQuantiles>(module, "LeafQuantiles")
      .def(py::init<>())
      .def("find", &find_quantiles, "values"_a, "weights"_a, "in_bag"_a, "leaves"_a, "nodes"_a, "level"_a,
           "reach"_a, "team"_a, "scores"_a = py::none());
  module.def("newton_values", py::vectorize(newton_value), "gradient"_a, "hessian"_a, "reg_lambda"_a,
             "reg_alpha"_a, "limit"_a);
  py::class_<Queries>(module, "Queries")
      .def(py::init([](const Array<Row>& rows, const Array<size_t>& starts) {
             return Queries(to_vector(rows), to_vector(starts));
           }),
           "rows"_a, "starts"_a)
      .def("order", &order_queries, "scores"_a, "team"_a)
      .def("gradients", &pair_gradients, "scores"_a, "gains"_a, "truncation"_a, "gradient"_a.noconvert(),
           "hessian"_a.noconvert(), "team"_a);
  module.def("add_ordered_statistics", &add_statistics, "levels"_a, "count"_a, "target"_a, "weight"_a,
             "twins"_a, "order"_a, "prior_weight"_a, "share"_a, "statistics"_a.noconvert());
  module.def("descend", &sweep, "parts"_a, "gradient"_a.noconvert(), "hessian"_a, "reg_lambda"_a,
             "reg_alpha"_a, "weights"_a.noconvert(), "change"_a.noconvert(), "team"_a);
}

}  // namespace fastboost
