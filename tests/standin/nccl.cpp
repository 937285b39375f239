// The stand-in libnccl.so.2. Ranks meet in a file that the group's id names, from any stand-in
// node.

#include <fcntl.h>
#include <nccl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "standin/driver.hpp"

using namespace nodegauge::standin;

namespace {

constexpr std::size_t most_words = 1 << 23;

struct Meeting {
  std::atomic<int> arrivals;
  std::array<std::atomic<std::size_t>, most_processes> nodes;
  std::array<std::atomic<std::size_t>, most_processes> gpus;
  std::array<std::atomic<Nanos>, most_processes> ends;
  std::array<std::array<std::uint32_t, most_words>, most_processes> data;
};

std::atomic<const char*> last_warning = "";

ncclResult_t refuse(ncclResult_t result, const char* warning) {
  last_warning = warning;
  return result;
}

/// As NCCL words it.
ncclResult_t meet_obstacle() {
  switch (shared().model.nccl_obstacle) {
    case NcclObstacle::small_shm:
      return refuse(ncclSystemError,
                    "Error while creating shared memory segment /dev/shm/nccl-Ab12Cd (size "
                    "9637888), error: No space left on device (28)");
    case NcclObstacle::remove_ipc:
      return refuse(ncclSystemError,
                    "Error while attaching to shared memory segment /dev/shm/nccl-Ab12Cd (size "
                    "9637888), error: No such file or directory (2)");
    default:
      return ncclSuccess;
  }
}

void log_transport() {
  const char* level = std::getenv("NCCL_DEBUG");
  const char* pattern = std::getenv("NCCL_DEBUG_FILE");
  if (level == nullptr || level != std::string_view("INFO") || pattern == nullptr) return;
  std::string file = pattern;
  if (const std::size_t at = file.find("%p"); at != std::string::npos)
    file.replace(at, 2, std::to_string(getpid()));
  const bool sockets = shared().model.nccl_on_sockets || shared().model.port_count == 0;
  std::ofstream(file) << "n:1:1 [0] NCCL INFO Channel 00/0 : 0[0] -> 1[0] [send] via NET/"
                      << (sockets ? "Socket/0\n" : "IB/0/GDRDMA\n");
}

}  // namespace

struct ncclComm {
  Meeting* meeting;
  CUctx_st* context;
  int rank;
  int ranks;
  bool spans_nodes = false;
  int barriers = 0;
  std::atomic<bool> aborted = false;

  /// Like the real one, this waits for ever for a rank that has died.
  void barrier() {
    ++meeting->arrivals;
    ++barriers;
    while (meeting->arrivals < barriers * ranks && !aborted && context->winding_down == 0)
      sleep_until(now() + 100'000);
  }

  Nanos sum(std::uint32_t* target, const std::uint32_t* source, std::size_t count, Nanos start) {
    std::copy_n(source, count, meeting->data[rank].begin());
    const double moved = 4.0 * static_cast<double>(count) * std::max(1, 2 * (ranks - 1)) / ranks;
    const double rate =
        spans_nodes ? shared().model.network_rate : model_of(context->gpu).peer_rate;
    meeting->ends[rank] = start + nanos(moved / rate);
    barrier();
    std::fill_n(target, count, model_of(context->gpu).corrupts_sums ? 1 : 0);
    Nanos end = 0;
    for (int other = 0; other < ranks; ++other) {
      for (std::size_t i = 0; i < count; ++i) target[i] += meeting->data[other][i];
      end = std::max<Nanos>(end, meeting->ends[other]);
    }
    barrier();
    return end;
  }
};

extern "C" {

const char* ncclGetErrorString(ncclResult_t /*result*/) { return "a stand-in error"; }

const char* ncclGetLastError(ncclComm_t /*comm*/) { return last_warning; }

ncclResult_t ncclGetVersion(int* version) {
  *version = 1;
  return injected(__func__, -1) != 0 ? ncclSystemError : ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  if (injected(__func__, -1) != 0) return ncclSystemError;
  if (const char* name = std::getenv("NCCL_SOCKET_IFNAME");
      name != nullptr && access((std::string("/sys/class/net/") + name).c_str(), F_OK) != 0) {
    return refuse(ncclInvalidUsage, "Bootstrap : no socket interface found");
  }
  std::snprintf(id->internal, sizeof id->internal, "%s/group-%d-%ld", folder().c_str(), getpid(),
                now());
  return ncclSuccess;
}

ncclResult_t ncclCommInitRank(ncclComm_t* handle, int ranks, ncclUniqueId id, int rank) {
  if (current() == nullptr) {
    violation("ncclCommInitRank without a context");
    return ncclUnhandledCudaError;
  }
  if (injected(__func__, current()->gpu) != 0) return ncclUnhandledCudaError;
  if (const ncclResult_t refusal = meet_obstacle(); ranks > 1 && refusal != ncclSuccess)
    return refusal;
  const int file = open(id.internal, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  void* memory = ftruncate(file, sizeof(Meeting)) == 0
                     ? mmap(nullptr, sizeof(Meeting), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  if (memory == MAP_FAILED) return ncclSystemError;
  auto comm = std::make_unique<ncclComm>(static_cast<Meeting*>(memory), current(), rank, ranks);
  const std::size_t node = std::hash<std::string>()(folder());
  const std::size_t gpu = node + current()->gpu;
  comm->meeting->nodes[rank] = node;
  comm->meeting->gpus[rank] = gpu;
  comm->barrier();
  comm->spans_nodes =
      std::count(comm->meeting->nodes.begin(), comm->meeting->nodes.begin() + ranks, node) < ranks;
  if (comm->spans_nodes) log_transport();
  if (std::count(comm->meeting->gpus.begin(), comm->meeting->gpus.begin() + ranks, gpu) > 1) {
    violation("NCCL refuses two ranks on one GPU");
    return ncclInvalidUsage;
  }
  *handle = comm.release();
  own(*handle, [made = *handle] {
    munmap(made->meeting, sizeof(Meeting));
    delete made;
  });
  return ncclSuccess;
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  comm->aborted = true;
  synchronize(comm->context);
  destroy(comm->context, comm);
  return injected(__func__, -1) != 0 ? ncclSystemError : ncclSuccess;
}

ncclResult_t ncclAllReduce(const void* source, void* target, std::size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t comm, cudaStream_t stream) {
  const CUresult result = enter(__func__, Needs::context, [&] {
    require_current(comm->context, "a communicator");
    require_current(stream->context, "the stream of an all-reduce");
    if (type != ncclUint32 || operation != ncclSum || count > most_words) {
      forbid(CUDA_ERROR_INVALID_VALUE, "an all-reduce that is not modelled");
    }
    const auto words = [&](const void* address) {
      return reinterpret_cast<std::uint32_t*>(
          locate_for_kernel(reinterpret_cast<CUdeviceptr>(address), 4 * count).data);
    };
    stream->enqueue([=, to = words(target), from = words(source)](Nanos start) {
      return comm->sum(to, from, count, start);
    });
  });
  return result == CUDA_SUCCESS ? ncclSuccess : ncclUnhandledCudaError;
}

}  // extern "C"
