#include <sys/stat.h>

#include "config/names.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/output_file.hpp"
#include "daemon/cli/process_arguments.hpp"
#include "daemon/cli/trace_arguments.hpp"

namespace ep::cli {
namespace {

struct CoreArguments : ProcessArguments {
  std::string output;
};

// A file that the shell has opened for `-o - >FILE` is usually readable by everyone.
void keep_private(int output) {
  struct stat info{};
  if (fstat(output, &info) != 0 || !S_ISREG(info.st_mode) || (info.st_mode & 077) == 0) return;
  if (fchmod(output, 0600) != 0) report_error({"warning: other users may be able to read the core"});
}

int take_core(const CoreArguments& arguments) {
  if (const Status usable = arguments.check_choice(); !usable)
    return report_error(usable.error(), exit_usage);
  if (arguments.output.empty()) return report_error(fail("-o needs a file's name, or -"), exit_usage);
  OutputFile output;
  if (const Status opened = output.open(arguments.output, OutputFile::Content::binary, {}); !opened)
    return report_trace_error(opened.error());
  keep_private(output.descriptor());
  if (const int status = print_reply(arguments.capture(output.descriptor())); status != exit_success)
    return status;
  const Status finished = output.finish();
  return finished ? exit_success : report_error(finished.error());
}

}  // namespace

Command core_command() {
  const auto arguments = std::make_shared<CoreArguments>();
  arguments->request = {.verb = daemon::ControlRequest::Verb::core, .argument = "heap"};
  return {"core",
          "Write a dump of a process for a debugger. It holds the app's secrets",
          {"eventpiped core -n Shop.Api -o shop.core",
           "eventpiped core -p 1234 --type mini -o - | gzip >mini.core.gz"},
          arguments->options(
              {{"--type",
                "What it holds. Default: heap",
                &arguments->request.argument,
                "TYPE",
                {config::core_type_words.begin(), config::core_type_words.end()}},
               {.names = "-o,--output",
                .help = "Write to this file, or with - to standard output",
                .value = &arguments->output,
                .placeholder = "FILE",
                .required = true},
               {"--force", "Try even if its estimated size does not fit", &arguments->request.force}}),
          [arguments] { return take_core(*arguments); }};
}

}  // namespace ep::cli
