#include "session.hpp"

#include <csignal>
#include <thread>

#include <nodegauge/binding.hpp>
#include <nodegauge/wake.hpp>

#include "record.hpp"

namespace nodegauge::python {
namespace {

using namespace nb::literals;

struct sigaction pythons_action;

class NearGpuScope {
 public:
  NearGpuScope(PythonSession& session, GpuIndex gpu) : session_(session), gpu_(gpu) {}
  NearGpuScope(const NearGpuScope&) = delete;
  ~NearGpuScope() { release(); }

  void enter() {
    if (scope_.get() != nullptr) throw UsageError("this NearGpu has been entered already");
    scope_.reset(session_.use([&](Session& own) { return std::make_unique<NearGpu>(own, gpu_); }));
    thread_ = std::this_thread::get_id();
    ++session_.bindings;
  }
  void leave() {
    if (scope_.get() != nullptr && thread_ != std::this_thread::get_id())
      throw UsageError("a NearGpu must be left on the thread that entered it");
    release();
  }
  CpuSet cpus() const { return scope_.get() != nullptr ? scope_.get()->cpus() : CpuSet(); }

 private:
  void release() {
    if (scope_.get() != nullptr) --session_.bindings;
    scope_.reset();
  }

  PythonSession& session_;
  GpuIndex gpu_;
  Owned<NearGpu> scope_;
  std::thread::id thread_;
};

class KeepWarmScope {
 public:
  KeepWarmScope(PythonSession& session, std::vector<GpuIndex> gpus, Seconds interval)
      : session_(session), gpus_(std::move(gpus)), interval_(interval) {}

  void enter() {
    pinger_.reset(session_.use(
        [&](Session& own) { return std::make_unique<KeepWarm>(own, gpus_, interval_); }));
  }
  void leave() {
    const nb::gil_scoped_release released;
    pinger_.reset();
  }
  bool running() const { return pinger_.get() != nullptr && pinger_.get()->running(); }

 private:
  PythonSession& session_;
  std::vector<GpuIndex> gpus_;
  Seconds interval_;
  Owned<KeepWarm> pinger_;
};

template <class T>
void as_context(nb::class_<T>& bound, void (T::*enter)(), void (T::*leave)()) {
  bound.def(
      "__enter__",
      [enter](T& self) -> T& {
        if (enter != nullptr) (self.*enter)();
        return self;
      },
      nb::rv_policy::reference);
  bound.def("__exit__", [leave](T& self, const nb::args& /*exception*/) { (self.*leave)(); });
}

}  // namespace

CtrlC::CtrlC() {
  // A program's own handler need not mean "stop", and Python runs handlers on one thread only.
  const nb::module_ signal = nb::module_::import_("signal");
  const nb::module_ threading = nb::module_::import_("threading");
  if (!threading.attr("current_thread")().is(threading.attr("main_thread")()) ||
      !signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler")))
    return;
  struct sigaction action{};
  action.sa_handler = [](int number) {
    set_interrupted(true);
    PyErr_SetInterruptEx(number);
  };
  action.sa_flags = SA_RESTART;
  chained_ = sigaction(SIGINT, &action, &pythons_action) == 0;
}

CtrlC::~CtrlC() {
  if (!chained_) return;
  sigaction(SIGINT, &pythons_action, nullptr);
  set_interrupted(false);
}

PythonSession::Claim::Claim(PythonSession& session) : claimed(session) {
  if (session.session_.get() == nullptr)
    throw UsageError("this session is closed, or was made before a fork");
  if (std::exchange(session.in_use_, true))
    throw UsageError("another thread is using this session");
}

void PythonSession::close() {
  if (session_.get() == nullptr) return;
  if (bindings > 0) throw UsageError("leave each NearGpu before its session is closed");
  const Claim claim(*this);
  const nb::gil_scoped_release released;
  session_.reset();
}

void bind_session(nb::module_& module) {
  nb::class_<PythonSession> session(module, "Session",
                                    "Keeps contexts, buffers and scratch files from one "
                                    "measurement to the next, until it is closed.");
  session.def(nb::init<bool>(), nb::kw_only(), "force"_a = false)
      .def_prop_ro(
          "node",
          [](PythonSession& self) { return self.use([](Session& own) { return own.node(); }); },
          nb::rv_policy::move, "This node and the job's share of it. Makes no CUDA context.")
      .def("close", &PythonSession::close);
  as_context<PythonSession>(session, nullptr, &PythonSession::close);

  module.def(
      "gpu_of_cuda_device",
      [](PythonSession& self, int ordinal) {
        return self.use([&](Session& own) { return gpu_of_cuda_device(own, ordinal); });
      },
      "session"_a, "ordinal"_a, "The index of the GPU that CUDA and PyTorch give that number.");

  nb::class_<NearGpuScope> near(module, "NearGpu",
                                "Within it, this thread and the loaders that it starts use the "
                                "cores and memory beside a GPU.");
  near.def(nb::init<PythonSession&, GpuIndex>(), "session"_a, "gpu"_a, nb::keep_alive<1, 2>())
      .def_prop_ro("cpus", &NearGpuScope::cpus, "Empty if the thread is not bound.");
  as_context(near, &NearGpuScope::enter, &NearGpuScope::leave);

  nb::class_<KeepWarmScope> warm(
      module, "KeepWarm", "Within it, a thread keeps GPUs from stepping down to an idle state.");
  warm.def(nb::init<PythonSession&, std::vector<GpuIndex>, Seconds>(), "session"_a, "gpus"_a,
           "interval"_a = 0.05, nb::keep_alive<1, 2>())
      .def_prop_ro("running", &KeepWarmScope::running);
  as_context(warm, &KeepWarmScope::enter, &KeepWarmScope::leave);
}

}  // namespace nodegauge::python
