#include "base/job_limits.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <initializer_list>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge {
namespace {

constexpr std::string_view limit_words = "the job's `ulimit";

struct ProcessLimit {
  int resource;
  char flag;    ///< Of `ulimit`.
  rlim_t unit;  ///< In which bash's `ulimit` counts.
  /// Below this, drivers and libraries fail in ways that do not name the cause. Guesses.
  rlim_t tight;

  rlim_t value() const {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return resource == RLIMIT_NPROC && getuid() == 0 ? RLIM_INFINITY : limit.rlim_cur;
  }
  bool is_set() const { return value() != RLIM_INFINITY; }
  std::string words() const { return fmt::format("`ulimit -{}` is {}", flag, value() / unit); }
};

constexpr ProcessLimit open_files{RLIMIT_NOFILE, 'n', 1, 128};
constexpr ProcessLimit threads{RLIMIT_NPROC, 'u', 1, 256};
constexpr ProcessLimit address_space{RLIMIT_AS, 'v', kib, 16 * gib};
constexpr ProcessLimit data_size{RLIMIT_DATA, 'd', kib, gib};
constexpr ProcessLimit file_size{RLIMIT_FSIZE, 'f', kib, mib};

std::optional<std::string> tight_limit() {
  std::vector<std::string> all;
  for (const ProcessLimit& limit : {address_space, data_size, threads, open_files, file_size}) {
    if (limit.value() < limit.tight) all.push_back(limit.words());
  }
  return all.empty() ? std::nullopt : std::optional(join(all, " and "));
}

/// Libraries and the driver pass a cause on only in words.
std::optional<std::string> limit_named_by(std::string_view reason) {
  if (contains(reason, errno_text(EMFILE)) && !contains(reason, errno_text(ENFILE)))
    return open_files.words();
  if (contains_any(reason, {errno_text(EFBIG), "File size limit"}) && file_size.is_set())
    return file_size.words();
  if (contains(reason, "CPU time limit")) return "`ulimit -t` ran out";
  if (contains_any(reason, {errno_text(ENOMEM), "out of memory", "OUT_OF_MEMORY", "bad_alloc",
                            "failed to map"})) {
    for (const ProcessLimit& limit : {address_space, data_size}) {
      if (limit.is_set()) return limit.words();
    }
  }
  return std::nullopt;
}

bool is_among(const Error& error, std::initializer_list<ErrorCode> codes) {
  return std::ranges::any_of(codes, [&](const ErrorCode& code) { return error.code() == code; });
}

}  // namespace

Error allowing_for_limits(const Error& error) {
  using namespace errors;
  if (is_among(error, {job_limit, data_mismatch, wrong_arithmetic, gpu_memory_errors}))
    return error;

  // A child, or an earlier step, has named it.
  if (const auto named = std::string_view(error.what()).find(limit_words);
      named != std::string_view::npos)
    return error.status() == Status::skipped ? error : unavailable(job_limit, error.what() + named);
  const std::string reason = error.what() == errno_text(EAGAIN) ? "cannot start a thread"
                             : error.what() == std::string(std::bad_alloc().what())
                                 ? "out of memory"
                                 : error.what();
  auto limit = limit_named_by(error.what());
  if (!limit && is_among(error, {errors::system, crashed, worker_died}) &&
      contains(error.what(), errno_text(EAGAIN))) {
    limit = tight_limit().value_or("`ulimit -u`, or its cgroup's limit on threads, was reached");
  }
  if (!limit && is_among(error, {errors::system, crashed, worker_died, allocation_refused,
                                 driver_failed, nccl_setup}))
    limit = tight_limit();
  if (!limit) return error;
  return unavailable(error.code() == no_space ? no_space : job_limit,
                     fmt::format("the job's {}: {}", *limit, reason));
}

bool names_a_limit(std::string_view reason) { return reason.starts_with(limit_words); }

void use_all_descriptors() {
  // No more than this is needed, and some libraries loop over all that are allowed.
  constexpr rlim_t plenty = 16384;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::max(limit.rlim_cur, std::min(limit.rlim_max, plenty));
  setrlimit(RLIMIT_NOFILE, &limit);
}

void survive_file_size_limit() {
  struct sigaction action{};
  if (sigaction(SIGXFSZ, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) return;
  action.sa_handler = [](int) {};  // Unlike SIG_IGN, a handler is not inherited.
  sigaction(SIGXFSZ, &action, nullptr);
}

}  // namespace nodegauge
