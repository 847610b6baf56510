#include "round/descent.hpp"

#include <array>
#include <cmath>

#include "kernels/newton.hpp"

namespace fastboost {
namespace {

constexpr size_t kRun = 16384;

struct Moments {
  double gradient = 0;  // of x g
  double first = 0;     // of x h
  double second = 0;    // of x x h

  void add(const Moments& other) {
    gradient += other.gradient;
    first += other.first;
    second += other.second;
  }
};

// Calls use(the values, of their own type, and a function from index to row).
template <class Use>
auto with_column(const Column& column, Use use) {
  const auto with_rows = [&](const auto* values) {
    return column.sparse
               ? use(values, [rows = column.rows](size_t i) { return static_cast<size_t>(rows[i]); })
               : use(values, [](size_t i) { return i; });
  };
  return column.values.is_double ? with_rows(column.values.address<double>(0))
                                 : with_rows(column.values.address<float>(0));
}

Moments moments(const Column& column, Range run, const double* gradient, const double* hessian) {
  return with_column(column, [&](const auto* values, auto row) {
    constexpr size_t kWays = 4;  // independent sums, which the compiler can put in vectors
    std::array<std::array<double, kWays>, 3> sums{};
    const auto add = [&](size_t i, size_t way) {
      const double x = values[i];
      sums[0][way] += x * gradient[row(i)];
      sums[1][way] += x * hessian[row(i)];
      sums[2][way] += x * (x * hessian[row(i)]);
    };
    size_t i = run.begin;
    for (; i + kWays <= run.end; i += kWays) {
      for (size_t way = 0; way < kWays; ++way) add(i + way, way);
    }
    for (; i < run.end; ++i) add(i, 0);
    Moments total;
    for (size_t way = 0; way < kWays; ++way) total.add({sums[0][way], sums[1][way], sums[2][way]});
    return total;
  });
}

void move(const Column& column, Range run, double step, double* __restrict gradient,
          const double* __restrict hessian, double* __restrict change) {
  with_column(column, [&](const auto* values, auto row) {
    for (size_t i = run.begin; i < run.end; ++i) {
      gradient[row(i)] += hessian[row(i)] * (step * values[i]);
      change[row(i)] += step * values[i];
    }
  });
}

}  // namespace

double descend(const Table& table, double* gradient, const double* hessian, Penalty penalty, double* weights,
               double* change, Team& team) {
  double total_gradient = 0;
  double total_hessian = 0;
  for (size_t row = 0; row < table.rows; ++row) {
    total_gradient += gradient[row];
    total_hessian += hessian[row];
    change[row] = 0;
  }
  if (total_hessian <= 0) return 0;
  // The rows' gradients leave out what the intercept has done to them.
  double intercept = -total_gradient / total_hessian;
  std::vector<Moments> parts;
  for (size_t c = 0; c < table.columns.size(); ++c) {
    const Column& column = table.columns[c];
    const size_t runs = ceil_div(column.stored, kRun);
    parts.resize(runs);
    team.for_each(runs, [&](size_t run, size_t) {
      parts[run] = moments(column, tile(column.stored, kRun, run), gradient, hessian);
    });
    Moments sums;
    for (const Moments& part : parts) sums.add(part);
    const double mean = sums.first / total_hessian;
    const double curvature = sums.second - mean * sums.first;
    if (!(curvature > 1e-12 * sums.second)) continue;
    const double slope = sums.gradient + intercept * sums.first - curvature * weights[c];
    const double best =
        newton_fit(slope, curvature, penalty.lambda, penalty.alpha, -HUGE_VAL, HUGE_VAL, 0.0).value;
    const double step = best - std::exchange(weights[c], best);
    if (step == 0) continue;
    intercept -= mean * step;
    team.for_each(runs, [&](size_t run, size_t) {
      move(column, tile(column.stored, kRun, run), step, gradient, hessian, change);
    });
  }
  for (size_t row = 0; row < table.rows; ++row) change[row] += intercept;
  return intercept;
}

}  // namespace fastboost
