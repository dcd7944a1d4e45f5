#include "nettrace/redactor.hpp"

#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"

namespace ep::test {
namespace {

std::optional<Buffer> redacted(const Buffer& type, const Buffer& payload) {
  nettrace::Redactor redactor({"*password*", "pin"});
  const auto bytes = redactor.redact(KeptEvent{*nettrace::parse_event_type(type, 8), 0, 0, payload}.view());
  if (!bytes) return std::nullopt;
  return Buffer(bytes->begin(), bytes->end());
}

}  // namespace

TEST_CASE("matching fields are blanked at any depth, and the rest is kept") {
  using enum nettrace::FieldType;
  CHECK(redacted(definition("Flat", packed(3, text, "User", text, "OldPassword", i32, "PIN")),
                 packed("alice", "hunter2", 1234)) == packed("alice", "[redacted]", 0));
  CHECK(redacted(definition("Inner", packed(2, structure, 1, text, "Password", "Login", i32, "After")),
                 packed("hunter2", 5)) == packed("[redacted]", 5));
  CHECK(redacted(definition("Whole", packed(2, structure, 2, text, "A", i32, "B", "Password", i32, "After")),
                 packed("hunter2", 4, 5)) == packed("[redacted]", 0, 5));
  const Buffer arrays = packed(2, field2("pin", packed(array, i32)), field2("kept", packed(array, i32)));
  CHECK(redacted(definition2("Arrays", arrays), packed(uint16_t{2}, 1, 2, uint16_t{1}, 3)) ==
        packed(uint16_t{0}, uint16_t{1}, 3));
}

TEST_CASE("pairs and tags are redacted by their keys") {
  using enum nettrace::FieldType;
  const Buffer pair = packed(structure, 2, field2("Key", packed(text)), field2("Value", packed(text)));
  const Buffer type = definition2("Event", packed(1, field2("Arguments", packed(array, pair))));
  CHECK(redacted(type,
                 packed(uint16_t{3}, "Password", "hunter2", "User", "alice", "Tags", "[a, 1],[pin, 12]")) ==
        packed(uint16_t{3}, "Password", "[redacted]", "User", "alice", "Tags", "[redacted]"));
  for (const char* field : {"tags", "meterTags", "instrumentTags"})
    CHECK(redacted(definition("Meter", packed(1, text, field)), packed("a=1,pin=12")) ==
          packed("[redacted]"));
}

TEST_CASE("a log record loses a secret argument in its JSON and in its message") {
  using enum nettrace::FieldType;
  const Buffer type = definition("MessageJson", packed(2, text, "ArgumentsJson", text, "FormattedMessage"));
  const auto record = [&](const char* json, const char* message) {
    return redacted(type, packed(json, message));
  };
  CHECK(record(R"({"User":"al","Password":"hunter2"})", "al: hunter2, again hunter2") ==
        packed(R"({"User":"al","Password":"[redacted]"})", "al: [redacted], again [redacted]"));
  CHECK(record(R"({"@pin":1234})", "pin 1234") == packed(R"({"@pin":"[redacted]"})", "pin [redacted]"));
  CHECK(record(R"({"pin":"a\u0022b"})", R"(is a"b.)") == packed(R"({"pin":"[redacted]"})", "is [redacted]."));
  CHECK(record(R"({"pin":"abc","password":"bcd"})", "<abcd>") ==
        packed(R"({"pin":"[redacted]","password":"[redacted]"})", "<[redacted]>"));
  CHECK(record(R"({ "User": "al" })", "al came") == packed(R"({ "User": "al" })", "al came"));
  // The template formatted the value in its own way, so it cannot be found.
  CHECK(record(R"({"pin":"1234"})", "pin 1,234") == packed(R"({"pin":"[redacted]"})", "[redacted]"));
  // These cannot be searched by key, so neither can their messages.
  for (const char* json : {R"({"pin":"12)", R"({"User":{"pin":"12"}})"})
    CHECK(record(json, "pin 12") == packed("[redacted]", "[redacted]"));
}

TEST_CASE("a command line loses its arguments") {
  CHECK(redacted(definition("Info", packed(1, nettrace::FieldType::text, "CommandLine")),
                 packed("/app --key s")) == packed("/app [redacted]"));
}

TEST_CASE("a payload that cannot be decoded is withheld") {
  CHECK(!redacted(definition("Short", packed(1, nettrace::FieldType::i64, "n")), packed(1)));
  CHECK(!redacted(definition("Blob", packed(0)), packed(4, 1)));
}

TEST_CASE("the unlisted end of a runtime event survives redaction") {
  const Buffer finalizers_end = packed(nettrace::runtime_provider, 13, "", uint64_t{0}, 0, 4, 0);
  const Buffer payload = packed(1, uint16_t{0}, uint64_t{77});
  CHECK(redacted(finalizers_end, payload) == payload);
}

TEST_CASE("an array of the runtime's, which has no length before it, survives redaction") {
  const Buffer static_roots = packed(nettrace::runtime_provider, 38, "", uint64_t{0}, 0, 4, 0);
  const Buffer payload = packed(1, uint64_t{2}, uint16_t{0}, Buffer(28, 3), "field");
  CHECK(redacted(static_roots, payload) == payload);
}

}  // namespace ep::test
