// Trees and ensembles.
#include <cstring>

#include "bindings/bindings.hpp"
#include "model/reachability.hpp"
#include "model/revalue.hpp"
#include "model/rules.hpp"

namespace fastboost {
namespace {

template <class T>
Array<T> joined(const Ensemble& ensemble, const std::vector<T> Tree::* part) {
  size_t size = 0;
  for (const Tree& tree : ensemble.trees()) size += (tree.*part).size();
  Array<T> all(static_cast<py::ssize_t>(size));
  T* to = all.mutable_data();
  for (const Tree& tree : ensemble.trees()) to = std::copy((tree.*part).begin(), (tree.*part).end(), to);
  return all;
}

// By tree: its nodes, its width and its categories.
Array<int64_t> sizes_of(const Ensemble& ensemble) {
  std::vector<int64_t> sizes;
  for (const Tree& tree : ensemble.trees()) {
    for (const size_t size : {tree.nodes.size(), tree.width, tree.categories.size()})
      sizes.push_back(static_cast<int64_t>(size));
  }
  return to_array(sizes).reshape({ensemble.trees().size(), size_t{3}});
}

// One field of all the nodes of an ensemble.
struct Field {
  py::array array;
  size_t offset = 0;  // within a Node
};

// Items of 1, 4 or 8 bytes.
void copy_items(const char* from, size_t from_step, char* to, size_t to_step, size_t bytes, size_t count) {
  const auto copy = [&](auto item) {
    for (size_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, sizeof item);
  };
  bytes == 8 ? copy(uint64_t{}) : bytes == 4 ? copy(uint32_t{}) : copy(uint8_t{});
}

// get(a field's name, its type) gives its array.
template <class Get>
std::vector<Field> fields_from(Get get) {
  std::vector<Field> fields;
  for (const auto [name, about] : py::dict(py::dtype::of<Node>().attr("fields"))) {
    const auto [type, offset] = py::cast<std::pair<py::dtype, size_t>>(about);
    fields.push_back({get(name, type), offset});
  }
  return fields;
}

// Calls visit(field, its size, some nodes), few enough to stay in the cache from one field to the next.
template <class Visit>
void for_fields(std::vector<Field>& fields, size_t nodes, Visit visit) {
  constexpr size_t kCachedNodes = 512;
  for (size_t index = 0; index * kCachedNodes < nodes; ++index) {
    for (Field& field : fields) visit(field, field.array.itemsize(), tile(nodes, kCachedNodes, index));
  }
}

py::dict node_fields(const Ensemble& ensemble) {
  py::ssize_t count = 0;
  for (const Tree& tree : ensemble.trees()) count += static_cast<py::ssize_t>(tree.nodes.size());
  py::dict arrays;
  std::vector<Field> fields = fields_from([&](py::handle name, const py::dtype& type) {
    py::array array(type, std::vector{count});
    arrays[name] = array;
    return array;
  });
  size_t first = 0;
  for (const Tree& tree : ensemble.trees()) {
    for_fields(fields, tree.nodes.size(), [&](Field& field, size_t bytes, Range some) {
      copy_items(reinterpret_cast<const char*>(&tree.nodes[some.begin]) + field.offset, sizeof(Node),
                 static_cast<char*>(field.array.mutable_data()) + (first + some.begin) * bytes, bytes, bytes,
                 some.size());
    });
    first += tree.nodes.size();
  }
  return arrays;
}

// Returns where the items start.
size_t claim(const py::array& all, size_t& taken, int64_t count, int64_t times = 1) {
  require(count >= 0 && times > 0 && count <= (all.size() - static_cast<int64_t>(taken)) / times,
          "the trees' sizes do not add up");
  return std::exchange(taken, taken + count * times);
}

template <class T>
std::vector<T> take(const Array<T>& all, size_t& taken, int64_t count, int64_t times = 1) {
  const T* first = all.data() + claim(all, taken, count, times);
  return {first, all.data() + taken};
}

void extend(Ensemble& ensemble, const py::dict& arrays, const Array<double>& values,
            const Array<uint32_t>& categories, const Array<int64_t>& sizes, const Array<int64_t>& outputs,
            const Array<double>& weights) {
  require(sizes.size() == 3 * outputs.size() && weights.size() == outputs.size(),
          "the trees' sizes do not add up");
  const py::array features = arrays["feature"];
  std::vector<Field> fields = fields_from([&](py::handle name, const py::dtype& type) {
    py::array array = py::array::ensure(arrays[name], py::array::c_style);
    require(array && array.dtype().equal(type) && array.size() == features.size(),
            "a field of the nodes has the wrong type or size");
    return array;
  });
  std::array<size_t, 3> taken{};
  for (py::ssize_t t = 0; t < outputs.size(); ++t) {
    const int64_t* own = sizes.data() + 3 * t;
    const size_t first = claim(features, taken[0], own[0]);
    std::vector<Node> nodes(own[0]);
    for_fields(fields, nodes.size(), [&](const Field& field, size_t bytes, Range some) {
      copy_items(static_cast<const char*>(field.array.data()) + (first + some.begin) * bytes, bytes,
                 reinterpret_cast<char*>(&nodes[some.begin]) + field.offset, sizeof(Node), bytes,
                 some.size());
    });
    ensemble.add({static_cast<size_t>(own[1]), std::move(nodes), take(values, taken[1], own[0], own[1]),
                  take(categories, taken[2], own[2])},
                 outputs.data()[t], weights.data()[t]);
  }
  require(taken[0] + taken[1] + taken[2] ==
              static_cast<size_t>(features.size() + values.size() + categories.size()),
          "the trees' sizes do not add up");
}

// By feature: the weighted gain of its splits, their number, and their cover.
Array<double> split_totals(const Ensemble& ensemble) {
  std::vector<double> totals(3 * ensemble.features());
  for (size_t t = 0; t < ensemble.trees().size(); ++t) {
    for (const Node& node : ensemble.trees()[t].nodes) {
      if (node.is_leaf()) continue;
      double* own = &totals[3 * static_cast<size_t>(node.feature)];
      own[0] += ensemble.weights()[t] * node.gain;
      own[1] += 1;
      own[2] += node.cover;
    }
  }
  return to_array(totals).reshape({ensemble.features(), size_t{3}});
}

void bind_rules(py::module_& module) {
  module.def("threshold_conditions", &threshold_conditions, "name"_a, "threshold"_a, "default_left"_a,
             "blends"_a);
  py::class_<Wording>(module, "Wording")
      .def(py::init([](std::unordered_map<int32_t, std::string> names, std::unordered_set<int32_t> numeric,
                       std::vector<std::string> classes) {
             return Wording{std::move(names), std::move(numeric), std::move(classes)};
           }),
           "names"_a, "numeric"_a, "classes"_a)
      .def(
          "rules",
          [](const Wording& wording, const Tree& tree, const Array<double>& values,
             const py::function& branches) {
            require(static_cast<size_t>(values.size()) == tree.values.size(),
                    "values must be nodes by outputs");
            return write_rules(tree, values.data(), wording,
                               [&](NodeId id) { return branches(id).cast<Branches>(); });
          },
          "tree"_a, "values"_a, "branches"_a);
}

void bind_tree(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Node, threshold, gain, cover, count, feature, left, first_category, categories,
                       default_left, flags);
  module.attr("NODE") = py::dtype::of<Node>();
  module.attr("BLENDS") = kBlends;
  module.attr("CONTINUES") = kContinues;
  py::class_<Tree>(module, "Tree")
      .def(py::init(
               [](const Array<Node>& nodes, const Array<double>& values, const Array<uint32_t>& categories) {
                 require(values.ndim() == 2, "values must be nodes by outputs");
                 return Tree{static_cast<size_t>(values.shape(1)), to_vector(nodes), to_vector(values),
                             to_vector(categories)};
               }),
           "nodes"_a, "values"_a, "categories"_a)
      .def(
          "revalued",
          [](const Tree& tree, const Array<double>& values, const std::vector<int>& monotone,
             int64_t min_rows) { return revalued(tree, to_vector(values), monotone, min_rows); },
          "values"_a, "monotone"_a, "min_rows"_a)
      .def("remove_unreachable_branches", &remove_unreachable_branches)
      .def("__len__", [](const Tree& tree) { return tree.nodes.size(); })
      .def_readonly("width", &Tree::width)
      .def_property_readonly("nodes", [](const Tree& tree) { return to_array(tree.nodes); })
      .def_property_readonly(
          "values",
          [](const Tree& tree) { return to_array(tree.values).reshape({tree.nodes.size(), tree.width}); })
      .def_property_readonly("categories", [](const Tree& tree) { return to_array(tree.categories); });
}

}  // namespace

void bind_model(py::module_& module) {
  bind_tree(module);
  bind_rules(module);
  py::class_<Ensemble>(module, "Ensemble")
      .def(py::init<size_t, size_t>(), "features"_a, "width"_a)
      .def("add", &Ensemble::add, "tree"_a, "output"_a, "weight"_a)
      .def("extend", &extend, "fields"_a, "values"_a, "categories"_a, "sizes"_a, "outputs"_a, "weights"_a)
      .def("node_fields", &node_fields)
      .def("split_totals", &split_totals)
      .def_property_readonly("sizes", &sizes_of)
      .def_property_readonly("nodes", [](const Ensemble& ensemble) { return joined(ensemble, &Tree::nodes); })
      .def_property_readonly("values",
                             [](const Ensemble& ensemble) { return joined(ensemble, &Tree::values); })
      .def_property_readonly("categories",
                             [](const Ensemble& ensemble) { return joined(ensemble, &Tree::categories); })
      .def(
          "weight", [](const Ensemble& ensemble, size_t tree) { return ensemble.weights().at(tree); },
          "tree"_a)
      .def("set_weight", &Ensemble::set_weight, "tree"_a, "weight"_a)
      .def("truncate", &Ensemble::truncate, "trees"_a)
      .def("__len__", [](const Ensemble& ensemble) { return ensemble.trees().size(); })
      .def("__getitem__", [](const Ensemble& ensemble, size_t tree) { return ensemble.trees().at(tree); })
      .def_property_readonly("features", &Ensemble::features)
      .def_property_readonly("width", &Ensemble::width)
      .def_property_readonly("outputs", [](const Ensemble& ensemble) { return to_array(ensemble.outputs()); })
      .def_property_readonly("weights",
                             [](const Ensemble& ensemble) { return to_array(ensemble.weights()); });
}

}  // namespace fastboost
