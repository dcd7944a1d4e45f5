#include "tests/ship/cluster.hpp"

#include "tests/daemon/helpers.hpp"

namespace ep::test {
namespace {

std::string kubernetes_program(const std::string& name) {
  return tool_path("kubernetes/" + name);
}

std::string kubeconfig(uint16_t port) {
  return fmt::format(R"(
apiVersion: v1
kind: Config
clusters:
  - name: test
    cluster: {{server: "https://127.0.0.1:{}", certificate-authority: apiserver.crt}}
users: [{{name: test, user: {{token: test-token}}}}]
contexts: [{{name: test, context: {{cluster: test, user: test}}}}]
current-context: test
)",
                     port);
}

}  // namespace

bool require_kubernetes() {
  return require_tool("openssl") && require_tool(kubernetes_program("kube-apiserver"));
}

Cluster::Cluster() {
  const SpawnOptions in_folder{.directory = folder_.path()};
  const std::string etcd_url = fmt::format("http://127.0.0.1:{}", free_port());
  etcd_ = std::make_unique<Subprocess>(
      Arguments{kubernetes_program("etcd"), "--data-dir=etcd", "--listen-client-urls=" + etcd_url,
                "--advertise-client-urls=" + etcd_url, "--listen-peer-urls=http://127.0.0.1:0"},
      in_folder);

  const uint16_t port = free_port();
  run_ok({"openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", "accounts.key"},
         in_folder);
  write_text(folder_ / "tokens.csv", "test-token,test,1,system:masters\n");
  write_text(folder_ / "kubeconfig", kubeconfig(port));
  // No controller runs, so there is no default service account for that admission plugin to find.
  server_ = std::make_unique<Subprocess>(
      Arguments{kubernetes_program("kube-apiserver"), "--etcd-servers=" + etcd_url,
                "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none", fmt::format("--secure-port={}", port), "--cert-dir=.",
                "--token-auth-file=tokens.csv", "--service-account-issuer=https://127.0.0.1",
                "--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key",
                "--service-cluster-ip-range=10.0.0.0/24", "--disable-admission-plugins=ServiceAccount"},
      in_folder);
  const bool is_ready = wait_until([&] {
    sleep_for(250 * millisecond);
    return !server_->running() || (connect_tcp(port) && kubectl({"get", "--raw=/readyz"}).status == 0);
  });
  INFO(etcd_->errors() << server_->errors());
  REQUIRE((is_ready && server_->running()));
}

void Cluster::add_namespace(const std::string& level) const {
  REQUIRE(kubectl({"create", "namespace", level}).status == 0);
  REQUIRE(kubectl({"label", "namespace", level, "pod-security.kubernetes.io/enforce=" + level}).status == 0);
}

Outcome Cluster::kubectl(Arguments arguments) const {
  return run_client("kubectl", std::move(arguments));
}

Outcome Cluster::helm(Arguments arguments) const {
  return run_client("helm", std::move(arguments));
}

// The empty environment keeps the clients from any cluster that the user has set up.
Outcome Cluster::run_client(const std::string& name, Arguments arguments) const {
  arguments.insert(arguments.begin(), {"env", "-i", "HOME=" + folder_.path(),
                                       "KUBECONFIG=" + folder_ / "kubeconfig", kubernetes_program(name)});
  return run(arguments);
}

}  // namespace ep::test
