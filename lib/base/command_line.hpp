#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace nodegauge {

/// The flags of one program or subcommand. CLI11 does the parsing, behind this class so that its
/// large header is compiled once. A target must outlive `parse`.
class CommandLine {
 public:
  /// What `--help` shows around the flags. `example` is one or more whole command lines.
  CommandLine(const std::string& name, const std::string& summary, const std::string& example);
  ~CommandLine();

  /// The heading under which `--help` shows the flags that are added from now on.
  void section(const std::string& title);

  void flag(const std::string& name, bool& target, const std::string& help);

  /// A flag that may have a value, joined to it by "=". Without one, `target` becomes "true".
  void flag(const std::string& name, std::string& target, const std::string& help);

  /// A flag with a value, shown as `name placeholder`. `take` may throw `UsageError`, whose text
  /// gets the flag's name in front.
  void option(const std::string& name, const std::string& placeholder, const std::string& help,
              const std::function<void(const std::string&)>& take);
  /// The same, for a flag that may be given several times.
  void repeated(const std::string& name, const std::string& placeholder, const std::string& help,
                const std::function<void(const std::string&)>& take);

  void text(const std::string& name, const std::string& placeholder, std::string& target,
            const std::string& help);
  void choice(const std::string& name, const std::vector<std::string>& choices, std::string& target,
              const std::string& help);

  /// The arguments that are not flags, and all that follow `--`.
  void operands(const std::string& placeholder, std::vector<std::string>& target,
                const std::string& help);

  /// Returns false after printing the help that was asked for. Throws `UsageError`.
  bool parse(const std::vector<std::string>& arguments);

  /// The flags of one section that `parse` was given, in a form that another `parse` takes.
  std::vector<std::string> given(const std::string& title) const;

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

// For the `take` of an option. Each throws `UsageError` outside `least` to `most`.
int integer_argument(const std::string& text, int least, int most);
double number_argument(const std::string& text, double least, double most);
std::uint64_t bytes_argument(const std::string& text, std::uint64_t least, std::uint64_t most);

}  // namespace nodegauge
