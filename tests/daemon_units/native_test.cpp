#include <unistd.h>

#include <future>

#include "daemon/process/proc_reader.hpp"
#include "daemon/process/thread_table.hpp"
#include "daemon/sources/names/demangle.hpp"
#include "daemon/sources/sampling/sampling_group.hpp"
#include "tests/catch.hpp"
#include "tests/support/system.hpp"

namespace ep::daemon {
namespace {

io::Task<> drop_an_inbox_without_leaving() {
  auto inbox = std::make_shared<SamplingGroup::Inbox>();
  inbox->pid = getpid();
  const config::Cpu settings;
  auto joined = co_await SamplingGroup::join(settings, inbox);
  if (!joined) {
    test::skip(joined.error().message);
    co_return;
  }
  const std::weak_ptr<SamplingGroup> group = std::exchange(*joined, nullptr);
  inbox.reset();
  const Timestamp end = monotonic_now() + test::patience;
  while (!group.expired() && monotonic_now() < end) co_await io::sleep_for(10 * millisecond);
  CHECK(group.expired());
}

io::Task<> read_threads_of_a_stuck_process() {
  const int pid = getpid();
  const auto thread = static_cast<uint64_t>(pid);
  std::promise<void> unblock;
  std::function<void()> block = [until = unblock.get_future().share()] { until.wait(); };
  const Status blocked = co_await run_proc_job(pid, std::move(block), millisecond);
  CHECK(!blocked);

  // These could only have come from a read on this thread.
  ThreadTable table;
  CHECK(table.name(pid, thread).empty());
  const auto none = co_await table.all_cpu_times(pid);
  CHECK(none.empty());
  co_await table.wait_for_names(never);

  unblock.set_value();
  const Timestamp end = monotonic_now() + test::patience;
  while (table.name(pid, thread).empty() && monotonic_now() < end) co_await io::sleep_for(10 * millisecond);
  CHECK(table.name(pid, thread) + "\n" == test::read_text("/proc/self/comm"));
  const auto times = co_await table.all_cpu_times(pid);
  CHECK(times.contains(thread));
}

}  // namespace

TEST_CASE("a sampling group forgets an inbox that was freed without leaving, and closes") {
  io::run(drop_an_inbox_without_leaving());
}

TEST_CASE("a thread table reads nothing on the I/O thread, and catches up after its process was stuck") {
  io::run(read_threads_of_a_stuck_process());
}

TEST_CASE("possible CPUs are counted whether or not they are online, and their numbers may have holes") {
  const test::TempDir folder;
  CHECK(std::ssize(possible_cpus(folder.path())) == sysconf(_SC_NPROCESSORS_CONF));
  test::write_text(folder / "online", "1\n");
  test::write_text(folder / "possible", "0-2,8,10-11\n");
  CHECK(possible_cpus(folder.path()) == std::set{0, 1, 2, 8, 10, 11});
}

TEST_CASE("a CPU that comes online is noticed once, also when it comes back or replaces another") {
  const test::TempDir folder;
  test::write_text(folder / "online", "0-1\n");
  CpuHotplug hotplug(folder.path());
  const auto is_news = [&](std::string_view online) {
    test::write_text(folder / "online", online);
    return hotplug.has_new_cpu();
  };
  CHECK(!is_news("0-1\n"));
  CHECK(is_news("0-1,3\n"));
  CHECK(!is_news("0-1,3\n"));
  CHECK(!is_news("1,3\n"));
  CHECK(is_news("0-1,3\n"));
  CHECK(is_news("0-2\n"));
  CHECK(!is_news(""));
  CHECK(!is_news("0-2\n"));
}

TEST_CASE("a prologue tells whether a method sets a frame pointer, and else the size of its frame") {
  const auto frame_bytes = [](const Buffer& code) {
    const auto prologue = parse_frameless_prologue(code);
    return prologue ? static_cast<int>(prologue->frame_bytes) : -1;
  };
  CHECK(frame_bytes({0x8b, 0xc7, 0xc3}) == 0);                           // mov eax, edi
  CHECK(frame_bytes({0x41, 0x8b, 0xc0, 0xc3}) == 0);                     // mov eax, r8d
  CHECK(frame_bytes({0x50, 0xe8}) == 8);                                 // push rax
  CHECK(frame_bytes({0x41, 0x57, 0x53, 0x48, 0x83, 0xec, 0x18}) == 40);  // push r15; push rbx; sub rsp, 24
  CHECK(frame_bytes({0x48, 0x81, 0xec, 0x08, 0x01, 0, 0}) == 264);       // sub rsp, 264
  CHECK(frame_bytes({0x55, 0x48, 0x8b, 0xec}) == -1);                    // push rbp
  CHECK(frame_bytes({0x53, 0x4c, 0x8d, 0x9c, 0x24}) == -1);              // lea r11, [rsp - N]
  CHECK(frame_bytes({0x48, 0x81, 0xec, 0x08}) == -1);
}

TEST_CASE("Native AOT symbols read as C# names") {
  const auto name = [](std::string_view symbol) {
    const FunctionName function = demangle_aot(symbol, "Shop.Api");
    return function.type + " " + function.name;
  };
  CHECK(name("Shop_Api_Orders__get_Total") == "Orders get_Total");
  CHECK(name("Shop_Core_Shop_Core_Cart__Add_0") == "Shop.Core.Cart Add_0");
  CHECK(name("Other_Cart___ctor") == "Other.Cart .ctor");
  CHECK(name("String__Concat") == "String Concat");
  CHECK(name("System_Console_System_IO_ConsoleStream__Dispose") == "System.IO.ConsoleStream Dispose");
  CHECK(name("S_P_CoreLib_System_Collections_Generic_List_1<S_P_CoreLib_System_Nullable_1<Int32>>__Add") ==
        "System.Collections.Generic.List`1 Add");
  CHECK(name("Shop_Api_Orders__Load_d__2__MoveNext") == "Orders+<Load>d__2 MoveNext");
  CHECK(name("Shop_Api_Orders___c___Load_b__37_1") == "Orders+<>c <Load>b__37_1");
  CHECK(name("Shop_Api_Orders___c___cctor") == "Orders+<>c .cctor");
  CHECK(name("Shop_Api_Orders___c__DisplayClass1_0___Load_b__4") == "Orders+<>c__DisplayClass1_0 <Load>b__4");
  CHECK(name("Shop_Api_Orders___Load_g__Sum_7_0") == "Orders <Load>g__Sum_7_0");
  for (const char* kept : {"__GetGCStaticBase_Orders", "RhpNewFast", "<Boxed>A__B", "", "A<__"})
    CHECK(name(kept) == std::string(" ") + kept);
}

}  // namespace ep::daemon
