#pragma once

#include "schema/family.hpp"
#include "schema/suites/scaling.hpp"
#include "schema/suites/storage.hpp"

// The figures of other tools. Each tool is a suite of its own, so they never meet ours.

namespace nodegauge {

/// As a result's `origin` names them.
namespace tool {
inline constexpr std::string_view nccl_tests = "nccl-tests";
inline constexpr std::string_view nvbandwidth = "nvbandwidth";
inline constexpr std::string_view nvidia_smi = "nvidia-smi";
inline constexpr std::string_view fio = "fio";
inline constexpr std::string_view perftest = "perftest";
}  // namespace tool

namespace id_key {
inline constexpr IdKey type{"type", parameter, "{}"};
inline constexpr IdKey op{"op", parameter, "{}"};
inline constexpr IdKey nodes{"nodes", variant,
                             "{} node(s)"};  ///< How many took part, from three on.
inline constexpr IdKey unknown{"unknown"};   ///< What a log does not say, and a comparison needs.
inline constexpr IdKey row{"row"};
inline constexpr IdKey sum{"sum"};
inline constexpr IdKey job{"job", parameter, "{}"};
inline constexpr IdKey jobs{"jobs", parameter, "{} job(s)"};
inline constexpr IdKey mix{"mix"};
inline constexpr IdKey qps{"qps", parameter, "{} queue pair(s)"};
inline constexpr IdKey connection{"connection"};
inline constexpr IdKey setup{"setup"};  ///< Counts one file's cases that differ only in params.
}  // namespace id_key

namespace family {

/// The bounds are guesses. The sizes of one sweep are not independent, so most must agree.
constexpr Family collective(std::string_view name, std::string_view title, Shown shown) {
  return {.name = name,
          .keys = {id_key::gpus, id_key::bytes, id_key::type, id_key::op},
          .title = title,
          .kind = Kind::collective,
          .unit = Unit::bytes,
          .tolerance = {0.08, 0.15, 0.25, 0.30, 0, 0, noise::majority},
          .conditions = Conditions::gpu_set,
          .shown = shown,
          .steady_from_bytes = 16 << 20};
}
inline constexpr Family nccl_all_reduce =
    collective("nccl/all_reduce", "nccl all_reduce", Shown::as_first_headline);

/// nvbandwidth does not say what links the GPUs have, so siblings must differ by much.
constexpr Family nvbandwidth_copy(std::string_view name, std::string_view title, Kind kind) {
  return {.name = name,
          .keys = {id_key::gpu, id_key::to},
          .title = title,
          .kind = kind,
          .unit = Unit::bytes,
          .tolerance = noise::steady(kind == Kind::peer_copy ? 0 : 0.3)};
}
inline constexpr Family nvbandwidth_h2d = nvbandwidth_copy("nvbandwidth/host_to_device_memcpy_ce",
                                                           "nvbandwidth copy to GPU", Kind::other);
inline constexpr Family nvbandwidth_d2h = nvbandwidth_copy(
    "nvbandwidth/device_to_host_memcpy_ce", "nvbandwidth copy from GPU", Kind::other);
inline constexpr Family nvbandwidth_local =
    nvbandwidth_copy("nvbandwidth/device_local_copy", "nvbandwidth copy within GPU", Kind::other);
inline constexpr Family nvbandwidth_peer_read = nvbandwidth_copy(
    "nvbandwidth/device_to_device_memcpy_read_ce", "nvbandwidth peer read", Kind::peer_copy);
inline constexpr Family nvbandwidth_peer_write = nvbandwidth_copy(
    "nvbandwidth/device_to_device_memcpy_write_ce", "nvbandwidth peer write", Kind::peer_copy);

}  // namespace family

namespace param {
inline constexpr NumberKey gpus_per_process{"gpus_per_process", "How many ranks a process ran"};
inline constexpr NumberKey groups{"groups", "The communicators that ran side by side"};
inline constexpr NumberKey aggregated{"aggregated", "The operations in one group of calls"};
inline constexpr FlagKey graph{"graph", "The calls were launched as a CUDA graph"};
inline constexpr FlagKey blocking{"blocking", "Each call was waited for"};
inline constexpr FlagKey small_buffer{"small_buffer", "The buffer was below the tool's default"};
inline constexpr NumberKey block_bytes{"block_bytes", "B", "The size of one read or write"};
inline constexpr NumberKey depth{"depth", "How many each job had under way"};
inline constexpr NumberKey jobs{"jobs", "How many ran at once"};
inline constexpr FlagKey direct{"direct", "The page cache was bypassed"};
inline constexpr TextKey limits{"limits", "Further options that hold the rate down"};
inline constexpr NumberKey mtu{"mtu", "B", "The largest packet"};
inline constexpr TextKey link_layer{"link_layer", "IB or Ethernet"};
inline constexpr FlagKey loopback{"loopback", "Both ends were on one port"};
}  // namespace param

inline constexpr std::array nccl_families{family::nccl_all_reduce};
inline constexpr SuiteSchema nccl_schema{
    family::collective("nccl", "", Shown::as_headline), nccl_families, {}, true};

inline constexpr std::array nvbandwidth_families{
    family::nvbandwidth_h2d, family::nvbandwidth_d2h, family::nvbandwidth_local,
    family::nvbandwidth_peer_read, family::nvbandwidth_peer_write};
inline constexpr SuiteSchema nvbandwidth_schema{
    family::unknown_in("nvbandwidth"), nvbandwidth_families, {}, true};

inline constexpr SuiteSchema fio_schema{
    {.name = "fio",
     .keys = {IdKey{id_key::block.name, IdKey::Role::parameter, "{}"},
              IdKey{id_key::depth.name, IdKey::Role::parameter}, id_key::jobs, id_key::job},
     .unit = Unit::bytes,
     .tolerance = noise::noisy(noise::half)},
    {},
    {},
    true};

/// The other end has its part in each figure, so the bounds are those of a composite one.
inline constexpr SuiteSchema perftest_schema{{.name = "perftest",
                                              .keys = {id_key::port, id_key::bytes, id_key::qps},
                                              .unit = Unit::bytes,
                                              .tolerance = noise::composite(noise::majority),
                                              .steady_from_bytes = 64 << 10},
                                             {},
                                             {},
                                             true};

}  // namespace nodegauge
