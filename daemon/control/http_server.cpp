#include "daemon/control/http_server.hpp"

#include <algorithm>
#include <list>
#include <utility>

// After <utility>: see io/loop.hpp.
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "base/log.hpp"
#include "base/thread.hpp"
#include "daemon/control/http_connection.hpp"
#include "daemon/control/http_wire.hpp"

namespace ep::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

enum class Route : uint8_t { metrics, health, readiness, api };
constexpr auto route_paths = std::to_array<std::string_view>({"/metrics", "/healthz", "/readyz"});
constexpr Nanos certificate_check_interval = 10 * second;

// One answer serves all the clients that were waiting for it.
using AnswerPtr = std::shared_ptr<const Response>;

AnswerPtr make_answer(Response response) {
  return std::make_shared<Response>(std::move(response));
}

Response answer_for_failure(const Error& error) {
  log::error("the HTTP server could not answer: {}", error.message);
  return {500, "the daemon's log has the cause\n"};
}

// Calls and destroys a response's `more` on a thread of its own.
class BodyReader {
 public:
  explicit BodyReader(decltype(Response::more) more)
      : more_(std::make_shared<decltype(more)>(std::move(more))) {}
  ~BodyReader() {
    std::ignore = catch_exceptions([this] { worker_.post([more = std::move(more_)] {}); });
  }
  BodyReader(const BodyReader&) = delete;
  BodyReader& operator=(const BodyReader&) = delete;

  void read(std::function<void(Result<std::string>)> done) {
    worker_.post([more = more_, done = std::move(done)] { done((*more)()); });
  }

 private:
  Worker worker_;
  std::shared_ptr<decltype(Response::more)> more_;
};

// One request and its answer.
struct Client {
  // Closing a socket with unread input resets it, which can lose the answer. So input is read until the
  // client closes, while `lingering`.
  enum class Stage : uint8_t { reading, waiting, writing, fetching, lingering, closed };

  Client(tcp::socket accepted, const TlsIdentityPtr& tls)
      : timer(accepted.get_executor()), connection(std::move(accepted), tls) {}

  asio::steady_timer timer;
  Connection connection;
  Stage stage = Stage::reading;
  std::array<uint8_t, 4096> piece{};
  std::string input;
  Route route = Route::health;
  bool head_only = false;
  std::string output;  // what is being written, unless that is the answer's body
  AnswerPtr answer;
  std::unique_ptr<BodyReader> rest;
};
using ClientPtr = std::shared_ptr<Client>;

}  // namespace

// Members run on the server's own thread, unless their comments name another.
class Server::State : public std::enable_shared_from_this<State> {
 public:
  State(Routes routes, const Limits& limits)
      : routes_(std::move(routes)), has_api_(routes_.api != nullptr), limits_(limits) {}

  // On the I/O thread.
  Status start(const config::Address& address, const std::optional<config::ServerTls>& tls) {
    if (tls) {
      Result<TlsIdentityPtr> identity = load_tls_identity(*tls);
      if (!identity) return identity.error();
      tls_files_ = *tls;
      tls_ = std::move(*identity);
    }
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
      const ClientPtr& client = clients_.emplace_back(std::make_shared<Client>(std::move(socket), tls_));
      enter(client, Stage::reading, limits_.client_time);
      read(client);
      if (tls_ && monotonic_now() >= next_certificate_check_) reread_certificate();
    });
  }

  // Files that are half replaced fail to load, and the old certificate then stays.
  void reread_certificate() {
    next_certificate_check_ = monotonic_now() + certificate_check_interval;
    renderer_.post([self = shared_from_this()] {
      const Result<TlsIdentityPtr> identity = load_tls_identity(self->tls_files_);
      if (identity)
        return self->on_own_thread([state = self.get(), loaded = *identity] { state->tls_ = loaded; });
      log::warning("{}; the earlier one stays in use", identity.error().message);
    });
  }

  // On any thread. After stop(), `work` is only destroyed, so it must not own the server.
  void on_own_thread(std::function<void()> work) { asio::post(context_, std::move(work)); }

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
      respond(client, make_answer({503, "the I/O loop does not answer\n"}));
    });
  }

  void close(const ClientPtr& client) {
    client->stage = Stage::closed;
    client->timer.cancel();
    client->connection.close();
    client->rest.reset();
    clients_.remove(client);
  }

  // The callback of a read or a write, which calls `next` unless the connection has ended.
  Connection::Done then(const ClientPtr& client, std::function<void(size_t)> next) {
    return [this, client, next = std::move(next)](bool succeeded, size_t bytes) {
      succeeded && client->stage != Stage::closed ? next(bytes) : close(client);
    };
  }

  void read(const ClientPtr& client) {
    client->connection.read_some(client->piece, then(client, [this, client](size_t bytes) {
                                   client->input += as_text(Bytes(client->piece).first(bytes));
                                   auto parsed = parse_request(client->input, limits_.request_bytes);
                                   if (!parsed) return read(client);
                                   if (auto* refusal = std::get_if<Response>(&*parsed))
                                     return respond(client, make_answer(std::move(*refusal)));
                                   route(client, std::get<Request>(std::move(*parsed)));
                                 }));
  }

  void route(const ClientPtr& client, Request request) {
    client->head_only = request.method == "HEAD";
    client->route = static_cast<Route>(std::ranges::find(route_paths, request.path) - route_paths.begin());
    if (client->route == Route::api && has_api_) return ask_api(client, std::move(request));
    if (request.method != "GET" && !client->head_only)
      return respond(client, make_answer({.status = 405,
                                          .body = "this route is read-only\n",
                                          .headers = {{"Allow", "GET, HEAD"}}}));
    if (client->route == Route::api)
      return respond(client,
                     make_answer({404, "there are /metrics, /healthz and /readyz; http.api adds more\n"}));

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
        hand_out(wanted, {200, "ok\n"});
      } else {
        hand_out(wanted, {503, "not ready\n"});
      }
    });
    if (!answered) hand_out(wanted, answer_for_failure(answered.error()));
  }

  // On the renderer's thread.
  void render_metrics(const RenderPage& page) {
    const Status rendered = catch_exceptions(
        [&] { hand_out(Route::metrics, {200, page(), "text/plain; version=0.0.4; charset=utf-8"}); });
    if (!rendered) hand_out(Route::metrics, answer_for_failure(rendered.error()));
  }

  // On any thread.
  void hand_out(Route answered, Response response) {
    on_own_thread([this, answered, answer = make_answer(std::move(response))] {
      asked_.at(static_cast<size_t>(answered)) = false;
      for (const ClientPtr& client : clients_) {
        if (client->stage == Stage::waiting && client->route == answered) respond(client, answer);
      }
    });
  }

  void ask_api(const ClientPtr& client, Request request) {
    if (api_requests_ >= limits_.api_requests)
      return respond(client, make_answer({429, fmt::format("the API is serving its limit of {} requests\n",
                                                           limits_.api_requests)}));
    ++api_requests_;
    enter(client, Stage::waiting, limits_.api_time);
    io::post([self = shared_from_this(), asker = std::weak_ptr(client), request = std::move(request)] {
      io::spawn(self, self->answer_from_api(asker, request));
    });
  }

  // On the I/O thread.
  io::Task<> answer_from_api(std::weak_ptr<Client> asker, Request request) {
    if (!thread_.joinable()) co_return;
    const auto response = std::make_shared<Response>();
    try {
      io::Task<Response> answering = routes_.api(std::move(request));
      Response answered = co_await std::move(answering);
      *response = std::move(answered);
    } catch (const std::exception& exception) {
      *response = answer_for_failure(error_of(exception));
    }
    on_own_thread([this, asker, response] {
      --api_requests_;
      std::string head = response_head(*response);
      auto reader =
          response->more ? std::make_unique<BodyReader>(std::exchange(response->more, nullptr)) : nullptr;
      const ClientPtr client = asker.lock();
      if (!client || client->stage != Stage::waiting) return;
      if (!reader) return respond(client, response);
      if (!client->head_only) client->rest = std::move(reader);
      send(client, client->rest ? head + as_chunk(response->body) : head);
    });
  }

  void respond(const ClientPtr& client, const AnswerPtr& answer) {
    if (!client->head_only && !answer->body.empty()) client->answer = answer;
    send(client, response_head(*answer));
  }

  // Writes `output`, and then whatever else the client is to get.
  void send(const ClientPtr& client, std::string output) {
    client->output = std::move(output);
    enter(client, Stage::writing, limits_.client_time);
    client->connection.write(as_bytes(client->output), then(client, [this, client](size_t /*bytes*/) {
                               if (client->rest) return send_next_piece(client);
                               if (!client->answer) return linger(client);
                               client->connection.write(
                                   as_bytes(client->answer->body),
                                   then(client, [this, client](size_t /*bytes*/) { linger(client); }));
                             }));
  }

  void send_next_piece(const ClientPtr& client) {
    enter(client, Stage::fetching, limits_.api_time);
    client->rest->read([self = shared_from_this(), asker = std::weak_ptr(client)](Result<std::string> read) {
      self->on_own_thread([state = self.get(), asker, piece = std::move(read)] {
        const ClientPtr waiting = asker.lock();
        if (!waiting || waiting->stage != Stage::fetching) return;
        // Without its last chunk, the client knows that the body is incomplete.
        if (!piece) return state->close(waiting);
        if (piece->empty()) waiting->rest.reset();
        state->send(waiting, as_chunk(*piece));
      });
    });
  }

  void linger(const ClientPtr& client) {
    client->answer.reset();
    client->connection.finish_sending();
    enter(client, Stage::lingering, second);
    discard_input(client);
  }

  void discard_input(const ClientPtr& client) {
    client->connection.read_some(client->piece,
                                 then(client, [this, client](size_t /*bytes*/) { discard_input(client); }));
  }

  Routes routes_;       // used only on the I/O thread
  std::thread thread_;  // used only on the I/O thread; joinable until stop()
  const bool has_api_;
  const Limits limits_;
  config::ServerTls tls_files_;
  TlsIdentityPtr tls_;
  Timestamp next_certificate_check_ = 0;
  size_t api_requests_ = 0;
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

Result<std::shared_ptr<Server>> Server::start(const config::Address& address, Routes routes,
                                              const Limits& limits,
                                              const std::optional<config::ServerTls>& tls) {
  std::shared_ptr<State> state;
  Status started = catch_exceptions([&] { state = std::make_shared<State>(std::move(routes), limits); });
  if (started) started = state->start(address, tls);
  if (!started) return started.error();
  return std::make_shared<Server>(std::move(state));
}

void Server::stop() {
  state_->stop();
}

}  // namespace ep::http
