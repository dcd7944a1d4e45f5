// The manifests, and the image's files run as a container engine would run them.
#include <yaml-cpp/yaml.h>

#include "base/text.hpp"
#include "tests/ship/shipping.hpp"

namespace ep::test {
namespace {

struct Manifest {
  explicit Manifest(const std::string& name) {
    const auto documents = YAML::LoadAllFromFile(source_path("examples/kubernetes/" + name));
    policy = documents.at(0)["data"]["policy.yaml"].as<std::string>();
    pod = documents.at(1)["spec"]["template"]["spec"];
  }

  std::string policy;
  YAML::Node pod;
};

// Updates a folder as the kubelet updates a ConfigMap's volume.
void swap_config_map(const std::string& folder, const std::string& policy) {
  const std::string script = R"(
    old=$(readlink ..data || true); new=$(mktemp -d ..XXXXXX); chmod 755 "$new"
    printf %s "$1" >"$new/policy.yaml"; chmod 644 "$new/policy.yaml"
    ln -s "$new" ..data_tmp; mv -T ..data_tmp ..data
    [ -L policy.yaml ] || ln -s ..data/policy.yaml .
    [ -z "$old" ] || rm -r "$old")";
  run_ok({"sh", "-ec", script, "sh", policy}, {.directory = folder});
}

// The sidecar of examples/kubernetes: PID 1, not root, on a read-only root, with the manifest's volumes.
class Sidecar {
 public:
  explicit Sidecar(const Manifest& manifest) : container_(manifest.pod["initContainers"][0]) {
    run_ok({source_path("packaging/make-image-root"), eventpiped_path(), root_});
    mounts_ = "mount --bind . . && cd \"$PWD\" && mount -t proc proc proc";
    for (const auto& mount : container_["volumeMounts"]) {
      mounts_ += fmt::format(" && mount --mkdir --bind {} .{}",
                             folder_.shared_folder(mount["name"].as<std::string>()),
                             mount["mountPath"].as<std::string>());
    }
  }

  std::string volume(std::string_view name) const { return folder_ / name; }
  Subprocess& process() { return *process_; }

  void start() {
    Arguments line{"unshare",
                   "--mount",
                   "--pid",
                   "--fork",
                   "--kill-child",
                   "sh",
                   "-c",
                   mounts_ + " && mount -o remount,bind,ro . && exec \"$@\"",
                   "sh"};
    Arguments command{"/usr/bin/eventpiped"};
    for (const auto& argument : container_["args"]) command.push_back(argument.as<std::string>());
    for (const std::string& word : as_container(command)) line.push_back(word);
    process_ = std::make_unique<Subprocess>(line, SpawnOptions{.directory = root_});
  }

  // As `kubectl exec`.
  Outcome execute(const Arguments& command) const {
    Arguments line{"nsenter", "--mount", "--pid", "--target", std::to_string(process_->innermost_pid())};
    for (const std::string& word : as_container(command)) line.push_back(word);
    return run(line);
  }

  bool passes(const std::string& probe) const {
    return execute(container_[probe]["exec"]["command"].as<Arguments>()).status == 0;
  }

 private:
  Arguments as_container(const Arguments& command) const {
    const std::string user = container_["securityContext"]["runAsUser"].as<std::string>();
    Arguments line{"env", "-i", "POD_NAME=shop-0"};
    for (const std::string& instruction : lines_of(read_text(source_path("Dockerfile")))) {
      if (!instruction.starts_with("ENV ")) continue;
      for (const auto variable : split(std::string_view(instruction).substr(4), ' '))
        line.emplace_back(variable);
    }
    line.insert(line.end(), {find_program("chroot"), fmt::format("--userspec={0}:{0}", user), root_});
    line.insert(line.end(), command.begin(), command.end());
    return line;
  }

  TempDir folder_;
  std::string root_ = folder_ / "root";
  YAML::Node container_;
  std::string mounts_;
  std::unique_ptr<Subprocess> process_;
};

std::string replaced_once(std::string text, std::string_view old_part, std::string_view new_part) {
  return text.replace(text.find(old_part), old_part.size(), new_part);
}

}  // namespace

TEST_CASE("every shipped policy passes check without a warning", "[container]") {
  const TempDir folder;
  for (const std::string& policy : {Manifest("sidecar.yaml").policy, Manifest("daemonset.yaml").policy,
                                    read_text(source_path("examples/compose/policies/policy.yaml")),
                                    read_text(source_path("packaging/etc/eventpiped/default.yaml"))}) {
    write_text(folder / "policy.yaml", policy);
    const Outcome checked = eventpiped({"check", "-c", folder.path()});
    INFO(policy << checked.errors);
    CHECK(checked.status == 0);
    CHECK(checked.errors.empty());
  }
}

TEST_CASE("no sidecar in the examples holds its app back", "[container]") {
  const Manifest manifest("sidecar.yaml");
  CHECK(!manifest.pod["initContainers"][0]["readinessProbe"].IsDefined());
  CHECK(!manifest.pod["initContainers"][0]["startupProbe"].IsDefined());
  const YAML::Node services = YAML::LoadFile(source_path("examples/compose/compose.yaml"))["services"];
  CHECK(!services["app"]["depends_on"].IsDefined());
  for (const YAML::Node& sidecar :
       {manifest.pod["initContainers"][0]["args"], services["eventpiped"]["command"]})
    CHECK_CONTAINS(YAML::Dump(sidecar), "--keep-going");
  for (const YAML::Node& app : {manifest.pod["containers"][0]["env"], services["app"]["environment"]}) {
    CHECK_CONTAINS(YAML::Dump(app), "/diag/eventpiped.sock,nosuspend");
    CHECK_CONTAINS(YAML::Dump(app), "DOTNET_EventPipeEnableStackwalk");
  }
}

TEST_CASE("the image runs as the sidecar, from a bad policy through two swaps to SIGTERM", "[container]") {
  if (!require_runtime() || !require_namespaces()) return;
  const Manifest manifest("sidecar.yaml");
  Sidecar sidecar(manifest);
  swap_config_map(sidecar.volume("policies"), "policies: [");
  sidecar.start();
  REQUIRE(wait_until(
      [&] { return !sidecar.process().running() || contains(sidecar.process().errors(), "running"); }));
  INFO(sidecar.process().errors());
  REQUIRE(sidecar.passes("livenessProbe"));
  const pid_t pid = sidecar.process().innermost_pid();
  CHECK_CONTAINS(read_text(fmt::format("/proc/{}/status", pid)), fmt::format("NSpid:\t{}\t1\n", pid));
  CHECK(process_figure(pid, "Uid") == 1654);
  CHECK_THROWS_WITH(write_text(fmt::format("/proc/{}/root/tmp/file", pid), ""),
                    fmt::format("/proc/{}/root/tmp/file: Read-only file system", pid));

  Target app(
      {.environment = {{"DOTNET_DiagnosticPorts", sidecar.volume("diag") + "/eventpiped.sock,nosuspend"}},
       .launcher = {"unshare", "--mount-proc", "--pid", "--fork", "--kill-child"}});
  const uint16_t port = free_port();
  const std::string policy = replaced_once(manifest.policy, ":9464", fmt::format("127.0.0.1:{}", port));
  swap_config_map(sidecar.volume("policies"), policy);
  REQUIRE(wait_until([&] {
    return occurrences(sidecar.execute({"/usr/bin/eventpiped", "status", "--json"}).output,
                       "\"streaming\"") >= 4;
  }));
  CHECK(wait_until([&] { return contains(http_get(port, "/metrics").body, "dotnet_"); }));
  CHECK_CONTAINS(http_get(port, "/metrics").body, "pod=\"shop-0\"");

  swap_config_map(
      sidecar.volume("policies"),
      replaced_once(policy, "policies:\n", "policies:\n" + numbers_policy("one", "stacks: true")));
  app.wait_enabled();
  app.command("emit count=100");
  CHECK(sidecar.passes("livenessProbe"));
  kill(pid, SIGTERM);
  CHECK(sidecar.process().wait() == 0);
  CHECK(app.exit() == 0);

  CHECK(find_files(sidecar.volume("traces"), ".partial").empty());
  const Verdict verdict = combined(judge_all(find_files(sidecar.volume("traces"), ".nettrace")));
  CHECK(verdict.pid == 1);
  CHECK(numbers_in(verdict) == "0-99");
  CHECK(verdict.methods.contains("Target.Numbers.Early"));
}

}  // namespace ep::test
