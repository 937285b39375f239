#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/random.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "rdma/endpoint.hpp"
#include "rdma/verbs_api.hpp"

namespace nodegauge::rdma {
namespace {

template <class T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

/// Registered memory and the adapter's queues are locked, and count against the job's limit.
[[noreturn]] void refuse(std::string_view what, int number) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur != RLIM_INFINITY &&
      (number == ENOMEM || (number == EPERM && limit.rlim_cur == 0))) {
    throw unavailable(errors::locked_memory,
                      fmt::format("the job may lock only {}; raise `ulimit -l`, or give srun "
                                  "--propagate=NONE or Docker --ulimit memlock=-1",
                                  format_bytes(limit.rlim_cur)));
  }
  throw unavailable(errors::unsupported, fmt::format("cannot {}: {}", what, errno_text(number)));
}

template <class T>
Owned<T> own(T* made, int (*release)(T*), std::string_view what) {
  if (made == nullptr) refuse(what, errno);
  return {made, release};
}

Owned<ibv_context> open_adapter(const std::string& adapter) {
  int count = 0;
  const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list(verbs().get_device_list(&count),
                                                                  verbs().free_device_list);
  for (ibv_device* device : std::span(list.get(), list ? count : 0)) {
    if (verbs().get_device_name(device) != adapter) continue;
    ibv_context* context = verbs().open_device(device);
    if (context == nullptr && errno != ENOMEM) {
      throw unavailable(errors::not_in_job,
                        fmt::format("this job cannot open {}: {}", adapter, errno_text()));
    }
    return own(context, verbs().close_device, "open the adapter");
  }
  throw unavailable(errors::no_verbs,
                    fmt::format("libibverbs does not list {}: it lacks that adapter's provider, or "
                                "the job lacks /dev/infiniband",
                                adapter));
}

/// A `Contact`, which is these in order, between spaces.
enum Word { lid, gid_high, gid_low, queue, sequence, mtu, address, key, word_count };
using Words = std::array<std::uint64_t, word_count>;

// libibverbs wants its structures zeroed, though its enumeration of packet sizes has no zero.
// NOLINTBEGIN(bugprone-invalid-enum-default-initialization)
class VerbsEndpoint final : public Endpoint {
 public:
  VerbsEndpoint(const std::string& adapter, int port, std::optional<int> gid_index)
      : port_(static_cast<std::uint8_t>(port)),
        gid_index_(gid_index.value_or(0)),
        context_(open_adapter(adapter)),
        domain_(
            own(verbs().alloc_pd(context_.get()), verbs().dealloc_pd, "make a protection domain")),
        completions_(own(verbs().create_cq(context_.get(), queue_depth, nullptr, nullptr, 0),
                         verbs().destroy_cq, "make a completion queue")) {
    // The exported call fills only the start of today's structure.
    check(verbs().query_port(context_.get(), port_,
                             reinterpret_cast<_compat_ibv_port_attr*>(&attributes_)),
          "query the port");
    check(verbs().query_gid(context_.get(), port_, gid_index_, &gid_) == 0 ? 0 : errno,
          "read the port's address");
    ibv_qp_init_attr wanted{
        .send_cq = completions_.get(),
        .recv_cq = completions_.get(),
        .cap = {.max_send_wr = queue_depth, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC};
    pair_ = own(verbs().create_qp(domain_.get(), &wanted), verbs().destroy_qp,
                "make a reliable connection");
    move_to({.qp_state = IBV_QPS_INIT,
             .qp_access_flags = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
             .port_num = port_},
            IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  }

  void use(const Region& source, const Region& target) override {
    source_ = register_region(source, IBV_ACCESS_LOCAL_WRITE);
    target_ = register_region(target, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    source_address_ = source.address;
    target_address_ = target.address;
  }

  Contact contact() const override {
    return fmt::format("{} {} {} {} {} {} {} {}", attributes_.lid,
                       std::uint64_t{gid_.global.subnet_prefix},
                       std::uint64_t{gid_.global.interface_id}, pair_->qp_num, first_sequence_,
                       static_cast<int>(attributes_.active_mtu), target_address_, target_->rkey);
  }

  int connect(const Contact& other) override {
    const auto parts = words(other);
    for (std::size_t i = 0; i < other_.size(); ++i)
      other_[i] = parse_number<std::uint64_t>(parts.at(i)).value();
    const ibv_mtu packet = std::min(attributes_.active_mtu, static_cast<ibv_mtu>(other_[mtu]));
    move_to({.qp_state = IBV_QPS_RTR,
             .path_mtu = packet,
             .rq_psn = static_cast<std::uint32_t>(other_[sequence]),
             .dest_qp_num = static_cast<std::uint32_t>(other_[queue]),
             .ah_attr = route(),
             .max_dest_rd_atomic = 1,
             .min_rnr_timer = 12},
            IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    // A packet is given up after 8 tries of 4.096 us x 2^16, which is 2 s.
    move_to({.qp_state = IBV_QPS_RTS,
             .sq_psn = first_sequence_,
             .max_rd_atomic = 1,
             .timeout = 16,
             .retry_cnt = 7,
             .rnr_retry = 7},
            IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                IBV_QP_RNR_RETRY);
    return 128 << packet;
  }

  void post(std::size_t bytes, int count) override {
    ibv_sge piece{source_address_, static_cast<std::uint32_t>(bytes), source_->lkey};
    for (int i = 0; i < count; ++i) {
      const bool last = i + 1 == count;
      ibv_send_wr& write = batch_.at(i);
      write = {.next = last ? nullptr : &write + 1,
               .sg_list = &piece,
               .num_sge = 1,
               .opcode = IBV_WR_RDMA_WRITE,
               .send_flags = last ? unsigned{IBV_SEND_SIGNALED} : 0U};
      write.wr.rdma = {other_[address], static_cast<std::uint32_t>(other_[key])};
    }
    ibv_send_wr* refused = nullptr;
    if (const int error = ibv_post_send(pair_.get(), batch_.data(), &refused); error != 0)
      throw Error(errors::rdma, "the adapter refused a write: " + errno_text(error));
  }

  int poll() override {
    std::array<ibv_wc, 16> ended;
    const int count = ibv_poll_cq(completions_.get(), ended.size(), ended.data());
    if (count < 0) throw Error(errors::rdma, "the adapter's completion queue failed");
    for (const ibv_wc& write : std::span(ended).first(count)) {
      if (write.status == IBV_WC_SUCCESS) continue;
      throw Error(errors::rdma,
                  fmt::format("a write ended with \"{}\"", verbs().wc_status_str(write.status)));
    }
    return count;
  }

 private:
  static void check(int error, std::string_view what) {
    if (error != 0) refuse(what, error);
  }

  void move_to(ibv_qp_attr attributes, int mask) {
    const int error = verbs().modify_qp(pair_.get(), &attributes, IBV_QP_STATE | mask);
    // RoCE looks the other end's address up in this step.
    if (attributes.qp_state == IBV_QPS_RTR &&
        (error == ETIMEDOUT || error == ENETUNREACH || error == EHOSTUNREACH))
      throw Error(errors::rdma, "the other end cannot be reached: " + errno_text(error));
    check(error, "connect");
  }

  /// Within an InfiniBand subnet a LID is enough.
  ibv_ah_attr route() const {
    ibv_ah_attr to{.dlid = static_cast<std::uint16_t>(other_[lid]), .port_num = port_};
    if (attributes_.link_layer == IBV_LINK_LAYER_ETHERNET ||
        (attributes_.flags & IBV_QPF_GRH_REQUIRED) != 0 ||
        other_[gid_high] != gid_.global.subnet_prefix) {
      to.is_global = 1;
      to.grh.dgid.global = {other_[gid_high], other_[gid_low]};
      to.grh.sgid_index = static_cast<std::uint8_t>(gid_index_);
      to.grh.hop_limit = 255;
    }
    return to;
  }

  /// With relaxed ordering, as NCCL and perftest have it. Some processors need that for full rate.
  Owned<ibv_mr> register_region(const Region& region, int access) const {
    const VerbsApi& api = verbs();
    void* const start = reinterpret_cast<void*>(region.address);
    const int relaxed = access | IBV_ACCESS_RELAXED_ORDERING;
    ibv_mr* made = nullptr;
    errno = EOPNOTSUPP;
    if (region.dmabuf >= 0) {
      if (api.reg_dmabuf_mr != nullptr) {
        made = api.reg_dmabuf_mr(domain_.get(), 0, region.bytes, region.address, region.dmabuf,
                                 relaxed);
      }
    } else if (api.reg_mr_iova2 != nullptr) {
      made = api.reg_mr_iova2(domain_.get(), start, region.bytes, region.address, relaxed);
    } else {
      made = api.reg_mr(domain_.get(), start, region.bytes, access);
    }
    return own(made, api.dereg_mr, "register memory");
  }

  std::uint8_t port_;
  int gid_index_;
  std::uint32_t first_sequence_ = random_seed() & 0xffffffU;
  ibv_port_attr attributes_{};
  ibv_gid gid_{};
  Words other_{};
  std::uint64_t source_address_ = 0;
  std::uint64_t target_address_ = 0;
  std::array<ibv_send_wr, queue_depth> batch_{};

  Owned<ibv_context> context_;
  Owned<ibv_pd> domain_;
  Owned<ibv_cq> completions_;
  Owned<ibv_mr> source_{nullptr, nullptr};
  Owned<ibv_mr> target_{nullptr, nullptr};
  Owned<ibv_qp> pair_{nullptr, nullptr};
};
// NOLINTEND(bugprone-invalid-enum-default-initialization)

}  // namespace

std::unique_ptr<Endpoint> open_endpoint(const std::string& adapter, int port,
                                        std::optional<int> gid_index) {
  return std::make_unique<VerbsEndpoint>(adapter, port, gid_index);
}

}  // namespace nodegauge::rdma
