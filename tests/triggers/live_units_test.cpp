// The parts of live findings that need no process.
#include "base/file.hpp"
#include "base/finding_kinds.hpp"
#include "base/text.hpp"
#include "daemon/diagnosis/finding_list.hpp"
#include "daemon/diagnosis/habits.hpp"
#include "daemon/diagnosis/schedule.hpp"
#include "tests/catch.hpp"
#include "tests/metrics/events.hpp"

namespace ep::test {
namespace {

// The symptoms of each second, as words. `add` gives that second's events.
std::vector<std::string> symptoms_over(int seconds, const std::function<void(Events&, int)>& add) {
  daemon::SymptomWatch watch;
  Events events;
  std::vector<std::string> each_second;
  for (int at = 0; at < seconds; ++at) {
    add(events.at(at * 1000.0), at);
    const daemon::Symptoms shown = watch.observe(*events.batch(), 4);
    std::string words;
    for (size_t index = 0; index < shown.size(); ++index)
      words += shown[index] ? config::symptom_words.at(index) : "";
    each_second.push_back(words);
  }
  return each_second;
}

daemon::LiveFinding storm(int since, int until, const std::string& culprit = "") {
  return {.kind = "exception_storm",
          .text = "in " + culprit,
          .culprit = culprit,
          .since = since * second,
          .until = until * second};
}

}  // namespace

TEST_CASE("a symptom shows within two seconds of a change, until the change is usual") {
  const auto shown = symptoms_over(200, [](Events& events, int at) {
    events.increase("alloc-rate", at < 1 ? 900e6 : at < 20 ? 3e6 : 40e6);
  });
  CHECK(std::count(shown.begin(), shown.begin() + 20, "") == 20);
  CHECK(shown[21] == "allocation");
  CHECK(shown[30] == "allocation");
  CHECK(shown.back().empty());
}

TEST_CASE("a busy, steady process has no symptom, even if two policies send its counters") {
  const auto shown = symptoms_over(100, [](Events& events, int at) {
    for (int policy = 0; policy < 2; ++policy) {
      events.increase("alloc-rate", 500e6 + at % 3 * 100e6).increase("monitor-lock-contention-count", 300);
      events.level("cpu-usage", 70 + at % 5).level("working-set", 900 + at % 7);
    }
  });
  CHECK(std::ranges::count(shown, "") == 100);
}

TEST_CASE("work that stops and waits that never end are symptoms") {
  const auto stalled = symptoms_over(15, [](Events& events, int at) {
    events.increase("threadpool-completed-items-count", at < 10 ? 50 : 0);
  });
  CHECK(stalled[9].empty());
  CHECK(stalled[13] == "stall");

  const auto stuck = symptoms_over(15, [](Events& events, int at) {
    events.runtime(81, uint8_t{0}, uint16_t{0});
    if (at != 8) events.lock_wait(1);
    events.level("working-set", 50);
  });
  CHECK(stuck[7].empty());
  CHECK(stuck[12] == "locks");
}

TEST_CASE("a finding is news once, and again with a culprit or in a new episode") {
  daemon::FindingList list;
  CHECK(list.update({storm(10, 20)}, 20 * second).size() == 1);
  CHECK(list.update({storm(11, 25)}, 25 * second).empty());
  CHECK(list.update({storm(10, 30, "Shop.Parse")}, 30 * second).size() == 1);
  CHECK(list.update({storm(15, 35)}, 35 * second).empty());
  CHECK(list.all().at(0).text == "in Shop.Parse");
  CHECK(list.ongoing_since() == 10 * second);

  CHECK(list.update({storm(10, 35, "Shop.Parse")}, 100 * second).empty());
  CHECK(list.ongoing_since() == never);
  CHECK(list.update({storm(200, 210, "Shop.Parse")}, 210 * second).size() == 1);
  CHECK(list.update({storm(10, 35, "Shop.Parse")}, 220 * second).empty());
  CHECK(list.all().at(0).since == 200 * second);
  list.update({}, 2 * hour);
  CHECK(list.all().empty());
}

TEST_CASE("memory that has only just begun to grow is not yet news") {
  daemon::FindingList list;
  CHECK(list.update({{.kind = "memory_growth", .since = 0, .until = 11 * second}}, 11 * second).empty());
  CHECK(list.update({{.kind = "memory_growth", .since = 0, .until = 16 * second}}, 16 * second).size() == 1);
}

TEST_CASE("reports follow a new symptom closely, and are otherwise rare") {
  daemon::ReportSchedule schedule(hour);
  CHECK(schedule.next(false, false).time == hour + 15 * second);
  CHECK(schedule.next(false, true).time == hour + 4 * second);
  int reports = 0;
  for (Timestamp now = hour + 10 * second; now < hour + 10 * minute; now += second) {
    schedule.symptoms_shown(1, now);
    if (schedule.next(false, false).time > now) continue;
    if (reports++ == 0) CHECK(now == hour + 12 * second);
    schedule.reported(now, 10 * millisecond);
  }
  CHECK(reports == 10 + 9);
  schedule.reported(2 * hour, second);
  CHECK(schedule.next(false, false).time == 2 * hour + 1000 * second);
}

TEST_CASE("a symptom that shows for a moment gets fewer reports") {
  daemon::ReportSchedule schedule(hour);
  schedule.symptoms_shown(1, hour + 10 * second);
  std::vector<Nanos> times;
  while (schedule.next(false, false).is_urgent) {
    const Timestamp now = schedule.next(false, false).time;
    times.push_back((now - hour) / second - 10);
    schedule.reported(now, 10 * millisecond);
  }
  CHECK(times == std::vector<Nanos>{2, 6, 10, 22, 34, 46});
}

TEST_CASE("a symptom that keeps returning is heeded once a minute, until it has been away") {
  daemon::SymptomHabits habits;
  const daemon::Symptoms usual = 1;
  const daemon::Symptoms other = 2;
  Timestamp now = hour;
  for (; now < hour + 90 * second; now += 10 * second) CHECK(habits.heed(usual, now).fresh == usual);
  size_t heeded = 0;
  for (; now < hour + 690 * second; now += 10 * second) {
    const auto [all, fresh] = habits.heed(usual, now);
    heeded += all.count();
    CHECK(fresh.none());
  }
  CHECK(heeded == 10);
  CHECK(habits.heed(usual | other, now).fresh == other);
  CHECK(habits.heed(usual, now + 3 * minute).fresh == usual);
}

TEST_CASE("lasting trouble is heeded closely for 90 s, whatever blips came before") {
  const int blips = GENERATE(0, 1, 20);
  daemon::SymptomHabits habits;
  Timestamp now = hour;
  for (int blip = 0; blip < blips; ++blip, now += 100 * second) habits.heed(1, now);
  size_t fresh = 0;
  for (const Timestamp end = now + 5 * minute; now < end; now += second)
    fresh += habits.heed(1, now).fresh.count();
  CHECK(fresh == (blips == 20 ? 86 : 90));
}

TEST_CASE("routine reports leave half of the allowance to urgent ones") {
  daemon::ReportAllowance allowance;
  allowance.spend(hour, 4 * second);
  CHECK(allowance.available_at(true) < hour);
  CHECK(allowance.available_at(false) == hour + 500 * second);
}

TEST_CASE("a policy file can name exactly the kinds of finding that the manual lists") {
  const auto manual = read_file("docs/reading-a-report.md", mebibyte);
  REQUIRE(manual);
  const size_t table = manual->find("| Kind | Raised when |");
  REQUIRE(table != std::string::npos);
  std::set<std::string_view> listed;
  for (const std::string_view row :
       split(std::string_view(*manual).substr(table, manual->find("\n\n", table) - table), '\n')) {
    const std::vector<std::string_view> parts = split(split(row, '|').at(1), '`');
    for (size_t index = 1; index < parts.size(); index += 2) listed.insert(parts[index]);
  }
  CHECK(listed == std::set(finding_kinds.begin(), finding_kinds.end()));
}

}  // namespace ep::test
