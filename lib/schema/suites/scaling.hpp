#pragma once

#include "schema/family.hpp"

namespace nodegauge {

namespace id_key {
inline constexpr IdKey binding{"binding"};
inline constexpr IdKey mode{"mode", variant, "{} scaling"};
inline constexpr IdKey sync{"sync"};
inline constexpr IdKey workers_per_gpu{"workers_per_gpu", variant, "{} worker(s) a GPU"};
}  // namespace id_key

namespace word {
inline constexpr std::string_view none = "none";
}  // namespace word

namespace family {
constexpr Family scaling_stage(std::string_view name, std::string_view title, Unit unit,
                               std::string_view items = " steps/s",
                               Shown shown = Shown::as_headline) {
  return {name,
          {id_key::gpus, id_key::bytes},
          title,
          Kind::scaling,
          unit,
          items,
          noise::composite(0),
          Conditions::gpu_set,
          shown};
}

inline constexpr Family host_stage =
    scaling_stage("scaling/host", "batch preparation", Unit::bytes);
inline constexpr Family transfer_stage =
    scaling_stage("scaling/transfer", "batch transfer", Unit::bytes);
inline constexpr Family compute_stage =
    scaling_stage("scaling/compute", "batch arithmetic", Unit::items, "FLOP/s");
inline constexpr Family all_reduce = scaling_stage("scaling/all_reduce", "all-reduce", Unit::bytes);
inline constexpr Family step = scaling_stage("scaling/step", "training step", Unit::items,
                                             " steps/s", Shown::as_first_headline);
inline constexpr Family gpu_pair{.name = "scaling/pair",
                                 .keys = {id_key::gpu, id_key::with},
                                 .title = "paired transfer",
                                 .kind = Kind::scaling,
                                 .unit = Unit::bytes,
                                 .items = " steps/s",
                                 .tolerance = noise::noisy(noise::half),
                                 .conditions = Conditions::gpu_set,
                                 .shown = Shown::in_findings};
}  // namespace family

namespace param {
inline constexpr NumberKey batch_bytes{"batch_bytes", "B", "The size of a batch"};
inline constexpr NumberKey host_passes{"host_passes", "How often the CPU generates it"};
inline constexpr TextKey workers{"workers", "What they were, unless the id says"};
inline constexpr NumberKey gpu_rounds{"gpu_rounds", "Multiply-adds for each 8 bytes of it"};
}  // namespace param

namespace evidence {
inline constexpr ListKey gpus{"gpus", "The GPUs that took part"};
inline constexpr ListKey per_gpu{"per_gpu", "The rate of each"};
inline constexpr NumberKey straggler{"straggler", "The slowest of them"};
inline constexpr NumberKey efficiency{"efficiency", "share",
                                      "The rate over that of as many GPUs alone"};
inline constexpr FlagKey bound{"bound", "Each worker was bound near its GPU"};
inline constexpr NumberKey nccl_version{"nccl_version", "As NCCL numbers it"};
inline constexpr NumberKey algorithm_bytes_per_second{"algorithm_bytes_per_second", "B/s",
                                                      "The buffer's size over the time of its sum"};
}  // namespace evidence

inline constexpr std::array scaling_families{family::host_stage,    family::transfer_stage,
                                             family::compute_stage, family::all_reduce,
                                             family::step,          family::gpu_pair};
inline constexpr auto scaling_judged =
    key_list(evidence::gpus, evidence::efficiency, evidence::bound);
inline constexpr SuiteSchema scaling_schema{family::scaling_stage("scaling", "", Unit::items),
                                            scaling_families, scaling_judged};

}  // namespace nodegauge
