#include "guest/harness/guest.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <set>
#include <stdexcept>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* qemu = "qemu-system-x86_64";

// The results leave as a tar stream on the second serial port, which needs no module.
constexpr const char* init_script = R"(#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/programs:/bin
mkdir -p /proc /sys /dev /tmp /var/tmp /run /mnt /etc /out
chmod 1777 /tmp /var/tmp /out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mkdir /dev/shm
mount -t tmpfs tmpfs /dev/shm
mount -t cgroup2 cgroup2 /sys/fs/cgroup
hostname guest
ip link set lo up
cd /out
sh -e /script </dev/null
echo $? >/out/.status
stty -F /dev/ttyS1 raw -echo 115200
tar -c -C /out . >/dev/ttyS1
poweroff -n -f
)";

struct Kernel {
  fs::path root;
  std::string release;

  fs::path image() const { return root / "boot" / ("vmlinuz-" + release); }
};

std::optional<Kernel> find_kernel() {
  const fs::path root = environment("NODEGAUGE_GUEST_KERNEL").value_or("/");
  std::optional<Kernel> last;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(root / "lib/modules", ignored)) {
    const Kernel kernel{root, entry.path().filename()};
    if (access(kernel.image().c_str(), R_OK) != 0) continue;
    if (!last || kernel.release > last->release) last = kernel;
  }
  return last;
}

/// An ordinary user's PATH lacks the sbin folders.
std::optional<fs::path> locate(const std::string& program) {
  if (auto found = find_program(program)) return found;
  for (const fs::path folder : {"/usr/sbin", "/sbin"}) {
    if (fs::exists(folder / program)) return folder / program;
  }
  return std::nullopt;
}

std::string output_of(const Command& command) {
  const Captured run = capture(command, Seconds(300));
  if (!run.exit || !run.exit->ok()) throw std::runtime_error(command.arguments[0] + ": " + run.err);
  return run.out;
}

std::string shell_word(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

/// The guest's files, as links that cpio follows.
class Image {
 public:
  explicit Image(fs::path root) : root_(std::move(root)) {}

  void put(const fs::path& source, const fs::path& inside) const {
    const fs::path link = root_ / inside.lexically_normal().relative_path();
    fs::create_directories(link.parent_path());
    if (!fs::is_symlink(link)) fs::create_symlink(source, link);
  }

  void carry(const fs::path& path) const {
    if (fs::is_directory(path)) {
      for (const auto& entry : fs::directory_iterator(path)) carry(entry);
      return;
    }
    put(fs::canonical(path), fs::absolute(path));
    const bool library = path.filename().string().find(".so") != std::string::npos;
    if (library || access(path.c_str(), X_OK) == 0) carry_libraries_of(path);
  }

  void carry_libraries_of(const fs::path& program) const {
    const Captured listed = capture({.arguments = {"ldd", program}}, Seconds(60));
    for (const std::string_view line : split(listed.out, '\n')) {
      const auto start = line.find('/');
      const auto end = line.rfind(" (0x");
      if (end == std::string_view::npos || start > end) continue;
      const fs::path library = line.substr(start, end - start);
      put(library, library);
    }
  }

 private:
  fs::path root_;
};

/// Carries the modules and returns the commands that load them.
std::string carry_modules(const Image& image, const Kernel& kernel, const GuestOptions& options) {
  std::vector<std::string> modules = options.modules;
  if (options.disk_mib > 0) modules.insert(modules.begin(), {"virtio_pci", "virtio_blk"});
  std::set<fs::path> loaded;
  std::string commands;
  for (const std::string& module : modules) {
    const std::string steps =
        output_of({.arguments = {locate("modprobe").value(), "--config", "/dev/null", "-d",
                                 kernel.root, "-S", kernel.release, "--show-depends", module}});
    for (const std::string_view line : split(steps, '\n')) {
      constexpr std::string_view verb = "insmod ";
      if (!line.starts_with(verb)) continue;
      const fs::path file = trim(line.substr(verb.size()));
      if (!loaded.insert(file).second) continue;
      const fs::path inside = "/modules" / file.filename();
      image.put(file, inside);
      // Of several implementations of a checksum, those for another CPU refuse to load.
      commands += fmt::format("insmod {} || true\n", inside.string());
    }
  }
  return commands;
}

void write_initramfs(const TempDir& work, const Kernel& kernel, const GuestOptions& options) {
  const Image image(work.path() / "root");
  const fs::path busybox = locate("busybox").value();
  image.put(busybox, "/bin/busybox");
  image.carry_libraries_of(busybox);
  for (const fs::path& file : options.files) image.carry(file);

  std::string script = carry_modules(image, kernel, options);
  for (const std::string& name : options.programs) {
    const fs::path program = fs::canonical(locate(name).value());
    const std::string command = fs::path(name).filename();
    image.carry(program);
    // BusyBox's shell prefers its own applets to anything on PATH, but not to an alias.
    script += fmt::format("ln -s {0} /programs/{1}\nalias {1}=/programs/{1}\n",
                          shell_word(program.string()), command);
  }
  fs::create_directory(work.path() / "root/programs");
  for (const auto& [name, value] : options.environment) {
    if (value) script += fmt::format("export {}={}\n", name, shell_word(*value));
  }
  work.write("root/script", script + options.script + "\n");
  fs::permissions(work.write("root/init", init_script), fs::perms::owner_all);
  output_of({.arguments = {"sh", "-c", "find . | cpio -o -L -H newc -R 0:0 -O ../initramfs"},
             .directory = work.path() / "root"});
}

std::vector<std::string> qemu_command(const Kernel& kernel, const GuestOptions& options) {
  // With a thread for each CPU, the guest now and then hangs in early boot on a loaded machine.
  const std::string machine = fmt::format(
      "-accel tcg,thread=single -cpu Nehalem -nodefaults -nic none -display none -no-reboot "
      "-smp 4,sockets=2,cores=2 -m {0}M "
      "-object memory-backend-ram,id=m0,size={1}M -numa node,nodeid=0,cpus=0-1,memdev=m0 "
      "-object memory-backend-ram,id=m1,size={1}M -numa node,nodeid=1,cpus=2-3,memdev=m1 "
      "-serial file:console -serial file:out.tar -initrd initramfs {2}",
      options.memory_mib, options.memory_mib / 2,
      options.disk_mib > 0 ? "-drive file=disk,format=raw,if=virtio,cache=unsafe" : "");
  // On a loaded machine the kernel's check of the timer fails and would end the boot.
  std::vector<std::string> arguments{
      qemu, "-kernel", kernel.image(), "-append",
      "console=ttyS0 quiet panic=-1 no_timer_check mitigations=off cryptomgr.notests"};
  for (const std::string_view word : words(machine)) arguments.emplace_back(word);
  return arguments;
}

}  // namespace

std::optional<std::string> guest_missing(const GuestOptions& options) {
  std::vector<std::string> needed{qemu, "busybox", "cpio", "modprobe"};
  needed.insert(needed.end(), options.programs.begin(), options.programs.end());
  for (const std::string& program : needed) {
    // A program of ours that is absent is a fault, not a reason to skip.
    if (!program.starts_with("nodegauge") && !locate(program)) return program + " is not installed";
  }
  if (!find_kernel()) return "no readable kernel under /boot or NODEGAUGE_GUEST_KERNEL";
  return std::nullopt;
}

Guest::Guest(const GuestOptions& options) {
  const Kernel kernel = find_kernel().value();
  write_initramfs(work_, kernel, options);
  fs::resize_file(work_.write("disk", ""), options.disk_mib * mib);
  const Captured run = capture(
      {.arguments = qemu_command(kernel, options), .directory = work_.path()}, options.timeout);
  console_ = run.err + read_file(work_ / "console").value_or("");

  fs::create_directory(work_ / "out");
  capture({.arguments = {"tar", "-xf", "../out.tar"}, .directory = work_ / "out"}, Seconds(60));
  const auto status = parse_number<int>(read_file(file(".status")).value_or(""));
  if (!status) throw std::runtime_error("the guest's script did not end:\n" + console_);
  status_ = *status;
}

std::string Guest::text(const std::string& name) const {
  const auto content = read_file(file(name));
  if (!content) throw std::runtime_error("the guest wrote no " + name + ":\n" + console_);
  return std::string(trim(*content));
}

}  // namespace nodegauge::test
