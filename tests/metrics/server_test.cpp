#include "daemon/control/http_server.hpp"

#include <sys/socket.h>

#include <future>

#include "io/loop.hpp"
#include "tests/catch.hpp"
#include "tests/support/net.hpp"
#include "tests/support/system.hpp"

namespace ep::test {
namespace {

struct Served {
  uint16_t port = free_port();
  bool ready = false;
  int scrapes = 0;
  std::string page = "up 1\n";
  http::RenderPage render;  // in place of `page`
  std::shared_ptr<http::Server> server;

  explicit Served(const http::Server::Limits& limits = {.loop_time = patience}) { server = *start(limits); }

  Result<std::shared_ptr<http::Server>> start(const http::Server::Limits& limits = {}) {
    return http::Server::start({.host = "127.0.0.1", .port = port},
                               {[this] { return snapshot(); }, [this] { return ready; }}, limits);
  }

  http::RenderPage snapshot() {
    ++scrapes;
    return render ? render : [text = page] { return text; };
  }

  // This thread is the I/O thread meanwhile.
  HttpReply get(const std::string& path) const {
    auto reply = std::async(std::launch::async, [&] { return http_get(port, path); });
    while (reply.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
      io::run(io::sleep_for(millisecond));
    return reply.get();
  }
};

std::string read_to_end(const FileDescriptor& socket) {
  std::string text;
  std::array<char, 4096> bytes{};
  for (ssize_t count = 0; (count = recv(socket.get(), bytes.data(), bytes.size(), 0)) > 0;)
    text.append(bytes.data(), static_cast<size_t>(count));
  return text;
}

}  // namespace

TEST_CASE("the server has three routes", "[http]") {
  Served served;
  served.page = std::string(8 * mebibyte, '#');
  const HttpReply metrics = served.get("/metrics?x=1");
  CHECK(metrics.body.size() == served.page.size());
  CHECK(contains(metrics.headers, "Content-Type: text/plain; version=0.0.4"));
  CHECK(served.get("/healthz").status == 200);
  CHECK(served.get("/readyz").status == 503);
  served.ready = true;
  CHECK(served.get("/readyz").status == 200);
  CHECK(served.get("/").status == 404);
}

TEST_CASE("the server refuses what is not a small GET", "[http]") {
  const Served served;
  const auto [request, status] = GENERATE(table<std::string, std::string>({
      {"POST /metrics HTTP/1.1\r\nContent-Length: 2\r\n\r\nab", "405"},
      {"\x16\x03\x01 hello\r\n\r\n", "400"},
      {"GET /metrics HTTP/1.1\r\nX: " + std::string(20'000, 'x'), "431"},
  }));
  const FileDescriptor client = connect_tcp(served.port);
  REQUIRE(send_all(client, request));
  CHECK(read_to_end(client).substr(9, 3) == status);
}

TEST_CASE("health fails while the loop is stuck, and questions do not pile up", "[http]") {
  Served served({.loop_time = 50 * millisecond});
  CHECK(http_get(served.port, "/healthz").status == 503);
  for (int count = 0; count < 3; ++count) CHECK(http_get(served.port, "/metrics").status == 503);
  io::run(io::sleep_for(millisecond));
  CHECK(served.scrapes == 1);
  CHECK(wait_until([&] { return served.get("/healthz").status == 200; }));
}

TEST_CASE("a slow page holds up neither the loop nor the probes, and a failed one is a 500", "[http]") {
  Served served;
  std::promise<void> release;
  served.render = [released = release.get_future().share()]() -> std::string {
    released.wait();
    throw std::bad_alloc();
  };
  const FileDescriptor client = connect_tcp(served.port);
  REQUIRE(send_all(client, "GET /metrics HTTP/1.1\r\n\r\n"));
  CHECK(wait_until([&] { return served.get("/healthz").status == 200 && served.scrapes == 1; }));
  release.set_value();
  CHECK(read_to_end(client).substr(9, 3) == "500");
}

TEST_CASE("a host name is looked up apart from starting the server", "[http]") {
  std::optional<config::Address> address = config::Address{.host = "localhost"};
  http::look_up_host(address);
  CHECK(address->host == "127.0.0.1");
}

TEST_CASE("a task gets the exception of the job that it awaits", "[http]") {
  Worker worker;
  const std::function<void()> job = [] { throw std::bad_alloc(); };
  CHECK_THROWS_AS(io::run(io::run_on(worker, job)), std::bad_alloc);
}

TEST_CASE("idle clients are closed, and cannot keep others out", "[http]") {
  SECTION("at the limit on connections") {
    const Served served({.connections = 4, .client_time = hour, .loop_time = patience});
    std::vector<FileDescriptor> idle(20);
    for (FileDescriptor& client : idle) client = connect_tcp(served.port);
    CHECK(served.get("/healthz").status == 200);
    CHECK(read_to_end(idle.front()).empty());
  }
  SECTION("at the limit on time") {
    const Served served({.client_time = 50 * millisecond});
    const FileDescriptor client = connect_tcp(served.port);
    REQUIRE(send_all(client, "GET /met"));
    CHECK(read_to_end(client).empty());
  }
}

TEST_CASE("a port in use is named, and is free again after stop", "[http]") {
  Served served;
  CHECK(served.get("/healthz").status == 200);
  const auto refused = served.start();
  REQUIRE_FALSE(refused);
  CHECK(contains(refused.error().message, std::to_string(served.port)));
  served.server->stop();
  CHECK(served.start());
}

}  // namespace ep::test
