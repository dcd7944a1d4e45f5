// The manifests and the chart, as a real API server judges them.
#include "tests/ship/cluster.hpp"
#include "tests/ship/shipping.hpp"

namespace ep::test {
namespace {

// Returns the output of a command that must succeed without a warning.
std::string accepted(const Outcome& outcome) {
  INFO(said(outcome));
  REQUIRE(outcome.status == 0);
  CHECK(outcome.errors.empty());
  return outcome.output;
}

std::string stored(const Cluster& cluster, const std::string& level, const std::string& object,
                   const std::string& pointer) {
  return json_at(accepted(cluster.kubectl({"get", "-n", level, object, "-o", "json"})), pointer);
}

// Pod Security refuses pods and not workloads, so this does what the workload's controller would.
Outcome create_pod(const Cluster& cluster, const std::string& level, const std::string& spec) {
  const TempDir folder;
  write_text(
      folder / "pod.json",
      R"({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pod-"}, "spec": )" + spec + "}");
  return cluster.kubectl({"create", "-n", level, "-f", folder / "pod.json"});
}

void check_sidecar_is_restricted(const Cluster& cluster) {
  const std::string examples = source_path("examples/kubernetes/");
  accepted(cluster.kubectl({"apply", "-n", "restricted", "-f", examples + "sidecar.yaml"}));
  const std::string pod = stored(cluster, "restricted", "deployment/my-app", "/spec/template/spec");
  accepted(create_pod(cluster, "restricted", pod));

  // The keys are sorted, so the last capabilities are the sidecar's.
  std::string with_capability = pod;
  with_capability.insert(pod.rfind(R"("drop")"), R"("add":["SYS_PTRACE"],)");
  const Outcome refused = create_pod(cluster, "restricted", with_capability);
  CHECK(refused.status == 1);
  CHECK_CONTAINS(refused.errors, R"(violates PodSecurity "restricted:latest")");
  CHECK_CONTAINS(refused.errors, R"(container "eventpiped" must not include "SYS_PTRACE")");

  accepted(cluster.kubectl({"patch", "-n", "restricted", "configmap", "eventpiped", "--patch-file",
                            examples + "evidence-patch.yaml"}));
  const YAML::Node files = YAML::Load(stored(cluster, "restricted", "configmap/eventpiped", "/data"));
  CHECK(files["policy.yaml"].Scalar() == Manifest("sidecar.yaml").policy);
  CHECK_CONTAINS(files["evidence.yaml"].Scalar(), "type: s3");
}

void check_chart_equals_manifest(const Cluster& cluster, const std::string& chart) {
  const std::string manifest = source_path("examples/kubernetes/daemonset.yaml");
  const auto objects = [&] {
    return std::pair(stored(cluster, "privileged", "daemonset/eventpiped", "/spec"),
                     stored(cluster, "privileged", "configmap/eventpiped-node", "/data"));
  };
  accepted(cluster.kubectl({"apply", "-n", "privileged", "-f", manifest}));
  const auto [spec, policies] = objects();
  accepted(cluster.kubectl({"delete", "-n", "privileged", "-f", manifest}));

  accepted(cluster.helm({"lint", "--strict", chart}));
  accepted(cluster.helm({"install", "-n", "privileged", "eventpiped", chart}));
  const auto [chart_spec, chart_policies] = objects();
  CHECK(chart_spec == spec);
  CHECK(chart_policies == policies);

  const std::string pod = json_at(chart_spec, "/template/spec");
  CHECK(json_at(pod, "/tolerations") == R"([{"operator":"Exists"}])");
  accepted(create_pod(cluster, "privileged", pod));
  CHECK_CONTAINS(create_pod(cluster, "restricted", pod).errors, "hostPID=true");
}

void check_chart_takes_values(const Cluster& cluster, const std::string& chart) {
  const TempDir folder;
  write_text(folder / "values.yaml", R"(
image: {repository: registry.example/eventpiped, tag: "2"}
tolerations: [{key: batch, operator: Exists, effect: NoSchedule}]
podLabels: {team: shop, app: other}
env: [{name: BUCKET, value: traces}]
policyFiles: {more.yaml: "x-note: {{ 0660 }}\n"}
)");
  const Arguments upgrade{"upgrade", "-n", "privileged", "eventpiped", chart, "-f", folder / "values.yaml"};
  accepted(cluster.helm(upgrade));
  const std::string pod = stored(cluster, "privileged", "daemonset/eventpiped", "/spec/template");
  CHECK(json_at(pod, "/metadata/labels") == R"({"app":"eventpiped","team":"shop"})");
  CHECK(json_at(pod, "/spec/tolerations") ==
        R"([{"effect":"NoSchedule","key":"batch","operator":"Exists"}])");
  CHECK(json_at(pod, "/spec/containers/0/image") == R"("registry.example/eventpiped:2")");
  CHECK(json_at(pod, "/spec/containers/0/env/1/name") == R"("BUCKET")");
  CHECK(stored(cluster, "privileged", "configmap/eventpiped-node", "/data/more.yaml") ==
        R"("x-note: {{ 0660 }}\n")");

  write_text(folder / "values.yaml", "tolerations: [{operator: Sometimes}]");
  CHECK_CONTAINS(cluster.helm(upgrade).errors, R"(Unsupported value: "Sometimes")");
  write_text(folder / "values.yaml", "policyFiles: {more.txt: ''}");
  CHECK_CONTAINS(cluster.helm(upgrade).errors, "must end in .yaml");
}

}  // namespace

TEST_CASE("an API server admits the sidecar as restricted, and the chart as the DaemonSet's manifest",
          "[kubernetes]") {
  if (!require_kubernetes()) return;
  const Cluster cluster;
  for (const char* level : {"restricted", "privileged"}) cluster.add_namespace(level);
  const std::string chart = source_path("packaging/helm/eventpiped");
  check_sidecar_is_restricted(cluster);
  check_chart_equals_manifest(cluster, chart);
  check_chart_takes_values(cluster, chart);
}

}  // namespace ep::test
