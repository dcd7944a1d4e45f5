#include <CLI/CLI.hpp>

#include "base/text.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/completion.hpp"

namespace ep::cli {
namespace {

CLI::Option* declare(CLI::App& app, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.value))
    return app.add_flag(option.names, **flag, option.help);
  if (const auto* choice = std::get_if<std::optional<bool>*>(&option.value)) {
    const auto choose = [value = *choice](int64_t count) { *value = count > 0; };
    return app.add_flag_function(option.names, choose, option.help)->take_last();
  }
  if (const auto* text = std::get_if<std::string*>(&option.value)) {
    return app.add_option(option.names, **text, option.help)->type_name(option.placeholder);
  }
  auto* list = std::get<std::vector<std::string>*>(option.value);
  CLI::Option* declared = app.add_option(option.names, *list, option.help)->type_name(option.placeholder);
  // A named list takes one value each time, so that it does not swallow positional arguments.
  return option.names.starts_with('-') ? declared->allow_extra_args(false) : declared;
}

std::string examples_text(const std::vector<std::string>& examples) {
  return "Examples:\n  " + join(examples, "\n  ");
}

int run_program(int argc, char** argv) {
  CLI::App app("Always-on tracing for .NET processes.", "eventpiped");
  app.set_version_flag("--version", "eventpiped " EVENTPIPED_VERSION);
  app.require_subcommand(0, 1);

  const std::vector<Command> commands = all_commands();
  if (argc > 1 && std::string_view(argv[1]) == "--complete") {
    for (const std::string& word : completions(commands, {argv + 2, argv + argc})) fmt::print("{}\n", word);
    return exit_success;
  }
  std::vector<std::string> first_examples;
  for (const Command& command : commands) {
    CLI::App* subcommand = app.add_subcommand(command.name, command.summary);
    subcommand->footer(examples_text(command.examples));
    first_examples.push_back(command.examples.front());
    for (const Option& option : command.options) {
      CLI::Option* declared = declare(*subcommand, option)->required(option.required);
      if (!option.choices.empty()) declared->check(CLI::IsMember(option.choices));
    }
  }
  app.footer(examples_text(first_examples));

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    return report_error(fail("{} (see --help)", error.what()), exit_usage);
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run();
  }
  fmt::print(stderr, "{}", app.help());
  return exit_usage;
}

}  // namespace
}  // namespace ep::cli

int main(int argc, char** argv) {
  try {
    return ep::cli::run_program(argc, argv);
  } catch (const std::exception& exception) {
    return ep::cli::report_error({exception.what()});
  }
}
