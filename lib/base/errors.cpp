#include "base/errors.hpp"

#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <system_error>
#include <utility>

#include "base/job_limits.hpp"
#include "base/text.hpp"

namespace nodegauge {
namespace {

constexpr std::array<std::string_view, 4> status_names{"ok", "skipped", "failed", "timed_out"};

}  // namespace

Error::Error(std::string code, const std::string& reason, Status status)
    : std::runtime_error(reason), code_(std::move(code)), status_(status) {}

Error unavailable(const ErrorCode& code, const std::string& reason) {
  return {code, reason, Status::skipped};
}

std::string errno_text(int number) { return std::generic_category().message(number); }

Error system_failure(std::string_view what, int number) {
  return {errors::system, fmt::format("{}: {}", what, errno_text(number))};
}

std::string_view to_string(Status status) { return status_names.at(static_cast<int>(status)); }

std::optional<Status> parse_status(std::string_view text) {
  for (std::size_t i = 0; i < status_names.size(); ++i) {
    if (status_names[i] == text) return static_cast<Status>(i);
  }
  return std::nullopt;
}

int guarded_main(std::string_view program, const std::function<int()>& body) {
  survive_file_size_limit();
  try {
    const int status = body();
    if (std::fflush(stdout) != 0) throw system_failure("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    const Error told =
        allowing_for_limits(ours != nullptr ? *ours : Error(errors::system, error.what()));
    std::fputs(
        fmt::format("{}: {}\n", program,
                    printable(contains(error.what(), told.what()) ? error.what() : told.what()))
            .c_str(),
        stderr);
    return exit_unable;
  }
}

}  // namespace nodegauge
