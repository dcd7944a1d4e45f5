#include "analysis/traces/json_lines.hpp"

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"

namespace ep::test {
namespace {

using nettrace::FieldType;

// The text from "fields" on, once another parser has accepted the line.
std::string fields_part(const Buffer& type, const Buffer& payload) {
  analysis::JsonLineWriter writer({}, nullptr);
  const std::string line(
      writer.line(KeptEvent{*nettrace::parse_event_type(type, 8), 0, 0, payload}.view(), 0));
  REQUIRE(nlohmann::json::accept(line));
  const size_t start = line.find("\"fields\":") + 9;
  return line.substr(start, line.size() - start - 2);
}

std::string one_field(FieldType type, const Buffer& payload) {
  const std::string text = fields_part(definition("One", packed(1, type, "v")), payload);
  return text.substr(5, text.size() - 6);
}

}  // namespace

TEST_CASE("a JSON line has the documented shape") {
  const auto names = std::make_shared<nettrace::MethodMap>();
  names->add_existing(method_at(0x1000, "Shop.Orders.Place"), 1);
  analysis::JsonLineWriter writer({1, "cookie", "Shop.Api", "", "", "orders", {{"pod", "a"}, {"zone", "b"}}},
                                  names);
  const KeptEvent event = numbered(17, 2 * second + 45, {0x1010, 0x2010});
  CHECK(
      writer.line(event.view(), segment_utc_offset) ==
      R"({"time":"2024-01-01T00:00:02.000000045Z","pid":1,"instance":"cookie","process":"Shop.Api","policy":"orders",)"
      R"("provider":"Test","id":1,"event":"Numbered","thread":7,"fields":{"Number":17},)"
      R"("stack":["Shop.Orders.Place","0x2010"],"labels":{"pod":"a","zone":"b"}})"
      "\n");

  names->add_existing(method_at(0x2000, "Shop.Api.Post"), 1);
  CHECK(nlohmann::json::parse(writer.line(event.view(), 0))["stack"][1] == "Shop.Api.Post");
  CHECK(nlohmann::json::parse(writer.line(event.view(), -3 * second))["time"] ==
        "1969-12-31T23:59:59.000000045Z");
}

TEST_CASE("an activity is a sample's name for it, else the row's id") {
  analysis::JsonLineWriter writer({}, nullptr);
  const auto line_of = [&](const nettrace::Event& event) {
    return nlohmann::json::parse(writer.line(event, 0));
  };
  CHECK(line_of(encode(nettrace::Sample{.activity = "step", .root_activity = "GET /"}).at(1))["activity"] ==
        "step");
  CHECK(!line_of(encode(nettrace::Sample{}).at(1)).contains("activity"));
  KeptEvent event = numbered(0, 1);
  std::iota(event.activity.bytes.begin(), event.activity.bytes.end(), uint8_t{0xE0});
  CHECK(line_of(event.view())["activity"] == event.activity.text());
}

TEST_CASE("extreme values stay exact and valid") {
  using enum FieldType;
  CHECK(one_field(i64, packed(INT64_MIN)) == "-9223372036854775808");
  CHECK(one_field(u64, packed(UINT64_MAX)) == "18446744073709551615");
  CHECK(one_field(f32, packed(0.1F)) == "0.1");
  CHECK(one_field(f64, packed(-1.7976931348623157e308)) == "-1.7976931348623157e+308");
  CHECK(one_field(f64, packed(std::nan(""))) == R"("NaN")");
  CHECK(one_field(f32, packed(-HUGE_VALF)) == R"("-Infinity")");
  CHECK(one_field(boolean, packed(2)) == "true");
  CHECK(one_field(character, packed(uint16_t{0})) == R"("\u0000")");
  CHECK(one_field(character, packed(uint16_t{0xD800})) == "\"\uFFFD\"");
  CHECK(one_field(date, packed(int64_t{0})) == R"("1601-01-01T00:00:00.000000000Z")");
  CHECK(one_field(date, packed(int64_t{2'650'467'743'999'999'999})) == R"("9999-12-31T23:59:59.999999900Z")");
}

TEST_CASE("any text comes back from another parser, with no control character in the line") {
  std::mt19937 random(3);
  constexpr auto awkward = std::to_array<uint16_t>({1, '\n', 0x1F, ' ', '"', '\\', 0x7E, 0x7F, 0x80, 0x9B,
                                                    0x122, 0x2028, 0xD800, 0xDBFF, 0xDC00, 0xFFFD, 0xFFFF});
  for (int round = 0; round < 2000; ++round) {
    Buffer units;
    for (size_t left = random() % 14; left > 0; --left)
      put<uint16_t>(units, random() % 6 == 0 ? awkward[random() % awkward.size()]
                                             : static_cast<uint16_t>(' ' + random() % 95));
    const std::string json = one_field(FieldType::text, packed(units, uint16_t{0}));
    REQUIRE(nlohmann::json::parse(json) == to_utf8(units));
    REQUIRE(printable(json) == json);
    REQUIRE(nlohmann::json::parse(analysis::json_string(as_text(units))) == valid_utf8(as_text(units)));
  }
}

TEST_CASE("field names are unique, and unnamed wrappers are flattened") {
  using enum FieldType;
  CHECK(fields_part(definition("Names", packed(5, u8, "a", u8, "a", u8, "", u8, "", u8, "q\"")),
                    Buffer{1, 2, 3, 4, 5}) == R"({"a":1,"a_2":2,"unnamed":3,"unnamed_2":4,"q\"":5})");
  const Buffer wrapped =
      packed(3, structure, 0, "", structure, 2, u8, "a", structure, 1, u8, "a", "inner", "", u8, "a");
  CHECK(fields_part(definition("Wrapped", wrapped), Buffer{1, 2, 3}) == R"({"a":1,"inner":{"a":2},"a_2":3})");
  const Buffer arrays = packed(2, field2("points", packed(array, structure, 1, field2("x", packed(u8)))),
                               field2("grid", packed(array, array, u8)));
  CHECK(fields_part(definition2("Arrays", arrays), Buffer{2, 0, 7, 8, 2, 0, 0, 0, 1, 0, 9}) ==
        R"({"points":[{"x":7},{"x":8}],"grid":[[],[9]]})");
}

TEST_CASE("a payload that cannot be decoded is given raw, and flagged") {
  CHECK(fields_part(definition("Short", packed(1, FieldType::i64, "n")), Buffer{0, 0xFF}) ==
        R"({"raw":"00ff"},"undecoded":true)");
  CHECK(fields_part(definition("Blob", packed(0)), packed(1, uint8_t{0xAB})) ==
        R"({"bytes":"ab","raw":"01000000ab"},"undecoded":true)");
  CHECK(fields_part(definition("Surplus", packed(1, FieldType::i32, "kept")), packed(20, 21)) ==
        R"({"kept":20,"raw":"1400000015000000"},"undecoded":true)");
  CHECK(fields_part(definition("Empty", packed(0)), {}) == "{}");
}

}  // namespace ep::test
