// No systemd runs these tests, so they stand in for it: its socket, and the unit's limits.
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.hpp"
#include "tests/ship/shipping.hpp"

namespace ep::test {
namespace {

class NotifySocket {
 public:
  // A name that begins with @ is abstract.
  explicit NotifySocket(const std::string& name) : socket_(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
    sockaddr_un address{.sun_family = AF_UNIX};
    name.copy(address.sun_path, sizeof address.sun_path);
    if (name.starts_with('@')) address.sun_path[0] = '\0';
    const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());
    REQUIRE(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), size) == 0);
  }

  // Empty if nothing comes in time.
  std::string next(Nanos timeout = patience) const {
    std::string message(4096, '\0');
    ssize_t size = 0;
    const auto arrived = [&] {
      return (size = recv(socket_.get(), message.data(), message.size(), MSG_DONTWAIT)) > 0;
    };
    return wait_until(arrived, timeout) ? message.substr(0, static_cast<size_t>(size)) : "";
  }

 private:
  FileDescriptor socket_;
};

void add_system_calls(const std::string& name, std::set<std::string>& calls) {
  if (!calls.insert(name).second || !name.starts_with('@')) return;
  for (const std::string& line : lines_of(run_ok({"systemd-analyze", "syscall-filter", name})))
    add_system_calls(std::string(trim(line)), calls);
}

std::set<std::string> system_calls_of_unit() {
  std::set<std::string> calls;
  for (const Arguments& filter : unit_settings("SystemCallFilter")) {
    for (const std::string& name : filter) {
      if (filter.front().starts_with('~')) {
        calls.erase(name.substr(name.starts_with('~') ? 1 : 0));
      } else {
        add_system_calls(name, calls);
      }
    }
  }
  return calls;
}

// As setpriv takes them.
std::string capabilities_of_unit() {
  std::string list = "-all";
  const auto settings = unit_settings("CapabilityBoundingSet");
  for (const std::string& name : settings.at(0)) list += ",+" + lowercase(name.substr(4));
  return list;
}

}  // namespace

TEST_CASE("systemd-analyze finds nothing wrong with the unit", "[systemd]") {
  if (!require_namespaces() || !require_tool("systemd-analyze")) return;
  const Namespaces machine;
  run_ok(machine.enter({"mount", "--bind", build_folder(), "/usr/local/bin"}));
  const Outcome verified =
      run(machine.enter({"systemd-analyze", "verify", "--man=no", "--recursive-errors=no",
                         source_path("systemd/eventpiped.service")}));
  CHECK(verified.status == 0);
  CHECK(said(verified).empty());
}

TEST_CASE("the service manager hears of readiness, of each reload, good or bad, and of the stop",
          "[systemd]") {
  const TempDir folder;
  const std::string name = GENERATE("", "@") + folder / "notify";
  const NotifySocket manager(name);
  Daemon daemon(policy_file(numbers_policy("one")),
                {.environment = {{"NOTIFY_SOCKET", name}}, .start = false});
  daemon.spawn();
  CHECK_CONTAINS(manager.next(), "READY=1\nSTATUS=1 policy");

  const Timestamp before = monotonic_now();
  for (const Arguments& command : unit_settings("ExecReload"))
    CHECK(daemon.command({command.at(1)}).status == 0);
  const std::string reloading = manager.next();
  const std::string_view prefix = "RELOADING=1\nMONOTONIC_USEC=";
  REQUIRE(reloading.starts_with(prefix));
  const Timestamp stamp = std::stoll(reloading.substr(prefix.size())) * microsecond;
  CHECK((before <= stamp && stamp <= monotonic_now()));
  CHECK_CONTAINS(manager.next(), "READY=1");

  daemon.write_policy("policies: [");
  CHECK_CONTAINS(manager.next(), "RELOADING=1");
  const std::string refused = manager.next();
  CHECK_CONTAINS(refused, "READY=1");
  CHECK_CONTAINS(refused, "has errors");
  CHECK(daemon.command({unit_settings("ExecReload").at(0).at(1)}).status == 2);

  CHECK(daemon.stop() == 0);
  CHECK(manager.next() == "STOPPING=1\n");
}

TEST_CASE("a daemon that cannot start never says that it is ready, and is not restarted", "[systemd]") {
  const TempDir folder;
  const NotifySocket manager(folder / "notify");
  Daemon daemon("policies: [", {.environment = {{"NOTIFY_SOCKET", folder / "notify"}}, .start = false});
  daemon.spawn();
  CHECK(std::to_string(daemon.process().wait()) == unit_settings("RestartPreventExitStatus").at(0).at(0));
  CHECK(!contains(manager.next(0), "READY"));
}

TEST_CASE("the watchdog is fed, unless it is another process's", "[systemd]") {
  const bool ours = GENERATE(true, false);
  const TempDir folder;
  const NotifySocket manager(folder / "notify");
  Environment environment{{"NOTIFY_SOCKET", folder / "notify"}, {"WATCHDOG_USEC", "100000"}};
  if (!ours) environment["WATCHDOG_PID"] = "1";
  const Daemon daemon(policy_file(""), {.environment = environment});
  std::string heard;
  for (int i = 0; i < 4; ++i) heard += manager.next(ours ? patience : 100 * millisecond);
  CHECK(occurrences(heard, "READY=1") == 1);
  CHECK(occurrences(heard, "WATCHDOG=1") == (ours ? 3 : 0));
}

TEST_CASE("within the unit's limits the default policy traces another user's app in a private /tmp",
          "[systemd]") {
  if (!require_runtime() || !require_namespaces() || !require_tool("strace") ||
      !require_tool("systemd-analyze"))
    return;
  const Namespaces machine;
  const TempDir folder;
  const std::string tmp = folder.shared_folder("tmp");
  // The packaged policy, with this test's folders for the machine's.
  const std::string policy = run_ok({"sed", "s|/tmp|'${TMPDIR}'|; s|/var/lib/eventpiped|${FOLDER}|",
                                     source_path("packaging/etc/eventpiped/default.yaml")});
  // The leak checker cannot work under strace.
  Daemon daemon(policy, {.tmpdir = tmp,
                         .environment = {{"LSAN_OPTIONS", "detect_leaks=0"}},
                         .launcher = machine.enter({"strace", "-f", "-c", "-U", "name", "-o",
                                                    folder / "calls", "setpriv", "--no-new-privs",
                                                    "--bounding-set", capabilities_of_unit()})});
  copy_for_other_users(tool_path("runtimes/10/dotnet"), folder / "net/dotnet");
  for (const std::string part : {"/host", "/shared/Microsoft.NETCore.App"})
    copy_for_other_users(tool_path("runtimes/10") + part, folder / "net" + part);
  copy_for_other_users(parent_directory(target_command_line().back()), folder / "app");
  Subprocess app(
      machine.enter({"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs none "$TMPDIR" && exec "$@")", "sh",
                     "setpriv", "--reuid=4001", "--regid=4001", "--clear-groups", folder / "net/dotnet",
                     folder / "app/Target.dll"}),
      {.environment = {{"TMPDIR", tmp}}});
  for (const char* name : {"runtime", "stacks", "cpu"}) daemon.wait_for(name);
  CHECK(list_directory(machine.outside(tmp))->empty());
  app.write("gc\n");
  REQUIRE(wait_until([&] { return contains(app.output(), "\nok"); }));
  CHECK(daemon.command({"reload"}).status == 0);
  finish(daemon);
  CHECK(!judge_policy(daemon, "runtime").collections.empty());

  const std::set<std::string> allowed = system_calls_of_unit();
  const std::string used = read_text(folder / "calls");
  CHECK_CONTAINS(used, "perf_event_open");
  for (const std::string& line : lines_of(used)) {
    const std::string call(trim(line));
    CAPTURE(call);
    if (call != "syscall" && call != "total" && !call.starts_with('-')) CHECK(allowed.contains(call));
  }
}

}  // namespace ep::test
