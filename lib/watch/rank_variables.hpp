#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>

namespace nodegauge::watch {

/// What a launcher has told a process of its place in a parallel job.
struct RankVariables {
  /// One launcher often starts another, as srun does torchrun. The inner one's is higher.
  int launcher = 0;
  std::optional<int> rank;
  std::optional<int> local_rank;
  std::optional<int> world_size;
};

/// From the content of an `environ` file.
RankVariables rank_variables_in(std::string_view variables);
RankVariables rank_variables_of(pid_t process);

/// The id of the Slurm, LSF or PBS job that a process is in, or nothing.
std::string job_id_of(pid_t process);

/// Knows the other tasks of a job, which are outside the watched tree and yet no neighbours.
class Kin {
 public:
  /// `member` is any process of the job.
  explicit Kin(pid_t member);

  bool may_exist() const { return !job_.empty() || parallel_; }
  bool includes(pid_t process) const;

 private:
  std::string job_;
  bool parallel_;
};

}  // namespace nodegauge::watch
