#pragma once

#include "schema/family.hpp"
#include "schema/suites/memcpy.hpp"

namespace nodegauge {

namespace id_key {
inline constexpr IdKey block{"block", variant, "blocks of {}"};
inline constexpr IdKey cache{"cache", variant, "{} cache"};
inline constexpr IdKey depth{"depth"};
inline constexpr IdKey io{"io", variant, "{}"};
inline constexpr IdKey writers{"writers", count, "{} writer(s)"};
}  // namespace id_key

namespace word {
inline constexpr std::string_view cold = "cold";
inline constexpr std::string_view warm = "warm";
inline constexpr std::string_view rdma = "rdma";
inline constexpr std::string_view tcp = "tcp";
}  // namespace word

namespace family {
constexpr Family reads(std::string_view name, std::string_view title, Kind kind,
                       Shown shown = Shown::as_headline) {
  const bool bulk = kind == Kind::bulk_read;
  return {name,
          {id_key::path, id_key::readers},
          title,
          kind,
          bulk ? Unit::bytes : Unit::items,
          bulk ? "/s" : " files/s",
          noise::noisy(noise::half),
          Conditions::parts,
          shown};
}

inline constexpr Family sequential =
    reads("storage/sequential", "sequential reads", Kind::bulk_read, Shown::as_first_headline);
inline constexpr Family random = reads("storage/random", "random reads", Kind::bulk_read);
inline constexpr Family small_files =
    reads("storage/small_files", "small-file reads", Kind::file_read, Shown::as_first_headline);
inline constexpr Family scan = reads("storage/scan", "folder listing", Kind::file_read);
inline constexpr Family checkpoint{.name = "storage/checkpoint",
                                   .keys = {id_key::path, id_key::writers},
                                   .title = "checkpoint writes",
                                   .kind = Kind::durable_write,
                                   .unit = Unit::bytes,
                                   .tolerance = noise::noisy(noise::majority)};
}  // namespace family

namespace param {
inline constexpr NumberKey cpus{"cpus", "How many the readers had"};
inline constexpr TextKey engine{"engine", "The calls that read, where they were chosen"};
inline constexpr FlagKey dataset{"dataset", "The files were the user's own"};
}  // namespace param

namespace evidence {
inline constexpr TextKey cache{"cache", "Where the bytes came from: cold, warm or unknown"};
inline constexpr NumberKey fetched_share{"fetched_share", "share",
                                         "Of the bytes read, what came from storage"};
inline constexpr TextKey transport{"transport", "How they came: local, tcp or rdma"};
inline constexpr FlagKey fallback_route{"fallback_route",
                                        "The client took its second choice of network"};
inline constexpr TextKey link{"link", "The link that carried most of them"};
inline constexpr NumberKey link_share{"link_share", "share", "Its part of all traffic"};
inline constexpr NumberKey foreign_link{"foreign_link", "share", "Of that link, what others used"};
inline constexpr TextKey engine{"engine", "The calls that read"};
inline constexpr TextKey fallback{"fallback", "Why those were not the ones asked for"};
inline constexpr FlagKey registered_buffers{"registered_buffers",
                                            "io_uring could lock its buffers"};
inline constexpr FlagKey direct_refused{"direct_refused", "The file system has no direct reads"};
inline constexpr NumberKey batch{"batch", "Reads that were submitted at once"};
inline constexpr NumberKey files{"files", "How many there were"};
inline constexpr NumberKey entries{"entries", "How many a scan found"};
inline constexpr NumberKey failed_opens{"failed_opens", "How many could not be opened"};
inline constexpr NumberKey file_bytes{"file_bytes", "B", "Their size"};
inline constexpr NumberKey sparse_bytes{"sparse_bytes", "B", "The holes in them"};
inline constexpr NumberKey reads{"reads", "How many were made"};
inline constexpr NumberKey bytes_read{"bytes_read", "B", "What they gave"};
inline constexpr NumberKey bytes_checked{"bytes_checked", "B", "What of that was compared"};
inline constexpr NumberKey read_seconds{"read_seconds", "s", "How long they took"};
inline constexpr NumberKey cpu_seconds{"cpu_seconds", "s", "The CPU time that they took"};
inline constexpr NumberKey durable_seconds{"durable_seconds", "s",
                                           "From the first write to the last durable name"};
inline constexpr NumberKey sync_share{"sync_share", "share", "Of that, the time spent syncing"};
inline constexpr NumberKey open_p50_seconds{"open_p50_seconds", "s", "The median open"};
inline constexpr NumberKey open_p99_seconds{"open_p99_seconds", "s",
                                            "The 99th percentile of opens"};
inline constexpr NumberKey open_p999_seconds{"open_p999_seconds", "s",
                                             "The 99.9th percentile of opens"};
inline constexpr NumberKey close_p50_seconds{"close_p50_seconds", "s", "The median close"};
inline constexpr NumberKey close_p99_seconds{"close_p99_seconds", "s",
                                             "The 99th percentile of closes"};
inline constexpr NumberKey close_p999_seconds{"close_p999_seconds", "s",
                                              "The 99.9th percentile of closes"};
}  // namespace evidence

inline constexpr std::array storage_families{family::sequential, family::random,
                                             family::small_files, family::scan, family::checkpoint};
inline constexpr auto storage_judged =
    key_list(evidence::cache, evidence::transport, evidence::link, evidence::foreign_link);
inline constexpr SuiteSchema storage_schema{family::reads("storage", "", Kind::bulk_read),
                                            storage_families, storage_judged};

}  // namespace nodegauge
