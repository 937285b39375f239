// The stand-in libibverbs.so.1. A port writes only to itself: the guest's tests have real verbs.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <deque>
#include <fstream>
#include <map>
#include <utility>

#include "standin/world.hpp"

#undef ibv_query_port

using namespace nodegauge::standin;

namespace {

constexpr std::uint64_t gpu_tag = 1ULL << 62;  // As the stand-in driver marks device memory.

struct Adapter : ibv_device {
  int index;
};

struct Registration : ibv_mr {
  int access;
};

struct CompletionQueue : ibv_cq {
  std::deque<std::pair<Nanos, ibv_wc_status>> due;
};

struct QueuePair : ibv_qp {
  Nanos busy_until = 0;
  bool copied = false;  ///< Since the queue was last empty.
};

std::map<std::uint32_t, Registration*> registrations;

int index_of(const ibv_context* context) { return static_cast<Adapter*>(context->device)->index; }
const PortModel& model_of(const ibv_context* context) {
  return shared().model.ports.at(index_of(context));
}

/// Null unless a registration with that key holds it all.
std::byte* place_of(std::uint32_t key, std::uint64_t address, std::size_t bytes, int access) {
  const auto found = registrations.find(key);
  if (found == registrations.end() || (found->second->access & access) != access) return nullptr;
  const auto start = reinterpret_cast<std::uint64_t>(found->second->addr);
  return address >= start && address + bytes <= start + found->second->length
             ? reinterpret_cast<std::byte*>(address & ~gpu_tag)
             : nullptr;
}

int post_send(ibv_qp* handle, ibv_send_wr* write, ibv_send_wr** /*refused*/) {
  auto& pair = *static_cast<QueuePair*>(handle);
  auto& queue = *static_cast<CompletionQueue*>(pair.send_cq);
  const PortModel& model = model_of(pair.context);
  if (pair.state != IBV_QPS_RTS) return EINVAL;
  for (pair.copied &= !queue.due.empty(); write != nullptr; write = write->next) {
    const ibv_sge& piece = *write->sg_list;
    const std::byte* source = place_of(piece.lkey, piece.addr, piece.length, 0);
    std::byte* target = place_of(write->wr.rdma.rkey, write->wr.rdma.remote_addr, piece.length,
                                 IBV_ACCESS_REMOTE_WRITE);
    if (source == nullptr || target == nullptr) violation("a write outside registered memory");
    if (source == nullptr || target == nullptr) return EINVAL;
    // The same bytes again would only let the test machine's speed into the figure.
    if (!std::exchange(pair.copied, true)) std::memcpy(target, source, piece.length);
    if (model.corrupts) target[0] = ~source[0];
    const double rate =
        model.share * std::min(model.gigabits * 1e9 / 8, 0.85 * 250e6 * model.gen * model.width);
    // A thread that is held up between two writes does not slow the port.
    const Nanos start = queue.due.empty() ? now() : pair.busy_until;
    pair.busy_until = start + nanos(piece.length / rate + 2e-6);
    if ((write->send_flags & IBV_SEND_SIGNALED) != 0) {
      queue.due.emplace_back(pair.busy_until,
                             model.stops_answering ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS);
    }
  }
  return 0;
}

int poll_cq(ibv_cq* handle, int most, ibv_wc* ended) {
  auto& due = static_cast<CompletionQueue*>(handle)->due;
  int count = 0;
  for (; count < most && !due.empty() && due.front().first <= now(); due.pop_front())
    ended[count++] = {.status = due.front().second};
  return count;
}

ibv_mr* register_memory(ibv_pd* domain, std::uint64_t address, std::size_t bytes, int access) {
  static std::uint32_t keys = 0;
  ++keys;
  return registrations[keys] = new Registration{
             {domain->context, domain, reinterpret_cast<void*>(address), bytes, 0, keys, keys},
             access};
}

void count_errors(const ibv_context* context) {
  const std::string file = folder() + "/root/sys/class/infiniband/mlx5_" +
                           std::to_string(index_of(context)) + "/ports/1/counters/symbol_error";
  int count = 0;
  std::ifstream(file) >> count;
  std::ofstream(file) << count + model_of(context).symbol_errors_per_connection << '\n';
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  static std::array<Adapter, most_gpus> adapters;
  *count = shared().model.port_count;
  auto** list = new ibv_device*[*count + 1]();
  for (int i = 0; i < *count; ++i) {
    std::snprintf(adapters.at(i).name, sizeof adapters[i].name, "mlx5_%d", i);
    adapters[i].index = i;
    list[i] = &adapters[i];
  }
  return list;
}

void ibv_free_device_list(ibv_device** list) { delete[] list; }
const char* ibv_get_device_name(ibv_device* device) { return device->name; }
const char* ibv_wc_status_str(ibv_wc_status /*status*/) { return "a stand-in error"; }

ibv_context* ibv_open_device(ibv_device* device) {
  auto* context = new ibv_context{.device = device};
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  return context;
}

int ibv_close_device(ibv_context* context) {
  delete context;
  return 0;
}

int ibv_query_port(ibv_context* context, std::uint8_t /*port*/, _compat_ibv_port_attr* old) {
  auto& attributes = *reinterpret_cast<ibv_port_attr*>(old);
  attributes.active_mtu = IBV_MTU_4096;
  attributes.lid = static_cast<std::uint16_t>(1 + index_of(context));
  attributes.link_layer = IBV_LINK_LAYER_INFINIBAND;
  return 0;
}

int ibv_query_gid(ibv_context* /*context*/, std::uint8_t /*port*/, int /*index*/, ibv_gid* gid) {
  *gid = {};
  return 0;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{context}; }

int ibv_dealloc_pd(ibv_pd* domain) {
  if (std::ranges::any_of(registrations, [&](auto& each) { return each.second->pd == domain; }))
    violation("a protection domain was freed before its memory");
  delete domain;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* /*start*/, std::size_t bytes, std::uint64_t address,
                         unsigned access) {
  errno = EFAULT;
  if ((address & gpu_tag) != 0 && !model_of(domain->context).peermem) return nullptr;
  return register_memory(domain, address, bytes, static_cast<int>(access));
}

ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* domain, std::uint64_t /*offset*/, std::size_t bytes,
                          std::uint64_t address, int /*descriptor*/, int access) {
  return register_memory(domain, address, bytes, access);
}

int ibv_dereg_mr(ibv_mr* region) {
  delete registrations.extract(region->lkey).mapped();
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int /*depth*/, void* /*owner*/,
                      ibv_comp_channel* /*channel*/, int /*vector*/) {
  return new CompletionQueue{{.context = context}};
}

int ibv_destroy_cq(ibv_cq* queue) {
  delete static_cast<CompletionQueue*>(queue);
  return 0;
}

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
  count_errors(domain->context);
  return new QueuePair{{.context = domain->context,
                        .pd = domain,
                        .send_cq = wanted->send_cq,
                        .qp_type = wanted->qp_type}};
}

int ibv_modify_qp(ibv_qp* pair, ibv_qp_attr* attributes, int /*mask*/) {
  if (attributes->qp_state != pair->state + 1) return EINVAL;
  pair->state = attributes->qp_state;
  return 0;
}

int ibv_destroy_qp(ibv_qp* pair) {
  delete static_cast<QueuePair*>(pair);
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
