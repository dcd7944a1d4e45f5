#include "daemon/cli/daemon_files.hpp"

#include <unistd.h>

#include <cerrno>

#include "daemon/control/control.hpp"
#include "daemon/control/trace_access.hpp"
#include "daemon/service/state_directory.hpp"

namespace ep::cli {
namespace {

Result<daemon::Holdings> ask_for_holdings(const Locations& locations,
                                          const std::shared_ptr<FileDescriptor>& ring_file) {
  const std::string state = locations.state_directory();
  if (access(daemon::control_socket_path(state).c_str(), F_OK) == 0 || errno != ENOENT) {
    Result<FileDescriptor> file = make_unnamed_file(state);
    if (!file) return fail("{}; run this as the daemon's user", file.error().message);
    *ring_file = std::move(*file);
    const auto reply =
        daemon::ask_daemon(state, {.verb = daemon::ControlRequest::Verb::holdings, .output = ring_file});
    if (reply)
      return reply->errors.empty() ? daemon::parse_holdings(reply->output) : Error{reply->errors.front()};
    if (reply.error().code != ECONNREFUSED) return reply.error();
  }
  const config::Loaded loaded = locations.load();
  if (!loaded.config)
    return fail("no daemon is running, and its policies cannot be read: {}", loaded.errors.front().text());
  return daemon::holdings_on_disk(*loaded.config);
}

}  // namespace

Result<DaemonFiles> list_daemon_files(const Locations& locations) {
  const auto ring_file = std::make_shared<FileDescriptor>();
  Result<daemon::Holdings> holdings = ask_for_holdings(locations, ring_file);
  if (!holdings) return holdings.error();
  if (holdings->empty())
    return fail("the policies have no sink of type file or ring, so no traces are kept here");
  std::vector<std::string> directories;
  for (const daemon::SinkHolding& holding : *holdings) {
    if (access(holding.directory.c_str(), F_OK) == 0 || errno != ENOENT)
      directories.push_back(holding.directory);
  }
  Result<analysis::TraceList> list = analysis::list_traces(directories);
  if (!list) return list.error();
  // A sink's directory may hold other programs' files too.
  std::erase_if(list->traces,
                [](const analysis::ListedTrace& listed) { return listed.bounds.is_everything(); });
  for (const daemon::SinkHolding& holding : *holdings) {
    if (!holding.ring.problem.empty())
      list->errors.push_back(fail("sink {}: {}", holding.sink, holding.ring.problem));
    for (const auto& [path, offset, size] : holding.ring.traces)
      list->traces.push_back({{holding.directory + "/" + path, size, ring_file, {{offset, size}}}});
  }
  if (list->traces.empty() && list->others.empty() && list->errors.empty()) {
    return Error{
        fmt::format("nothing has been recorded in {}; give a PATH, or the daemon's -c or --state-directory",
                    holdings->front().directory),
        ENODATA};
  }
  return DaemonFiles{std::move(*holdings), std::move(*list)};
}

}  // namespace ep::cli
