#include <filesystem>

#include "daemon/sources/cost.hpp"
#include "tests/catch.hpp"
#include "tests/support/system.hpp"

namespace ep::daemon {
namespace {

Usage with_spare(uint64_t spare, uint64_t limit = 1000) {
  return {limit - spare, limit};
}

void make_cgroup(const std::string& folder, const std::map<std::string, std::string>& files) {
  std::filesystem::create_directories(folder);
  for (const auto& [name, text] : files) test::write_text(fmt::format("{}/{}", folder, name), text + "\n");
}

std::string runtime_config_with(const std::string& properties) {
  return R"({"runtimeOptions": {"configProperties": {)" + properties + "}}}";
}

}  // namespace

TEST_CASE("each limit holds a source back, and is named") {
  const auto refusal = [](const Limits& limits, const std::optional<Usage>& heap = {}) {
    const Status room = check_room(limits, heap, first_session_cost, Moment::opening);
    return room || room.error().code != ENOSPC ? "" : room.error().message;
  };
  CHECK(check_room({}, {}, first_session_cost, Moment::opening));
  CHECK(test::contains(refusal({.user_threads = with_spare(3)}), "1000 threads (ulimit -u)"));
  CHECK(test::contains(refusal({.cgroup_threads = with_spare(3)}), "pids.max"));
  CHECK(test::contains(refusal({.descriptors = with_spare(3)}), "1000 open files"));
  CHECK(test::contains(refusal({.cgroup_memory = with_spare(mebibyte, 64 * mebibyte)}), "64MiB of memory"));
  CHECK(test::contains(refusal({.address_space = with_spare(mebibyte, 64 * mebibyte)}), "ulimit -v"));
  const Usage full_heap = with_spare(mebibyte, 64 * mebibyte);
  CHECK(refusal({}, full_heap).empty());
  CHECK(test::contains(check_room({}, full_heap, managed_provider_cost, Moment::opening).error().message,
                       "managed heap"));
  CHECK(test::contains(refusal({.cgroup_threads = Usage{1200, 1000}}), "pids.max"));
}

TEST_CASE("a source needs more room to open than to go on, and what is promised counts") {
  const auto fits = [](uint64_t spare, Moment moment, const Cost& promised = {}) {
    return static_cast<bool>(
        check_room({.cgroup_threads = with_spare(spare)}, {}, session_cost, moment, promised));
  };
  CHECK(fits(13, Moment::opening));
  CHECK(!fits(12, Moment::opening));
  CHECK(!fits(13, Moment::opening, session_cost));
  CHECK(fits(6, Moment::running));
  CHECK(!fits(5, Moment::running));
}

TEST_CASE("a full heap sheds only the sources that allocate on it") {
  const Usage heap = with_spare(mebibyte, 200 * mebibyte);
  CHECK(check_room({}, heap, session_cost, Moment::opening));
  CHECK(check_room({}, heap, session_cost, Moment::running));
  CHECK(!check_room({}, heap, managed_provider_cost, Moment::running));
  // The reserve grows with the heap.
  CHECK(check_room({}, with_spare(50 * mebibyte, 200 * mebibyte), managed_provider_cost, Moment::running));
  CHECK(!check_room({}, with_spare(50 * mebibyte, 8000 * mebibyte), managed_provider_cost, Moment::running));
}

TEST_CASE("limits are read more often the nearer the nearest is") {
  CHECK(look_interval({}, {}) == 5 * second);
  CHECK(look_interval({.descriptors = with_spare(900)}, {}) == 5 * second);
  CHECK(look_interval({.descriptors = with_spare(200)}, {}) == second);
  CHECK(look_interval({.cgroup_threads = with_spare(10), .descriptors = with_spare(900)}, {}) ==
        250 * millisecond);
  CHECK(look_interval({}, Usage{70 * mebibyte, 64 * mebibyte}) == 250 * millisecond);
}

TEST_CASE("a cgroup of version 2 has the limits of its tightest ancestor, without the page cache") {
  const test::TempDir mount;
  make_cgroup(mount / "pod", {{"pids.max", "100"}, {"pids.current", "95"}, {"memory.max", "max"}});
  make_cgroup(mount / "pod/app:1", {{"pids.max", "50"},
                                    {"pids.current", "10"},
                                    {"memory.max", "1000"},
                                    {"memory.current", "900"},
                                    {"memory.stat", "anon 500\ninactive_file 300\nactive_file 100"}});
  const Cgroup cgroup("0::/pod/app:1\n", mount.path(), mount / "none");
  CHECK((cgroup.threads() == Usage{95, 100}));
  CHECK((cgroup.memory() == Usage{500, 1000}));
  CHECK(!Cgroup("0::/pod\n", mount.path(), mount / "none").memory());
  CHECK(!Cgroup("", mount.path(), mount / "pod").threads());
}

TEST_CASE("a cgroup of version 1 has a folder for each controller, also beside version 2") {
  const test::TempDir mount;
  make_cgroup(mount / "pids/app", {{"pids.max", "50"}, {"pids.current", "10"}});
  make_cgroup(mount / "cpu,memory", {{"memory.limit_in_bytes", "9223372036854771712"}});
  make_cgroup(mount / "cpu,memory/app",
              {{"memory.limit_in_bytes", "1000"},
               {"memory.usage_in_bytes", "900"},
               {"memory.stat", "inactive_file 1\ntotal_inactive_file 300\ntotal_active_file 100"}});
  for (const char* membership :
       {"5:pids:/app\n4:cpu,memory:/app\n0::/other\n", "0::/other\n4:cpu,memory:/app\n5:pids:/app\n"}) {
    const Cgroup cgroup(membership, mount.path(), mount / "none");
    CHECK((cgroup.threads() == Usage{10, 50}));
    CHECK((cgroup.memory() == Usage{500, 1000}));
  }
  CHECK(!Cgroup("4:cpu,memory:/\n", mount.path(), mount / "none").memory());
}

TEST_CASE("a cgroup outside our namespace is read through the app's own mount") {
  const test::TempDir mounts;
  make_cgroup(mounts / "own", {{"pids.max", "5"}, {"pids.current", "4"}});
  make_cgroup(mounts / "apps", {{"pids.max", "50"}, {"pids.current", "10"}});
  for (const char* membership : {"0::/../sibling\n", "0::/not/here\n"})
    CHECK((Cgroup(membership, mounts / "own", mounts / "apps").threads() == Usage{10, 50}));
}

TEST_CASE("the GC's limit comes from a variable, then the app's file, then the container") {
  const std::string file = runtime_config_with(R"("System.GC.HeapHardLimit": 5000)");
  CHECK(configured_heap_limit({{"DOTNET_GCHeapHardLimit", "C800000"}}, file, 1000) == 200 * mebibyte);
  CHECK(configured_heap_limit({{"COMPlus_GCHeapHardLimit", "0x100"}}, file, 1000) == 256);
  CHECK(configured_heap_limit({}, file, 1000) == 5000);
  CHECK(configured_heap_limit({}, runtime_config_with(R"("System.GC.HeapHardLimit": "0x100")"), 0) == 256);
  CHECK(configured_heap_limit({}, runtime_config_with(R"("System.GC.HeapHardLimit": "100")"), 0) == 100);
  CHECK(configured_heap_limit({{"DOTNET_GCHeapHardLimitPercent", "1E"}}, "", 1000) == 300);
  CHECK(configured_heap_limit({}, runtime_config_with(R"("System.GC.HeapHardLimitPercent": 30)"), 1000) ==
        300);
  CHECK(configured_heap_limit({}, "", 0) == 0);
  for (const std::string& useless :
       {std::string("{"), std::string("[]"), std::string(R"({"runtimeOptions": 1})"),
        runtime_config_with(R"("System.GC.HeapHardLimit": -1)")})
    CHECK(configured_heap_limit({}, useless, 1000) == 750);
}

}  // namespace ep::daemon
