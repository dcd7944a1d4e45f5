#include "daemon/control/http_server.hpp"

#include <netdb.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

// After <utility>: see io/loop.hpp.
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "base/file.hpp"
#include "io/loop.hpp"

namespace ep::http {
namespace {

namespace beast = boost::beast;

enum class Route : uint8_t { metrics, health, readiness };
constexpr auto route_paths = std::to_array<std::string_view>({"/metrics", "/healthz", "/readyz"});

// Shared by all who were waiting for it.
struct Answer {
  std::string head;
  std::string body;
};
using AnswerPtr = std::shared_ptr<const Answer>;

AnswerPtr make_answer(std::string_view status, std::string body, std::string_view type = "text/plain") {
  std::string head = fmt::format(
      "HTTP/1.1 {}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n"
      "X-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\nConnection: close\r\n\r\n",
      status, type, body.size());
  return std::make_shared<Answer>(Answer{std::move(head), std::move(body)});
}

Result<FileDescriptor> listen_on(const config::Address& address) {
  const std::string port = std::to_string(address.port);
  const std::string what = fmt::format("cannot listen on {} port {}", address.host, port);
  const addrinfo hints{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), port.c_str(), &hints, &found))
    return fail("{}: {}", what, gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  // Of a name with both kinds of address, such as localhost, clients are sure to try the IPv4 one.
  const addrinfo* chosen = found;
  while (chosen != nullptr && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  if (chosen == nullptr) chosen = found;

  FileDescriptor listener(socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!listener || setsockopt(listener.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(listener.get(), chosen->ai_addr, chosen->ai_addrlen) != 0 || listen(listener.get(), 128) != 0) {
    return os_error(what, errno);
  }
  return listener;
}

// One request and its answer.
struct Client {
  // Closing a socket with unread input would reset it and could take the answer along, hence `lingering`.
  enum class Stage : uint8_t { reading, waiting, writing, lingering, closed };

  FileDescriptor socket;
  Stage stage = Stage::reading;
  Timestamp deadline = never;
  std::string request;
  Route route = Route::health;
  bool head_only = false;
  AnswerPtr answer;
  size_t sent = 0;
};

bool would_block() {
  return errno == EAGAIN || errno == EINTR;
}

}  // namespace

class Server::State : public std::enable_shared_from_this<State> {
 public:
  State(FileDescriptor listener, FileDescriptor bell, Routes routes, const Limits& limits)
      : routes_(std::move(routes)), limits_(limits), listener_(std::move(listener)), bell_(std::move(bell)) {}

  void start() {
    thread_ = std::thread([this] {
      while (!stopped_) take_turn();
    });
  }

  void stop() {
    if (stopped_.exchange(true)) return;
    eventfd_write(bell_.get(), 1);
    thread_.join();
    clients_.clear();
    listener_ = FileDescriptor();
    routes_ = {};
  }

 private:
  using Stage = Client::Stage;

  // On the I/O thread.
  void answer_from_loop(Route route) {
    if (stopped_) return;
    AnswerPtr answer;
    if (route == Route::metrics) {
      answer = make_answer("200 OK", routes_.metrics(), "text/plain; version=0.0.4");
    } else if (route == Route::health || routes_.ready()) {
      answer = make_answer("200 OK", "ok\n");
    } else {
      answer = make_answer("503 Service Unavailable", "not ready\n");
    }
    const std::lock_guard lock(mutex_);
    answers_.emplace_back(route, std::move(answer));
    eventfd_write(bell_.get(), 1);
  }

  void take_turn() {
    const bool accepting = monotonic_now() >= accept_after_ && has_room();
    std::vector<pollfd> polled{{bell_.get(), POLLIN, 0}, {accepting ? listener_.get() : -1, POLLIN, 0}};
    Timestamp wake = accept_after_ > monotonic_now() ? accept_after_ : never;
    for (const Client& client : clients_) {
      polled.push_back({client.stage == Stage::waiting ? -1 : client.socket.get(),
                        static_cast<short>(client.stage == Stage::writing ? POLLOUT : POLLIN), 0});
      wake = std::min(wake, client.deadline);
    }
    const Nanos wait = std::max<Nanos>(wake - monotonic_now(), 0);
    poll(polled.data(), polled.size(), wake == never ? -1 : static_cast<int>(wait / millisecond) + 1);

    if (polled[0].revents != 0) hand_out_answers();
    size_t index = 2;
    for (Client& client : clients_) serve(client, polled[index++].revents != 0);
    clients_.remove_if([](const Client& client) { return client.stage == Stage::closed; });
    if (polled[1].revents != 0) accept_one();
  }

  // At the limit the oldest client gives way, so that idle ones cannot keep a probe out. One that waits for
  // the loop is not to blame.
  static bool can_give_way(const Client& client) { return client.stage != Stage::waiting; }
  bool has_room() const {
    return clients_.size() < limits_.connections || std::ranges::any_of(clients_, can_give_way);
  }

  void accept_one() {
    if (!has_room()) return;
    FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      // Out of descriptors, the listener stays readable.
      if (!would_block()) accept_after_ = monotonic_now() + 100 * millisecond;
      return;
    }
    if (clients_.size() >= limits_.connections) {
      auto oldest = std::ranges::find_if(clients_, [](const Client& client) {
        return client.stage == Stage::reading || client.stage == Stage::lingering;
      });
      clients_.erase(oldest != clients_.end() ? oldest : std::ranges::find_if(clients_, can_give_way));
    }
    clients_.push_back({.socket = std::move(socket), .deadline = monotonic_now() + limits_.client_time});
  }

  void serve(Client& client, bool ready) {
    if (monotonic_now() >= client.deadline) {
      if (client.stage == Stage::waiting)
        return respond(client, make_answer("503 Service Unavailable", "the I/O loop does not answer\n"));
      client.stage = Stage::closed;
    } else if (ready && client.stage == Stage::writing) {
      write(client);
    } else if (ready) {
      read(client);
    }
  }

  void read(Client& client) {
    std::array<char, 4096> bytes{};
    const ssize_t count = recv(client.socket.get(), bytes.data(), bytes.size(), 0);
    if (count == 0 || (count < 0 && !would_block())) client.stage = Stage::closed;
    if (count <= 0 || client.stage != Stage::reading) return;
    client.request.append(bytes.data(), static_cast<size_t>(count));
    parse(client);
  }

  void parse(Client& client) {
    beast::http::request_parser<beast::http::empty_body> parser;
    parser.header_limit(limits_.request_bytes);
    beast::error_code error;
    parser.put(boost::asio::const_buffer(client.request.data(), client.request.size()), error);
    const bool unfinished = error == beast::http::error::need_more;
    if (unfinished && client.request.size() <= limits_.request_bytes) return;
    if (unfinished || error == beast::http::error::header_limit)
      return respond(client,
                     make_answer("431 Request Header Fields Too Large", "the request is too large\n"));
    if (error) return respond(client, make_answer("400 Bad Request", "this is not an HTTP/1 request\n"));

    client.head_only = parser.get().method() == beast::http::verb::head;
    if (parser.get().method() != beast::http::verb::get && !client.head_only)
      return respond(client, make_answer("405 Method Not Allowed", "this server is read-only\n"));
    const std::string_view target(parser.get().target().data(), parser.get().target().size());
    const auto* path = std::ranges::find(route_paths, target.substr(0, target.find('?')));
    if (path == route_paths.end())
      return respond(client, make_answer("404 Not Found", "there are /metrics, /healthz and /readyz\n"));
    ask_loop(client, static_cast<Route>(path - route_paths.begin()));
  }

  // One question a route at a time, so that a stuck loop does not collect them.
  void ask_loop(Client& client, Route route) {
    client.route = route;
    client.stage = Stage::waiting;
    client.deadline = monotonic_now() + limits_.loop_time;
    if (!std::exchange(asked_.at(static_cast<size_t>(route)), true))
      io::post([self = shared_from_this(), route] { self->answer_from_loop(route); });
  }

  void hand_out_answers() {
    eventfd_t rings = 0;
    eventfd_read(bell_.get(), &rings);
    const std::lock_guard lock(mutex_);
    for (const auto& [route, answer] : std::exchange(answers_, {})) {
      asked_.at(static_cast<size_t>(route)) = false;
      for (Client& client : clients_) {
        if (client.stage == Stage::waiting && client.route == route) respond(client, answer);
      }
    }
  }

  void respond(Client& client, AnswerPtr answer) const {
    client.answer = std::move(answer);
    client.stage = Stage::writing;
    client.deadline = monotonic_now() + limits_.client_time;
  }

  static void write(Client& client) {
    const std::string_view head = client.answer->head;
    const std::string_view body = client.head_only ? std::string_view() : client.answer->body;
    const bool in_head = client.sent < head.size();
    const std::string_view rest = in_head ? head.substr(client.sent) : body.substr(client.sent - head.size());
    const ssize_t count = send(client.socket.get(), rest.data(), rest.size(),
                               MSG_NOSIGNAL | (in_head && !body.empty() ? MSG_MORE : 0));
    if (count < 0) {
      if (!would_block()) client.stage = Stage::closed;
      return;
    }
    client.sent += static_cast<size_t>(count);
    if (client.sent < head.size() + body.size()) return;
    shutdown(client.socket.get(), SHUT_WR);
    client.answer.reset();
    client.stage = Stage::lingering;
    client.deadline = monotonic_now() + second;
  }

  Routes routes_;  // the I/O thread's
  const Limits limits_;
  std::thread thread_;
  std::atomic<bool> stopped_ = false;

  FileDescriptor listener_;
  FileDescriptor bell_;        // wakes the thread
  std::list<Client> clients_;  // oldest first
  std::array<bool, route_paths.size()> asked_{};
  Timestamp accept_after_ = 0;

  std::mutex mutex_;
  std::vector<std::pair<Route, AnswerPtr>> answers_;
};

Result<std::shared_ptr<Server>> Server::start(const config::Address& address, Routes routes) {
  return start(address, std::move(routes), Limits{});
}

Result<std::shared_ptr<Server>> Server::start(const config::Address& address, Routes routes,
                                              const Limits& limits) {
  Result<FileDescriptor> listener = listen_on(address);
  if (!listener) return listener.error();
  FileDescriptor bell(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
  if (!bell) return os_error("cannot start the HTTP server", errno);
  auto state = std::make_shared<State>(std::move(*listener), std::move(bell), std::move(routes), limits);
  state->start();
  return std::make_shared<Server>(std::move(state));
}

void Server::stop() {
  state_->stop();
}

}  // namespace ep::http
