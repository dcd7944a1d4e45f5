// A real app's log records, as an OTLP receiver gets them.
#include <protozero/pbf_reader.hpp>

#include "tests/requests/helpers.hpp"
#include "tests/sinks/receiver.hpp"

namespace ep::test {
namespace {

// The fields of bytes, texts or messages at a path of field numbers in OTLP's schema.
std::vector<std::string> fields_at(const std::string& message, std::initializer_list<uint32_t> path) {
  std::vector<std::string> level{message};
  for (const uint32_t number : path) {
    std::vector<std::string> below;
    for (const std::string& parent : level) {
      for (protozero::pbf_reader in(parent); in.next(number);) below.push_back(in.get_string());
    }
    level = std::move(below);
  }
  return level;
}

// The value of a log record's attribute, as an AnyValue.
std::string attribute_of(const std::string& record, const std::string& key) {
  for (const std::string& pair : fields_at(record, {6})) {
    if (fields_at(pair, {1}).at(0) == key) return fields_at(pair, {2}).at(0);
  }
  throw std::runtime_error("no attribute " + key);
}

}  // namespace

TEST_CASE("a log record reaches OTLP with typed fields", "[logs]") {
  if (!require_runtime()) return;
  const SinkReceiver receiver(SinkReceiver::Protocol::http);
  Daemon daemon(
      policy_file("  said: {logs: {Storefront: error}, redact: [Card], sinks: [otel]}\n", "",
                  fmt::format("  otel: {{type: otlp, endpoint: 'http://127.0.0.1:{}', interval: 200ms, "
                              "compression: none, signals: [logs]}}\n",
                              receiver.address().port)));
  Storefront site(daemon.tmpdir(), 10, {});
  site.command("load /refund 5");
  std::string record;
  REQUIRE(wait_until([&] {
    for (const SinkReceiver::Request& request : receiver.accepted()) {
      for (const std::string& one : fields_at(request.body, {1, 2, 2}))
        record = contains(one, "refund") ? one : record;
    }
    return !record.empty();
  }));

  protozero::pbf_reader severity(record);
  REQUIRE(severity.next(2));
  CHECK(severity.get_enum() == 17);
  CHECK(fields_at(record, {5, 1}).at(0) == "no refund of 12 to [redacted]");
  CHECK(fields_at(record, {9}).at(0).size() == 16);
  CHECK(fields_at(record, {10}).at(0).size() == 8);
  const auto text = [&](const char* key) { return fields_at(attribute_of(record, key), {1}).at(0); };
  CHECK(text("category") == "Storefront.Shelf");
  CHECK(text("arguments.Amount") == "12");
  CHECK(text("exception.type") == "System.TimeoutException");
  CHECK_CONTAINS(text("exception.stacktrace"), "planted");
  CHECK(attribute_of(record, "event_id") == "\x18\x2a");  // the integer 42
  CHECK(!contains(record, "secret"));
}

}  // namespace ep::test
