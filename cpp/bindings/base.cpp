// Views of the caller's data, threads, and what the benchmarks read.
#include <array>
#include <cstring>
#include <map>
#include <numeric>
#include <string>

#include "base/profile.hpp"
#include "base/reducer.hpp"
#include "base/team.hpp"
#include "bindings/bindings.hpp"
#include "kernels/kernels.hpp"

namespace fastboost {
namespace {

using NumPy = py::detail::npy_api;

py::array as_array(py::handle source) {
  require(py::isinstance<py::array>(source), "expected a NumPy array");
  return py::reinterpret_borrow<py::array>(source);
}

// The compressed axis is `rows`, whichever that is in SciPy.
SparseRows as_compressed(py::handle source, bool by_row) {
  const auto shape = source.attr("shape").cast<std::pair<size_t, size_t>>();
  const py::array starts = as_array(source.attr("indptr"));
  const py::array indices = as_array(source.attr("indices"));
  const py::array values = as_array(source.attr("data"));
  require(py::isinstance<Array<int64_t>>(starts) && py::isinstance<Array<int32_t>>(indices),
          "a sparse matrix needs int64 starts and int32 indices");
  const SparseRows view{by_row ? shape.first : shape.second, by_row ? shape.second : shape.first,
                        static_cast<const int64_t*>(starts.data()),
                        static_cast<const int32_t*>(indices.data()), as_values(values)};
  require(static_cast<size_t>(starts.size()) == view.rows + 1 && view.starts[0] == 0 &&
              std::is_sorted(view.starts, view.starts + view.rows + 1) &&
              view.starts[view.rows] <= std::min(indices.size(), values.size()),
          "X is not a well-formed sparse matrix");
  return view;
}

bool is_sparse(py::handle source) {
  return !py::isinstance<py::array>(source) && !py::isinstance<py::list>(source);
}

ColumnIndices make_column_range(size_t column_count) {
  ColumnIndices columns(column_count);
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

Table sparse_table(const SparseRows& view, const ColumnIndices& columns) {
  Table table{view.columns, {}};
  for (const uint32_t c : columns) {
    require(c < view.rows, "X has too few columns");
    const int32_t* rows = view.indices + view.starts[c];
    const auto stored = static_cast<size_t>(view.starts[c + 1] - view.starts[c]);
    require(stored == 0 || (rows[0] >= 0 && static_cast<size_t>(rows[stored - 1]) < table.rows &&
                            std::adjacent_find(rows, rows + stored, std::greater_equal<>()) == rows + stored),
            "X has row indices that are out of order or out of range");
    table.columns.push_back({view.values.from(view.starts[c]), stored, true, rows});
  }
  return table;
}

// exchange(a list of arrays of words) returns a list of buffers. It may keep the arrays, so each is copied to
// one that is used again only if nobody has kept it.
Reducer make_reducer(size_t rank, size_t workers, const py::function& exchange, std::optional<RowRuns> rows) {
  const auto call = [exchange, rank,
                     copies = std::vector<Array<Word>>(2 * workers)](std::vector<Message>& messages) mutable {
    const py::gil_scoped_acquire gil;
    py::list sent;
    for (size_t to = 0; to < messages.size(); ++to) {
      const auto size = static_cast<py::ssize_t>(to == rank ? 0 : messages[to].size());
      Array<Word>& copy = copies[2 * to + (copies[2 * to].ref_count() > 1 ? 1 : 0)];
      if (copy.ref_count() > 1 || copy.size() < size) copy = Array<Word>(size);
      std::copy_n(messages[to].data(), size, copy.mutable_data());
      sent.append(copy[py::slice(0, size, 1)]);
    }
    const py::sequence received = exchange(sent);
    for (size_t from = 0; from < messages.size(); ++from) {
      if (from == rank) continue;
      const py::buffer_info bytes = py::buffer(received[from]).request();
      messages[from].resize(bytes.size * bytes.itemsize / sizeof(Word));
      if (bytes.size > 0) std::memcpy(messages[from].data(), bytes.ptr, messages[from].size() * sizeof(Word));
    }
  };
  return {rank, workers, call, std::move(rows)};
}

void raise_file_error(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const FileError& error) {
    const py::object path = py::module_::import("os").attr("fsdecode")(py::bytes(error.path));
    PyErr_SetObject(PyExc_OSError, py::make_tuple(error.number, error.what(), path).ptr());
  }
}

std::map<std::string, double> take_profile(bool enable) {
  std::map<std::string, double> taken{{"updates", static_cast<double>(profile.updates.exchange(0))}};
  for (size_t phase = 0; phase < kPhaseNames.size(); ++phase) {
    taken[kPhaseNames[phase]] = 1e-9 * static_cast<double>(profile.nanoseconds[phase].exchange(0));
  }
  profile.enabled = enable;
  return taken;
}

}  // namespace

bool holds_values(const py::array& array) {
  const py::dtype type = array.dtype();
  return (type.num() == NumPy::NPY_DOUBLE_ || type.num() == NumPy::NPY_FLOAT_) &&
         (type.byteorder() == '=' || type.equal(py::dtype(type.num()))) &&
         (array.flags() & NumPy::NPY_ARRAY_ALIGNED_) != 0;
}

Values as_values(const py::array& array) {
  require(holds_values(array), "values must be float32 or float64, and aligned");
  return {array.data(), array.strides(0) / array.itemsize(), array.itemsize() == sizeof(double)};
}

Array<double> new_matrix(size_t rows, size_t columns, bool flat) {
  const NumPy& api = NumPy::get();
  std::array shape{static_cast<Py_intptr_t>(rows), static_cast<Py_intptr_t>(columns)};
  PyObject* made =
      api.PyArray_NewFromDescr_(api.PyArray_Type_, api.PyArray_DescrFromType_(NumPy::NPY_DOUBLE_),
                                flat ? 1 : 2, shape.data(), nullptr, nullptr, 0, nullptr);
  if (made == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<Array<double>>(made);
}

Table as_table(py::handle source) {
  Table table;
  if (py::isinstance<py::array>(source)) {
    const py::array matrix = as_array(source);
    require(matrix.ndim() == 2, "X must have two dimensions");
    const Values first = as_values(matrix);
    table.rows = matrix.shape(0);
    table.columns.resize(matrix.shape(1), {first, table.rows, false, nullptr});
    const char* data = static_cast<const char*>(first.data);
    const ptrdiff_t step = matrix.strides(1);
    if (step == matrix.itemsize()) table.adjacent = table.columns.size();
    for (Column& column : table.columns) column.values.data = std::exchange(data, data + step);
    return table;
  }
  if (is_sparse(source)) {
    const SparseRows view = as_compressed(source, false);
    return sparse_table(view, make_column_range(view.rows));
  }
  for (const py::handle item : source) {
    const py::array column = as_array(item);
    if (table.columns.empty()) table.rows = column.size();
    require(column.ndim() == 1 && static_cast<size_t>(column.size()) == table.rows,
            "columns must be of one length");
    table.columns.push_back({as_values(column), table.rows, false, nullptr});
  }
  return table;
}

ColumnIndices find_nonempty_columns(py::handle source) {
  if (!is_sparse(source)) return make_column_range(as_table(source).columns.size());
  const SparseRows view = as_compressed(source, false);
  ColumnIndices columns;
  for (uint32_t column = 0; column < view.rows; ++column) {
    if (column == 0 || view.starts[column + 1] > view.starts[column]) columns.push_back(column);
  }
  return columns;
}

Table as_table(py::handle source, const ColumnIndices& columns) {
  if (is_sparse(source)) return sparse_table(as_compressed(source, false), columns);
  Table table = as_table(source);
  require(table.columns.size() == columns.size(), "X has another number of columns");
  return table;
}

std::vector<size_t> select_levels(const py::sequence& levels, const ColumnIndices& columns) {
  require(columns.empty() || columns.back() < levels.size(), "levels must have one entry for each column");
  std::vector<size_t> selected;
  selected.reserve(columns.size());
  for (const uint32_t column : columns) selected.push_back(levels[column].cast<size_t>());
  return selected;
}

SparseRows as_sparse_rows(py::handle source) {
  SparseRows view = as_compressed(source, true);
  view.absent = py::getattr(source, "absent", py::float_(0.0)).cast<double>();
  return view;
}

void check_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_base(py::module_& module) {
  module.attr("ISA") = kernels().name;
  py::list supported;
  for (const Kernels* const* table = supported_kernels(); *table != nullptr; ++table)
    supported.append((*table)->name);
  module.attr("SUPPORTED_ISAS") = supported;
  module.attr("MAX_ROWS") = kMaxRows;
  module.def("default_threads", &Team::default_threads);
  module.def("take_profile", &take_profile, "enable"_a);

  py::register_local_exception_translator(raise_file_error);
  py::class_<RowRuns>(module, "RowRuns")
      .def(py::init([](const Array<size_t>& starts, const Array<size_t>& numbers, size_t all_rows) {
             return RowRuns{to_vector(starts), to_vector(numbers), all_rows};
           }),
           "starts"_a, "numbers"_a, "all_rows"_a);
  py::class_<Reducer>(module, "Reducer")
      .def(py::init<>())
      .def(py::init(&make_reducer), "rank"_a, "workers"_a, "exchange"_a, "rows"_a);
  py::class_<Team>(module, "Team")
      .def(py::init([](size_t threads) { return std::make_unique<Team>(threads, check_signals); }),
           "threads"_a)
      .def_property_readonly("size", &Team::size)
      .def("stop", &Team::stop, py::call_guard<py::gil_scoped_release>())
      .def(
          "for_each",
          [](Team& team, size_t tasks, const py::function& body) {
            const py::gil_scoped_release released;
            team.for_each(tasks, [&](size_t task, size_t) {
              const py::gil_scoped_acquire gil;
              body(task);
            });
          },
          "tasks"_a, "body"_a);
}

}  // namespace fastboost
