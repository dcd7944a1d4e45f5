#include <algorithm>

#include "nettrace/payload.hpp"
#include "nettrace/repair.hpp"
#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"

namespace ep::test {
namespace {

using nettrace::Kind;

// Each part often stays as it was, as that is what rows compress.
std::vector<KeptEvent> random_events(std::mt19937& random, size_t count, uint32_t pointer_size) {
  const auto changes = [&] { return random() % 4 == 0; };
  const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(random() % limit); };
  std::vector<KeptEvent> events;
  for (KeptEvent event = numbered(0, second); events.size() < count; events.push_back(event)) {
    event.time += changes() ? 0 : static_cast<Nanos>(random() >> below(32));
    if (changes())
      event.type = nettrace::make_event_type({.provider = "Test", .id = below(5), .name = "Random"});
    if (changes()) event.thread = uint64_t{random()} << below(32);
    if (changes()) event.activity.bytes[below(16)] = static_cast<uint8_t>(random());
    if (changes()) event.related_activity.bytes[0] = static_cast<uint8_t>(below(2));
    if (changes()) event.payload.resize(below(200));
    if (changes()) event.stack.assign(below(4), uint64_t{below(8)} << (8 * pointer_size - 3));
    for (uint8_t& byte : event.payload) byte = static_cast<uint8_t>(random());
  }
  return events;
}

Buffer written_in_random_batches(std::mt19937& random, std::span<const KeptEvent> events,
                                 uint32_t pointer_size) {
  Segment segment({.pointer_size = pointer_size});
  for (const size_t most = events.size() / 3; !events.empty();) {
    const auto batch = events.first(std::min<size_t>(events.size(), 1 + random() % most));
    segment.add({batch.begin(), batch.end()});
    events = events.subspan(batch.size());
  }
  return segment.finish();
}

std::vector<std::string> method_names_in(const Decoded& decoded) {
  std::vector<std::string> names;
  for (const KeptEvent& event : decoded.of(Kind::rundown_method))
    names.emplace_back(decode_method(event.view())->full_name());
  return names;
}

std::shared_ptr<nettrace::MethodMap> map_of_two_methods() {
  auto names = std::make_shared<nettrace::MethodMap>();
  names->add_existing(method_at(0x1000, "App.Used"), 1);
  names->add_existing(method_at(0x2000, "App.Unused"), 1);
  return names;
}

}  // namespace

TEST_CASE("what is written is read back, however its bytes are split") {
  const auto seed = GENERATE(range(0U, 20U));
  CAPTURE(seed);
  std::mt19937 random(seed);
  const uint32_t pointer_size = seed % 2 == 0 ? 8 : 4;
  const auto events = random_events(random, 300, pointer_size);
  const Buffer bytes = written_in_random_batches(random, events, pointer_size);
  for (const size_t largest_piece : {size_t{3}, size_t{500}, bytes.size()}) {
    const Decoded decoded = decode_all(bytes, &random, largest_piece);
    CHECK(decoded.ended);
    CHECK(decoded.lost == 0);
    CHECK(decoded.header.utc_offset() == segment_utc_offset);
    CHECK((decoded.of(Kind::other) == events));
  }
}

TEST_CASE("copying repeats undecoded gives the same events as adding them one by one") {
  const auto seed = GENERATE(range(0U, 10U));
  std::mt19937 random(seed);
  // Ours mark every row as sorted; the runtime's repeats have no flags at all.
  Buffer rows = packed(uint16_t{20}, uint16_t{1}, int64_t{0}, int64_t{0}, Buffer{0x81, 1, 0xE8, 0x07, 1, 0});
  for (int i = 1; i < 200; ++i)
    put_bytes(rows, Buffer{0, static_cast<uint8_t>(random() % 100), static_cast<uint8_t>(i)});
  const Buffer bytes = RawStream().define(1, definition("Byte", packed(0))).block("EventBlock", rows).end();

  nettrace::StreamReader reader;
  reader.feed(bytes);
  while (reader.next() != nettrace::StreamReader::Step::block) REQUIRE(!reader.ended());
  nettrace::Merger merger;
  merger.push(reader.take_block());
  nettrace::BlockBuilder builder;
  size_t copied = 0;
  while (const nettrace::Event* event = merger.next(never)) {
    builder.add(*event);
    const nettrace::Repeats repeats =
        merger.take_repeats(event->time + static_cast<Nanos>(random() % 500), random() % 40);
    builder.add_repeats(repeats);
    copied += repeats.count;
  }
  std::vector<KeptEvent> rebuilt;
  const nettrace::Block block = builder.finish();
  for (nettrace::RowReader built(block); built.next();) rebuilt.push_back(kept(built.row()));
  CHECK(copied > 50);
  CHECK(block.events == 200);
  CHECK((rebuilt == decode_all(bytes).events));
}

TEST_CASE("a stream cut at any byte gives the start of its events, and can be repaired") {
  std::mt19937 random(1);
  const auto events = random_events(random, 9, 8);
  const Buffer bytes = written_in_random_batches(random, events, 8);
  size_t most = 0;
  for (size_t size = 0; size < bytes.size(); ++size) {
    CAPTURE(size);
    const Bytes cut = Bytes(bytes).first(size);
    const Decoded decoded = decode_all(cut);
    const auto got = decoded.of(Kind::other);
    REQUIRE((!decoded.ended && decoded.error.empty() && got.size() >= most));
    REQUIRE(std::equal(got.begin(), got.end(), events.begin()));
    most = got.size();

    nettrace::Repair repair;
    repair.feed(cut);
    const auto plan = repair.plan();
    REQUIRE(static_cast<bool>(plan) == (size >= 102));
    if (!plan || size % 7 != 0) continue;
    const Decoded repaired = decode_all(packed(buffer_of(as_text(cut.first(plan->keep_bytes))), plan->tail));
    REQUIRE((repaired.ended && repaired.lost == 0 && repaired.of(Kind::other) == got));
    REQUIRE(decode_end(repaired.events.back().view()).cut_short);
  }
  CHECK(most == events.size());
}

TEST_CASE("with any byte changed, a stream is read the same whole and in pieces") {
  std::mt19937 random(2);
  const Buffer whole = written_in_random_batches(random, random_events(random, 20, 8), 8);
  nettrace::PayloadReader payload;
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    Buffer bytes = whole;
    bytes[random() % bytes.size()] = static_cast<uint8_t>(random());
    const Decoded decoded = decode_all(bytes);
    const Decoded in_pieces = decode_all(bytes, &random, 300);
    for (const KeptEvent& event : decoded.events) payload.read(event.view());
    REQUIRE((decoded.error == in_pieces.error && decoded.events == in_pieces.events));
    refused += decoded.error.empty() ? 0 : 1;
  }
  CHECK(refused > 20);
}

TEST_CASE("a segment says who it is from and how it ended") {
  const nettrace::ProcessIdentity process{1,       "cookie", "Shop",        "shop --fast",
                                          "8.0.1", "orders", {{"pod", "a"}}};
  Segment segment({.process = process}, "slow-gc");
  segment.add({numbered(0, 5 * second)}, {}, {{7, "worker"}})
      .add({numbered(1, 6 * second)}, {}, {{7, "worker"}});
  const Decoded decoded = decode_all(segment.finish(nettrace::Ending::process_vanished));
  nettrace::ProcessIdentity read = decode_process(decoded.of(Kind::own_process).at(0).view());
  const nettrace::Label label = decode_label(decoded.of(Kind::own_label).at(0).view());
  read.labels[label.name] = label.value;
  CHECK((read == process));
  CHECK(rfc3339(decoded.header.utc) == "2024-01-01T00:00:05.000000000Z");
  CHECK(decode_dump(decoded.of(Kind::own_dump).at(0).view()).reason == "slow-gc");
  CHECK(decoded.of(Kind::own_thread_name).size() == 1);
  CHECK(decode_end(decoded.events.back().view()).reason == "process_vanished");
}

TEST_CASE("a gap shows as an event and as a loss") {
  Segment segment({});
  segment.add({numbered(0, 10)}, {{nettrace::GapReason::queue_full, 3}});
  segment.add({numbered(1, 20)}, {{nettrace::GapReason::throttled, 0, second}});
  const Decoded decoded = decode_all(segment.add({}, {{nettrace::GapReason::runtime_buffer, 4}}).finish());
  CHECK(decoded.error.empty());
  CHECK(decoded.lost == 7);
  REQUIRE(decoded.of(Kind::own_gap).size() == 3);
  CHECK(decode_gap(decoded.of(Kind::own_gap)[1].view()).length == second);
}

TEST_CASE("a segment has only the names that it needs, before their use and again at the end") {
  Segment segment({.names = map_of_two_methods()});
  segment.add({numbered(0, 10, {0x1010})}).add({numbered(1, 20, {0x1020})});
  CHECK(method_names_in(decode_all(segment.bytes)) == std::vector<std::string>{"App.Used"});

  nettrace::Repair repair;
  repair.feed(segment.bytes);
  const std::vector<std::string> twice{"App.Used", "App.Used"};
  CHECK(method_names_in(decode_all(packed(segment.bytes, repair.plan()->tail))) == twice);
  CHECK(method_names_in(decode_all(segment.finish())) == twice);
}

TEST_CASE("a name that comes late is still written") {
  const auto names = map_of_two_methods();
  Segment segment({.names = names});
  segment.add({numbered(0, 10, {0x3000})});
  segment.writer.add_late_names(segment.bytes);
  CHECK(segment.writer.awaits_names());
  names->add_existing(method_at(0x3000, "App.Late"), 50);
  segment.writer.add_late_names(segment.bytes);
  CHECK(!segment.writer.awaits_names());
  CHECK(method_names_in(decode_all(segment.bytes)) == std::vector<std::string>{"App.Late"});
}

TEST_CASE("an address that is used again is named by its time, after a round trip too") {
  const auto names = map_of_two_methods();
  Segment segment({.names = names});
  segment.add({numbered(0, 10, {0x1010}), numbered(1, 20, {0x1010})});
  const auto load =
      nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = 143, .version = 1});
  names->observe(KeptEvent{load, 30, 7, encode(*method_at(0x1000, "App.Second")).payload}.view());
  const Decoded decoded = decode_all(segment.add({numbered(2, 40, {0x1010})}).finish());

  const auto read = std::make_shared<nettrace::MethodMap>();
  for (const KeptEvent& event : decoded.events) read->observe(event.view());
  nettrace::FrameNamer namer(read);
  CHECK(namer.frame(0x1010, 10).text == "App.Used");
  CHECK(namer.frame(0x1010, 20).text == "App.Used");
  CHECK(namer.frame(0x1010, 40).text == "App.Second");
}

TEST_CASE("a whole stream needs no repair") {
  const Buffer bytes = Segment({}).add({numbered(0, 10)}).finish();
  nettrace::Repair repair;
  repair.feed(bytes);
  CHECK(repair.plan()->was_whole);
  CHECK(repair.plan()->keep_bytes + repair.plan()->tail.size() == bytes.size());
}

}  // namespace ep::test
