#include "analysis/case_info.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::analysis {

CaseInfo::CaseInfo(std::string text)
    : id(std::move(text)),
      kind(id.family().kind),
      tolerance(id.family().tolerance),
      pool(id.family_name()) {
  for (const CaseId::Part& part : id.parts()) {
    pool += read(part) ? fmt::format("/{}:*", part.key.name) : fmt::format("/{}", part.text);
  }
  fills_link_ =
      kind == Kind::host_copy && memory == word::pinned && plain && bytes >= large_copy_bytes;
  // cuBLAS's is the figure that people quote.
  const bool quoted = kind == Kind::gpu_tensor && id[id_key::engine] == word::cublas;
  headline = (plain || quoted) && id.family().shown != Shown::in_findings;
  if (is_copy()) allow_for_size();
  if (is(family::loopback)) allow_for_writes();
  if (kind == Kind::between_nodes) judged = !peer.empty();
  if (is(family::job_load)) judged = false;
  if (id.imported()) {
    headline = id.family().shown != Shown::in_findings && !id[id_key::row] && !is_in_a_sweep();
    judged = !id[id_key::unknown] && !id[id_key::nodes] && (kind != Kind::collective || count > 1);
    if (is_in_a_sweep() && !is_large()) tolerance = noise::noisy(noise::majority);
  }
  if (is(family::all_reduce)) {
    // One rank sends nothing, and a sum of one batch is mostly latency.
    judged = count > 1;
    headline &= judged && bytes > 0;
  }
  if (kind == Kind::scaling && !headline) tolerance = noise::noisy(noise::half);
}

bool CaseInfo::read(const CaseId::Part& part) {
  const IdKey& key = part.key;
  const auto number = parse_number<int>(part.value);
  if (key.name.empty() || (kind == Kind::foreign && key != id_key::gpu)) return false;
  if (key == id_key::numa && (kind == Kind::host_copy || !number)) {
    place = part.value;
  } else if (key == id_key::peer) {
    peer = part.value;
    return true;
  } else if (key.role == IdKey::Role::component && (number || key != id_key::gpu)) {
    if (key == id_key::gpu) gpu = number;
    if (key == id_key::numa) numa = number;
    if (key == id_key::path) path = part.value;
    if (key == id_key::port) port = part.value;
    const Component named(key, part.value);
    if (component.is_node()) component = named;
    // Only a node's own runs say which of its ports are alike.
    return named.kind()->interchangeable && (key != id_key::port || kind == Kind::port);
  } else if (key.role == IdKey::Role::partner && number) {
    other_gpu = number;
    return true;
  } else if (key.role == IdKey::Role::count && number) {
    count = std::max(1, *number);
  } else if (key == id_key::memory) {
    memory = part.value;
  } else if (key == id_key::bytes) {
    bytes = static_cast<double>(parse_number<std::uint64_t>(part.value).value_or(0));
  } else if (key.role != IdKey::Role::parameter && kind != Kind::foreign) {
    plain = false;
  }
  return false;
}

bool CaseInfo::is_copy() const {
  return kind == Kind::host_copy || kind == Kind::peer_copy || kind == Kind::relayed_copy ||
         kind == Kind::gpu_memory;
}

bool CaseInfo::is_large() const {
  return bytes == 0 ||
         bytes >= (is_in_a_sweep() ? id.family().steady_from_bytes : large_copy_bytes);
}

/// A family of copies states the tolerance of its steadiest case.
void CaseInfo::allow_for_size() {
  constexpr double least_latency_loss = 10e-6;  // Seconds. A guess.
  const bool usual =
      (bytes == 0 || bytes == headline_bytes) && (kind != Kind::host_copy || place == word::local);
  headline &= usual;
  if (!is_large()) {
    tolerance = noise::noisy(noise::majority, least_latency_loss);
  } else if (kind == Kind::relayed_copy || (kind == Kind::host_copy && !fills_link())) {
    headline &= id.family().shown == Shown::as_first_headline && memory == word::pageable;
    tolerance = noise::noisy(noise::majority);
  } else if (!usual) {
    tolerance = noise::composite(noise::majority);
  }
}

/// Ports that work at once may share a slot, so they are no references for each other.
void CaseInfo::allow_for_writes() {
  headline &= bytes == usual_write_bytes;
  if (bytes < usual_write_bytes) {
    tolerance = noise::noisy(noise::majority);
  } else if (!plain) {
    tolerance = noise::composite(0);
  }
}

std::string CaseInfo::vote_key() const {
  if (is_in_a_sweep()) return fmt::format("{} {}", id.without(id_key::bytes).text(), is_large());
  if (!is_copy()) return fmt::format("{} {} {}", id.family_name(), component.text(), peer);
  return fmt::format("{} {} {} {} {}", static_cast<int>(kind), component.text(), memory, place,
                     is_large());
}

std::string format_figure(const Family& family, double value, Unit unit) {
  if (unit == Unit::none) return format_seconds(value);
  if (unit == Unit::bytes) return format_si(value, "B/s");
  const bool takes_prefix = family.items.find_first_of(" /") != 0;
  constexpr double longest_count = 1e6;
  if (family.items.starts_with(' ') && value >= 999.5 && value < longest_count)
    return fmt::format("{:.0f}{}", value, family.items);
  return takes_prefix ? format_si(value, family.items) : format_si(value, "").append(family.items);
}

}  // namespace nodegauge::analysis
