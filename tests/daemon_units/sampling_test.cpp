#include "daemon/recording/selection.hpp"
#include "daemon/sources/names/native_code.hpp"
#include "daemon/sources/sampling/sampling_budget.hpp"
#include "tests/catch.hpp"

namespace ep::daemon {
namespace {

using Verdict = Selection::Verdict;

nettrace::TypePtr runtime_event(uint32_t id, uint64_t keywords = 1, uint32_t level = 4) {
  return nettrace::make_event_type(
      {.provider = nettrace::runtime_provider, .id = id, .version = 1, .keywords = keywords, .level = level});
}

config::SessionPlan wanting(std::string_view provider, uint64_t keywords) {
  return {.wanted = {{.name = std::string(provider), .keywords = keywords}}};
}

}  // namespace

TEST_CASE("sampler windows that overlap are one, and the last stays open") {
  SamplerWindows windows;
  CHECK(!windows.contains(5));
  windows.open(10);
  windows.open(15);
  windows.close(20);
  windows.close(30);
  windows.open(50);
  for (const Timestamp inside : {10, 25, 30, 50, 1000}) CHECK(windows.contains(inside));
  for (const Timestamp outside : {9, 31, 49}) CHECK(!windows.contains(outside));
}

TEST_CASE("a recording keeps what it asked for, once") {
  const config::Plan plan{
      .sessions = {wanting(nettrace::runtime_provider, 0x1), wanting(nettrace::runtime_provider, 0x11)}};
  Selection first(plan, 0, plan.sessions[0].wanted, false);
  CHECK(first.verdict(*runtime_event(1)) == Verdict::keep);
  CHECK(first.verdict(*runtime_event(10, 0x1, 5)) == Verdict::drop);
  CHECK(first.verdict(*runtime_event(145, 0x10)) == Verdict::drop);
  Selection later(plan, 1, plan.sessions[1].wanted, true);
  CHECK(later.verdict(*runtime_event(1)) == Verdict::drop);
  CHECK(later.verdict(*runtime_event(145, 0x10)) == Verdict::keep);

  const auto rundown = nettrace::make_event_type({.provider = nettrace::rundown_provider, .id = 144});
  CHECK(first.verdict(*rundown) == Verdict::drop);
  CHECK(later.verdict(*rundown) == Verdict::keep);
}

TEST_CASE("an app cannot speak under the daemon's name") {
  const auto type = nettrace::make_event_type({.provider = nettrace::own_provider, .id = 4});
  const config::SessionPlan own = wanting(nettrace::own_provider, ~0ULL);
  CHECK(Selection({.sessions = {own}}, 0, own.wanted, false).verdict(*type) == Verdict::drop);
  CHECK(Selection().verdict(*type) == Verdict::keep);
}

TEST_CASE("only the sampler's own suspensions are dropped") {
  const config::SessionPlan gc = wanting(nettrace::runtime_provider, 0x1);
  Selection selection({.sessions = {gc}}, 0, gc.wanted, false);
  SamplerWindows windows;
  windows.open(100);
  windows.close(200);
  // Of the four events of a suspension.
  const auto kept = [&](Timestamp time, uint32_t reason) {
    Buffer payload;
    put<uint32_t>(payload, reason);
    int count = 0;
    for (const uint32_t id : {9U, 8U, 7U, 3U}) {
      const auto type = runtime_event(id);
      REQUIRE(selection.verdict(*type) == Verdict::look_closer);
      count += selection.keeps({type.get(), time++, 7, payload}, windows) ? 1 : 0;
    }
    return count;
  };
  constexpr uint32_t other = 0, for_gc = 1;
  CHECK(kept(50, other) == 4);
  CHECK(kept(110, other) == 0);
  CHECK(kept(120, for_gc) == 4);
  CHECK(kept(199, other) == 0);
  CHECK(kept(210, other) == 4);
}

TEST_CASE("the kernel's sampler runs all the time only while that fits the budget") {
  const KernelSchedule easy = schedule_kernel_sampler({.frequency = 10}, {});
  CHECK(easy.duty_cycle == 1);
  CHECK(easy.period == second / 10);

  double duty_cycle = 1;
  for (const double switches : {1e5, 1e6, 1e7}) {
    const KernelSchedule schedule = schedule_kernel_sampler({}, {switches, 1, 100});
    CHECK(schedule.duty_cycle < std::exchange(duty_cycle, schedule.duty_cycle));
  }
}

TEST_CASE("no settings take a sampler over its budget") {
  const config::Cpu settings{.frequency = GENERATE(1U, 49U, 10'000U), .budget = GENERATE(0.0001, 0.01, 1.0)};
  CAPTURE(settings.frequency, settings.budget);
  for (const KernelLoad& load : {KernelLoad{}, KernelLoad{1e5, 2, 1000}}) {
    const KernelSchedule schedule = schedule_kernel_sampler(settings, load);
    CHECK(schedule.cost <= settings.budget);
    CHECK(schedule.duty_cycle > 0);
    CHECK(schedule.duty_cycle <= 1);
    CHECK(schedule.period > 0);
  }
  for (const Nanos tick_cost : {Nanos{0}, 50 * microsecond, 10 * millisecond}) {
    const BurstSchedule bursts = schedule_bursts(settings, tick_cost);
    CHECK(bursts.ticks >= 1);
    CHECK(static_cast<double>(burst_cost(bursts.ticks, tick_cost)) <=
          settings.budget * static_cast<double>(bursts.interval));
  }
}

TEST_CASE("the executable regions of a process") {
  const auto regions = parse_code_regions(
      "1000-2000 r--p 00000000 fe:00 41          /usr/lib/libx.so\n"
      "2000-5000 r-xp 00001000 fe:00 41          /opt/my app/libx.so (deleted)\n"
      "6000-7000 rwxp 00000000 00:00 0 \n"
      "not a mapping\n"
      "8000-9000 r-xp\n"
      "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  [vsyscall]\n");
  REQUIRE(regions.size() == 3);
  CHECK(regions[0].mapping.start == 0x2000);
  CHECK(regions[0].mapping.size == 0x3000);
  CHECK(regions[0].mapping.file_offset == 0x1000);
  CHECK(regions[0].mapping.path == "/opt/my app/libx.so (deleted)");
  CHECK(regions[0].inode == 41);
  CHECK(regions[1].mapping.path.empty());
  CHECK(regions[2].mapping.start == 0xffffffffff600000);
}

TEST_CASE("code that the runtime names is no native library") {
  for (const char* path : {"/usr/lib/libc.so.6", "[vdso]"}) CHECK(is_native_library(path));
  for (const char* path :
       {"", "//anon", "/memfd:doublemapper (deleted)", "/app/Shop.dll", "/app/Shop.dll (deleted)"}) {
    CHECK(!is_native_library(path));
  }
}

}  // namespace ep::daemon
