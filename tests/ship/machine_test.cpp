// The package under a real systemd, which runs as PID 1 of a container.
#include "tests/ship/shipping.hpp"

namespace ep::test {
namespace {

class BootedMachine {
 public:
  BootedMachine() : boot_({source_path("tests/ship/boot-machine"), folder_.path()}) {
    const bool has_booted = wait_until([&] {
      init_ = first_child(first_child(boot_.pid()));
      return !boot_.running() || (init_ != 0 && shell("systemctl is-active basic.target").status == 0);
    });
    INFO(boot_.output() << boot_.errors());
    REQUIRE((has_booted && boot_.running()));
  }
  BootedMachine(const BootedMachine&) = delete;
  BootedMachine& operator=(const BootedMachine&) = delete;
  // The script removes the machine's cgroups once PID 1 has ended.
  ~BootedMachine() {
    if (boot_.running()) kill(init_, SIGKILL);
    std::ignore = wait_until([&] { return !boot_.running(); });
  }

  // Where the test finds a file of the machine's /srv.
  std::string outside(const std::string& path) const { return folder_.path() + path; }

  Outcome shell(const std::string& script) const {
    // While the machine boots, the process may still have the host's root, where no script must run.
    const auto id = read_file(fmt::format("/proc/{}/root/etc/machine-id", init_), 64);
    const auto own_id = read_file(folder_ / "root/etc/machine-id", 64);
    if (!id || !own_id || *id != *own_id) return {.status = 1};
    return run({"nsenter", "--all", "--target", std::to_string(init_), "env", "-i", "PATH=/usr/sbin:/usr/bin",
                "sh", "-ec", script});
  }

  std::string shell_ok(const std::string& script) const {
    const Outcome outcome = shell(script);
    if (outcome.status != 0) FAIL(script << "\n" << said(outcome) << shell("journalctl -n 40").output);
    return outcome.output;
  }

  void wait_for(const std::string& script) const {
    const auto holds = [&] {
      sleep_for(200 * millisecond);
      return shell(script).status == 0;
    };
    if (!wait_until(holds)) shell_ok(script);
  }

  std::string service(const std::string& property) const {
    return lines_of(shell_ok("systemctl show --value eventpiped -p " + property)).at(0);
  }

 private:
  static pid_t first_child(pid_t parent) {
    const auto children = read_file(fmt::format("/proc/{0}/task/{0}/children", parent), 4096);
    return children && !children->empty() ? std::stoi(*children) : 0;
  }

  TempDir folder_;
  Subprocess boot_;
  pid_t init_ = 0;
};

// It runs Target as another user in a private /tmp. A line that is added to /srv/commands is a command.
void start_app_service(const BootedMachine& machine) {
  for (const std::string part : {"/dotnet", "/host", "/shared/Microsoft.NETCore.App"})
    copy_for_other_users(tool_path("runtimes/10") + part, machine.outside("/srv/net" + part));
  copy_for_other_users(parent_directory(target_command_line().back()), machine.outside("/srv/app"));
  write_text(machine.outside("/srv/app.service"), R"([Service]
DynamicUser=yes
Environment=DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
ExecStart=sh -c 'tail -f /srv/commands | /srv/net/dotnet /srv/app/Target.dll'
)");
  machine.shell_ok(
      "install -m 644 /dev/null /srv/commands; systemctl link /srv/app.service; systemctl start app");
}

}  // namespace

TEST_CASE("under systemd the package diagnoses a service, reloads, restarts, upgrades and goes",
          "[machine]") {
  if (!require_runtime() || !require_namespaces() || !require_tool("systemd-nspawn") ||
      !require_tool("dpkg-shlibdeps"))
    return;
  const TempDir folder;
  const BootedMachine machine;
  copy_for_other_users(make_package(build_folder(), folder), machine.outside("/srv/eventpiped.deb"));
  // The libraries are in the borrowed /usr, unknown to dpkg. A container image's /usr may forbid services to
  // restart.
  const std::string install = "dpkg --force-depends --install /srv/eventpiped.deb";
  machine.shell_ok("rm -f /usr/sbin/policy-rc.d /usr/local/bin/eventpiped; " + install);
  CHECK(machine.service("ActiveState") == "inactive");

  start_app_service(machine);
  machine.shell_ok("systemctl enable --now eventpiped");
  CHECK_CONTAINS(machine.service("StatusText"), "policies");
  const std::string first_pid = machine.service("MainPID");
  const std::string status = machine.shell_ok(fmt::format("cat /proc/{}/status", first_pid));
  CHECK_CONTAINS(status, "CapBnd:\t0000004000084003\n");
  CHECK_CONTAINS(machine.shell(fmt::format("touch /proc/{}/root/etc/file", first_pid)).errors, "Read-only");

  machine.wait_for("eventpiped status | grep 'stacks.*streaming'");
  machine.shell_ok("echo deadlock >>/srv/commands");
  machine.wait_for("eventpiped stacks | grep GoNorth");

  machine.shell_ok("systemctl reload eventpiped; echo 'policies: [' >/etc/eventpiped/bad.yaml");
  CHECK(machine.shell("systemctl reload eventpiped").status != 0);
  machine.shell_ok("rm /etc/eventpiped/bad.yaml; systemctl reload eventpiped");
  CHECK(machine.service("MainPID") == first_pid);

  // The standby goes first. With cgroup v1, a container's systemd would wait for it until the stop's timeout.
  machine.shell_ok(fmt::format("kill -KILL $(cat /proc/{0}/task/{0}/children) {0}", first_pid));
  machine.wait_for("systemctl show eventpiped -p NRestarts | grep =1; systemctl is-active eventpiped");
  const std::string second_pid = machine.service("MainPID");
  machine.shell_ok(install + "; systemctl is-active eventpiped");
  CHECK(machine.service("MainPID") != second_pid);

  // A finding needs a child process, which the unit's limits must allow.
  machine.wait_for("eventpiped status | grep 'runtime.*streaming'");
  machine.shell_ok("systemctl is-active app; systemctl kill --signal=KILL app");
  machine.wait_for("journalctl -u eventpiped | grep 'finding abnormal_exit on Target'");

  machine.shell_ok("systemctl stop eventpiped");
  CHECK(machine.service("Result") == "success");
  CHECK(machine.shell_ok("find /var/lib/eventpiped -name '*.partial'").empty());
  CHECK_CONTAINS(machine.shell_ok("eventpiped report /var/lib/eventpiped/traces"), "Target");

  machine.shell_ok("systemctl start eventpiped; dpkg --purge eventpiped; test ! -e /var/lib/eventpiped");
  CHECK(machine.service("ActiveState") == "inactive");
}

}  // namespace ep::test
