// A subcommand, described without the command-line library, which only main.cpp includes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.hpp"

namespace ep::cli {

constexpr int exit_success = 0;
constexpr int exit_failure = 1;
constexpr int exit_usage = 2;  // also a bad policy file

struct Option {
  std::string names;  // "-o,--output", "--stacks,!--no-stacks", or a bare name for a positional argument
  std::string help;
  std::variant<bool*, std::optional<bool>*, std::string*, std::vector<std::string>*> value;
  std::string placeholder;  // FILE, PID
  std::vector<std::string> choices;
  bool required = false;
};

struct Command {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::vector<Option> options;
  std::function<int()> run;  // owns what the options point to; returns the exit status
};

// Prints "eventpiped: <message>" on standard error and returns `status`.
int report_error(const Error& error, int status = exit_failure);

}  // namespace ep::cli
