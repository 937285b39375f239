#pragma once

#include <dlfcn.h>
#include <infiniband/verbs.h>

#include "base/errors.hpp"

namespace nodegauge::rdma {

/// libibverbs, loaded at run time so that one binary starts on nodes without it. Its core calls
/// exist in two versions, of which the header describes 1.1. Posting and polling are not among
/// them: the header calls those through the device's own table.
struct VerbsApi {
  void* library = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_LOCAL);

  template <class Function>
  Function* find(const char* name, const char* version = "IBVERBS_1.1") const {
    return reinterpret_cast<Function*>(library != nullptr ? dlvsym(library, name, version)
                                                          : nullptr);
  }

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define NODEGAUGE_VERB(name, ...) \
  decltype(&ibv_##name) name = find<decltype(ibv_##name)>("ibv_" #name __VA_OPT__(, ) __VA_ARGS__)
  // NOLINTEND(bugprone-macro-parentheses)
  NODEGAUGE_VERB(get_device_list);
  NODEGAUGE_VERB(free_device_list);
  NODEGAUGE_VERB(get_device_name);
  NODEGAUGE_VERB(open_device);
  NODEGAUGE_VERB(close_device);
  NODEGAUGE_VERB(query_port);
  NODEGAUGE_VERB(query_gid);
  NODEGAUGE_VERB(alloc_pd);
  NODEGAUGE_VERB(dealloc_pd);
  NODEGAUGE_VERB(reg_mr);
  NODEGAUGE_VERB(dereg_mr);
  NODEGAUGE_VERB(create_cq);
  NODEGAUGE_VERB(destroy_cq);
  NODEGAUGE_VERB(create_qp);
  NODEGAUGE_VERB(modify_qp);
  NODEGAUGE_VERB(destroy_qp);
  NODEGAUGE_VERB(wc_status_str);
  // An older library lacks these.
  NODEGAUGE_VERB(reg_mr_iova2, "IBVERBS_1.8");
  NODEGAUGE_VERB(reg_dmabuf_mr, "IBVERBS_1.12");
#undef NODEGAUGE_VERB
};

inline const VerbsApi& verbs() {
  static const VerbsApi api;
  if (api.get_device_list == nullptr) {
    throw unavailable(errors::no_verbs,
                      "libibverbs.so.1 could not be loaded; install rdma-core, in a container too");
  }
  return api;
}

}  // namespace nodegauge::rdma
