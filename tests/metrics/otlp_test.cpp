// What is particular to OTLP. The faults that all network sinks share are in tests/sinks.
#include <poll.h>
#include <sys/socket.h>

#include <future>
#include <protozero/pbf_reader.hpp>

#include "sinks/factory.hpp"
#include "tests/catch.hpp"
#include "tests/metrics/events.hpp"
#include "tests/support/net.hpp"
#include "tests/support/subprocess.hpp"

namespace ep::test {
namespace {

// The test plays the receiver, one request at a time.
struct Exporting {
  FileDescriptor listener = listen_tcp();
  sinks::Environment environment;
  std::unique_ptr<sinks::Sink> sink;
  nettrace::OriginPtr origin = origin_of("a");
  std::string head;

  explicit Exporting(config::OtlpSink settings) {
    settings.endpoint = {.address = {.host = "127.0.0.1", .port = local_port(listener)},
                         .target = "/base/v1/logs"};
    sink = sinks::make_sink({.name = "otel", .settings = settings}, environment);
  }

  // Gives the request's body, unzipped.
  std::string answer(const std::string& status, const std::string& reply = "") {
    pollfd waiting{listener.get(), POLLIN, 0};
    REQUIRE(poll(&waiting, 1, patience / millisecond) == 1);
    const FileDescriptor client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    head.clear();
    for (char byte = 0; !head.ends_with("\r\n\r\n") && recv(client.get(), &byte, 1, 0) == 1;) head += byte;
    std::string body(std::stoul(head.substr(head.find("Content-Length:") + 15)), 0);
    REQUIRE(recv(client.get(), body.data(), body.size(), MSG_WAITALL) == static_cast<ssize_t>(body.size()));
    send_all(client,
             fmt::format("HTTP/1.1 {}\r\nConnection: close\r\nContent-Type: application/x-protobuf\r\n"
                         "Content-Length: {}\r\n\r\n{}",
                         status, reply.size(), reply));
    const TempDir folder;
    write_text(folder / "body.gz", body);
    return run_ok({find_program("gzip"), "-dc", folder / "body.gz"});
  }

  sinks::Tally settled(uint64_t events) const {
    sinks::Tally tally;
    REQUIRE(wait_until([&] {
      tally = sink->ledger().tally();
      return tally.delivered + tally.dropped() >= events;
    }));
    return tally;
  }
};

// The messages at a path of field numbers.
std::vector<std::string> messages_at(const std::string& bytes, std::initializer_list<uint32_t> path) {
  std::vector<std::string> found{bytes};
  for (const uint32_t tag : path) {
    for (const std::string& parent : std::exchange(found, {})) {
      for (protozero::pbf_reader in(parent); in.next(tag);) found.push_back(in.get_string());
    }
  }
  return found;
}

size_t records_in(const std::string& request) {
  return messages_at(request, {1, 2, 2}).size();
}

}  // namespace

TEST_CASE("OTLP retries only what its specification says, and counts partial success", "[otlp]") {
  Exporting exporting({.metrics = false});
  Events events;
  exporting.sink->write(exporting.origin, events.exception("A").exception("B").exception("C").batch());
  const std::string first = exporting.answer("503 Busy");
  CHECK(exporting.head.starts_with("POST /base/v1/logs "));
  CHECK(messages_at(first, {1, 2, 2, 5, 1}) ==
        std::vector<std::string>{"A: message", "B: message", "C: message"});
  CHECK(exporting.answer("200 OK", std::string("\x0a\x02\x08\x01")) == first);
  CHECK(exporting.settled(3).delivered == 2);

  exporting.sink->write(exporting.origin, events.exception("D").batch());
  exporting.answer("500 Broken");
  CHECK(exporting.settled(4).dropped() == 2);

  exporting.sink->write(exporting.origin, events.exception("E").batch());
  CHECK(messages_at(exporting.answer("200 OK", "\x0a\x7fgarbage"), {1, 2, 2, 5, 1}) ==
        std::vector<std::string>{"EventPiped/Gap", "E: message"});
  CHECK(exporting.settled(5).delivered == 3);
}

TEST_CASE("OTLP gives an ILogger message its own level, and a refusal its reason", "[otlp]") {
  Exporting exporting({.metrics = false});
  Events events;
  for (int level = 0; level < 6; ++level) {
    events.add(
        {"Microsoft-Extensions-Logging", 1, "FormattedMessage", 0, "i32 Level, text FormattedMessage", 0, 0},
        level, std::string("said"));
  }
  exporting.sink->write(exporting.origin, events.batch());
  const std::string request = exporting.answer("400 Bad", "\x08\x03\x12\x07too old");
  std::vector<int> numbers;
  for (const std::string& record : messages_at(request, {1, 2, 2})) {
    if (protozero::pbf_reader in(record); in.next(2)) numbers.push_back(in.get_enum());
  }
  CHECK(numbers == std::vector{1, 5, 9, 13, 17, 21});
  CHECK(messages_at(request, {1, 2, 2, 5, 1}).at(0) == "said");
  CHECK(exporting.settled(6).problem.ends_with("answered 400: too old"));

  exporting.sink->write(exporting.origin, events.exception("A").batch());
  exporting.answer("200 OK", "\x0a\x08\x08\x01\x12\x04long");
  CHECK(exporting.settled(7).problem.ends_with("rejected 1 log records: long"));

  exporting.sink->write(exporting.origin, events.exception("B").batch());
  exporting.answer("200 OK", std::string(5 * mebibyte, 'x'));
  CHECK(exporting.settled(8).delivered == 1);
}

TEST_CASE("OTLP exports the count and the sum of a base-2 histogram", "[otlp]") {
  Exporting exporting({.logs = false, .interval = hour});
  Events events;
  events.add({"System.Diagnostics.Metrics", 19, "Base2ExponentialHistogramValuePublished", 0,
              "text meterName, text instrumentName, f64 sum, i64 count"},
             std::string("M"), std::string("wait"), 1.5, int64_t{6});
  exporting.sink->write(exporting.origin, events.batch());
  exporting.sink->end(exporting.origin, nettrace::Ending::process_exited);
  CHECK(messages_at(exporting.answer("200 OK"), {1, 2, 2, 1}) ==
        std::vector<std::string>{"wait.count", "wait.sum"});
}

TEST_CASE("OTLP leaves out CPU samples, and splits a batch that is large as records", "[otlp]") {
  Exporting exporting({.metrics = false});
  Events events;
  constexpr size_t count = 3000;
  for (size_t index = 0; index < count; ++index) events.exception(std::string(100, 'x'));
  exporting.sink->write(exporting.origin,
                        events.add({.provider = nettrace::sampler_provider}, uint32_t{2}).batch());
  size_t records = records_in(exporting.answer("200 OK"));
  CHECK(records < count);
  while (records < count) records += records_in(exporting.answer("200 OK"));
  CHECK(records == count);
  CHECK(exporting.settled(count + 1).dropped() == 0);
}

TEST_CASE("OTLP logs hide the secrets that metrics hide", "[otlp]") {
  Exporting exporting({.metrics = false});
  Events events;
  events.meter("Gauge", "pool", "1", "db=Host=h;Password=hunter2,token=a;hunter2,zone=west");
  events.add({"Shop", 1, "EventCounters", 0, "text Name, text Metadata"}, std::string("Pwd=hunter2"),
             std::string("secret:hunter2,zone:east"));
  exporting.sink->write(exporting.origin, events.batch());
  const std::string request = exporting.answer("200 OK");
  CHECK(contains(request, "db=Host=h;Password=***,token=***,zone=west"));
  CHECK(contains(request, "secret:***,zone:east"));
  CHECK_FALSE(contains(request, "hunter2"));
}

TEST_CASE("OTLP sends a process's last metrics when it goes, and the daemon's at shutdown", "[otlp]") {
  Exporting exporting({.logs = false, .interval = hour});
  Events events;
  exporting.sink->write(exporting.origin, events.exception("A")
                                              .lock_wait(3)
                                              .level("active-timer-count", 2)
                                              .meter("Histogram", "wait", "0.5=1")
                                              .batch());
  exporting.sink->end(exporting.origin, nettrace::Ending::process_exited);
  CHECK(messages_at(exporting.answer("200 OK"), {1, 2, 2, 1}) ==
        std::vector<std::string>{"wait.quantile", "dotnet.exceptions", "dotnet.monitor.lock_wait.duration",
                                 "dotnet.timer.count"});
  CHECK(exporting.head.starts_with("POST /base/v1/metrics "));

  exporting.environment.metrics->publish({.processes = 3});
  const auto closed = std::make_shared<std::promise<void>>();
  exporting.sink->close(monotonic_now() + patience, [closed] { closed->set_value(); });
  const std::string last = exporting.answer("200 OK");
  CHECK(contains(last, "eventpiped.processes"));
  CHECK_FALSE(contains(last, "dotnet.exceptions"));
  closed->get_future().wait();
}

}  // namespace ep::test
