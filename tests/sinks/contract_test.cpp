// What every network sink must do, whatever its receiver does.
#include <zlib.h>

#include <protozero/pbf_reader.hpp>

#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/sinks/receiver.hpp"
#include "tests/support/subprocess.hpp"

namespace ep::test {
namespace {

using Mode = SinkReceiver::Mode;
using Protocol = SinkReceiver::Protocol;
using SinkSettings = decltype(config::Sink::settings);

std::string gunzip_body(std::string packed) {
  std::string plain(mebibyte, '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(plain.data()),
                  .avail_out = static_cast<uInt>(plain.size())};
  inflateInit2(&stream, 16 + MAX_WBITS);
  const int result = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  REQUIRE(result == Z_STREAM_END);
  return plain.substr(0, stream.total_out);
}

uint64_t events_in_trace(const std::string& bytes) {
  return read_stream(bytes).numbers.size();
}

uint64_t events_in_lines(const std::string& text) {
  return occurrences(text.substr(0, text.rfind('\n') + 1), "\"Test-Numbers\"");
}

uint64_t samples_in_profile(const std::string& body) {
  const std::string plain = gunzip_body(body);
  uint64_t total = 0;
  for (protozero::pbf_reader profile(plain); profile.next(2);) {
    for (protozero::pbf_reader sample = profile.get_message(); sample.next(2);)
      total += sample.get_packed_uint64().front();
  }
  return total;
}

uint64_t records_in_logs(const std::string& body) {
  const std::string plain = gunzip_body(body);
  uint64_t total = 0;
  for (protozero::pbf_reader request(plain); request.next(1);) {
    for (protozero::pbf_reader resource = request.get_message(); resource.next(2);) {
      for (protozero::pbf_reader scope = resource.get_message(); scope.next(2); scope.skip()) ++total;
    }
  }
  return total;
}

struct Subject {
  std::string name;
  Protocol protocol;
  uint64_t (*count)(const std::string& stream_or_body);
  SinkSettings (*settings)(const config::HttpDestination& to);
  bool takes_samples = false;
};

std::vector<Subject> network_subjects() {
  using To = const config::HttpDestination&;
  constexpr Nanos often = 50 * millisecond;
  return {
      {"socket, nettrace", Protocol::stream, events_in_trace,
       [](To to) -> SinkSettings {
         return config::SocketSink{to.address, config::Format::nettrace, to.tls};
       }},
      {"socket, jsonl", Protocol::stream, events_in_lines,
       [](To to) -> SinkSettings { return config::SocketSink{to.address, config::Format::jsonl, to.tls}; }},
      {"http", Protocol::http, events_in_trace,
       [](To to) -> SinkSettings {
         return config::HttpSink{.url = to, .spool = {.rotate = {mebibyte, often}}};
       }},
      {"s3", Protocol::http, events_in_trace,
       [](To to) -> SinkSettings {
         return config::S3Sink{.bucket = {to.address, "/bucket/", {}, to.tls, to.timeout},
                               .region = "us-east-1",
                               .credentials = config::AwsKeys{{"id"}, {"secret-1"}, {"secret-2"}},
                               .spool = {.rotate = {mebibyte, often}}};
       }},
      {"otlp", Protocol::http, records_in_logs,
       [](To to) -> SinkSettings { return config::OtlpSink{.endpoint = to, .metrics = false}; }},
      {"pyroscope", Protocol::http, samples_in_profile,
       [](To to) -> SinkSettings { return config::PyroscopeSink{to, often}; }, true},
  };
}

// A sink, its receiver and a recording.
struct Trial {
  static constexpr uint64_t queue = 256 * kibibyte;

  Trial(Subject subject_, Mode mode, const config::Tls& server = {})
      : subject(std::move(subject_)), receiver(subject.protocol, mode, server), to(receiver.url()) {
    to.target += "?token=secret-1";
    to.headers = {{"Authorization", "secret-2"}};
  }

  void write(int count, size_t padding = 0) {
    if (!sink)
      sink = std::make_unique<RunningSink>(config::Sink{"out", queue, subject.settings(to)}, state.path());
    (**sink).write(feed.origin, subject.takes_samples ? feed.samples(count) : feed.numbers(count, padding));
  }

  uint64_t arrived() const {
    uint64_t total = 0;
    for (const std::string& stream : receiver.streams()) total += subject.count(stream);
    for (const SinkReceiver::Request& request : receiver.accepted()) total += subject.count(request.body);
    return total;
  }

  std::string await_problem() const {
    std::string problem;
    REQUIRE(wait_until([&] { return !(problem = sink->tally().problem).empty(); }));
    CHECK_FALSE(contains(problem, "secret"));
    return problem;
  }

  sinks::Tally close(Nanos allowed = patience / 2) const {
    sinks::Tally tally = sink->close(allowed);
    CHECK(tally.delivered + tally.dropped() + tally.spooled == feed.produced);
    return tally;
  }

  void expect_everything() const {
    REQUIRE(
        wait_until([&] { return sink->tally().delivered == feed.produced && arrived() >= feed.produced; }));
    CHECK(close().problem.empty());
    CHECK(arrived() == feed.produced);
  }

  Subject subject;
  TempDir state;
  SinkReceiver receiver;
  config::HttpDestination to;
  Feed feed;
  std::unique_ptr<RunningSink> sink;
};

std::string reply_with(std::string_view status_and_headers) {
  return fmt::format("HTTP/1.1 {}\r\nContent-Length: 8\r\n\r\nsecret-2", status_and_headers);
}

// A certificate for `name`, signed by `issuer` or else by itself.
config::Tls make_certificate(const TempDir& folder, const std::string& name,
                             const config::Tls* issuer = nullptr) {
  config::Tls made{.cert_file = folder / (name + ".crt"), .key_file = folder / (name + ".key")};
  std::vector<std::string> command{
      "openssl", "req",   "-x509",       "-newkey", "ec",           "-pkeyopt", "ec_paramgen_curve:P-256",
      "-nodes",  "-subj", "/CN=" + name, "-out",    made.cert_file, "-keyout",  made.key_file};
  if (issuer != nullptr) {
    const std::string kind = name.starts_with("127.") ? "IP:" : "DNS:";
    command.insert(command.end(), {"-CA", issuer->cert_file, "-CAkey", issuer->key_file, "-addext",
                                   "subjectAltName=" + kind + name});
  }
  REQUIRE(run(command).status == 0);
  return made;
}

}  // namespace

TEST_CASE("a receiver that is down at the start gets everything once it is up", "[contract]") {
  Trial trial(GENERATE(from_range(network_subjects())), Mode::down);
  INFO(trial.subject.name);
  trial.write(100);
  CHECK(contains(trial.await_problem(), "cannot connect to tcp://127.0.0.1"));
  CHECK(trial.sink->tally().delivered == 0);
  trial.write(100);
  trial.receiver.become(Mode::healthy);
  trial.expect_everything();
}

TEST_CASE("a receiver that restarts between two batches misses nothing", "[contract]") {
  Trial trial(GENERATE(from_range(network_subjects())), Mode::healthy);
  INFO(trial.subject.name);
  trial.write(100);
  REQUIRE(wait_until([&] { return trial.arrived() == 100; }));
  trial.receiver.become(Mode::healthy);
  trial.write(100);
  trial.expect_everything();
  CHECK(trial.receiver.connections() == 2);
}

TEST_CASE("a receiver that dies part of the way is tried again", "[contract]") {
  Trial trial(GENERATE(from_range(network_subjects())), Mode::dies);
  INFO(trial.subject.name);
  trial.write(100);
  if (trial.subject.protocol == Protocol::http) {
    trial.await_problem();
    CHECK(trial.sink->tally().delivered == 0);
    trial.receiver.become(Mode::healthy);
    return trial.expect_everything();
  }
  // A bare socket has no acknowledgements, so the batch that the receiver died on is beyond recall.
  trial.sink->settle();
  trial.receiver.become(Mode::healthy);
  trial.write(50);
  CHECK(wait_until([&] { return trial.arrived() == 50; }));
  CHECK(trial.close().dropped() == 0);
}

TEST_CASE("garbage from a receiver loses nothing", "[contract]") {
  Trial trial(GENERATE(from_range(network_subjects())), Mode::garbage);
  INFO(trial.subject.name);
  trial.write(100);
  if (trial.subject.protocol == Protocol::http) {
    CHECK(contains(trial.await_problem(), "not HTTP"));
    trial.receiver.become(Mode::healthy);
  }
  trial.expect_everything();
}

TEST_CASE("a receiver that never reads holds neither memory nor shutdown", "[contract]") {
  Trial trial(GENERATE(from_range(network_subjects())), Mode::never_reads);
  INFO(trial.subject.name);
  trial.to.timeout = hour;
  const auto has_overflowed = [&] {
    for (int batch = 0; batch < 10; ++batch) trial.write(trial.subject.takes_samples ? 500 : 20, 2000);
    return trial.receiver.connections() > 0 && trial.sink->tally().dropped() > 0 &&
           (**trial.sink).queued_bytes() > 0;
  };
  REQUIRE(wait_until(has_overflowed));
  CHECK((**trial.sink).queued_bytes() <= Trial::queue);
  const sinks::Tally tally = trial.close(200 * millisecond);
  if (trial.subject.protocol == Protocol::http) CHECK(tally.delivered == 0);
}

TEST_CASE("what a dead receiver has not had at shutdown is counted", "[contract]") {
  Trial trial(GENERATE(from_range(network_subjects())), Mode::down);
  INFO(trial.subject.name);
  trial.write(100);
  trial.write(100);
  CHECK(trial.close().delivered == 0);
}

TEST_CASE("an HTTP receiver's errors are waited out", "[contract]") {
  Trial trial(GENERATE(filter([](const Subject& subject) { return subject.protocol == Protocol::http; },
                              from_range(network_subjects()))),
              Mode::healthy);
  INFO(trial.subject.name);
  SECTION("429 with Retry-After") {
    trial.receiver.script(reply_with("429 Slow down\r\nRetry-After: 1"));
    trial.write(100);
    CHECK(contains(trial.await_problem(), "answered 429"));
    trial.receiver.become(Mode::healthy);
    trial.expect_everything();
    const auto requests = trial.receiver.requests();
    CHECK(requests.at(1).time - requests.at(0).time >= second);
  }
  SECTION("500") {
    trial.receiver.script(reply_with("500 Oops"));
    trial.write(100);
    CHECK(contains(trial.await_problem(), "answered 500"));
    // OTLP forbids sending that request again.
    if (trial.subject.name == "otlp") {
      CHECK(trial.close().dropped() == 100);
      return;
    }
    trial.receiver.become(Mode::healthy);
    trial.expect_everything();
  }
  SECTION("silence") {
    trial.to.timeout = 300 * millisecond;
    trial.receiver.become(Mode::never_reads);
    trial.write(100);
    trial.await_problem();
    trial.receiver.become(Mode::healthy);
    CHECK(wait_until([&] { return trial.sink->tally().delivered == 100; }));
  }
  SECTION("400, which is never taken for success") {
    trial.receiver.script(reply_with("400 Bad"));
    trial.write(100);
    CHECK(contains(trial.await_problem(), "answered 400"));
    CHECK(trial.close().delivered == 0);
  }
}

TEST_CASE("TLS checks the receiver, and can prove who we are", "[contract]") {
  if (!require_tool("openssl")) return;
  static const TempDir folder;
  static const config::Tls authority = make_certificate(folder, "authority");
  static const config::Tls by_name = make_certificate(folder, "localhost", &authority);
  static const config::Tls by_number = make_certificate(folder, "127.0.0.1", &authority);
  static const config::Tls client = make_certificate(folder, "client", &authority);
  const config::Tls trusting{.ca_file = authority.cert_file};
  const config::Tls demanding{authority.cert_file, by_number.cert_file, by_number.key_file};

  struct Case {
    config::Tls server;
    std::string host;
    config::Tls ours;
    std::string problem;  // none if it works
  };
  const Subject subject = GENERATE(from_range(network_subjects()));
  const bool by_curl = subject.protocol == Protocol::http;
  const std::vector<Case> cases{
      {by_name, "localhost", trusting, ""},
      {by_name, "127.0.0.1", trusting, by_curl ? "subject name matches" : "IP address mismatch"},
      {client, "localhost", trusting, by_curl ? "subject name matches" : "ostname mismatch"},
      {by_number, "127.0.0.1", {}, "not trusted"},
      {by_name, "127.0.0.1", {.verify = false}, ""},
      {by_number, "127.0.0.1", {.ca_file = folder / "missing"}, "cannot read"},
      {demanding, "127.0.0.1", trusting, "127.0.0.1"},
      {demanding, "127.0.0.1", {authority.cert_file, client.cert_file, client.key_file}, ""},
  };
  for (const Case& tried : cases) {
    INFO(subject.name << ", case " << &tried - cases.data());
    Trial trial(subject, Mode::healthy, tried.server);
    trial.to.address.host = tried.host;
    trial.to.tls = tried.ours;
    trial.write(100);
    if (tried.problem.empty()) {
      trial.expect_everything();
      CHECK(trial.receiver.server_name() == (tried.host == "localhost" ? "localhost" : ""));
    } else {
      CHECK_THAT(trial.await_problem(),
                 Catch::Matchers::Predicate<std::string>(
                     [&](const std::string& problem) { return contains(problem, tried.problem); }));
      trial.close();
      CHECK(trial.arrived() == 0);
    }
  }
}

}  // namespace ep::test
