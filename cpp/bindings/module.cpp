// The private extension module. python/fastboost/_core.pyi describes it.
#include "bindings/bindings.hpp"

namespace fastboost {
namespace {

// The default __reduce__, which skops and pickle's protocols 0 and 1 call, aborts the process for a pybind11
// class.
void forbid_pickling(const py::module_& module) {
  const auto raise_type_error = [](py::handle self) {
    throw py::type_error(py::str("cannot pickle an instance of {}").format(py::type::of(self)));
  };
  for (const auto [name, member] : py::dict(module.attr("__dict__"))) {
    if (py::isinstance<py::type>(member))
      member.attr("__reduce__") =
          py::cpp_function(raise_type_error, py::name("__reduce__"), py::is_method(member));
  }
}

}  // namespace
}  // namespace fastboost

PYBIND11_MODULE(_core, module) {
  fastboost::bind_base(module);
  fastboost::bind_model(module);
  fastboost::bind_serve(module);
  fastboost::bind_data(module);
  fastboost::bind_grow(module);
  fastboost::bind_round(module);
  fastboost::forbid_pickling(module);
}
