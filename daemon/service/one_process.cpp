#include "daemon/service/one_process.hpp"

#include <csignal>

#include "base/text.hpp"
#include "ipc/procfs.hpp"

namespace ep::daemon {
namespace {

bool fits_choice(const ProcessRow& row, const ProcessChoice& choice) {
  const bool has_pid = choice.pid == std::to_string(row.pid) || choice.pid == std::to_string(row.host_pid);
  return (choice.pid.empty() || has_pid) && (choice.name.empty() || glob_match(choice.name, row.name)) &&
         row.instance.starts_with(lowercase(choice.instance));
}

}  // namespace

Result<Candidates> find_candidates(const Service& service, const ProcessChoice& choice) {
  Candidates candidates;
  std::optional<Error> unreachable;
  for (const ProcessRow& row : list_processes(*service.processes).processes) {
    if (!fits_choice(row, choice)) continue;
    if (row.problem.empty()) candidates.processes.push_back(row);
    if (!row.problem.empty()) unreachable = fail("cannot reach pid {}: {}", row.pid, row.problem);
  }
  if (!candidates.processes.empty()) return candidates;
  if (unreachable) return *unreachable;
  const std::string wanted = !choice.pid.empty()        ? "the pid " + choice.pid
                             : !choice.name.empty()     ? "the name '" + choice.name + "'"
                             : !choice.instance.empty() ? "the instance '" + choice.instance + "'"
                                                        : "";
  if (wanted.empty()) return candidates;
  return fail("no .NET process with {} has been found; `eventpiped ps` lists those that can be seen", wanted);
}

io::Task<Result<Service*>> start_own_service(config::Discovery discovery, ProcessChoice choice) {
  static auto& service = *new Service("", nullptr, false);
  // A signal stops the sessions, because one that is only closed stays in the app.
  io::on_signals({SIGINT, SIGTERM, SIGHUP},
                 [](int) { io::spawn(service.recorder.stop_all(monotonic_now() + 4 * second)); });
  const int pid = static_cast<int>(ipc::procfs::leading_number(choice.pid));
  const Result<std::string> socket = pid != 0 ? ipc::find_socket_of(pid) : Error{};
  config::Config config;
  if (!socket) config.discovery = std::move(discovery);
  config.discovery.listen.reset();
  if (const Status applied = service.apply(config, false, Listener::OnFailure::refuse); !applied)
    co_return applied.error();
  if (socket) service.processes->add_socket(*socket);
  co_await service.processes->settle(monotonic_now() + 6 * second);
  co_return &service;
}

}  // namespace ep::daemon
