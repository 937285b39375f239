#include "base/command_line.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <nodegauge/error.hpp>

#include "base/text.hpp"
#include "base/units.hpp"

namespace nodegauge {
namespace {

using Take = std::function<void(const std::string&)>;

void take_as(const std::string& name, const Take& take, const std::string& value) {
  try {
    take(value);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", name, error.what()));
  }
}

}  // namespace

struct CommandLine::Parser {
  CLI::App app;
  std::string section = "Options";
  std::string example;
};

CommandLine::CommandLine(const std::string& name, const std::string& summary,
                         const std::string& example)
    : parser_(std::make_unique<Parser>()) {
  parser_->app.name(name)->description(summary);
  parser_->app.get_help_ptr()->group(parser_->section);
  parser_->example = example;
}

CommandLine::~CommandLine() = default;

void CommandLine::section(const std::string& title) { parser_->section = title; }

void CommandLine::flag(const std::string& name, bool& target, const std::string& help) {
  parser_->app.add_flag(name, target, help)->group(parser_->section)->disable_flag_override();
}

void CommandLine::flag(const std::string& name, std::string& target, const std::string& help) {
  parser_->app.add_flag(name, target, help)->group(parser_->section);
}

void CommandLine::option(const std::string& name, const std::string& placeholder,
                         const std::string& help, const Take& take) {
  const Take take_named = [name, take](const std::string& value) { take_as(name, take, value); };
  parser_->app.add_option_function<std::string>(name, take_named, help)
      ->type_name(placeholder)
      ->group(parser_->section);
}

void CommandLine::repeated(const std::string& name, const std::string& placeholder,
                           const std::string& help, const Take& take) {
  const auto take_each = [name, take](const CLI::results_t& values) {
    for (const std::string& value : values) take_as(name, take, value);
    return true;
  };
  parser_->app.add_option(name, take_each, help)
      ->type_name(placeholder)
      ->group(parser_->section)
      ->take_all();
}

void CommandLine::text(const std::string& name, const std::string& placeholder, std::string& target,
                       const std::string& help) {
  option(name, placeholder, help, [&target](const std::string& value) {
    if (value.empty()) throw UsageError("the value is empty");
    target = value;
  });
}

void CommandLine::choice(const std::string& name, const std::vector<std::string>& choices,
                         std::string& target, const std::string& help) {
  option(name, join(choices, "|"), help, [&target, choices](const std::string& value) {
    if (std::ranges::find(choices, value) == choices.end()) {
      throw UsageError(fmt::format("'{}' is not one of {}", value, join(choices, ", ")));
    }
    target = value;
  });
}

void CommandLine::operands(const std::string& placeholder, std::vector<std::string>& target,
                           const std::string& help) {
  // CLI11 would read an operand in square brackets as a list, so its leftovers are used instead.
  parser_->app.allow_extras();
  parser_->example = fmt::format("{}\n\n{}: {}", parser_->example, placeholder, help);
  parser_->app.final_callback([this, &target] {
    bool literal = false;
    for (const std::string& argument : parser_->app.remaining()) {
      if (!literal && argument == "--") {
        literal = true;
      } else if (!literal && argument.size() > 1 && argument.starts_with('-')) {
        throw UsageError(fmt::format("{} is not a flag of this command; try --help", argument));
      } else {
        target.push_back(argument);
      }
    }
  });
}

bool CommandLine::parse(const std::vector<std::string>& arguments) {
  std::vector<std::string> reversed(arguments.rbegin(), arguments.rend());
  try {
    parser_->app.parse(reversed);
    return true;
  } catch (const CLI::CallForHelp&) {
    fmt::print("{}\nExample:\n  {}\n", parser_->app.help(),
               fmt::join(split(parser_->example, '\n'), "\n  "));
    return false;
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; try --help", trim(error.what())));
  }
}

std::vector<std::string> CommandLine::given(const std::string& title) const {
  std::vector<std::string> arguments;
  for (const CLI::Option* option : std::as_const(parser_->app).get_options()) {
    if (option->get_group() != title) continue;
    for (const std::string& value : option->results()) {
      const bool is_flag = option->get_expected_min() == 0;
      arguments.push_back(is_flag ? option->get_name() : option->get_name() + "=" + value);
    }
  }
  return arguments;
}

int integer_argument(const std::string& text, int least, int most) {
  const auto number = parse_number<int>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw UsageError(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

double number_argument(const std::string& text, double least, double most) {
  const auto number = parse_number<double>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw UsageError(fmt::format("'{}' is not a number from {} to {}", text, least, most));
}

std::uint64_t bytes_argument(const std::string& text, std::uint64_t least, std::uint64_t most) {
  const auto bytes = parse_bytes(text);
  if (bytes && *bytes >= least && *bytes <= most) return *bytes;
  throw UsageError(fmt::format("'{}' is not a size from {} to {}", text, format_bytes(least),
                               format_bytes(most)));
}

}  // namespace nodegauge
