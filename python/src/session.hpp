#pragma once

#include <unistd.h>

#include <memory>

#include <nodegauge/session.hpp>

#include "casters.hpp"

namespace nodegauge::python {

/// An object of the library that a forked loader inherits and must leave alone: its threads are
/// not there, and its workers and scratch files are the parent's.
template <class T>
class Owned {
 public:
  Owned() = default;
  Owned(const Owned&) = delete;
  ~Owned() { reset(); }

  void reset(std::unique_ptr<T> other = nullptr) {
    if (process_ == getpid()) delete object_;
    object_ = other.release();
    process_ = getpid();
  }
  /// Null in any process but the one that made it.
  T* get() const { return process_ == getpid() ? object_ : nullptr; }

 private:
  T* object_ = nullptr;
  pid_t process_ = 0;
};

/// While it lives, Python's handler of Ctrl-C also ends the measurement that is under way.
class CtrlC {
 public:
  CtrlC();
  CtrlC(const CtrlC&) = delete;
  ~CtrlC();

 private:
  bool chained_ = false;
};

class PythonSession {
 public:
  explicit PythonSession(bool force) {
    session_.reset(std::make_unique<Session>(SessionOptions{force}));
  }

  /// Calls `work` with the session and without the GIL. Raises KeyboardInterrupt after Ctrl-C.
  template <class Work>
  auto use(Work work) {
    auto result = [&] {
      const Claim claim(*this);
      const CtrlC listening;
      const nb::gil_scoped_release released;
      return work(*session_.get());
    }();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    return result;
  }

  void close();

  int bindings = 0;  ///< Each `NearGpu` that is entered needs the session until it is left.

 private:
  /// Throws `UsageError` if the session is closed, another process's, or in use.
  struct Claim {
    explicit Claim(PythonSession& session);
    Claim(const Claim&) = delete;
    ~Claim() { claimed.in_use_ = false; }
    PythonSession& claimed;
  };

  Owned<Session> session_;
  bool in_use_ = false;  ///< Guarded by the GIL.
};

}  // namespace nodegauge::python
