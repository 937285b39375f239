#pragma once

#include "casters.hpp"

namespace nodegauge::python {

using Dict = nb::typed<nb::dict, nb::str, nb::any>;
using Rows = nb::typed<nb::list, Dict>;

/// `item` with each record in it as a dict, each enum as its name, and each set as a sorted list.
nb::object plain(nb::handle item);

/// A struct of the public API as a read-only class, with `to_dict` and a `repr`.
template <class T>
class Record {
 public:
  Record(nb::module_& module, const char* name, const char* help) : class_(module, name, help) {
    class_.attr("__match_args__") = nb::tuple();
    class_.def(
        "to_dict", [](nb::pointer_and_handle<T> self) { return nb::borrow<Dict>(plain(self.h)); },
        "Its fields, as plain data.");
    class_.def("__repr__", [name](nb::pointer_and_handle<T> self) {
      return nb::str("{}({!r})").format(name, plain(self.h));
    });
  }

  /// `get` is a member or a function of a `T`.
  template <class Get>
  Record& operator()(const char* name, Get get) {
    using Result = std::remove_cvref_t<std::invoke_result_t<Get, const T&>>;
    if constexpr (std::is_same_v<Result, std::string>) {
      class_.def_prop_ro(name, [get](const T& self) {
        return nb::borrow<nb::str>(to_text(std::invoke(get, self)));
      });
    } else {
      class_.def_prop_ro(
          name, [get](const T& self) -> Result { return std::invoke(get, self); },
          nb::rv_policy::move);
    }
    class_.attr("__match_args__") = class_.attr("__match_args__") + nb::make_tuple(name);
    return *this;
  }

  nb::class_<T>& methods() { return class_; }

 private:
  nb::class_<T> class_;
};

void bind_node(nb::module_& module);
void bind_session(nb::module_& module);
void bind_measuring(nb::module_& module);
void bind_results(nb::module_& module);

}  // namespace nodegauge::python
