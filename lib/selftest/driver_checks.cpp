#include <fmt/format.h>

#include <algorithm>

#include <nodegauge/memcpy.hpp>
#include <nodegauge/scaling.hpp>
#include <nodegauge/wake.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "measure/session_state.hpp"
#include "schema/schema.hpp"
#include "selftest/check.hpp"

namespace nodegauge::selftest {
namespace {

constexpr std::uint64_t modest = 8 * mib;

Facts entry_points(Session& /*session*/, GpuIndex /*gpu*/) {
  const std::vector<gpu::EntryPoint> all = gpu::entry_points();
  std::vector<std::string> missing;
  for (const auto& [name, found] : all) {
    if (!found) missing.emplace_back(name);
  }
  expect(missing.empty(), "the driver lacks " + join(missing, ", "));
  return {{"functions", all.size()}};
}

Facts refusal(Session& session, GpuIndex gpu) {
  const auto device = session.state().open(gpu);
  expect(!gpu::current_ordinal(), "a context was left current on the calling thread");
  expect(device->free_bytes() <= device->identity().memory_bytes, "more is free than there is");
  try {
    device->allocate(gpu::MemoryKind::device, std::size_t{1} << 46);
  } catch (const Error& error) {
    if (error.code() != errors::allocation_refused) throw;
    return {{"message", error.what()}};
  }
  throw Error(errors::wrong, "the driver gave out 64 TiB");
}

Facts dmabuf(Session& session, GpuIndex gpu) {
  const auto device = session.state().open(gpu);
  constexpr std::size_t bytes = 2 * mib;
  const auto memory = device->allocate(gpu::MemoryKind::device, bytes);
  if (!device->export_memory(*memory, bytes))
    throw unavailable(errors::unsupported, "the driver exports no dma-buf of this card's memory");
  return {{"bytes", bytes}};
}

Check memory_type(const char* name, HostMemoryType memory, CopyEngine engine) {
  return {fmt::format("driver/{}", name), [=](Session& session, GpuIndex gpu) {
            CopyRequest request{.gpu = gpu, .memory = memory, .bytes = modest, .engine = engine};
            Facts rates{{"h2d", expect_figure(measure_copy(session, request)).rate()}};
            request.direction = Direction::d2h;
            rates.set("d2h", expect_figure(measure_copy(session, request)).rate());
            return rates;
          }};
}

std::optional<GpuIndex> another_idle(Session& session, GpuIndex gpu) {
  for (const Gpu& other : session.node().gpus) {
    if (other.index != gpu && other.other_processes <= 0) return other.index;
  }
  return std::nullopt;
}

Check between_gpus(const char* name, Direction direction) {
  return {
      fmt::format("driver/{}", name), [=](Session& session, GpuIndex gpu) {
        const auto other = another_idle(session, gpu);
        if (!other) throw unavailable(errors::unsupported, "this needs a second idle GPU");
        const CopyRequest request{
            .gpu = gpu, .direction = direction, .bytes = modest, .peer = *other};
        return Facts{{"bytes_per_second", expect_figure(measure_copy(session, request)).rate()}};
      }};
}

/// The bounds are wide enough for a sensor that lies, and catch a wrong unit or layout.
Facts monitoring(Session& session, GpuIndex gpu) {
  const gpu::Monitor& monitor = session.state().monitor(gpu);
  if (monitor.driver_version().empty())
    throw unavailable(errors::unsupported, "NVML does not start");
  const auto all = gpu::all_monitors();
  expect(std::ranges::any_of(all, [&](const auto& each) { return each->pci() == monitor.pci(); }),
         "NVML lists no GPU at the PCI address that CUDA gave");

  Facts readings;
  std::vector<std::string> unsupported;
  const auto take = [&](const char* name, const Value& value, double most) {
    if (!value.known()) {
      unsupported.emplace_back(name);
      return;
    }
    readings.set(name, value);
    if (value.number()) expect_within(name, *value.number(), 0, most);
  };
  const auto count = [](const auto& list) { return list ? Value(list->size()) : Value(); };
  const gpu::Usage usage = monitor.usage();
  const auto whole = static_cast<double>(session.state().identity(gpu).memory_bytes);
  take("pstate", monitor.pstate(), 15);
  take("sm_mhz", monitor.sm_mhz(), 1e4);
  take("memory_mhz", monitor.memory_mhz(), 1e5);
  take("pcie_gen", monitor.pcie_gen(), 8);
  take("pcie_width", monitor.pcie_width(), 32);
  take("pcie_replays", monitor.pcie_replays().value, 0x1p32);
  take("watts", monitor.watts(), 5000);
  take("instant_watts", monitor.instant_watts(), 5000);
  take("celsius", monitor.celsius(), 1000);
  take("memory_celsius", monitor.memory_celsius(), 1000);
  take("power_cap", monitor.throttling() ? Value(monitor.throttling()->power_cap) : Value(), 1);
  take("memory_errors", monitor.memory_errors(false).value, 0x1p64);
  take("busy", usage.busy, 1);
  take("memory_bytes", usage.memory_bytes, 1.1 * whole);
  take("processes", count(monitor.processes()), 256);
  take("graphics_processes", count(monitor.graphics_processes()), 256);
  take("display", monitor.drives_display(), 1);
  readings.set("unsupported", unsupported);
  return readings;
}

Facts step_in_a_worker(Session& session, GpuIndex gpu) {
  const ScalingRequest request{.gpus = {gpu}, .batch_bytes = modest, .steps = 2};
  return {{"steps_per_second", expect_figure(measure_scaling(session, request)).rate()}};
}

Facts all_reduce(Session& session, GpuIndex gpu) {
  ScalingRequest request{.gpus = {gpu}, .stage = Stage::all_reduce, .steps = 2};
  if (const auto other = another_idle(session, gpu)) request.gpus.push_back(*other);
  const Measurement sum = expect_figure(measure_scaling(session, request));
  return {{"ranks", request.gpus.size()},
          {"bytes_per_second", sum.rate()},
          {"nccl_version", evidence::nccl_version.in(sum.evidence)}};
}

Facts new_process(Session& session, GpuIndex gpu) {
  return expect_figure(measure_cold_start(session, {gpu}).at(0)).evidence;
}

}  // namespace

std::vector<Check> driver_checks() {
  using enum HostMemoryType;
  constexpr CopyEngine engine = CopyEngine::copy_engine;
  return {{"driver/entry_points", entry_points},
          {"driver/refusal", refusal},
          {"driver/nvml", monitoring},
          {"driver/dmabuf", dmabuf},
          memory_type("pageable", pageable, engine),
          memory_type("mapped", pinned, CopyEngine::kernel),
          memory_type("registered", registered, engine),
          memory_type("write_combined", write_combined, engine),
          memory_type("managed", managed, engine),
          memory_type("managed_on_demand", managed_on_demand, engine),
          between_gpus("peer_via_host", Direction::peer_via_host),
          between_gpus("peer", Direction::peer),
          {"driver/worker", step_in_a_worker},
          {"driver/nccl", all_reduce},
          {"driver/cold_start", new_process}};
}

}  // namespace nodegauge::selftest
