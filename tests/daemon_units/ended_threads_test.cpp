#include "daemon/sources/ended_threads.hpp"

#include "tests/catch.hpp"

namespace ep::daemon {

TEST_CASE("ended threads: past the allowance, a quick run is held back for the rest of its hour") {
  EndedThreads ended;
  EndedThreads::Tally tally;
  CHECK_FALSE(ended.add(tally, EndedThreads::allowance - 1, second));
  CHECK_FALSE(ended.add(tally, EndedThreads::per_period - 1, minute));
  CHECK(ended.add(tally, 1, 2 * minute) == 61 * minute);

  const EndedThreads::Request cause{{.name = "Cause"}};
  ended.hold_back(cause, 61 * minute, 2 * minute);
  CHECK_FALSE(ended.check(cause, 60 * minute));
  CHECK(ended.check({{.name = "Other"}}, 60 * minute));
  CHECK(ended.check(cause, 61 * minute));
}

TEST_CASE("ended threads: one a minute is never held back") {
  EndedThreads ended;
  EndedThreads::Tally tally;
  int holds = 0;
  for (Timestamp now = 0; now < 30'000 * minute; now += minute) holds += ended.add(tally, 1, now) ? 1 : 0;
  CHECK(holds == 0);
}

}  // namespace ep::daemon
