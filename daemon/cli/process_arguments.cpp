#include "daemon/cli/process_arguments.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/log.hpp"
#include "daemon/cli/output_file.hpp"
#include "daemon/control/capture_reply.hpp"
#include "daemon/sources/eventpipe/standby.hpp"
#include "ipc/procfs.hpp"

namespace ep::cli {

std::vector<Option> ProcessArguments::options(const std::vector<Option>& more) {
  daemon::ProcessChoice& choice = request.process;
  std::vector<Option> all{
      {"-p,--process-id", "The process. Default: the only one", &choice.pid, "PID"},
      {"-n,--name", "The same, by its name in `ps`; a glob", &choice.name, "NAME"},
      {"--instance", "The same, by the start of its instance", &choice.instance, "PREFIX"}};
  all.insert(all.end(), more.begin(), more.end());
  for (const Option& option : locations.options()) all.push_back(option);
  return all;
}

Status ProcessArguments::check_choice() const {
  const daemon::ProcessChoice& choice = request.process;
  if ((choice.pid.empty() ? 0 : 1) + (choice.name.empty() ? 0 : 1) + (choice.instance.empty() ? 0 : 1) > 1)
    return fail("give at most one of -p PID, -n NAME and --instance PREFIX");
  const auto pid = static_cast<int>(ipc::procfs::leading_number(choice.pid));
  if (!choice.pid.empty() && (pid <= 0 || std::to_string(pid) != choice.pid))
    return fail("-p: '{}' is not a process id", choice.pid);
  return {};
}

daemon::ControlReply ProcessArguments::ask(
    const std::function<daemon::ControlReply(config::Discovery)>& alone) const {
  const Result<daemon::ControlReply> answer = daemon::ask_daemon(locations.state_directory(), request);
  if (answer) return *answer;
  if (answer.error().code != ECONNREFUSED) return {exit_failure, "", {answer.error().message}};

  // A bad policy file is reported, but does not keep anyone from seeing an app in trouble.
  config::Loaded loaded = locations.load();
  for (const config::Problem& error : loaded.errors) report_error({"warning: " + error.text()});
  if (!loaded.config) loaded = config::parse({config::builtin_default()});
  log::set_level(log::Level::error);  // the recording's warnings are part of the reply
  daemon::standby::start();
  log::write_in_background();
  daemon::ControlReply reply = alone(loaded.config->discovery);
  log::flush();
  return reply;
}

daemon::ControlReply ProcessArguments::capture(int output) const {
  ProcessArguments with_output = *this;
  with_output.request.output = std::make_shared<FileDescriptor>(fcntl(output, F_DUPFD_CLOEXEC, 0));
  return with_output.ask([&](config::Discovery discovery) {
    Result<daemon::Capture> wanted = daemon::capture_of(with_output.request);
    if (!wanted) return daemon::capture_reply(wanted.error());
    daemon::CaptureResult result;
    io::run(daemon::take_capture_alone(std::move(discovery), std::move(*wanted), result));
    OutputFile::remove_on_signals();
    return daemon::capture_reply(result);
  });
}

int print_reply(const daemon::ControlReply& reply) {
  fmt::print("{}", reply.output);
  for (const std::string& error : reply.errors) report_error({error});
  return reply.exit_status;
}

}  // namespace ep::cli
