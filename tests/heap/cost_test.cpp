#include "base/units.hpp"
#include "daemon/sources/snapshots/heap_cost.hpp"
#include "tests/catch.hpp"

namespace ep::daemon {

TEST_CASE("a heap snapshot's buffer always leaves the app some memory") {
  const uint64_t spare = GENERATE(0U, 10U, 27U, 29U, 100U, 300U, 5000U) * mebibyte;
  const int major = GENERATE(8, 11);
  const bool force = GENERATE(false, true);
  CAPTURE(spare, major, force);
  const auto plan =
      plan_heap_snapshot({100 * mebibyte, {gibibyte, gibibyte + spare}, major, 64 * gibibyte, force});
  const bool needs_whole = major == 8 && !force;
  REQUIRE(static_cast<bool>(plan) == (spare >= (needs_whole ? 300 : 29) * mebibyte));
  if (!plan) return;
  CHECK(plan->buffer_bytes + 24 * mebibyte <= spare);
  CHECK(plan->buffer_bytes >= (needs_whole ? 200 : 4) * mebibyte);
  CHECK(plan->lossless == (major == 11));
}

}  // namespace ep::daemon
