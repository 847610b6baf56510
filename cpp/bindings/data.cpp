// Tables as each splitter takes them.
#include "base/checksum.hpp"
#include "bindings/bindings.hpp"
#include "data/binned_data.hpp"
#include "data/proposals.hpp"
#include "data/sorted_columns.hpp"
#include "data/strings.hpp"
#include "data/value_sketch.hpp"
#include "grow/column_mapping.hpp"

namespace fastboost {
namespace {

using Codes = py::array_t<int32_t, kPlainArray | py::array::forcecast>;

auto bin(py::handle source, const py::sequence& levels, size_t max_bin, bool bundle, double max_conflict_rate,
         size_t min_rows, Team& team) {
  return make_from_nonempty_columns(source, levels,
                                    [&](const Table& table, const std::vector<size_t>& selected_levels) {
                                      return BinnedData(bin_columns(table, selected_levels, max_bin, team),
                                                        {bundle, max_conflict_rate, min_rows}, team);
                                    });
}

auto prepare_proposals(py::handle source, const py::sequence& levels, size_t max_bin, bool bundle,
                       double max_conflict_rate, size_t min_rows, Team& team) {
  return make_from_nonempty_columns(source, levels, [&](Table table, std::vector<size_t> selected_levels) {
    return ProposalData(std::move(table), std::move(selected_levels), max_bin,
                        {bundle, max_conflict_rate, min_rows}, team);
  });
}

auto sort_columns(py::handle source, const py::sequence& levels, Team& team) {
  return make_from_nonempty_columns(source, levels,
                                    [&](Table table, const std::vector<size_t>& selected_levels) {
                                      return SortedColumns(std::move(table), selected_levels, team);
                                    });
}

Array<double> propose(const WithColumns<ProposalData>& proposals, size_t index,
                      const Array<uint32_t>& weights) {
  const ProposalData& data = proposals.value;
  require(static_cast<size_t>(weights.size()) == data.table.rows, "weights must have one entry for each row");
  return to_array(data.proposers.at(index).cuts(weights.data(), data.max_bins));
}

// NumPy's own bincount and take would first widen the codes, and hold the GIL. A negative code is missing.
Array<int64_t> count_codes(const Codes& codes, size_t labels) {
  std::vector<int64_t> counts(labels + 1);
  {
    const py::gil_scoped_release released;
    for (const int32_t *code = codes.data(), *end = code + codes.size(); code < end; ++code)
      ++counts[std::min<size_t>(*code, labels)];
  }
  counts.pop_back();
  return to_array(counts);
}

std::pair<Array<int32_t>, std::vector<std::string>> code_text(const py::object& column) {
  const py::object capsule = column.attr("__arrow_c_stream__")(py::none());
  void* stream = PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream");
  if (stream == nullptr) throw py::error_already_set();
  const size_t rows = py::len(column);
  Array<int32_t> codes(static_cast<py::ssize_t>(rows));
  return {codes, without_gil([&, to = codes.mutable_data()] { return code_strings(stream, rows, to); })};
}

// A missing code takes the table's last entry.
template <class T>
Array<T> spread_codes(const Codes& codes, const Array<T>& table) {
  require(table.size() > 0, "the table needs an entry for missing");
  Array<T> values(codes.size());
  T* to = values.mutable_data();
  {
    const py::gil_scoped_release released;
    std::transform(codes.data(), codes.data() + codes.size(), to,
                   [from = table.data(), last = static_cast<size_t>(table.size() - 1)](int32_t code) {
                     return from[std::min<size_t>(code, last)];
                   });
  }
  return values;
}

Array<uint32_t> bins_of(const WithColumns<BinnedData>& binned, size_t column) {
  const BinnedData& data = binned.value;
  const size_t feature = find_column(binned.columns, column);
  const size_t common = data.features.at(feature).common_bin;
  require(data.whole() != nullptr, "the data is in several pages");
  std::vector<uint32_t> bins(data.rows(), common);
  data.whole()->columns[feature].for_uncommon(common, {0, data.rows()},
                                              [&](Row row, size_t bin) { bins[row] = bin; });
  return to_array(bins);
}

// The features of each part of each bundle in a panel.
std::vector<std::vector<std::vector<uint32_t>>> bundles_of(const WithColumns<BinnedData>& data) {
  std::vector<std::vector<std::vector<uint32_t>>> bundles;
  for (const Bundle& bundle : data.value.bundles) {
    if (bundle.listed) continue;
    bundles.emplace_back();
    for (const Part& part : bundle.parts) {
      for (uint32_t& feature : bundles.back().emplace_back(part.features)) feature = data.columns[feature];
    }
  }
  return bundles;
}

// It covers the columns that have been non-empty in any part so far.
using Sketch = WithColumns<ValueSketch>;

void include_columns(Sketch& sketch, const ColumnIndices& columns) {
  ColumnIndices merged;
  std::set_union(sketch.columns.begin(), sketch.columns.end(), columns.begin(), columns.end(),
                 std::back_inserter(merged));
  sketch.value.insert_zero_columns(sketch.columns, merged);
  sketch.columns = std::move(merged);
}

void add_part(Sketch& sketch, py::handle source, Team& team) {
  include_columns(sketch, find_nonempty_columns(source));
  without_gil([&, table = as_table(source, sketch.columns)] { sketch.value.add(table, team); });
}

void merge_sketches(Sketch& sketch, const Reducer& reducer) {
  if (!reducer.splits_rows()) return;
  for (const Message& columns : reducer.gather({sketch.columns.begin(), sketch.columns.end()}))
    include_columns(sketch, {columns.begin(), columns.end()});
  sketch.value.merge(reducer);
}

auto make_without_pages(const Sketch& sketch, py::handle sample, const py::sequence& levels, size_t all_rows,
                        bool bundle, double max_conflict_rate, Team& team) {
  const Table table = as_table(sample, sketch.columns);
  const std::vector<size_t> selected_levels = select_levels(levels, sketch.columns);
  const py::gil_scoped_release released;
  return make_with_columns(sketch.columns, [&] {
    return BinnedData(
        sketch.value.layout(table, selected_levels, all_rows, {bundle, max_conflict_rate}, team));
  });
}

void bind_sketch(py::module_& module) {
  module.def(
      "sampled_rows", [](size_t rows, size_t max_bin) { return to_array(sampled_rows(rows, max_bin)); },
      "rows"_a, "max_bin"_a);
  module.def(
      "checksum",
      [](const Array<uint8_t>& bytes, uint64_t earlier) {
        return without_gil([&] { return checksum(bytes.data(), bytes.size(), earlier); });
      },
      "bytes"_a.noconvert(), "earlier"_a);
  py::class_<Sketch>(module, "ValueSketch")
      .def(py::init([](size_t max_bin) { return Sketch{{}, ValueSketch(0, max_bin)}; }), "max_bin"_a)
      .def("add", &add_part, "X"_a, "team"_a)
      .def("merge", &merge_sketches, "reducer"_a)
      .def(
          "take_sample",
          [](Sketch& sketch, py::handle source, size_t all_rows, Team& team) {
            return without_gil([&, table = as_table(source, sketch.columns)] {
              return sketch.value.take_sample(table, all_rows, team);
            });
          },
          "sample"_a, "all_rows"_a, "team"_a)
      .def("without_pages", &make_without_pages, "sample"_a, "levels"_a, "all_rows"_a, "bundle"_a,
           "max_conflict_rate"_a, "team"_a);
}

}  // namespace

void bind_data(py::module_& module) {
  module.attr("MAX_BINS") = kMaxBins;
  module.def("code_strings", &code_text, "column"_a);
  module.def("count_codes", &count_codes, "codes"_a, "labels"_a);
  module.def("spread_codes", &spread_codes<float>, "codes"_a, "table"_a.noconvert());
  module.def("spread_codes", &spread_codes<double>, "codes"_a, "table"_a.noconvert());
  py::class_<WithColumns<BinnedData>>(module, "BinnedData")
      .def(py::init(&bin), "X"_a, "levels"_a, "max_bin"_a, "bundle"_a, "max_conflict_rate"_a, "min_rows"_a,
           "team"_a)
      .def(
          "cuts",
          [](const WithColumns<BinnedData>& data, size_t feature) {
            return to_array(data.value.features[find_column(data.columns, feature)].cuts);
          },
          "feature"_a)
      .def(
          "add_page",
          [](WithColumns<BinnedData>& data, py::handle source, const py::bytes& path, Team& team) {
            without_gil([&, table = as_table(source, data.columns), name = std::string(path)] {
              data.value.add_page(table, name, team);
            });
          },
          "X"_a, "path"_a, "team"_a)
      .def(
          "finish_writing", [](WithColumns<BinnedData>& data) { data.value.finish_writing(); },
          py::call_guard<py::gil_scoped_release>())
      .def("bins", &bins_of, "feature"_a)
      .def_property_readonly("bundles", &bundles_of);
  bind_sketch(module);
  py::class_<WithColumns<ProposalData>>(module, "ProposalData")
      .def(py::init(&prepare_proposals), "X"_a, "levels"_a, "max_bin"_a, "bundle"_a, "max_conflict_rate"_a,
           "min_rows"_a, "team"_a, py::keep_alive<1, 2>())
      .def("propose", &propose, "index"_a, "weights"_a);
  py::class_<WithColumns<SortedColumns>>(module, "SortedColumns")
      .def(py::init(&sort_columns), "X"_a, "levels"_a, "team"_a, py::keep_alive<1, 2>());
}

}  // namespace fastboost
