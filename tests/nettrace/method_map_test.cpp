#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"

namespace ep::test {
namespace {

constexpr uint32_t load_event = 143;
constexpr uint32_t unload_event = 144;
constexpr uint32_t dynamic_flags = 0x9;

void announce(nettrace::MethodMap& map, uint32_t id, const nettrace::MethodPtr& method, Timestamp time) {
  const auto type =
      nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = id, .version = 1});
  map.observe(KeptEvent{type, time, 7, encode(*method).payload}.view());
}

std::string name_at(const nettrace::MethodMap& map, uint64_t address, Timestamp time) {
  const auto found = map.find(address, time);
  return found.method ? std::string(found.method->full_name()) : "none";
}

}  // namespace

TEST_CASE("a method covers its own bytes and no others") {
  nettrace::MethodMap map;
  map.add_existing(method_at(0x1000, "App.Run"), 100);
  CHECK(name_at(map, 0xFFF, 100) == "none");
  CHECK(name_at(map, 0x1000, 100) == "App.Run");
  CHECK(name_at(map, 0x10FF, 1) == "App.Run");
  CHECK(name_at(map, 0x1100, 100) == "none");
}

TEST_CASE("an address has the name of what was there at the time") {
  nettrace::MethodMap map;
  announce(map, load_event, method_at(0x1000, "App.First"), 10);
  announce(map, unload_event, method_at(0x1000, "App.First"), 20);
  announce(map, load_event, method_at(0xFC0, "App.Second"), 30);
  CHECK(name_at(map, 0x1010, 5) == "none");
  CHECK(name_at(map, 0x1010, 15) == "App.First");
  CHECK(name_at(map, 0x1010, 25) == "none");
  CHECK(name_at(map, 0x1010, 35) == "App.Second");
  CHECK(map.next_reuse_after(15) == 30);

  // A snapshot from before the change does not undo it.
  map.add_existing(method_at(0x1000, "App.First"), 15);
  CHECK(name_at(map, 0x1010, 35) == "App.Second");
}

TEST_CASE("an unload names a method that was loaded before the trace") {
  nettrace::MethodMap map;
  announce(map, unload_event, method_at(0x1000, "App.Old"), 20);
  CHECK(name_at(map, 0x1000, 10) == "App.Old");
  CHECK(name_at(map, 0x1000, 30) == "none");
}

TEST_CASE("after a loss, dynamic methods are no longer trusted") {
  nettrace::MethodMap map;
  announce(map, load_event, method_at(0x1000, "App.Generated", dynamic_flags), 10);
  announce(map, load_event, method_at(0x2000, "App.Plain"), 10);
  map.retire_dynamic_methods(20);
  CHECK(name_at(map, 0x1000, 15) == "App.Generated");
  CHECK(name_at(map, 0x1000, 25) == "none");
  CHECK(name_at(map, 0x2000, 25) == "App.Plain");
}

TEST_CASE("the map stays bounded when methods are made without end") {
  nettrace::MethodMap map({.methods = 20, .dynamic_methods = 10, .freed_methods = 5});
  announce(map, load_event, method_at(0x100, "App.Plain"), 1);
  for (uint32_t i = 2; i <= 200; ++i)
    announce(map, load_event, method_at(uint64_t{i} << 8, fmt::format("App.G{}", i), dynamic_flags), i);
  CHECK(map.current_methods().size() == 11);
  CHECK(name_at(map, 0x100, 300) == "App.Plain");
  CHECK(name_at(map, 200 << 8, 300) == "App.G200");
  CHECK(name_at(map, 2 << 8, 3) == "none");

  for (uint32_t i = 1000; i < 1100; ++i) map.add_existing(method_at(uint64_t{i} << 8, "App.More"), 300);
  CHECK(map.current_methods().size() == 20);
}

TEST_CASE("random loads and unloads agree with a plain list") {
  struct Life {
    nettrace::MethodPtr method;
    Timestamp from;
    Timestamp until = never;
  };
  std::mt19937 random(GENERATE(range(0U, 5U)));
  const auto map = std::make_shared<nettrace::MethodMap>();
  std::vector<Life> lives;
  for (Timestamp time = 10; time < 2000; time += 10) {
    const auto method = method_at(0x1000 + random() % 16 * 0x60, fmt::format("App.M{}", time));
    const auto in_the_way = std::ranges::find_if(lives, [&](const Life& life) {
      return life.until == never && life.method->start < method->end() && method->start < life.method->end();
    });
    if (in_the_way != lives.end()) {
      announce(*map, unload_event, in_the_way->method, in_the_way->until = time);
    } else {
      announce(*map, load_event, method, time);
      lives.push_back({method, time});
    }
  }
  nettrace::FrameNamer namer(map);
  for (int probe = 0; probe < 1000; ++probe) {
    const uint64_t address = 0x1000 + random() % 64 * 0x20;
    const auto time = static_cast<Timestamp>(random() % 2100);
    const auto life = std::ranges::find_if(lives, [&](const Life& one) {
      return address >= one.method->start && address < one.method->end() && time >= one.from &&
             time <= one.until;
    });
    REQUIRE(namer.frame(address, time).text ==
            (life == lives.end() ? fmt::format("{:#x}", address) : std::string(life->method->full_name())));
  }
}

TEST_CASE("a frame is a method, else a place in a library, else an address") {
  const auto map = std::make_shared<nettrace::MethodMap>();
  nettrace::FrameNamer namer(map);
  CHECK(namer.frame(0x5010, 1).text == "0x5010");
  map->add_mapping({0x5000, 0x1000, 0x200, "/lib/libc.so.6"});
  CHECK(namer.frame(0x5010, 1).text == "libc.so.6!0x210");
  map->add_existing(method_at(0x5000, "App.Run"), 1);
  CHECK(namer.frame(0x5010, 1).text == "App.Run");
}

}  // namespace ep::test
