#include "tests/ship/sidecar.hpp"

#include "base/text.hpp"

namespace ep::test {
namespace {

bool has_sanitizer() {
  return !contains(read_text(build_folder() + "/CMakeCache.txt"), "\nEVENTPIPED_SANITIZE:STRING=\n");
}

Environment image_environment() {
  Environment environment;
  for (const std::string& instruction : lines_of(read_text(source_path("Dockerfile")))) {
    if (!instruction.starts_with("ENV ")) continue;
    for (const auto variable : split(std::string_view(instruction).substr(4), ' ')) {
      const size_t sign = variable.find('=');
      environment.emplace(variable.substr(0, sign), variable.substr(sign + 1));
    }
  }
  return environment;
}

}  // namespace

bool require_sidecar() {
  return require_runtime() && require_namespaces() && require_tool("capsh") &&
         (has_sanitizer() || MemoryCgroup("1G").is_made() ||
          skip("this test needs a cgroup with a memory limit"));
}

Sidecar::Sidecar(const Manifest& manifest, Environment secret)
    : container_(manifest.pod["initContainers"][0]), environment_(std::move(secret)) {
  run_ok({source_path("packaging/make-image-root"), eventpiped_path(), root_});
  environment_.merge(image_environment());
  environment_["POD_NAME"] = "shop-0";
  mounts_ = "mount --bind . . && cd \"$PWD\" && mount -t proc proc proc";
  for (const auto& mount : container_["volumeMounts"]) {
    mounts_ += fmt::format(" && mount --mkdir --bind {} .{}", folder_.shared_folder(mount["name"].Scalar()),
                           mount["mountPath"].Scalar());
  }
  if (has_sanitizer()) return;
  cgroup_.emplace(replaced_once(container_["resources"]["limits"]["memory"].Scalar(), "Mi", "M"));
}

void Sidecar::set_policies(const std::map<std::string, std::string>& files) {
  const std::string version = fmt::format("..{}", ++policy_versions_);
  const std::string folder = folder_.shared_folder("policies/" + version);
  for (const auto& [name, text] : files) write_text(fmt::format("{}/{}", folder, name), text);
  const std::string script = R"(
    old=$(readlink ..data || true); chmod 644 "$1"/*
    ln -s "$1" ..data_tmp; mv -T ..data_tmp ..data
    for file in ..data/*; do [ -L "${file#*/}" ] || ln -s "$file" .; done
    [ -z "$old" ] || rm -r "$old")";
  run_ok({"sh", "-ec", script, "sh", version}, {.directory = volume("policies")});
}

AppOptions Sidecar::app_container() const {
  return {.environment = {{"DOTNET_DiagnosticPorts", volume("diag") + "/eventpiped.sock,nosuspend"}},
          .launcher = {"unshare", "--mount-proc", "--pid", "--fork", "--kill-child"}};
}

void Sidecar::start() {
  const std::string script = mounts_ + " && mount -o remount,bind,ro . && exec \"$@\"";
  const Arguments entry{"unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c", script, "sh"};
  auto command = container_["args"].as<Arguments>();
  command.insert(command.begin(), "/usr/bin/eventpiped");
  process_ = std::make_unique<Subprocess>(as_container(entry, command), SpawnOptions{.directory = root_});
  REQUIRE(wait_until([&] { return !process_->running() || contains(process_->errors(), "running"); }));
}

Outcome Sidecar::execute(const Arguments& command) const {
  return run(as_container(
      {"nsenter", "--mount", "--pid", "--target", std::to_string(process_->innermost_pid())}, command));
}

bool Sidecar::passes(const std::string& probe) const {
  return execute(container_[probe]["exec"]["command"].as<Arguments>()).status == 0;
}

Arguments Sidecar::as_container(const Arguments& entry, const Arguments& command) const {
  const std::string user = container_["securityContext"]["runAsUser"].Scalar();
  Arguments line = cgroup_ ? cgroup_->launcher() : Arguments{};
  line.insert(line.end(), entry.begin(), entry.end());
  line.insert(line.end(), {"env", "-i"});
  for (const auto& [name, value] : environment_) line.push_back(fmt::format("{}={}", name, value));
  line.insert(line.end(),
              {find_program("capsh"), "--drop=all", "--no-new-privs", "--groups=" + user, "--gid=" + user,
               "--chroot=" + root_, "--uid=" + user, "--shell=" + command.at(0), "--"});
  line.insert(line.end(), command.begin() + 1, command.end());
  return line;
}

}  // namespace ep::test
