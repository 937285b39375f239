#include <algorithm>
#include <deque>
#include <set>

#include <nodegauge/network.hpp>

#include "base/activity.hpp"
#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/statistics.hpp"
#include "base/units.hpp"
#include "measure/attempt.hpp"
#include "measure/network/connection.hpp"
#include "node/binding.hpp"
#include "node/locality.hpp"
#include "schema/schema.hpp"

namespace nodegauge {
namespace measure::network {
namespace {

/// A long case has more samples, and so checks its data and reports as often.
int samples_in(Seconds duration) {
  return std::max(network_samples, static_cast<int>(duration / Seconds(0.5)));
}

void require_duration(Seconds duration) {
  if (!(duration > Seconds(0) && duration <= std::chrono::hours(1)))
    throw UsageError("the duration must be above zero, and at most an hour");
}

/// Whether a RoCE adapter loops back is up to its maker and the switch, so silence from the start
/// is no fault.
void excuse_silence(const Port& port, bool any_arrived, Measurement& result) {
  const bool silent = result.error == errors::rdma || result.error == errors::no_progress;
  if (!silent || any_arrived || port.link_layer != word::ethernet) return;
  result = ended_by(unavailable(
      errors::unsupported, "the port did not loop back, as some on RoCE do not: " + result.reason));
}

/// One port's part in a loopback.
struct Looping {
  const Port* port = nullptr;
  std::optional<Connection> connection;
  std::optional<WriteStream> stream;
  Measurement result;
};

void take_sample(std::deque<Looping>& ports, Seconds duration, bool warm_up) {
  const std::uint64_t seed = random_seed();
  const auto each = [&](const auto& step) {
    for (Looping& port : ports) survives(port.result, [&] { step(port); });
  };
  begin_step("writing through a port", duration);
  each([&](Looping& port) { port.connection->fill(seed); });
  each([&](Looping& port) { port.stream->begin(duration); });
  for (bool busy = true; std::exchange(busy, false);)
    each([&](Looping& port) { busy |= port.stream->advance(); });
  each([&](Looping& port) {
    port.connection->check(seed);
    if (!warm_up) port.result.seconds.push_back(port.stream->seconds_per_write());
  });
}

std::vector<Measurement> loop_back(SessionState& state, const LoopbackRequest& request) {
  std::deque<Looping> ports(request.ports.size());
  std::set<std::optional<NumaId>> places;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    Looping& port = ports[i];
    port.result = {.unit = Unit::bytes,
                   .work = static_cast<double>(request.bytes),
                   .params = {param::bytes(request.bytes)}};
    survives(port.result, [&] {
      port.port = &usable_port(state, request.ports[i]);
      places.insert(port.port->numa);
      Connection& own =
          port.connection.emplace(state, *port.port, request.bytes, request.gpu_memory);
      own.connect(own.endpoint().contact());
      port.stream.emplace(own);
    });
  }
  // The adapters move the data, so one thread can feed them all.
  const node::ThreadScope near(
      state.topology(),
      places.size() == 1 ? node::job_cpus_near(state.host(), *places.begin()) : CpuSet{});
  const int samples = samples_in(request.duration);
  take_sample(ports, request.duration / samples / 2, true);
  for (int sample = 0; sample < samples; ++sample)
    take_sample(ports, request.duration / samples, false);

  std::vector<Measurement> results;
  for (Looping& port : ports) {
    if (port.result.ok()) port.result.evidence = port.connection->evidence();
    if (port.port != nullptr)
      excuse_silence(*port.port, port.stream && port.stream->any_arrived(), port.result);
    results.push_back(std::move(port.result));
  }
  return results;
}

void time_round_trips(Connection& connection, Seconds duration, std::vector<double>& times) {
  constexpr std::size_t most_trips = 100'000;
  times.clear();
  for (const Instant end = after(duration);
       times.empty() || (Clock::now() < end && times.size() < most_trips);) {
    const Instant start = Clock::now();
    connection.endpoint().post(connection.bytes(), 1);
    for (int polls = 1; connection.endpoint().poll() == 0; ++polls) {
      if (polls % 4096 == 0) require_progress(start);
    }
    times.push_back(since(start).count());
  }
}

Measurement port_latency(SessionState& state, const PortLatencyRequest& request) {
  constexpr std::size_t bytes = 8;
  const Port& port = usable_port(state, request.port);
  const node::ThreadScope near(state.topology(), node::job_cpus_near(state.host(), port.numa));
  Connection connection(state, port, bytes);
  Measurement result{.params = {param::bytes(bytes)}};
  std::vector<double> times;
  bool any_arrived = false;
  survives(result, [&] {
    connection.connect(connection.endpoint().contact());
    const int samples = samples_in(request.duration);
    for (int sample = 0; sample <= samples; ++sample) {
      begin_step("writing through a port", request.duration / samples);
      const std::uint64_t seed = random_seed();
      connection.fill(seed);
      time_round_trips(connection, request.duration / (samples + 1), times);
      any_arrived = true;
      connection.check(seed);
      if (sample > 0) result.seconds.push_back(median(times));
    }
    result.evidence = connection.evidence();
    evidence::p99_seconds.set(result.evidence, quantile(times, 0.99));
  });
  excuse_silence(port, any_arrived, result);
  return result;
}

}  // namespace
}  // namespace measure::network

std::vector<Measurement> measure_loopback(Session& session, const LoopbackRequest& request) {
  measure::network::require_duration(request.duration);
  if (request.ports.empty() ||
      std::set(request.ports.begin(), request.ports.end()).size() != request.ports.size())
    throw UsageError("a loopback needs one port or more, each named once");
  if (request.bytes == 0 || request.bytes % 8 != 0 || request.bytes > gib)
    throw UsageError("a write must be a multiple of 8 bytes, up to 1 GiB");
  return measure::attempt_all(
      request.ports.size(), [&] { return measure::network::loop_back(session.state(), request); });
}

Measurement measure_port_latency(Session& session, const PortLatencyRequest& request) {
  measure::network::require_duration(request.duration);
  return measure::attempt([&] { return measure::network::port_latency(session.state(), request); });
}

}  // namespace nodegauge
