#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <typeindex>
#include <vector>

#include <nodegauge/measurement.hpp>
#include <nodegauge/session.hpp>

#include "gpu/device.hpp"
#include "gpu/monitor.hpp"
#include "measure/tenants.hpp"
#include "node/topology.hpp"

namespace nodegauge::measure {

/// Why a GPU on which another process computes is skipped.
Error gpu_busy(GpuIndex index, std::string_view signs = {});

/// What a `Session` holds. Everything is set up on first use.
class SessionState {
 public:
  explicit SessionState(SessionOptions options);
  ~SessionState();

  const SessionOptions& options() const { return options_; }
  const node::Topology& topology();

  /// The node without opening the driver: its `gpus` are all the installed ones.
  const Node& host();
  /// The node with the GPUs that this job may use, or with the reason why there are none.
  const Node& node();
  bool has_opened_driver() const { return node_.has_value(); }
  /// Names the GPUs that the driver showed earlier in this run. They keep their numbers even if a
  /// card has left the bus since, and one that is gone fails its cases. Call it before `node`.
  void expect(std::vector<Gpu> gpus);

  /// These throw the reason when the job cannot use that GPU.
  const Gpu& facts(GpuIndex index);
  const gpu::Identity& identity(GpuIndex index);
  const gpu::Monitor& monitor(GpuIndex index);

  /// What NVML says now of each GPU that this run has had. Where CUDA failed to start, that is each
  /// card that NVML shows, as its state may be the reason.
  NodeState gpu_states() const;
  /// That, with its time, any new Xids and the state of the ports, as a run's first or last
  /// reading.
  Health health_before() const;
  Health health_after() const;
  /// The Xid events since `node`, or since the last call. Any thread may ask, at any time.
  Xids take_xids() const;

  /// False if a process that is not ours is computing on the GPU, unless the session forces it.
  bool is_idle(GpuIndex index);
  /// Throws `gpu_busy` unless it is. `own_workers` of our other processes have a context there.
  void require_idle(GpuIndex index, int own_workers = 0);

  /// The GPU's context, after `require_idle`. It stays open for later cases.
  std::shared_ptr<gpu::Device> open(GpuIndex index);
  bool is_open(GpuIndex index) const { return open_.contains(index); }
  /// Drops whatever was kept with all other GPUs and closes their contexts, so that they can idle.
  void release_all_but(const std::vector<GpuIndex>& kept);
  /// From now on that leaves the contexts open, as each takes long to make.
  void keep_contexts() { keeps_contexts_ = true; }
  /// Ends every context and worker.
  void close_all();

  /// The session's one object of type T, made on first use: buffers or scratch files to reuse.
  template <class T>
  T& keep() {
    return slot<T>(kept_);
  }
  /// The same, for things that live in a GPU's context. Call it after `open`.
  template <class T>
  T& keep(GpuIndex index) {
    return slot<T>(open_.at(index).kept);
  }
  /// The same, for workers with contexts of their own. They go when `open` is next called.
  template <class T>
  T& keep_workers() {
    return slot<T>(workers_);
  }
  void dismiss_workers();
  template <class T>
  void discard() {
    kept_.erase(typeid(T));
  }

 private:
  using Slots = std::map<std::type_index, std::shared_ptr<void>>;
  struct Visible {
    gpu::Identity identity;
    std::unique_ptr<gpu::Monitor> monitor;
  };
  struct Open {
    std::shared_ptr<gpu::Device> device;
    Slots kept;
  };

  template <class T>
  static T& slot(Slots& slots) {
    std::shared_ptr<void>& held = slots[typeid(T)];
    if (!held) held = std::make_shared<T>();
    return *static_cast<T*>(held.get());
  }

  NodeState states_without_cuda() const;
  void add_gpus(Node& node);
  void add_gpu(Node& node, Gpu facts, const gpu::Identity& identity);
  Tenants tenants(GpuIndex index, int own_workers);
  const Visible& visible(GpuIndex index);

  SessionOptions options_;
  std::optional<node::Topology> topology_;
  std::optional<Node> host_;
  std::optional<Node> node_;
  std::vector<Gpu> expected_;
  std::map<GpuIndex, Visible> visible_;
  std::atomic<bool> visible_is_final_ = false;
  std::map<GpuIndex, Open> open_;
  bool keeps_contexts_ = false;
  Instant settled_;  ///< When NVML will have forgotten the work of contexts that are gone.
  Slots workers_;
  Slots kept_;
};

}  // namespace nodegauge::measure
