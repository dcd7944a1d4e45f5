#include "nettrace/limits.hpp"
#include "nettrace/payload.hpp"
#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"
#include "tests/support/system.hpp"

namespace ep::test {
namespace {

using nettrace::FieldType;

RawStream stream_of_numbers(const RawHeader& header = {}) {
  RawStream stream(header);
  stream.define(1, definition("Number", packed(1, FieldType::i32, "n")));
  return stream;
}

std::vector<Timestamp> times_in(const Decoded& decoded) {
  std::vector<Timestamp> times;
  times.reserve(decoded.events.size());
  for (const KeptEvent& event : decoded.events) times.push_back(event.time);
  return times;
}

// The scalars as "name=value ", or "undecoded".
std::string fields_as_text(const KeptEvent& event) {
  nettrace::PayloadReader reader;
  if (!reader.read(event.view())) return "undecoded";
  std::string text;
  for (const nettrace::Value& value : reader.values()) {
    if (value.shape == nettrace::Value::Shape::scalar)
      text += value.field->name + '=' + value.as_text() + ' ';
  }
  return text;
}

std::string read_back(const Buffer& type, const Buffer& payload) {
  return fields_as_text(
      decode_all(RawStream().define(1, type).events({{.payload = payload}}).end()).events.at(0));
}

}  // namespace

TEST_CASE("the header and uncompressed rows are read") {
  const Decoded decoded =
      decode_all(stream_of_numbers()
                     .events({{.payload = packed(5)}, {.sequence = 2, .ticks = 1007, .payload = packed(6)}})
                     .end());
  CHECK(decoded.ended);
  CHECK(rfc3339(decoded.header.utc) == "2024-03-05T06:07:08.009000000Z");
  CHECK(decoded.header.pid == 42);
  REQUIRE(times_in(decoded) == std::vector<Timestamp>{1000, 1007});
  CHECK(decoded.events[1].thread == 7);
  CHECK(fields_as_text(decoded.events[1]) == "n=6 ");
}

TEST_CASE("ticks of any length become nanoseconds") {
  const Decoded decoded =
      decode_all(stream_of_numbers({.ticks_per_second = 10'000'000}).events({{.ticks = 1003}}).end());
  CHECK(decoded.events.at(0).time - decoded.header.time == 300);
}

TEST_CASE("a 32-bit process has short addresses, in stacks and in the runtime's events") {
  RawStream stream({.pointer_size = 4});
  stream.define(1, packed(nettrace::runtime_provider, 61, "", uint64_t{0}, 0, 4, 0));
  stream.block("StackBlock", packed(1, 1, 8, 0xF0000001U, 0x1234));
  const Decoded decoded = decode_all(stream.events({{.stack = 1, .payload = packed(99, uint16_t{3})}}).end());
  CHECK(decoded.events.at(0).stack == std::vector<uint64_t>{0xF0000001, 0x1234});
  CHECK(decoded.events.at(0).type->name == "ThreadPoolEnqueue");
  CHECK(fields_as_text(decoded.events.at(0)) == "WorkID=99 ClrInstanceID=3 ");
}

TEST_CASE("every field type is decoded") {
  using enum FieldType;
  const auto one = [](FieldType type, const Buffer& payload) {
    return read_back(definition("One", packed(1, type, "v")), payload);
  };
  CHECK(one(boolean, packed(1)) == "v=true ");
  CHECK(one(boolean, packed(uint8_t{0})) == "v=false ");
  CHECK(one(boolean8, packed(uint8_t{1})) == "v=true ");
  CHECK(one(character, packed(uint16_t{0xE9})) == "v=é ");
  CHECK(one(i8, packed(int8_t{-128})) == "v=-128 ");
  CHECK(one(u8, packed(uint8_t{255})) == "v=255 ");
  CHECK(one(i16, packed(int16_t{-2})) == "v=-2 ");
  CHECK(one(u16, packed(uint16_t{65535})) == "v=65535 ");
  CHECK(one(i32, packed(-3)) == "v=-3 ");
  CHECK(one(u32, packed(-1)) == "v=4294967295 ");
  CHECK(one(i64, packed(INT64_MIN)) == "v=-9223372036854775808 ");
  CHECK(one(u64, packed(UINT64_MAX)) == "v=18446744073709551615 ");
  CHECK(one(f32, packed(0.1F)) == "v=0.1 ");
  CHECK(one(f64, packed(-2.5)) == "v=-2.5 ");
  CHECK(one(decimal, packed(1.25)) == "v=1.25 ");
  CHECK(one(date, packed(int64_t{116'444'736'000'000'001})) == "v=1970-01-01T00:00:00.000000100Z ");
  CHECK(one(guid, Buffer{4, 3, 2, 1, 6, 5, 8, 7, 9, 10, 11, 12, 13, 14, 15, 16}) ==
        "v=01020304-0506-0708-090a-0b0c0d0e0f10 ");
  CHECK(one(text, packed("世界 😀")) == "v=世界 😀 ");

  CHECK(read_back(definition("Nested", packed(2, structure, 1, i32, "x", "point", text, "after")),
                  packed(4, "end")) == "x=4 after=end ");
  const Buffer points = field2("points", packed(array, structure, 1, field2("x", packed(i32))));
  CHECK(read_back(definition2("Array", packed(1, points)), packed(uint16_t{2}, 8, 9)) == "x=8 x=9 ");
  CHECK(read_back(definition("Blob", packed(0)), packed(2, Buffer{0xAB, 0xCD})) == "undecoded");
}

TEST_CASE("a small enum is read from the four bytes that WriteEvent sends") {
  using enum FieldType;
  const Buffer type = definition("Enums", packed(3, u8, "colour", i16, "offset", i32, "after"));
  CHECK(read_back(type, packed(2, -2, 50)) == "colour=2 offset=-2 after=50 ");
  CHECK(read_back(type, packed(uint8_t{2}, int16_t{-2}, 50)) == "colour=2 offset=-2 after=50 ");
  CHECK(read_back(type, packed(256, -2, 50)) == "undecoded");
}

TEST_CASE("the runtime's arrays take their length from an earlier field") {
  const auto runtime = [](int id) {
    return packed(nettrace::runtime_provider, id, "", uint64_t{0}, 0, 4, 0);
  };
  const Buffer edges = packed(7, 2, uint16_t{0}, uint64_t{10}, 1, uint64_t{20}, 2);
  CHECK(read_back(runtime(19), edges) ==
        "Index=7 Count=2 ClrInstanceID=0 Value=10 ReferencingFieldID=1 Value=20 ReferencingFieldID=2 ");
  CHECK(read_back(runtime(19), packed(7, -1, uint16_t{0}, uint64_t{10}, 1)) == "undecoded");
}

TEST_CASE("metadata that disagrees with a payload, or is missing, affects only its own events") {
  RawStream stream = stream_of_numbers();
  stream.define(2, definition("Text", packed(1, FieldType::text, "t")));
  stream.define(3, definition("Strange", packed(1, 77, "s")));
  stream.define(4, definition("Cut", packed(1'000'000'000, FieldType::i32)));
  stream.events({{.payload = Buffer{1, 2}},
                 {.payload = packed(1, 2)},
                 {.type = 2, .payload = Buffer{'a', 0, 'b'}},
                 {.type = 3, .payload = packed(1)},
                 {.type = 4, .payload = packed(1)},
                 {.type = 9, .payload = packed(1)},
                 {.payload = packed(5)}});
  const Decoded decoded = decode_all(stream.end());
  CHECK(decoded.error.empty());
  REQUIRE(decoded.events.size() == 7);
  for (size_t i = 0; i < 6; ++i) CHECK(fields_as_text(decoded.events[i]) == "undecoded");
  CHECK(decoded.events[5].type->provider == "Unknown");
  CHECK(fields_as_text(decoded.events[6]) == "n=5 ");
}

TEST_CASE("events of several threads come out in time order") {
  RawStream stream = stream_of_numbers();
  stream.events({{.thread = 1, .ticks = 1001, .sorted = true},
                 {.sequence = 2, .thread = 1, .ticks = 1005},
                 {.thread = 2, .ticks = 1003}});
  stream.events({{.thread = 3, .ticks = 1002, .sorted = true},
                 {.sequence = 2, .thread = 2, .ticks = 1004, .sorted = true}});
  const Decoded decoded = decode_all(stream.end());
  CHECK(times_in(decoded) == std::vector<Timestamp>{1001, 1002, 1003, 1004, 1005});
  CHECK(decoded.lost == 0);
}

TEST_CASE("stack ids start again at a sequence point") {
  RawStream stream = stream_of_numbers();
  stream.block("StackBlock", packed(1, 1, 8, uint64_t{0xA})).events({{.ticks = 1005, .stack = 1}});
  stream.block("SPBlock", packed(int64_t{1000}, 0));
  stream.block("StackBlock", packed(1, 1, 8, uint64_t{0xB}))
      .events({{.ticks = 1006, .stack = 1}, {.ticks = 1007, .stack = 5}});
  const Decoded decoded = decode_all(stream.end());
  CHECK(decoded.events.at(0).stack == std::vector<uint64_t>{0xA});
  CHECK(decoded.events.at(1).stack == std::vector<uint64_t>{0xB});
  CHECK(decoded.events.at(2).stack.empty());
}

TEST_CASE("losses are counted from sequence numbers and sequence points") {
  const auto lost_with = [](const std::vector<RawRow>& rows, const Buffer& point = packed(int64_t{2000}, 0)) {
    return decode_all(stream_of_numbers().events(rows).block("SPBlock", point).end()).lost;
  };
  CHECK(lost_with({{.sequence = 1}, {.sequence = 2}, {.sequence = 6}}) == 3);
  CHECK(lost_with({{.sequence = 1}, {.sequence = 1, .thread = 8}, {.sequence = 2}}) == 0);
  CHECK(lost_with({{.sequence = 50}, {.sequence = 51}}) == 0);
  CHECK(lost_with({{.sequence = 50}, {.sequence = 1}}) == 0);  // a new thread with an old id
  CHECK(lost_with({{.sequence = 0xFFFFFFFE}, {.sequence = 2}}) == 3);
  CHECK(lost_with({{.sequence = 1}}, packed(int64_t{2000}, 2, uint64_t{7}, 5, uint64_t{8}, 10)) == 14);

  nettrace::StreamReader live(nettrace::StreamReader::Numbering::from_one);
  live.feed(stream_of_numbers().events({{.sequence = 50}}).end());
  while (live.next() != nettrace::StreamReader::Step::end) REQUIRE(!live.error());
  CHECK(live.lost() == 49);
}

TEST_CASE("other formats are refused by name") {
  const Buffer rest(64);
  CHECK(contains(decode_all(packed(20, buffer_of("!FastSerialization.1"), rest)).error, "netperf"));
  CHECK(contains(decode_all(packed(buffer_of("Nettrace"), 0, 6, 0, rest)).error, "version 6"));
  CHECK(contains(decode_all(RawStream({.version = 3}).end()).error, "version 3"));
  CHECK(decode_all(packed(buffer_of("%PDF"), rest)).error == "not a nettrace file");
  CHECK(decode_all(RawStream({.version = 5}).end()).ended);
}

TEST_CASE("an impossible date in the header does not stop the events") {
  const Decoded decoded = decode_all(stream_of_numbers({.month = 13}).events({{}}).end());
  CHECK(decoded.header.utc == 0);
  CHECK(decoded.events.size() == 1);
}

TEST_CASE("damage gives the events before it, and its offset") {
  RawStream stream = stream_of_numbers();
  const size_t offset = stream.events({{}}).bytes.size();
  const auto [cause, name, content] = GENERATE(table<std::string, std::string, Buffer>({
      {"unknown block type", "Strange", {}},
      {"over the limit", "EventBlock", Buffer(nettrace::max_block_bytes + 1)},
      {"bad header", "EventBlock", packed(uint16_t{9999}, uint16_t{0})},
      {"past the end", "EventBlock", packed(RawStream::rows({}), 1'000'000)},
      {"impossible time", "EventBlock", RawStream::rows({{.ticks = UINT64_MAX}})},
      {"impossible metadata id", "EventBlock", RawStream::rows({{.type = 1'000'000'000}})},
      {"over the limit", "MetadataBlock", RawStream::rows({{.payload = packed(1'000'000'000)}})},
      {"fewer stacks", "StackBlock", packed(1, 1'000'000'000)},
      {"past the end", "StackBlock", packed(1, 1, 1'000'000'000)},
      {"fewer threads", "SPBlock", packed(int64_t{0}, 1'000'000'000)},
  }));
  const Decoded decoded = decode_all(stream.block(name, content).events({{}}).end());
  CHECK(decoded.events.size() == 1);
  CHECK(decoded.error.starts_with(fmt::format("damaged at offset {}:", offset)));
  CHECK(contains(decoded.error, cause));
}

TEST_CASE("nesting, depth and counts have caps") {
  Buffer deep = packed(0);
  for (int level = 0; level < 500; ++level) deep = packed(1, FieldType::structure, deep, "s");
  CHECK(read_back(definition("Deep", deep), packed(1)) == "undecoded");

  const Buffer empty_structs =
      field2("a", packed(FieldType::array, FieldType::array, FieldType::structure, 0));
  CHECK(read_back(definition2("Wide", packed(1, empty_structs)),
                  packed(uint16_t{1000}, Buffer(2000, 0xFF))) == "undecoded");

  RawStream stream = stream_of_numbers();
  stream.block("StackBlock", packed(1, 1, 80'000, Buffer(80'000))).events({{.stack = 1}});
  const Decoded decoded = decode_all(stream.block("StackBlock", packed(1'000'000'000, 1, 0)).end());
  CHECK(decoded.events.at(0).stack.size() == nettrace::max_stack_frames);
  CHECK(contains(decoded.error, "stacks are over the limit"));
}

}  // namespace ep::test
