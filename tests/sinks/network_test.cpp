// What is particular to one network sink, and the HTTP client.
#include <set>

#include "base/text.hpp"
#include "sinks/network/http_client.hpp"
#include "tests/catch.hpp"
#include "tests/sinks/helpers.hpp"
#include "tests/sinks/receiver.hpp"
#include "tests/support/judge.hpp"
#include "tests/support/target.hpp"

namespace ep::test {
namespace {

std::string request_line(const SinkReceiver::Request& request) {
  return request.head.substr(0, request.head.find('\r'));
}

std::vector<int64_t> uploaded_numbers(const SinkReceiver& receiver) {
  std::vector<int64_t> numbers;
  for (const SinkReceiver::Request& request : receiver.accepted()) {
    for (const int64_t number : read_stream(request.body).numbers) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

TEST_CASE("each recording and each reconnection is a nettrace stream that stands alone") {
  if (!require_runtime()) return;
  const TempDir folder;
  SinkReceiver receiver(folder / "socket");
  RunningSink sink({.name = "out", .settings = config::SocketSink{receiver.address()}});
  Feed feed;
  feed.write(*sink, 10);
  REQUIRE(wait_until([&] {
    return !receiver.streams().empty() && read_stream(receiver.streams()[0]).numbers.size() == 10;
  }));
  receiver.become(SinkReceiver::Mode::healthy);
  Feed other("b2");
  other.produced = 20;
  feed.write(*sink, 10);
  other.write(*sink, 10);
  sink.close();
  REQUIRE(wait_until([&] {
    const std::vector<std::string> streams = receiver.streams();
    return streams.size() == 3 && read_stream(streams[1]).whole && read_stream(streams[2]).whole;
  }));
  write_text(folder / "1.nettrace", receiver.streams()[1]);
  write_text(folder / "2.nettrace", receiver.streams()[2]);
  const std::vector<Verdict> verdicts = judge_all({folder / "1.nettrace", folder / "2.nettrace"});
  CHECK(numbers_in(combined(verdicts)) == "10-29");
  for (const Verdict& verdict : verdicts) CHECK(verdict.methods.contains("App.Orders.Place"));
}

TEST_CASE("JSON lines of all recordings share one connection") {
  const SinkReceiver receiver(SinkReceiver::Protocol::stream);
  RunningSink sink(
      {.name = "out", .settings = config::SocketSink{receiver.address(), config::Format::jsonl}});
  for (const char* instance : {"a1", "b2"}) {
    Feed feed(instance);
    feed.write(*sink, 10);
    feed.end(*sink);
  }
  CHECK(wait_until(
      [&] { return !receiver.streams().empty() && lines_of(receiver.streams()[0]).size() == 20; }));
  CHECK(receiver.connections() == 1);
}

TEST_CASE("a spool outlives the daemon, and is sent by the next") {
  const TempDir state;
  SinkReceiver receiver(SinkReceiver::Protocol::http, SinkReceiver::Mode::down);
  const config::Sink settings{.name = "archive",
                              .settings = config::HttpSink{.url = receiver.url("/in/{file}?a=b"),
                                                           .spool = {.rotate = {kibibyte, hour}}}};
  RunningSink first(settings, state.path());
  Feed feed("a1", "numbers", "My App?");
  for (int batch = 0; batch < 3; ++batch) feed.write(*first, 200);
  const sinks::Tally tally = first.close();
  CHECK(tally.spooled == 600);
  CHECK(tally.dropped() == 0);

  receiver.become(SinkReceiver::Mode::healthy);
  SECTION("of the same version") {
    RunningSink next(settings, state.path());
    REQUIRE(wait_until([&] { return receiver.accepted().size() == 3; }));
    CHECK(numbers_in(uploaded_numbers(receiver)) == "0-599");
    CHECK(glob_match("PUT /in/My_App_-a1-numbers-*Z-1.nettrace?a=b HTTP/1.1",
                     request_line(receiver.accepted()[0])));
    next.settle();
    CHECK(find_files(state.path(), ".nettrace").empty());
    CHECK(receiver.connections() == 1);
    const sinks::Tally later = next.close();
    CHECK(later.delivered == 600);
    CHECK(later.spooled == 0);
  }
  SECTION("but not of another") {
    write_text(state / "spool/archive/.eventpiped-spool-version", "99");
    RunningSink next(settings, state.path());
    CHECK(contains(next.close().problem, "another version"));
    CHECK(find_files(state.path(), ".nettrace").size() == 3);
  }
}

TEST_CASE("a spool of version 1 is sent by a sink whose URL has the pod's fields") {
  const TempDir state;
  SinkReceiver receiver(SinkReceiver::Protocol::http, SinkReceiver::Mode::down);
  const std::string server = fmt::format("type: http, url: 'http://127.0.0.1:{}", receiver.address().port);
  for (const std::string path : {"/{file}'", "/{namespace}/{pod}/{file}'"}) {
    RunningSink sink(sink_from_keys(server + path), state.path());
    Feed feed(contains(path, "pod") ? "new" : "old");
    feed.origin->process.labels = {{"namespace", "shop"}, {"pod", "../api"}};
    feed.write(*sink, 10);
    sink.close();
    CHECK(read_text(state / "spool/out/.eventpiped-spool-version") == (contains(path, "pod") ? "2" : "1"));
  }
  receiver.become(SinkReceiver::Mode::healthy);
  const RunningSink sink(sink_from_keys(server + "/{namespace}/{pod}/{file}'"), state.path());
  sink.await_delivered(20);
  CHECK(receiver.accepted().at(0).head.starts_with("PUT /_/_/App-old-"));
  CHECK(receiver.accepted().at(1).head.starts_with("PUT /shop/_._api/App-new-"));
}

TEST_CASE("recordings that start in the same second never upload the same name") {
  const TempDir state;
  const SinkReceiver receiver(SinkReceiver::Protocol::http);
  const RunningSink sink({.name = "archive", .settings = config::HttpSink{receiver.url("/{file}")}},
                         state.path());
  std::set<std::string> lines;
  for (uint64_t count = 1; count <= 3; ++count) {
    Feed feed;
    feed.write(*sink, 1);
    feed.end(*sink);
    sink.await_delivered(count);
    lines.insert(request_line(receiver.accepted().back()));
  }
  CHECK(lines.size() == 3);
}

TEST_CASE("an otlp sink follows the OTEL variables") {
  const SinkReceiver receiver(SinkReceiver::Protocol::http);
  RunningSink sink(sink_from_keys(
      "type: otlp, signals: logs",
      {{"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", fmt::format("http://127.0.0.1:{}/in", receiver.address().port)},
       {"OTEL_EXPORTER_OTLP_HEADERS", "api-key=a%20b"},
       {"OTEL_EXPORTER_OTLP_COMPRESSION", "none"},
       {"OTEL_RESOURCE_ATTRIBUTES", "team=of-variable,zone=overridden"},
       {"OTEL_SERVICE_NAME", "checkout"}}));
  Feed feed;
  feed.origin->process.labels = {{"zone", "of-label"}};
  feed.write(*sink, 1);
  REQUIRE(sink.close().delivered == 1);
  const SinkReceiver::Request request = receiver.accepted().at(0);
  CHECK(request.head.starts_with("POST /in "));
  CHECK(contains(request.head, "\r\napi-key: a b\r\n"));
  for (const char* value : {"of-variable", "of-label", "checkout"}) CHECK(contains(request.body, value));
  CHECK_FALSE(contains(request.body, "overridden"));
}

TEST_CASE("a directory can have the pod's fields, and retention covers all that they give") {
  const TempDir folder;
  const std::string keys = "type: file, directory: '" + folder / "traces/{namespace}/pod-{pod}'";
  {
    RunningSink sink(sink_from_keys(keys));
    Feed feed;
    feed.origin->process.labels = {{"namespace", "shop"}, {"pod", "api-1"}};
    feed.write(*sink, 10);
    const std::vector<std::string> paths = feed.end(*sink);
    CHECK(paths.at(0).starts_with(folder / "traces/shop/pod-api-1/App-a1/numbers-"));
    CHECK(numbers_in(read_numbers(paths)) == "0-9");
  }
  const RunningSink next(sink_from_keys(keys + ", retain: {age: 100ms}"));
  CHECK(wait_until([&] { return !exists(folder / "traces/shop"); }));
}

TEST_CASE("a full spool drops its oldest files, and counts their events") {
  const TempDir state;
  SinkReceiver receiver(SinkReceiver::Protocol::http, SinkReceiver::Mode::down);
  const config::HttpSink http{.url = receiver.url(),
                              .spool = {.rotate = {kibibyte, hour}, .size = 32 * kibibyte}};
  RunningSink sink({.name = "archive", .settings = http}, state.path());
  Feed feed;
  for (int batch = 0; batch < 50; ++batch) feed.write(*sink, 20, 100);
  feed.end(*sink);
  receiver.become(SinkReceiver::Mode::healthy);
  const sinks::Tally tally = sink.close();
  CHECK(tally.dropped() > 0);
  CHECK(tally.delivered + tally.dropped() == 1000);
  CHECK(numbers_in(uploaded_numbers(receiver)) == std::to_string(tally.dropped()) + "-999");
}

TEST_CASE("a file that the server refuses is kept, and does not block the next") {
  const TempDir state;
  SinkReceiver receiver(SinkReceiver::Protocol::http);
  receiver.script("HTTP/1.1 413 Too large\r\nContent-Length: 0\r\n\r\n");
  const config::HttpSink http{.url = receiver.url("/{file}"),
                              .method = config::HttpSink::Method::post,
                              .spool = {.format = config::Format::jsonl}};
  RunningSink sink({.name = "archive", .settings = http}, state.path());
  for (const char* instance : {"a1", "b2"}) {
    Feed feed(instance);
    feed.write(*sink, 10);
    feed.end(*sink);
  }
  CHECK(wait_until([&] {
    return !receiver.requests().empty() && receiver.requests().back().head.starts_with("POST /App-b2");
  }));
  CHECK(contains(receiver.requests().at(0).head, "Content-Type: application/x-ndjson\r\n"));
  CHECK(sink.close().spooled == 20);
}

TEST_CASE("an app's text stays text in a Pyroscope series") {
  const SinkReceiver receiver(SinkReceiver::Protocol::http);
  RunningSink sink({.name = "profiles", .settings = config::PyroscopeSink{receiver.url("/base/?k=v")}});
  Feed feed("a1", "cpu", "A{x=1}&from=0");
  feed.origin->process.labels = {{"pod", "p,evil=1}\n"}, {"__name__", "n"}, {"pid", "0"}, {"empty", ""}};
  (*sink).write(feed.origin, feed.samples(5));
  CHECK(sink.close().delivered == 5);
  const std::string name =
      sinks::percent_encode("A_x_1__from_0{instance=a1,label___name__=n,pid=7,pod=p_evil_1__,policy=cpu}");
  const std::string line = request_line(receiver.accepted().at(0));
  INFO(line);
  CHECK(glob_match("POST /base/ingest?k=v&name=" + name + "&from=??????????&until=??????????&format=pprof&*",
                   line));
}

TEST_CASE("the HTTP client") {
  SinkReceiver receiver(SinkReceiver::Protocol::http);
  sinks::Ledger ledger("test");
  config::HttpDestination url = receiver.url();
  const sinks::HttpRequest request{.target = "/", .body = as_bytes("body")};

  SECTION("reads a header's file for each request, and never quotes it") {
    const TempDir folder;
    url.headers = {{.name = "Authorization", .file = folder / "token"}};
    sinks::HttpClient client(url, ledger);
    CHECK(contains(client.send(request).error().message, folder / "token"));
    for (const std::string token : {"first", "second"}) {
      write_text(folder / "token", token + "\n");
      CHECK(client.send(request)->status == 200);
      CHECK(contains(receiver.requests().back().head, "\r\nAuthorization: " + token + "\r\n"));
    }
    CHECK(receiver.connections() == 1);
    write_text(folder / "token", "secret\r\nX-More: 1");
    CHECK_FALSE(contains(client.send(request).error().message, "secret"));
  }
  SECTION("sends again when a kept connection turns out to be closed") {
    receiver.become(SinkReceiver::Mode::drops_reused);
    sinks::HttpClient client(url, ledger);
    for (int round = 0; round < 3; ++round) CHECK(client.send(request)->status == 200);
    CHECK(receiver.connections() == 3);
  }
  SECTION("reads each form of reply") {
    receiver.script(
        GENERATE("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\no\r\n1\r\nk\r\n0\r\n\r\n",
                 "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\nok",
                 "HTTP/1.0 200 OK\r\nConnection: close\r\n\r\nok"));
    CHECK(sinks::HttpClient(url, ledger).send(request)->body == "ok");
  }
  SECTION("takes only the status of a huge reply") {
    receiver.script(
        GENERATE(as<std::string>{}, "HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n",
                 "HTTP/1.1 200 OK\r\nContent-Length: 5000000\r\n\r\n" + std::string(5'000'000, 'x')));
    const auto response = sinks::HttpClient(url, ledger).send(request);
    REQUIRE(response);
    CHECK(response->status == 200);
    CHECK(response->too_large);
  }
  SECTION("quotes a reply without the request's secrets") {
    url.target = "/?key=in-query";
    url.headers = {{.name = "Authorization", .value = "Bearer in-header"}};
    CHECK(sinks::HttpClient(url, ledger).quotable("bad in-header, in-query\x1b\n") == "bad ***, ***\\x1b");
  }
  SECTION("refuses a reply that has a huge head or is cut short") {
    receiver.script(GENERATE(as<std::string>{}, "HTTP/1.1 200 OK\r\nX: " + std::string(200'000, 'x'),
                             "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 5\r\n\r\nok"));
    const auto response = sinks::HttpClient(url, ledger).send(request);
    REQUIRE_FALSE(response);
    CHECK(response.error().code != ETIMEDOUT);
  }
}

TEST_CASE("Retry-After is seconds or a date, up to a limit") {
  constexpr UtcTime now = 1'445'412'480 * second;  // Wed, 21 Oct 2015 07:28:00 GMT
  CHECK(sinks::parse_retry_after(" 7 ", now) == 7 * second);
  CHECK(sinks::parse_retry_after("Wed, 21 Oct 2015 07:28:30 GMT", now) == 30 * second);
  CHECK(sinks::parse_retry_after("Wed, 21 Oct 2015 07:00:00 GMT", now) == 0);
  CHECK(sinks::parse_retry_after("99999999999999999999999", now) == sinks::max_retry_after);
  for (const char* odd : {"", "-1", "soon"}) CHECK(sinks::parse_retry_after(odd, now) == 0);
}

}  // namespace ep::test
