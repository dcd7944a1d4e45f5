// Text from an app that is unusual but valid.
#include "nettrace/method.hpp"
#include "nettrace/redactor.hpp"
#include "tests/catch.hpp"
#include "tests/nettrace/streams.hpp"

namespace ep::test {

TEST_CASE("every value of a repeated key in a log record is redacted") {
  using enum nettrace::FieldType;
  const Buffer type = definition("MessageJson", packed(2, text, "ArgumentsJson", text, "FormattedMessage"));
  const auto record = [&](const char* json, const char* message) {
    nettrace::Redactor redactor({"pin"});
    const KeptEvent event{*nettrace::parse_event_type(type, 8), 0, 0, packed(json, message)};
    const Bytes bytes = redactor.redact(event.view()).value_or(Bytes());
    return Buffer(bytes.begin(), bytes.end());
  };
  CHECK(record(R"({"n":1,"pin":"abc","n":2,"pin":"xyz"})", "1 abc, 2 xyz") ==
        packed(R"({"n":1,"pin":"[redacted]","n":2,"pin":"[redacted]"})", "1 [redacted], 2 [redacted]"));
  CHECK(record(R"({"User":{"pin":"abc"},"User":"al"})", "abc al") == packed("[redacted]", "[redacted]"));
}

TEST_CASE("long names of methods stay apart when they are shortened") {
  const auto named = [](const std::string& middle) {
    const std::string type = "Cache" + std::string(1500, 'a') + middle + std::string(1500, 'b');
    nettrace::Method method;
    method.set_names(type, "Get", "void ()");
    return method;
  };
  const nettrace::Method first = named("Order");
  CHECK(first.type() != named("Offer").type());
  CHECK(first.type().size() <= 1024);
  CHECK(first.type().starts_with("Cache"));
  CHECK(first.name() == "Get");

  // A name that is read back from our own file is not shortened again.
  nettrace::Method again;
  again.set_names(first.type(), first.name(), first.signature());
  CHECK(again.same_code(first));
}

}  // namespace ep::test
