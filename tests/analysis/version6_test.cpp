// Files in the form that `dotnet-trace collect-linux` writes. That tool needs a kernel with user_events, so
// these are made here, and TraceEvent confirms that they are valid.
#include <nlohmann/json.hpp>

#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

Buffer var(uint64_t value) {
  Buffer out;
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<uint8_t>(value | 0x80));
  out.push_back(static_cast<uint8_t>(value));
  return out;
}

Buffer str(std::string_view text) {
  return packed(var(text.size()), buffer_of(text));
}

Buffer sized(const Buffer& content) {
  return packed(static_cast<uint16_t>(content.size()), content);
}

Buffer field6(std::string_view name, const Buffer& type) {
  return sized(packed(str(name), type));
}

Buffer block6(uint32_t kind, const Buffer& content) {
  return packed(static_cast<uint32_t>(content.size()) | kind << 24, content);
}

Buffer type6(uint64_t number, std::string_view provider, uint64_t id, std::string_view name,
             const std::vector<Buffer>& fields) {
  Buffer row = packed(var(number), str(provider), var(id), str(name), static_cast<uint16_t>(fields.size()));
  for (const Buffer& field : fields) put_bytes(row, field);
  return sized(packed(row, sized({8, 4})));
}

struct Row6 {
  uint64_t type = 0;
  uint64_t thread = 0;
  uint32_t sequence = 0;
  Nanos time = 0;
  Buffer payload;
  uint64_t stack = 0;
  uint64_t labels = 0;
};

Buffer events6(const std::vector<Row6>& rows, bool compressed) {
  Buffer out = packed(uint16_t{20}, uint16_t{compressed}, second, 10 * second);
  Row6 last;
  for (const Row6& row : rows) {
    const auto size = static_cast<uint32_t>(row.payload.size());
    put_bytes(out, compressed ? packed(uint8_t{0x9F}, var(row.type), var(row.sequence - last.sequence - 1),
                                       var(row.thread), var(0), var(row.thread), var(row.stack),
                                       var(row.time - last.time), var(row.labels), var(size))
                              : packed(size + 48, static_cast<uint32_t>(row.type), row.sequence, row.thread,
                                       row.thread, 0, static_cast<uint32_t>(row.stack), row.time,
                                       static_cast<uint32_t>(row.labels), size));
    put_bytes(out, row.payload);
    last = row;
  }
  return block6(2, out);
}

// Shop (pid 100) has 30 CPU samples and lost 3 events. Billing (pid 200) has an event with each new type of
// field.
Buffer two_processes(bool compressed) {
  const Buffer number{21};
  const Buffer text{23};
  const Buffer metadata =
      packed(uint16_t{0},
             type6(1, "Universal.System", 0, "ExistingProcess",
                   {field6("NamespaceId", number), field6("Name", text), field6("NamespaceName", text)}),
             type6(2, "Universal.System", 4, "ProcessSymbol",
                   {field6("Id", number), field6("MappingId", number), field6("StartAddress", number),
                    field6("EndAddress", number), field6("Name", text)}),
             type6(3, "Universal.Events", 1, "cpu", {field6("Value", number)}),
             type6(4, "Billing", 7, "Paid",
                   {field6("Signed", {20}), field6("Unsigned", number), field6("Three", {22, 7, 3, 0}),
                    field6("Listed", {19, 9}), field6("Relative", {24, 6}), field6("Absolute", {25, 6}),
                    field6("Wide", {18})}));
  const auto thread = [](uint64_t index, uint64_t pid, std::string_view name) {
    return sized(packed(var(index), uint8_t{2}, var(pid), uint8_t{3}, var(pid + 1), uint8_t{1}, str(name)));
  };
  const auto process = [](std::string_view name) {
    return packed(var(1), sized(buffer_of(name)), sized({}));
  };
  std::vector<Row6> shop{
      {1, 1, 1, second, process("Shop")},
      {2, 1, 2, second,
       packed(var(1), var(1), var(0x1000), var(0x1100),
              sized(buffer_of("instance void [Shop] Shop.Orders::Place(int32)[OptimizedTier1]")))}};
  for (uint32_t sample = 0; sample < 30; ++sample)
    shop.push_back({3, 1, sample + 3, 2 * second + sample * millisecond, var(1), 1});
  const Buffer paid = packed(var(9), var(300), int16_t{1}, int16_t{-2}, int16_t{3}, uint16_t{1}, 70'000,
                             uint16_t{8}, uint16_t{2}, uint16_t{29}, uint16_t{1}, "x", Buffer{5, 6, 7});
  const Buffer date = packed(int16_t{2026}, int16_t{3}, int16_t{0}, int16_t{1}, int16_t{12}, int16_t{0},
                             int16_t{0}, int16_t{0});
  return packed(
      buffer_of("Nettrace"), 0, 6, 0,
      block6(1, packed(date, second, second, 8, 1, str("HardwareThreadCount"), str("4"))),
      block6(3, metadata), block6(6, packed(thread(1, 100, "worker"), thread(2, 200, "payer"))),
      block6(99, buffer_of("later")), block6(5, packed(1, 1, 8, uint64_t{0x1010})),
      block6(8, packed(1, 1, uint8_t{0x81}, Buffer(16, 0x11))), events6(shop, compressed),
      events6({{1, 2, 1, second, process("Billing")}, {4, 2, 2, 2 * second, paid, 0, 1}}, compressed),
      block6(4, packed(10 * second, 0, 1, var(1), var(35))), block6(0, {}));
}

}  // namespace

TEST_CASE("info, convert and report read version 6, as TraceEvent does") {
  if (!require_runtime()) return;
  const TempDir folder;
  const std::string path = folder / "six.nettrace";
  write_text(path, as_text(two_processes(GENERATE(true, false))));
  const Verdict verdict = judge(path, {.list_events = true});
  const auto info = nlohmann::json::parse(run_ok({eventpiped_path(), "info", "--json", path}));
  INFO(info.dump(2));
  for (const char* provider : {"Universal.System", "Universal.Events", "Billing"}) {
    int64_t count = 0;
    for (const auto& type : info["types"])
      count += type["provider"] == provider ? type["count"].get<int64_t>() : 0;
    CHECK(count == verdict.count(provider));
    CHECK(count > 0);
  }
  CHECK(info["lost"] == 3);
  CHECK(verdict.lost == 3);
  CHECK(info["truncated"] == false);
  CHECK(info["processes"][0]["name"] == "Shop");
  CHECK(info["processes"][1]["pid"] == 200);

  const auto paid =
      nlohmann::json::parse(run_ok({eventpiped_path(), "convert", "--to", "jsonl", "--event", "paid", path}));
  CHECK(
      paid["fields"].dump() ==
      R"({"Absolute":[7],"Listed":[70000],"Relative":[5,6],"Signed":-5,"Three":[1,-2,3],"Unsigned":300,"Wide":"x"})");
  CHECK(paid["activity"] == "11111111-1111-1111-1111-111111111111");
  const auto judged = std::ranges::find(verdict.listed, "Billing", &Verdict::Event::provider);
  REQUIRE(judged != verdict.listed.end());
  CHECK(paid["time"] == rfc3339(judged->time));
  CHECK(paid["thread"] == judged->thread);
  for (const char* field : {"Signed", "Unsigned", "Three", "Listed", "Relative", "Absolute"})
    CHECK(paid["fields"][field].dump() == judged->fields.at(field));

  CHECK(contains(run_ok({eventpiped_path(), "convert", "--to", "folded", "--by", "thread", path}),
                 "worker;Shop.Orders.Place "));
  CHECK(contains(run_ok({eventpiped_path(), "report", path}), "Orders.Place"));
  CHECK(contains(eventpiped({"convert", "--to", "nettrace", path}).errors, "choose it with -p"));
  run_ok(
      {eventpiped_path(), "convert", "--to", "nettrace", "-p", "100", "-o", folder / "four.nettrace", path});
  CHECK(judge(folder / "four.nettrace").count("Universal.Events") == 30);
}

TEST_CASE("a version 6 file that is cut or damaged gives what came before, and a later version is named") {
  const TempDir folder;
  const std::string path = folder / "six.nettrace";
  const std::string whole(as_text(two_processes(true)));
  write_text(path, whole.substr(0, whole.size() - 40));
  const auto info = nlohmann::json::parse(run_ok({eventpiped_path(), "info", "--json", path}));
  CHECK(info["truncated"] == true);
  CHECK(info["types"][0]["count"] == 30);

  write_text(path, whole.substr(0, whole.size() - 4) +
                       std::string(as_text(events6({{9, 1, 40, 11 * second, {}}}, true))));
  const Outcome damaged = eventpiped({"info", path});
  CHECK(damaged.status == 1);
  CHECK(contains(damaged.output, "Billing/Paid"));
  CHECK(occurrences(damaged.errors, "an event has an impossible metadata id") == 1);

  write_text(path, as_text(packed(buffer_of("Nettrace"), 0, 7, 0, Buffer(100))));
  CHECK(contains(eventpiped({"info", path}).errors, "version 7 is not supported; versions 4 to 6 are"));
}

}  // namespace ep::test
