#include "daemon/control/http_server.hpp"

#include <algorithm>
#include <list>
#include <utility>

// After <utility>: see io/loop.hpp.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/write.hpp>

#include "base/log.hpp"
#include "base/thread.hpp"
#include "io/loop.hpp"

namespace ep::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using beast::error_code;
using HttpStatus = beast::http::status;

enum class Route : uint8_t { metrics, health, readiness };
constexpr auto route_paths = std::to_array<std::string_view>({"/metrics", "/healthz", "/readyz"});

// One answer serves all the clients that were waiting for it.
struct Answer {
  HttpStatus status;
  std::string body;
  std::string type;
};
using AnswerPtr = std::shared_ptr<const Answer>;

AnswerPtr make_answer(HttpStatus status, std::string body, std::string type = "text/plain") {
  return std::make_shared<Answer>(Answer{status, std::move(body), std::move(type)});
}

AnswerPtr answer_for_failure(const Error& error) {
  log::error("the HTTP server could not answer: {}", error.message);
  return make_answer(HttpStatus::internal_server_error, "the daemon's log has the cause\n");
}

// One request and its answer.
struct Client {
  // Closing a socket with unread input resets it, which can lose the answer. So input is read until the
  // client closes, while `lingering`.
  enum class Stage : uint8_t { reading, waiting, writing, lingering, closed };

  explicit Client(tcp::socket accepted) : socket(std::move(accepted)), timer(socket.get_executor()) {}

  tcp::socket socket;
  asio::steady_timer timer;
  Stage stage = Stage::reading;
  beast::flat_buffer input;
  beast::http::request_parser<beast::http::empty_body> request;
  Route route = Route::health;
  bool head_only = false;
  AnswerPtr answer;  // owns the response's body
  beast::http::response<beast::http::span_body<const char>> response;
};
using ClientPtr = std::shared_ptr<Client>;

}  // namespace

// Members run on the server's own thread, unless their comments name another.
class Server::State : public std::enable_shared_from_this<State> {
 public:
  State(Routes routes, const Limits& limits) : routes_(std::move(routes)), limits_(limits) {}

  // On the I/O thread.
  Status start(const config::Address& address) {
    const std::string what = fmt::format("cannot listen on {} port {}", address.host, address.port);
    error_code error;
    const tcp::endpoint endpoint(asio::ip::make_address(address.host, error), address.port);
    if (error) return fail("{}: no address was found for that name", what);
    std::ignore = listener_.open(endpoint.protocol(), error);
    if (!error) std::ignore = listener_.set_option(tcp::acceptor::reuse_address(true), error);
    if (!error) std::ignore = listener_.bind(endpoint, error);
    if (!error) std::ignore = listener_.listen(128, error);
    if (error) return os_error(what, error.value());
    accept();
    Result<std::thread> thread = start_thread([this] { run(); });
    if (!thread) return thread.error();
    thread_ = std::move(*thread);
    return {};
  }

  // On the I/O thread. The server's thread never blocks, so the wait for it is short.
  void stop() {
    if (!thread_.joinable()) return;
    context_.stop();
    thread_.join();
    while (!clients_.empty()) close(ClientPtr(clients_.front()));
    error_code ignored;
    std::ignore = listener_.close(ignored);
    routes_ = {};
  }

 private:
  using Stage = Client::Stage;

  void run() {
    while (!context_.stopped()) {
      if (const Status ran = catch_exceptions([this] { context_.run(); }); !ran)
        log::error("the HTTP server: {}", ran.error().message);
    }
  }

  // At the connection limit the oldest idle client is closed, so that idle clients cannot block a health
  // probe. If none is idle, the oldest that is receiving its answer is closed. A client that waits for the
  // daemon is never closed.
  ClientPtr client_to_close() const {
    ClientPtr writing;
    for (const ClientPtr& client : clients_) {
      if (client->stage == Stage::reading || client->stage == Stage::lingering) return client;
      if (client->stage == Stage::writing && !writing) writing = client;
    }
    return writing;
  }

  void accept() {
    if (clients_.size() >= limits_.connections && !client_to_close()) return accept_later();
    listener_.async_accept([this](error_code error, tcp::socket socket) {
      // While the daemon is out of descriptors, each attempt fails at once.
      if (error) return accept_later();
      asio::post(context_, [this] { accept(); });
      while (clients_.size() >= limits_.connections && client_to_close()) close(client_to_close());
      read(clients_.emplace_back(std::make_shared<Client>(std::move(socket))));
    });
  }

  void accept_later() {
    accept_pause_.expires_after(std::chrono::milliseconds(100));
    accept_pause_.async_wait([this](error_code /*error*/) { accept(); });
  }

  void enter(const ClientPtr& client, Stage stage, Nanos allowed) {
    client->stage = stage;
    client->timer.expires_after(std::chrono::nanoseconds(allowed));
    client->timer.async_wait([this, client, stage](error_code cancelled) {
      if (cancelled || client->stage != stage) return;
      if (stage != Stage::waiting) return close(client);
      respond(client, make_answer(HttpStatus::service_unavailable, "the I/O loop does not answer\n"));
    });
  }

  void close(const ClientPtr& client) {
    client->stage = Stage::closed;
    client->timer.cancel();
    error_code ignored;
    std::ignore = client->socket.close(ignored);
    clients_.remove(client);
  }

  void read(const ClientPtr& client) {
    enter(client, Stage::reading, limits_.client_time);
    client->request.header_limit(limits_.request_bytes);
    client->request.body_limit(UINT64_MAX);  // a body is never read, so its length is no error
    beast::http::async_read_header(client->socket, client->input, client->request,
                                   [this, client](error_code error, size_t /*bytes*/) {
                                     if (client->stage == Stage::closed) return;
                                     error ? refuse(client, error) : route(client);
                                   });
  }

  void refuse(const ClientPtr& client, error_code error) {
    using Fault = beast::http::error;
    if (error == Fault::header_limit) {
      return respond(client,
                     make_answer(HttpStatus::request_header_fields_too_large, "the request is too large\n"));
    }
    const bool has_left = error == Fault::end_of_stream || error == Fault::partial_message ||
                          error.category() != make_error_code(Fault::bad_method).category();
    if (has_left) return close(client);
    respond(client, make_answer(HttpStatus::bad_request, "this is not an HTTP/1 request\n"));
  }

  void route(const ClientPtr& client) {
    const auto& request = client->request.get();
    client->head_only = request.method() == beast::http::verb::head;
    if (request.method() != beast::http::verb::get && !client->head_only)
      return respond(client, make_answer(HttpStatus::method_not_allowed, "this server is read-only\n"));
    const std::string_view target(request.target().data(), request.target().size());
    const auto* path = std::ranges::find(route_paths, target.substr(0, target.find('?')));
    if (path == route_paths.end())
      return respond(client,
                     make_answer(HttpStatus::not_found, "there are /metrics, /healthz and /readyz\n"));

    client->route = static_cast<Route>(path - route_paths.begin());
    enter(client, Stage::waiting, limits_.loop_time);
    // The loop gets one request for each route at a time, so that they do not pile up while it is stuck.
    if (!std::exchange(asked_.at(static_cast<size_t>(client->route)), true))
      io::post([self = shared_from_this(), wanted = client->route] { self->answer_from_loop(wanted); });
  }

  // On the I/O thread.
  void answer_from_loop(Route wanted) {
    if (!thread_.joinable()) return;
    const Status answered = catch_exceptions([&] {
      if (wanted == Route::metrics) {
        renderer_.post([self = shared_from_this(), page = routes_.metrics()] { self->render_metrics(page); });
      } else if (wanted == Route::health || routes_.ready()) {
        hand_out(wanted, make_answer(HttpStatus::ok, "ok\n"));
      } else {
        hand_out(wanted, make_answer(HttpStatus::service_unavailable, "not ready\n"));
      }
    });
    if (!answered) hand_out(wanted, answer_for_failure(answered.error()));
  }

  // On the renderer's thread.
  void render_metrics(const RenderPage& page) {
    const Status rendered = catch_exceptions(
        [&] { hand_out(Route::metrics, make_answer(HttpStatus::ok, page(), "text/plain; version=0.0.4")); });
    if (!rendered) hand_out(Route::metrics, answer_for_failure(rendered.error()));
  }

  // On any thread.
  void hand_out(Route answered, const AnswerPtr& answer) {
    asio::post(context_, [this, answered, answer] {
      asked_.at(static_cast<size_t>(answered)) = false;
      for (const ClientPtr& client : clients_) {
        if (client->stage == Stage::waiting && client->route == answered) respond(client, answer);
      }
    });
  }

  void respond(const ClientPtr& client, const AnswerPtr& answer) {
    enter(client, Stage::writing, limits_.client_time);
    client->answer = answer;
    auto& response = client->response;
    response.result(answer->status);
    response.set("Content-Type", answer->type + "; charset=utf-8");
    response.set("Allow", "GET, HEAD");
    response.set("X-Content-Type-Options", "nosniff");
    response.set("Cache-Control", "no-store");
    response.keep_alive(false);
    response.content_length(answer->body.size());
    if (!client->head_only) response.body() = {answer->body.data(), answer->body.size()};
    beast::http::async_write(client->socket, response, [this, client](error_code error, size_t /*bytes*/) {
      if (error || client->stage == Stage::closed) return close(client);
      client->answer.reset();
      std::ignore = client->socket.shutdown(tcp::socket::shutdown_send, error);
      enter(client, Stage::lingering, second);
      discard_input(client);
    });
  }

  void discard_input(const ClientPtr& client) {
    client->socket.async_read_some(client->input.prepare(4096),
                                   [this, client](error_code error, size_t /*bytes*/) {
                                     error ? close(client) : discard_input(client);
                                   });
  }

  Routes routes_;       // used only on the I/O thread
  std::thread thread_;  // used only on the I/O thread; joinable until stop()
  const Limits limits_;
  Worker renderer_;

  asio::io_context context_{1};
  tcp::acceptor listener_{context_};
  asio::steady_timer accept_pause_{context_};
  std::list<ClientPtr> clients_;  // oldest first
  std::array<bool, route_paths.size()> asked_{};
};

void look_up_host(std::optional<config::Address>& address) {
  if (!address) return;
  asio::io_context context;
  error_code error;
  const auto found = tcp::resolver(context).resolve(address->host, "", tcp::resolver::passive, error);
  if (found.empty()) return;
  // If a name such as localhost has IPv4 and IPv6 addresses, IPv4 is chosen, because every client tries it.
  auto chosen = found.begin();
  while (chosen != found.end() && !chosen->endpoint().address().is_v4()) ++chosen;
  address->host = (chosen != found.end() ? chosen : found.begin())->endpoint().address().to_string();
}

Result<std::shared_ptr<Server>> Server::start(const config::Address& address, Routes routes) {
  return start(address, std::move(routes), Limits{});
}

Result<std::shared_ptr<Server>> Server::start(const config::Address& address, Routes routes,
                                              const Limits& limits) {
  std::shared_ptr<State> state;
  Status started = catch_exceptions([&] { state = std::make_shared<State>(std::move(routes), limits); });
  if (started) started = state->start(address);
  if (!started) return started.error();
  return std::make_shared<Server>(std::move(state));
}

void Server::stop() {
  state_->stop();
}

}  // namespace ep::http
