// What the binding files share: views of Python's arrays, which must outlive them.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "base/errors.hpp"
#include "base/matrix.hpp"

namespace fastboost {

namespace py = pybind11;
using namespace pybind11::literals;  // NOLINT(google-build-using-namespace)

// An array that was unpickled in place, as on a Dask worker, may not be aligned.
constexpr int kPlainArray = py::array::c_style | int{py::detail::npy_api::NPY_ARRAY_ALIGNED_};

// Bind it with noconvert() wherever the engine writes to it.
template <class T>
using Array = py::array_t<T, kPlainArray>;

// Whether it is aligned, and of float32 or float64.
bool holds_values(const py::array& array);

// Along the first axis.
Values as_values(const py::array& array);

// Uninitialised. Quicker than the constructor, which matters for one row. A `flat` one has no second axis.
Array<double> new_matrix(size_t rows, size_t columns, bool flat = false);

// From a matrix, a list of columns, or a SciPy CSC matrix with int64 `indptr` and int32 `indices`.
Table as_table(py::handle source);

// The columns of such a source that can affect a fit: all but the empty ones of a sparse matrix. The first is
// always included, so that a table is never without columns.
ColumnIndices find_nonempty_columns(py::handle source);

// Only the given columns, which must be all those of a dense source.
Table as_table(py::handle source, const ColumnIndices& columns);

// The entries of `levels`, which has one for each column of the source, for the given columns.
std::vector<size_t> select_levels(const py::sequence& levels, const ColumnIndices& columns);

// An engine object that is built from some `columns` of X, and numbers its features by position among them.
template <class T>
struct WithColumns {
  ColumnIndices columns;
  T value;
};

// construct() returns the value, which therefore need not be movable.
template <class Construct>
auto make_with_columns(const ColumnIndices& columns, const Construct& construct) {
  using Result = WithColumns<decltype(construct())>;
  return std::unique_ptr<Result>(new Result{columns, construct()});
}

// From a SciPy CSR matrix with the same index types. An attribute `absent` replaces the zero.
SparseRows as_sparse_rows(py::handle source);

// Raises KeyboardInterrupt, or whatever else a signal handler raises. Call it without the GIL.
void check_signals();

template <class Work>
auto without_gil(const Work& work) {
  const py::gil_scoped_release released;
  return work();
}

// Calls construct(table, levels) for the non-empty columns of `source`, without the GIL.
template <class Construct>
auto make_from_nonempty_columns(py::handle source, const py::sequence& levels, const Construct& construct) {
  const ColumnIndices columns = find_nonempty_columns(source);
  Table table = as_table(source, columns);
  std::vector<size_t> selected_levels = select_levels(levels, columns);
  const py::gil_scoped_release released;
  return make_with_columns(columns, [&] { return construct(std::move(table), std::move(selected_levels)); });
}

template <class T>
Array<T> to_array(const std::vector<T>& values) {
  return Array<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

template <class T>
std::vector<T> to_vector(const Array<T>& values) {
  return {values.data(), values.data() + values.size()};
}

void bind_base(py::module_& module);
void bind_model(py::module_& module);
void bind_serve(py::module_& module);
void bind_data(py::module_& module);
void bind_grow(py::module_& module);
void bind_round(py::module_& module);

}  // namespace fastboost
