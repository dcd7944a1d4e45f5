#include "base/bytes.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "tests/catch.hpp"

using namespace ep;

TEST_CASE("a cursor gives zeros past its end and stays failed") {
  const Buffer bytes{1, 2, 3};
  Cursor in(bytes);
  CHECK(in.u16() == 0x0201);
  CHECK(in.u16() == 0);
  CHECK(in.u8() == 0);
  CHECK_FALSE(in.ok());
}

TEST_CASE("text survives UTF-16, and a lone surrogate becomes a replacement") {
  for (const std::string text : {"", "a", "plain ASCII text", "\u0100\u0001 naïve 日本 😀"}) {
    Buffer bytes;
    put_text16z(bytes, text);
    Cursor in(bytes);
    CHECK(in.text16z() == text);
    CHECK(in.at_end());
  }
  CHECK(to_utf8(Buffer{0x00, 0xD8, 'a', 0}) == "\uFFFDa");
}

TEST_CASE("text from an app cannot steer a terminal or a path") {
  CHECK(printable("a\x1b[2J\n\xff") == "a\\x1b[2J\\x0a\uFFFD");
  CHECK(path_component("../../etc/x") == "_._.._etc_x");
  CHECK(path_component("") == "_");
  CHECK(path_component("Shop.Api") == "Shop.Api");
  CHECK(valid_utf8("aé", 2) == "a");
}

TEST_CASE("globs") {
  CHECK(glob_match("Shop.*", "Shop.Api"));
  CHECK(glob_match("*a*b?", "xaxxabc"));
  CHECK(glob_match("*", ""));
  CHECK_FALSE(glob_match("Shop", "Shop.Api"));
  CHECK_FALSE(glob_match("a*b", "abc"));
}

TEST_CASE("sizes and times need units, in any letter case") {
  CHECK(*parse_size("16mib") == 16 * mebibyte);
  CHECK(*parse_size("1.5 GB") == 1'500'000'000);
  CHECK(*parse_duration("1H30m") == 90 * minute);
  CHECK(parse_duration("30").error().message.find("no unit") != std::string::npos);
  for (const char* bad : {"", "-1s", "1..2s", "5 parsecs", "1e99s", "99999999999999d", "1,5s"}) {
    CHECK_FALSE(parse_duration(bad));
  }
  CHECK(format_size(1536) == "1.5KiB");
  CHECK(format_duration(250 * millisecond) == "250ms");
}

TEST_CASE("times print in UTC") {
  CHECK(rfc3339(1'798'172'102 * second + 5) == "2026-12-25T04:15:02.000000005Z");
  CHECK(rfc3339(-1) == "1969-12-31T23:59:59.999999999Z");
}

TEST_CASE("a log limiter allows a burst, then a line in each interval, and saves up only one burst") {
  log::Limiter limiter(3, second);
  const auto allowed_at = [&](Timestamp now) {
    int allowed = 0;
    for (int line = 0; line < 10; ++line) allowed += limiter.allows(now) ? 1 : 0;
    return allowed;
  };
  CHECK(allowed_at(hour) == 3);
  CHECK(allowed_at(hour + second - 1) == 0);
  CHECK(allowed_at(hour + second) == 1);
  CHECK(allowed_at(hour + 3 * second) == 2);
  CHECK(allowed_at(2 * hour) == 3);
}
