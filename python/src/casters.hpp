#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <nodegauge/ids.hpp>
#include <nodegauge/measurement.hpp>

// In Python an id is an int, a time is a float of seconds, and facts are a dict.

namespace nodegauge::python {

namespace nb = nanobind;

nb::object to_python(const Value& value);

/// Bytes that are not UTF-8, as in a file's name, become U+FFFD.
nb::object to_text(std::string_view text);

}  // namespace nodegauge::python

namespace nanobind::detail {

// NOLINTBEGIN(readability-identifier-naming): these names are nanobind's.

/// For a `Wrapper` that holds one `Number`.
template <class Wrapper, class Number>
struct number_caster {
  NB_TYPE_CASTER(Wrapper, make_caster<Number>::Name)

  bool from_python(handle source, std::uint8_t flags, cleanup_list* cleanup) noexcept {
    make_caster<Number> number;
    if (!number.from_python(source, flags, cleanup)) return false;
    value = Wrapper(number.value);
    return true;
  }

  static handle from_cpp(const Wrapper& wrapped, rv_policy policy, cleanup_list* cleanup) noexcept {
    if constexpr (std::is_same_v<Number, int>) {
      return make_caster<int>::from_cpp(wrapped.value, policy, cleanup);
    } else {
      return make_caster<double>::from_cpp(wrapped.count(), policy, cleanup);
    }
  }
};

template <class Tag>
struct type_caster<nodegauge::Id<Tag>> : number_caster<nodegauge::Id<Tag>, int> {};

template <>
struct type_caster<nodegauge::Seconds> : number_caster<nodegauge::Seconds, double> {};

template <>
struct type_caster<nodegauge::Facts> {
  NB_TYPE_CASTER(nodegauge::Facts, const_name("dict[str, typing.Any]"))

  static handle from_cpp(const nodegauge::Facts& facts, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    try {
      return nodegauge::python::to_python(facts).release();
    } catch (...) {
      return {};
    }
  }
};

// NOLINTEND(readability-identifier-naming)

}  // namespace nanobind::detail
