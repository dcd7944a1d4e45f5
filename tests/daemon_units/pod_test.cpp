#include "daemon/process/pod.hpp"

#include "base/file.hpp"
#include "tests/catch.hpp"
#include "tests/support/system.hpp"

namespace ep::daemon {

TEST_CASE("a pod is found from each form of cgroup") {
  using Names = std::map<std::string, std::string>;
  const test::TempDir logs;
  const std::string id = std::string(60, 'a') + "0123";
  const std::string other(64, 'b');
  const std::string uid = "6f1c2a9e-0d4b-4c57-9a31-52e8b7c0d914";
  const std::string slice = "kubepods-burstable-pod6f1c2a9e_0d4b_4c57_9a31_52e8b7c0d914.slice";
  REQUIRE(make_directories(logs / ("pods/shop_api-1_" + uid + "/web-app")));
  REQUIRE(make_directories(logs / "containers"));
  test::write_text(logs / ("containers/db-0_data_db-" + other + ".log"), "");
  const Names whole{{"namespace", "shop"}, {"pod", "api-1"}, {"container", "web-app"}};
  const std::string plain = "0::/kubepods/burstable/pod" + uid + "/" + id + "\n";

  CHECK(find_pod(plain, logs.path()).labels == whole);
  REQUIRE(make_directories(logs / ("pods/shop_api-1_" + uid + "/proxy")));
  CHECK(find_pod(plain, logs.path()).labels == Names{{"namespace", "shop"}, {"pod", "api-1"}});
  CHECK(find_pod(plain, logs.path()).link_is_due);

  const size_t digits = GENERATE(64U, 20U);
  test::write_text(logs / ("containers/api-1_shop_web-app-" + id.substr(0, digits) + ".log"), "");
  const std::vector<std::string> memberships{
      plain,
      "5:cpu,cpuacct:/kubepods/pod" + uid + "/crio-" + id + "\n0::/\n",
      "0::/kubepods.slice/kubepods-burstable.slice/" + slice + "/crio-" + id + ".scope/container\n",
      "0::/system.slice/containerd.service/" + slice + ":cri-containerd:" + id,
      "0::/../cri-containerd-" + id + ".scope",
      "0::/docker/" + other + "/kubepods/pod" + uid + "/" + id};
  for (const std::string& membership : memberships) {
    INFO(membership);
    CHECK(find_pod(membership, logs.path()).labels == whole);
    CHECK_FALSE(find_pod(membership, logs.path()).link_is_due);
  }
  for (const std::string& membership : {std::string("0::/\n"), "0::/docker/" + std::string(64, 'c')})
    CHECK(find_pod(membership, logs.path()).labels.empty());
  CHECK(find_pod(plain, logs / "missing").labels.empty());
}

}  // namespace ep::daemon
