// Usage: as-container [--ordinary-user] COMMAND...
//
// Runs a command with io_uring and the memory policy calls refused, as a container's default
// seccomp profile does.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <string_view>
#include <vector>

int main(int argc, char** argv) {
  std::vector<sock_filter> filter{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const int call : {SYS_mbind, SYS_move_pages, SYS_migrate_pages, SYS_set_mempolicy,
                         SYS_get_mempolicy, SYS_io_uring_setup}) {
    filter.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, static_cast<unsigned>(call), 0, 1));
    filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM));
  }
  filter.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
  constexpr int user = 1000;
  const bool ordinary = argc > 1 && std::string_view(argv[1]) == "--ordinary-user";
  const int command = ordinary ? 2 : 1;
  if (argc > command && (!ordinary || (setgid(user) == 0 && setuid(user) == 0)) &&
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
    execvp(argv[command], argv + command);
  }
  std::perror("as-container");
  return 2;
}
