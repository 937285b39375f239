#include "gpu/all_reduce.hpp"

#include "base/errors.hpp"

#if __has_include(<nccl.h>)

#include <fmt/format.h>
#include <nccl.h>

#include <bit>

#include "gpu/nvidia/context.hpp"

namespace nodegauge::gpu {
namespace {

struct NcclApi {
  static constexpr ncclResult_t missing = ncclInvalidUsage;
  SharedLibrary library{"libnccl.so.2"};

  NODEGAUGE_ENTRY(version, ncclGetVersion);
  NODEGAUGE_ENTRY(unique_id, ncclGetUniqueId);
  NODEGAUGE_ENTRY(init_rank, ncclCommInitRank);
  NODEGAUGE_ENTRY(abort, ncclCommAbort);
  NODEGAUGE_ENTRY(all_reduce, ncclAllReduce);
  Entry<decltype(&ncclGetErrorString), static_cast<const char*>(nullptr)> error_string{
      library, "ncclGetErrorString"};
};

const NcclApi& nccl() {
  static const NcclApi api;
  if (!api.library.loaded()) {
    throw unavailable("no_nccl", "libnccl.so.2 could not be loaded; load the site's NCCL module");
  }
  return api;
}

template <class Function, class... Args>
void call_nccl(const Function& function, Args... args) {
  const ncclResult_t result = function(args...);
  if (result == ncclSuccess) return;
  const char* words = nccl().error_string(result);
  throw Error("nccl", fmt::format("{} gave \"{}\"; NCCL_DEBUG=WARN shows more", function.name,
                                  words != nullptr ? words : "an unknown error"));
}

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(const Device& device, const GroupId& id, int rank, int ranks)
      : context_(context_of(device)) {
    // NCCL uses the runtime API, which takes its device from the current context.
    const Context::Scope current(context_);
    call_nccl(nccl().init_rank, &communicator_, ranks, std::bit_cast<ncclUniqueId>(id), rank);
  }
  // An abort frees as much as ncclCommDestroy, and does not wait for a rank that has died.
  ~NcclCommunicator() override {
    context_.try_release([this] { nccl().abort(communicator_); });
  }

  void all_reduce(Stream& stream, Address target, Address source, std::size_t count) override {
    const Context::Scope current(context_);
    call_nccl(nccl().all_reduce, reinterpret_cast<const void*>(source),
              reinterpret_cast<void*>(target), count, ncclUint32, ncclSum, communicator_,
              static_cast<cudaStream_t>(stream.handle()));
  }

  int nccl_version() const override {
    int version = 0;
    call_nccl(nccl().version, &version);
    return version;
  }

 private:
  const Context& context_;
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

GroupId make_group_id() {
  ncclUniqueId id{};
  call_nccl(nccl().unique_id, &id);
  return std::bit_cast<GroupId>(id);
}

std::unique_ptr<Communicator> join_group(Device& device, const GroupId& id, int rank, int ranks) {
  return std::make_unique<NcclCommunicator>(device, id, rank, ranks);
}

}  // namespace nodegauge::gpu

#else

namespace nodegauge::gpu {

GroupId make_group_id() { throw unavailable("no_nccl", "this nodegauge was built without nccl.h"); }

std::unique_ptr<Communicator> join_group(Device& /*device*/, const GroupId& /*id*/, int /*rank*/,
                                         int /*ranks*/) {
  make_group_id();
  return nullptr;
}

}  // namespace nodegauge::gpu

#endif
