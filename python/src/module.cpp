#include <nodegauge/version.hpp>

#include "record.hpp"

namespace nodegauge::python {
namespace {

/// Each has the attribute `code`, which is the cause as a word for programs.
void bind_errors(nb::module_& module) {
  const auto add = [&](const char* name, const char* help, nb::handle bases) {
    const nb::object type = nb::steal(PyErr_NewExceptionWithDoc(
        (std::string("nodegauge._core.") + name).c_str(), help, bases.ptr(), nullptr));
    module.attr(name) = type;
    return nb::handle(type);
  };
  static const nb::handle error = add("Error", "A step could not be done.", PyExc_RuntimeError);
  static const nb::handle usage = add("UsageError", "A bad request, flag, path or file.",
                                      nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  error.attr("code") = "";
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& caught) {
      const nb::handle type = dynamic_cast<const UsageError*>(&caught) != nullptr ? usage : error;
      const nb::object raised = type(to_text(caught.what()));
      raised.attr("code") = caught.code();
      PyErr_SetObject(type.ptr(), raised.ptr());
    }
  });
}

}  // namespace

nb::object to_text(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::object to_python(const Value& value) {
  if (const auto flag = value.flag()) return nb::bool_(*flag);
  if (const auto whole = value.integer()) return nb::int_(*whole);
  if (const auto number = value.number()) return nb::float_(*number);
  if (const auto text = value.text()) return to_text(*text);
  if (value.is_list()) {
    nb::list items;
    for (const Value& item : value.list()) items.append(to_python(item));
    return items;
  }
  if (!value.is_facts()) return nb::none();
  nb::dict entries;
  for (const auto& [name, item] : value.facts().entries()) entries[to_text(name)] = to_python(item);
  return entries;
}

nb::object plain(nb::handle item) {
  if (nb::isinstance<nb::set>(item)) return nb::module_::import_("builtins").attr("sorted")(item);
  if (nb::isinstance<nb::list>(item)) {
    nb::list items;
    for (const nb::handle each : item) items.append(plain(each));
    return items;
  }
  if (nb::hasattr(item, "__fspath__")) return nb::str(item);
  if (nb::hasattr(item, "_name_")) return item.attr("_name_");
  if (!nb::hasattr(item, "__match_args__")) return nb::borrow(item);
  nb::dict entries;
  for (const nb::handle name : item.attr("__match_args__")) entries[name] = plain(item.attr(name));
  return entries;
}

}  // namespace nodegauge::python

// NOLINTNEXTLINE: the macro's code is nanobind's.
NB_MODULE(_core, module) {
  using namespace nodegauge::python;
  module.def("version", nodegauge::version, "The release of the library.");
  bind_errors(module);
  bind_node(module);
  bind_session(module);
  bind_measuring(module);
  bind_results(module);
}
