// The walk of docs/deployment.md, with the manifests' policies and nothing of ours but the image.
#include "base/text.hpp"
#include "tests/ship/sidecar.hpp"
#include "tests/support/seaweedfs.hpp"

namespace ep::test {

TEST_CASE("an app's deadlock fires the sidecar's trigger, and the bucket's objects name the culprit",
          "[walk]") {
  if (!require_sidecar() || !require_seaweedfs()) return;
  const SeaweedFs store;
  store.make_bucket("traces");
  Environment secret = SeaweedFs::credentials();
  secret.insert({{"BUCKET", "traces"}, {"AWS_ENDPOINT_URL", store.endpoint()}});

  const Manifest manifest("sidecar.yaml");
  const YAML::Node patch = YAML::LoadFile(source_path("examples/kubernetes/evidence-patch.yaml"));
  Sidecar sidecar(manifest, secret);
  sidecar.set_policies(
      {{"policy.yaml", replaced_once(manifest.policy, ":9464", fmt::format("127.0.0.1:{}", free_port()))},
       {"evidence.yaml", patch["data"]["evidence.yaml"].Scalar()}});
  sidecar.start();
  const auto log = [&] { return sidecar.process().errors(); };
  const Outcome checked = sidecar.execute({"/usr/bin/eventpiped", "check"});
  REQUIRE(checked.errors.empty());

  Target app(sidecar.app_container());
  REQUIRE(wait_until([&] { return find_files(sidecar.volume("traces")).size() >= 4; }));
  CHECK(store.list("traces").empty());
  app.command("deadlock");

  const auto has_objects_of = [&](const std::string& policy) {
    return contains(join(store.list("traces"), " "), "/" + policy + "-");
  };
  const bool has_arrived = wait_until([&] {
    sleep_for(250 * millisecond);
    return has_objects_of("evidence-threads") && has_objects_of("evidence-events");
  });
  INFO(log());
  REQUIRE(has_arrived);
  CHECK_CONTAINS(log(), "finding deadlock on Target");
  for (const std::string& key : store.list("traces")) CHECK(key.starts_with("shop-0/"));

  store.download("traces", sidecar.volume("diag") + "/downloaded");
  run_ok({"chmod", "-R", "a+rX", sidecar.volume("diag") + "/downloaded"});
  const Outcome report =
      sidecar.execute({"/usr/bin/eventpiped", "report", "/diag/downloaded", "--format", "json"});
  INFO(report.errors);
  REQUIRE(report.status == 0);
  const std::string finding = json_at(report.output, "/processes/0/findings/0");
  CHECK(json_at(finding, "/kind") == "\"deadlock\"");
  CHECK_CONTAINS(json_at(finding, "/culprit"), "Target.Hangs.Go");
  for (const char* method : {"GoNorth", "GoSouth"}) CHECK_CONTAINS(json_at(finding, "/text"), method);

  kill(sidecar.process().innermost_pid(), SIGTERM);
  CHECK(sidecar.process().wait() == 0);
  CHECK(!sidecar.ran_out_of_memory());
  CHECK(app.exit() == 0);
}

}  // namespace ep::test
