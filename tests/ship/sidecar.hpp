#pragma once

#include "tests/ship/shipping.hpp"
#include "tests/support/memory_cgroup.hpp"

namespace ep::test {

[[nodiscard]] bool require_sidecar();

// The image's files, run as the manifest asks but with no container engine: PID 1, not root, without
// capabilities, on a read-only root, with its volumes. Its memory limit holds unless a sanitizer is built in,
// which needs far more.
class Sidecar {
 public:
  // `secret` is what the manifest's `envFrom` would give.
  explicit Sidecar(const Manifest& manifest, Environment secret = {});

  std::string volume(std::string_view name) const { return folder_ / name; }
  // Updates the files by name, as the kubelet updates a ConfigMap's volume.
  void set_policies(const std::map<std::string, std::string>& files);
  // For an app in namespaces of its own, which connects to this sidecar.
  AppOptions app_container() const;

  // Waits until the daemon runs or has ended.
  void start();
  Subprocess& process() { return *process_; }
  // As `kubectl exec`.
  Outcome execute(const Arguments& command) const;
  bool passes(const std::string& probe) const;
  bool ran_out_of_memory() const { return cgroup_ && cgroup_->has_killed(); }

 private:
  Arguments as_container(const Arguments& entry, const Arguments& command) const;

  TempDir folder_;
  std::string root_ = folder_ / "root";
  YAML::Node container_;
  Environment environment_;
  std::string mounts_;
  int policy_versions_ = 0;
  std::optional<MemoryCgroup> cgroup_;
  std::unique_ptr<Subprocess> process_;
};

}  // namespace ep::test
