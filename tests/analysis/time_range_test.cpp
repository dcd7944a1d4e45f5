#include "analysis/traces/time_range.hpp"

#include "tests/catch.hpp"

namespace ep::test {
namespace {

// In a trace of the first hour of 1970.
std::string resolved_since(std::string_view text) {
  const auto selection = analysis::parse_time_selection(text, "");
  return selection ? rfc3339(selection->resolve({0, hour})->since) : "refused";
}

}  // namespace

TEST_CASE("a time is absolute, from the start or from the end") {
  CHECK(resolved_since("+2s") == "1970-01-01T00:00:02.000000000Z");
  CHECK(resolved_since("-5m") == "1970-01-01T00:55:00.000000000Z");
  CHECK(resolved_since("2024-02-29T12:30:45Z") == "2024-02-29T12:30:45.000000000Z");
  CHECK(resolved_since("2024-02-29 12:30:45.1234567891-01:30") == "2024-02-29T14:00:45.123456789Z");
}

TEST_CASE("other times are refused") {
  CHECK(resolved_since(GENERATE("5m", "+5", "-", "now", "2023-02-29T00:00:00Z", "2024-01-01T24:00:00Z",
                                "2024-01-01", "2024-01-01T00:00:00", "2024-01-01T00:00:00.Z",
                                "9999-01-01T00:00:00Z", "2024-01-01T00:00:00Zx")) == "refused");
  CHECK(!analysis::parse_time_selection("+2s", "+1s")->resolve({0, hour}));
}

}  // namespace ep::test
