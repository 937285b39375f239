#include <nodegauge/compute.hpp>
#include <nodegauge/feed.hpp>
#include <nodegauge/host.hpp>
#include <nodegauge/memcpy.hpp>
#include <nodegauge/network.hpp>
#include <nodegauge/scaling.hpp>
#include <nodegauge/storage.hpp>
#include <nodegauge/wake.hpp>

#include "record.hpp"
#include "session.hpp"

// A request's fields are keyword arguments, with the defaults of its struct.

namespace nodegauge::python {
namespace {

using namespace nb::literals;

template <class Request, class T>
struct Field {
  const char* name;
  T Request::* member;
};

template <class Request, class T>
Field<Request, T> field(const char* name, T Request::* member) {
  return {name, member};
}

template <class Request, class T>
struct Required : Field<Request, T> {};

template <class Request, class T>
Required<Request, T> required(const char* name, T Request::* member) {
  return {{name, member}};
}

template <class Request, class T>
auto argument_for(const Field<Request, T>& field) {
  return nb::arg(field.name) = Request{}.*field.member;
}

template <class Request, class T>
auto argument_for(const Required<Request, T>& field) {
  return nb::arg(field.name);
}

template <class Result, class Request, template <class, class> class... Fields, class... T>
void add_request(nb::module_& module, const char* name, Result (*measure)(Session&, const Request&),
                 const char* help, Fields<Request, T>... fields) {
  const auto call = [=](PythonSession& session, T... values) {
    Request request;
    ((request.*fields.member = std::move(values)), ...);
    return session.use([&](Session& own) { return measure(own, request); });
  };
  module.def(name, call, "session"_a, argument_for(fields)..., help);
}

template <class Result, class... Parameters, class... Names>
void add_call(nb::module_& module, const char* name, Result (*measure)(Session&, Parameters...),
              const char* help, const Names&... names) {
  const auto call = [measure](PythonSession& session, Parameters... values) {
    return session.use([&](Session& own) { return measure(own, values...); });
  };
  module.def(name, call, "session"_a, names..., help);
}

void bind_choices(nb::module_& module) {
  nb::enum_<Status>(module, "Status", "How a measurement ended.")
      .value("ok", Status::ok)
      .value("skipped", Status::skipped)
      .value("failed", Status::failed)
      .value("timed_out", Status::timed_out);
  nb::enum_<Unit>(module, "Unit", "What a measurement's work is counted in.")
      .value("none", Unit::none)
      .value("bytes", Unit::bytes)
      .value("items", Unit::items);
  nb::enum_<Direction>(module, "Direction", "Of a copy.")
      .value("h2d", Direction::h2d)
      .value("d2h", Direction::d2h)
      .value("duplex", Direction::duplex)
      .value("peer", Direction::peer)
      .value("peer_via_host", Direction::peer_via_host)
      .value("device", Direction::device);
  nb::enum_<HostMemoryType>(module, "HostMemoryType", "Of a copy's buffer.")
      .value("pageable", HostMemoryType::pageable)
      .value("pinned", HostMemoryType::pinned)
      .value("registered", HostMemoryType::registered)
      .value("registered_huge", HostMemoryType::registered_huge)
      .value("write_combined", HostMemoryType::write_combined)
      .value("managed", HostMemoryType::managed)
      .value("managed_on_demand", HostMemoryType::managed_on_demand);
  nb::enum_<CopyEngine>(module, "CopyEngine", "What copies.")
      .value("copy_engine", CopyEngine::copy_engine)
      .value("kernel", CopyEngine::kernel);
  nb::enum_<Locality>(module, "Locality", "The NUMA node nearest to a GPU, or the farthest.")
      .value("local", Locality::local)
      .value("remote", Locality::remote);
  nb::enum_<PinningStep>(module, "PinningStep", "Of pinning host memory.")
      .value("allocate", PinningStep::allocate)
      .value("register_memory", PinningStep::register_memory)
      .value("free", PinningStep::free);
  nb::enum_<TensorEngine>(module, "TensorEngine", "What multiplies.")
      .value("kernel", TensorEngine::kernel)
      .value("cublas", TensorEngine::cublas);
  nb::enum_<Stage>(module, "Stage", "A part of a data-parallel step, or all of it.")
      .value("host", Stage::host)
      .value("transfer", Stage::transfer)
      .value("compute", Stage::compute)
      .value("all_reduce", Stage::all_reduce)
      .value("step", Stage::step);
  nb::enum_<Workload>(module, "Workload", "What is read.")
      .value("sequential", Workload::sequential)
      .value("random", Workload::random)
      .value("small_files", Workload::small_files)
      .value("scan", Workload::scan);
  nb::enum_<ReadEngine>(module, "ReadEngine", "The calls that read.")
      .value("io_uring", ReadEngine::io_uring)
      .value("pread", ReadEngine::pread)
      .value("mmap", ReadEngine::mmap);
  nb::enum_<ReadAccess>(module, "ReadAccess", "How reads meet the page cache.")
      .value("direct", ReadAccess::direct)
      .value("buffered", ReadAccess::buffered)
      .value("cached", ReadAccess::cached);
}

void bind_gpu_calls(nb::module_& module) {
  using Copy = CopyRequest;
  for (const auto& [name, measure, help] :
       {std::tuple{"measure_copy", &measure_copy, "Copies, and checks the copied bytes."},
        std::tuple{"measure_copy_fit", &measure_copy_fit,
                   "Fits a latency and a rate to copies up to `bytes`."}}) {
    add_request(module, name, measure, help, required("gpu", &Copy::gpu),
                field("direction", &Copy::direction), field("memory", &Copy::memory),
                field("numa", &Copy::numa), field("bytes", &Copy::bytes),
                field("engine", &Copy::engine), field("peer", &Copy::peer),
                field("busy_neighbours", &Copy::busy_neighbours));
  }
  add_call(module, "measure_pinning", measure_pinning,
           "The time for each GiB of one step of pinning.", "gpu"_a, "step"_a);
  add_call(module, "measure_sustained", measure_sustained,
           "Checked FP32 arithmetic on all of `gpus` at once.", "gpus"_a, "duration"_a);
  add_call(module, "measure_tensor", measure_tensor, "The same on the tensor cores.", "gpus"_a,
           "duration"_a, "engine"_a = TensorEngine::kernel);
  add_call(module, "measure_gpu_memory", measure_gpu_memory, "The bandwidth of a GPU's own memory.",
           "gpu"_a);
  add_call(module, "measure_launch", measure_launch, "The round trip of an empty kernel.", "gpu"_a);
  add_call(module, "measure_cold_start", measure_cold_start,
           "From a process's start to its first kernel. Call it before all else.", "gpus"_a);
  add_request(module, "measure_wake", measure_wake,
              "The first work after an idle gap, for each GPU.",
              required("gpus", &WakeRequest::gpus), field("idle", &WakeRequest::idle),
              field("samples", &WakeRequest::samples), field("keep_warm", &WakeRequest::keep_warm));
  add_request(
      module, "measure_scaling", measure_scaling, "The total rate of data-parallel workers.",
      required("gpus", &ScalingRequest::gpus), field("stage", &ScalingRequest::stage),
      field("all_reduce_each_step", &ScalingRequest::all_reduce_each_step),
      field("threads", &ScalingRequest::threads), field("bind", &ScalingRequest::bind),
      field("workers_per_gpu", &ScalingRequest::workers_per_gpu),
      field("strong", &ScalingRequest::strong), field("batch_bytes", &ScalingRequest::batch_bytes),
      field("host_passes", &ScalingRequest::host_passes),
      field("gpu_rounds", &ScalingRequest::gpu_rounds), field("steps", &ScalingRequest::steps));
}

void bind_host_calls(nb::module_& module) {
  const FileSource usual;
  Record<FileSource>(module, "FileSource",
                     "A folder for scratch files, or a data set that is only read.")(
      "directory", &FileSource::directory)("dataset", &FileSource::dataset)
      .methods()
      .def(
          "__init__",
          [](FileSource* self, const std::filesystem::path& directory, bool dataset,
             std::uint64_t bytes, int files, Seconds preparation) {
            new (self) FileSource{directory, dataset, bytes, files, preparation};
          },
          "directory"_a, nb::kw_only(), "dataset"_a = usual.dataset,
          "scratch_bytes"_a = usual.scratch_bytes, "scratch_files"_a = usual.scratch_files,
          "preparation"_a = usual.preparation);
  add_request(
      module, "measure_storage", measure_storage, "The rate of parallel reads.",
      required("files", &StorageRequest::files), field("workload", &StorageRequest::workload),
      field("readers", &StorageRequest::readers), field("engine", &StorageRequest::engine),
      field("access", &StorageRequest::access), field("block_bytes", &StorageRequest::block_bytes),
      field("queue_depth", &StorageRequest::queue_depth),
      field("duration", &StorageRequest::duration));
  add_request(module, "measure_checkpoint", measure_checkpoint,
              "The rate of writes until they are durable.",
              required("files", &CheckpointRequest::files),
              field("writers", &CheckpointRequest::writers),
              field("duration", &CheckpointRequest::duration));
  add_request(module, "measure_feed", measure_feed, "The rate of an input pipeline.",
              required("files", &FeedRequest::files), field("gpu", &FeedRequest::gpu),
              field("cores", &FeedRequest::cores),
              field("cpu_ns_per_byte", &FeedRequest::cpu_ns_per_byte),
              field("gpu_bytes_per_second", &FeedRequest::gpu_bytes_per_second),
              field("duration", &FeedRequest::duration));
  add_request(module, "measure_host_memory", measure_host_memory,
              "The bandwidth of a NUMA node's memory.", required("numa", &HostMemoryRequest::numa),
              field("from_numa", &HostMemoryRequest::from),
              field("duration", &HostMemoryRequest::duration));
  add_request(module, "measure_host_memcpy", measure_host_memcpy, "What one core copies.",
              required("numa", &HostMemcpyRequest::numa),
              field("duration", &HostMemcpyRequest::duration));
  add_request(module, "measure_host_cores", measure_host_cores, "The rate of fixed integer work.",
              field("workers", &HostCoresRequest::workers),
              field("duration", &HostCoresRequest::duration));
  add_request(module, "measure_loopback", measure_loopback, "RDMA writes from each port to itself.",
              required("ports", &LoopbackRequest::ports), field("bytes", &LoopbackRequest::bytes),
              field("gpu_memory", &LoopbackRequest::gpu_memory),
              field("duration", &LoopbackRequest::duration));
  add_request(module, "measure_port_latency", measure_port_latency,
              "The round trip of a small RDMA write.", required("port", &PortLatencyRequest::port),
              field("duration", &PortLatencyRequest::duration));
}

}  // namespace

void bind_measuring(nb::module_& module) {
  bind_choices(module);
  // clang-format off
  Record<Measurement>(module, "Measurement", "Samples and evidence, or a status and its reason.")
      ("ok", &Measurement::ok)("status", &Measurement::status)
      ("error", &Measurement::error)("reason", &Measurement::reason)
      ("rate", &Measurement::rate)("median_seconds", &Measurement::median_seconds)
      ("unit", &Measurement::unit)("work", &Measurement::work)("seconds", &Measurement::seconds)
      ("params", &Measurement::params)("evidence", &Measurement::evidence);
  // clang-format on
  bind_gpu_calls(module);
  bind_host_calls(module);
}

}  // namespace nodegauge::python
