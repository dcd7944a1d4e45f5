// Reading cgroups, descriptors and crash reports.
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "daemon/process/cgroup.hpp"
#include "daemon/process/crash_report_finder.hpp"
#include "daemon/process/descriptors.hpp"
#include "tests/catch.hpp"
#include "tests/support/system.hpp"

namespace ep::daemon {
namespace {

void write_cgroup(const std::string& folder, const std::map<std::string, std::string>& files) {
  std::filesystem::create_directories(folder);
  for (const auto& [name, text] : files) test::write_text(fmt::format("{}/{}", folder, name), text + "\n");
}

std::string report_of_pid(uint32_t pid) {
  return fmt::format(R"json({{"payload": {{"threads": [
    {{"crashed": "false", "native_thread_id": "{:#x}", "stack_frames": [{{"method_name": "Shop.Main()"}}]}},
    {{"crashed": "true", "managed_exception_type": "Oops", "native_thread_id": "0x999", "stack_frames": [
      {{"unmanaged_name": "abort", "native_module": "libc.so.6"}}, {{"is_managed": "true", "native_address": "0x7f00"}},
      {{"repeated": "0x10", "repeated_frames": [{{"method_name": "Shop.Pay()"}}]}}]}},
    {{"crashed": "false", "stack_frames": [{{"method_name": "Shop.Other()"}}]}}]}},
    "parameters": {{"ExceptionType": "0x30000000"}}}})json",
                     pid);
}

Result<CrashReportFinder::Found> find_report(const std::string& name,
                                             const std::vector<std::string>& folders = {},
                                             uint32_t uid = geteuid()) {
  CrashReportFinder finder({.pid = 1,
                            .environment = {{"DOTNET_DbgMiniDumpName", name},
                                            {"DOTNET_EnableCrashReportOnly", "1"},
                                            {"HOSTNAME", "shop-0"}}},
                           getpid(), uid);
  std::ignore = finder.prepare(folders);
  return finder.find(folders);
}

bool is_absent_report(const Result<CrashReportFinder::Found>& found) {
  return !found && found.error().code == ENOENT;
}

}  // namespace

TEST_CASE("the CPU quota is that of the tightest ancestor, in both versions of cgroups") {
  const test::TempDir mount;
  write_cgroup(mount / "pod",
               {{"cpu.max", "50000 100000"}, {"cpu.stat", "nr_throttled 7\nthrottled_usec 3000"}});
  write_cgroup(mount / "pod/app", {{"cpu.max", "20000 10000"}, {"cpu.stat", "nr_throttled 1"}});
  write_cgroup(mount / "free", {{"cpu.max", "max 100000"}});
  write_cgroup(mount / "cpu,cpuacct", {{"cpu.cfs_quota_us", "-1"}, {"cpu.cfs_period_us", "100000"}});
  write_cgroup(mount / "cpu,cpuacct/app", {{"cpu.cfs_quota_us", "50000"},
                                           {"cpu.cfs_period_us", "100000"},
                                           {"cpu.stat", "nr_throttled 7\nthrottled_time 3000000"}});
  for (const char* membership : {"0::/pod/app\n", "3:cpuset:/\n2:cpu,cpuacct:/app\n0::/free\n"}) {
    const auto cpu = Cgroup(membership, mount.path(), mount / "none").cpu();
    REQUIRE(cpu);
    CHECK(cpu->quota == 50 * millisecond);
    CHECK(cpu->period == 100 * millisecond);
    CHECK(cpu->throttled_periods == 7);
    CHECK(cpu->throttled_time == 3 * millisecond);
  }
  CHECK(!Cgroup("0::/free\n", mount.path(), mount / "none").cpu());
  write_cgroup(mount / "free", {{"cgroup.procs", ""}});
  CHECK(Cgroup("0::/free\n", mount.path(), mount / "none").is_visible());
  CHECK(!Cgroup("0::/../sibling\n", mount / "free", mount / "none").is_visible());
  CHECK(!Cgroup("2:cpu,cpuacct:/\n", mount.path(), mount / "none").cpu());
}

TEST_CASE("OOM kills are counted in both versions, also after the way through the process has gone") {
  const test::TempDir mount;
  write_cgroup(mount / "memory/app", {{"memory.oom_control", "oom_kill_disable 1\nunder_oom 0\noom_kill 2"}});
  write_cgroup(mount / "apps", {{"memory.events", "oom 5\noom_kill 3\noom_group_kill 0"}});
  CHECK(Cgroup("4:memory:/app\n", mount.path(), mount / "none").oom_kills().value_or(0) == 2);
  CHECK(!Cgroup("4:memory:/\n", mount.path(), mount / "none").oom_kills());
  const Cgroup sibling("0::/../sibling\n", mount.path(), mount / "apps");
  std::filesystem::rename(mount / "apps", mount / "elsewhere");
  CHECK(sibling.oom_kills().value_or(0) == 3);
}

TEST_CASE("descriptors are counted, and the newest are told by their kind") {
  const test::TempDir folder;
  const std::string kind = GENERATE("sockets", "files");
  DescriptorCounter counter(getpid());
  const uint32_t before = counter.count();
  CHECK(counter.newest().empty());
  std::vector<FileDescriptor> kept;
  for (int count = 0; count < 100; ++count) {
    const std::string path = folder.shared_folder(std::to_string(count)) + "/part";
    kept.emplace_back(kind == "sockets" ? socket(AF_UNIX, SOCK_STREAM, 0) : creat(path.c_str(), 0600));
  }
  CHECK(test::wait_until([&] { return counter.count() == before + 100; }));
  CHECK(counter.newest() == (kind == "sockets" ? kind : "files in " + folder.path()));
}

TEST_CASE("a crash report is found by the app's template, in its own folder or a configured one") {
  const test::TempDir folder;
  test::write_text(folder / "shop-0-1-1700.crashreport.json", report_of_pid(1));
  const auto found = find_report(folder / "%h-%p-%t");
  REQUIRE(found);
  CHECK(found->thread.exception_type == "Oops");
  CHECK(found->thread.signal == SIGABRT);
  CHECK(found->thread.frames == std::vector<std::string>{"libc.so.6!abort", "0x7f00", "Shop.Pay()"});
  CHECK(find_report(folder / "missing/%h-%p-%t", {folder.path()}));
  const auto unseen = find_report(folder / "missing/%h-%p-%t");
  REQUIRE(!unseen);
  CHECK(test::contains(unseen.error().message, "is missing or cannot be seen"));
}

TEST_CASE("a crash report is not taken from another process, an earlier crash or a link") {
  const test::TempDir folder;
  test::write_text(folder / "shop-1.crashreport.json", report_of_pid(1));
  CHECK(is_absent_report(find_report(folder / "%h")));
  CHECK(is_absent_report(find_report(folder / "shop-1", {}, geteuid() + 1)));

  std::filesystem::create_symlink(folder / "shop-1.crashreport.json", folder / "link.crashreport.json");
  CHECK(is_absent_report(find_report(folder / "link")));

  test::write_text(folder / "other.crashreport.json", report_of_pid(2));
  CHECK(!find_report(folder / "other"));

  CHECK(find_report(folder / "shop-1"));
  std::filesystem::last_write_time(folder / "shop-1.crashreport.json",
                                   std::filesystem::file_time_type::clock::now() - std::chrono::minutes(1));
  CHECK(is_absent_report(find_report(folder / "shop-1")));
}

TEST_CASE("a cut crash report gives what it has, and a bad or huge one gives its reason") {
  const test::TempDir folder;
  const auto find_in_text = [&](const std::string& text) {
    test::write_text(folder / "app.crashreport.json", text);
    return find_report(folder / "app");
  };
  const std::string whole = report_of_pid(1);
  const auto cut = find_in_text(whole.substr(0, whole.find("Shop.Pay")));
  REQUIRE(cut);
  CHECK(cut->thread.exception_type == "Oops");
  for (const std::string& bad : {std::string(), std::string("\xff\x01"), std::string(100'000, '[')}) {
    const auto found = find_in_text(bad);
    REQUIRE(!found);
    CHECK(test::contains(found.error().message, "is damaged"));
  }
  std::filesystem::resize_file(folder / "app.crashreport.json", max_crash_report_bytes + 1);
  const auto huge = find_report(folder / "app");
  REQUIRE(!huge);
  CHECK(test::contains(huge.error().message, "larger than the limit of 16MiB"));
}

}  // namespace ep::daemon
