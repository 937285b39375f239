#include "measure/network/connection.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/timed_stream.hpp"
#include "node/binding.hpp"
#include "node/locality.hpp"
#include "node/pcie.hpp"
#include "node/ports.hpp"
#include "schema/schema.hpp"

namespace nodegauge::measure::network {
namespace {

/// The site's choice for NCCL holds here too.
std::optional<int> gid_index_of(const Port& port) {
  if (port.link_layer != word::ethernet) return std::nullopt;
  if (const auto chosen = parse_number<int>(environment("NCCL_IB_GID_INDEX").value_or(""));
      chosen >= 0)
    return chosen;
  if (const auto found = node::roce_gid_index(port)) return found;
  throw unavailable(errors::port_inactive, port.name + " has no IP address, which RoCE needs");
}

/// A cloud may hold a guest's Ethernet port to far less than it states.
std::optional<double> line_rate_of(const Port& port, bool real_machine) {
  constexpr double pcie_payload = 0.85;  // What packet headers leave.
  if (!port.bits_per_second || (!real_machine && port.link_layer == word::ethernet))
    return std::nullopt;
  const double wire = *port.bits_per_second / 8;
  const auto slot = allowed_pcie_rate(port.pcie);
  return slot ? std::min(wire, pcie_payload * *slot) : wire;
}

}  // namespace

const Port& usable_port(SessionState& state, const std::string& name) {
  const Port* port = state.host().find_port(name);
  if (port == nullptr) {
    throw unavailable(errors::no_port, name.empty() ? "this node has no InfiniBand or RoCE port"
                                                    : "this node has no port " + name);
  }
  if (!port->active()) {
    throw unavailable(errors::port_inactive,
                      port->state == "down" ? "the port is down" : "the port is not active");
  }
  if (port->link_layer != word::infiniband && port->link_layer != word::ethernet)
    throw unavailable(errors::unsupported, "the port is neither InfiniBand nor RoCE");
  return *port;
}

class Connection::Buffers {
 public:
  virtual ~Buffers() = default;
  virtual void register_with(rdma::Endpoint& endpoint, Facts& evidence) = 0;
  virtual void fill(std::uint64_t seed) = 0;
  virtual std::uint64_t mismatches(std::uint64_t seed) = 0;
};

class Connection::HostBuffers final : public Buffers {
 public:
  HostBuffers(SessionState& state, const Port& port, std::size_t bytes)
      : numa_(node::usable_local_memory(state.host(), port.numa)),
        source_(state.topology(), bytes, numa_),
        target_(state.topology(), bytes, numa_) {}

  void register_with(rdma::Endpoint& endpoint, Facts& evidence) override {
    endpoint.use(region_of(source_), region_of(target_));
    if (numa_) evidence::numa_node.set(evidence, numa_->value);
    evidence::placement.set(evidence, node::to_string(source_.placement()));
  }
  void fill(std::uint64_t seed) override { fill_pattern(source_.bytes(), seed); }
  std::uint64_t mismatches(std::uint64_t seed) override {
    return count_mismatches(target_.bytes(), seed);
  }

 private:
  static rdma::Region region_of(const node::HostMemory& memory) {
    return {gpu::address_of(memory.bytes().data()), memory.bytes().size()};
  }

  std::optional<NumaId> numa_;
  node::HostMemory source_;
  node::HostMemory target_;
};

class Connection::GpuBuffers final : public Buffers {
 public:
  GpuBuffers(SessionState& state, GpuIndex gpu, std::size_t bytes)
      : gpu_(gpu),
        bytes_(bytes),
        room_((bytes + largest_page - 1) / largest_page * largest_page),
        queue_(state.open(gpu)),
        source_(queue_.device().allocate(gpu::MemoryKind::device, room_)),
        target_(queue_.device().allocate(gpu::MemoryKind::device, room_)) {}

  /// With nvidia-peermem a plain registration takes a GPU's address.
  void register_with(rdma::Endpoint& endpoint, Facts& evidence) override {
    evidence::port_gpu.set(evidence, gpu_.value);
    const FileDescriptor source = queue_.device().export_memory(*source_, room_);
    const FileDescriptor target = queue_.device().export_memory(*target_, room_);
    for (const bool dmabuf : {true, false}) {
      if (dmabuf && !(source && target)) continue;
      try {
        endpoint.use({source_->address(), room_, dmabuf ? source.get() : -1},
                     {target_->address(), room_, dmabuf ? target.get() : -1});
        return evidence::registration.set(evidence, dmabuf ? "dmabuf" : "peermem");
      } catch (const Error& error) {
        if (error.code() == errors::locked_memory) throw;
      }
    }
    throw unavailable(errors::no_gpudirect,
                      "the adapter cannot register GPU memory; GPUDirect needs nvidia-peermem, or "
                      "NVIDIA's open kernel modules");
  }
  void fill(std::uint64_t seed) override {
    queue_.fill(source_->address(), bytes_, seed);
    queue_.stream().finish();
  }
  std::uint64_t mismatches(std::uint64_t seed) override {
    return queue_.count_mismatches(target_->address(), bytes_, seed);
  }

 private:
  /// A smaller allocation shares a page, and a dma-buf must start on one.
  static constexpr std::size_t largest_page = 2 * mib;

  GpuIndex gpu_;
  std::size_t bytes_;
  std::size_t room_;
  TimedStream queue_;
  std::unique_ptr<gpu::Memory> source_;
  std::unique_ptr<gpu::Memory> target_;
};

Connection::Connection(SessionState& state, const Port& port, std::size_t bytes, bool gpu_memory)
    : port_(port), bytes_(bytes), real_machine_(state.host().is_virtual != true) {
  begin_step("opening the port " + port.name);
  // The adapter's queues go where the calling thread runs.
  const node::ThreadScope near(state.topology(), node::job_cpus_near(state.host(), port.numa));
  endpoint_ = rdma::open_endpoint(port.adapter, port.number, gid_index_of(port));
  if (!gpu_memory) {
    if (2 * bytes > host_memory_budget())
      throw unavailable(errors::no_memory, "two buffers of that size exceed the job's memory");
    buffers_ = std::make_unique<HostBuffers>(state, port, bytes);
  } else if (port.gpu) {
    buffers_ = std::make_unique<GpuBuffers>(state, *port.gpu, bytes);
  } else {
    throw unavailable(errors::no_gpudirect, "no GPU is near the port");
  }
  buffers_->register_with(*endpoint_, evidence_);
}

Connection::~Connection() = default;

void Connection::connect(const rdma::Contact& other) {
  evidence::path_mtu.set(evidence_, endpoint_->connect(other));
}

void Connection::fill(std::uint64_t seed) { buffers_->fill(seed); }

void Connection::check(std::uint64_t seed) {
  require_intact(buffers_->mismatches(seed), bytes_ / 8, "that the adapter wrote");
}

Facts Connection::evidence() const {
  Facts all = evidence_;
  evidence::line_rate.set(all, line_rate_of(port_, real_machine_));
  if (const auto link =
          port_.pci.empty() ? std::nullopt : node::slowest_hop(port_.pci, real_machine_)) {
    evidence::pcie_gen.set(all, link->gen);
    evidence::pcie_width.set(all, link->width);
  }
  return all;
}

/// Small writes go in batches, as each completion costs the adapter a transfer of its own.
WriteStream::WriteStream(Connection& connection)
    : connection_(connection),
      batch_(static_cast<int>(std::clamp<std::size_t>(mib / connection.bytes(), 1, 16))) {}

void WriteStream::begin(Seconds duration) {
  // Enough for this thread to be away for a while, and few enough to end soon after the time.
  constexpr double seconds_under_way = 2e-3;
  if (ended_ > 0) {
    const double batches = seconds_under_way / (seconds_per_write() * batch_);
    const int most = rdma::Endpoint::queue_depth / batch_;
    window_ = static_cast<int>(std::clamp<double>(batches, 2, most));
  }
  posted_ = ended_ = 0;
  heard_ = start_ = Clock::now();
  stop_ = after(duration, start_);
}

bool WriteStream::advance() {
  const int arrived = posted_ > ended_ ? connection_.endpoint().poll() : 0;
  const Instant now = Clock::now();
  if (arrived > 0) {
    ended_ += arrived;
    heard_ = now;
    any_arrived_ = true;
  }
  for (; (now < stop_ || posted_ == 0) && posted_ - ended_ < window_; ++posted_)
    connection_.endpoint().post(connection_.bytes(), batch_);
  if (posted_ == ended_) return false;
  require_progress(heard_);
  return true;
}

double WriteStream::seconds_per_write() const {
  return Seconds(heard_ - start_).count() / static_cast<double>(ended_ * batch_);
}

void require_progress(Instant heard) {
  if (since(heard) < Seconds(10)) return;
  throw Error(errors::no_progress, "no write was acknowledged for 10 s", Status::timed_out);
}

}  // namespace nodegauge::measure::network
