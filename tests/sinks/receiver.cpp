#include "tests/sinks/receiver.hpp"

#include <arpa/inet.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>

#include "base/text.hpp"
#include "tests/support/net.hpp"
#include "tests/support/system.hpp"

namespace ep::test {

class SinkReceiver::Peer {
 public:
  Peer(FileDescriptor socket, SSL_CTX* tls, const std::atomic<bool>& stopping)
      : socket_(std::move(socket)),
        session_(tls != nullptr ? SSL_new(tls) : nullptr, SSL_free),
        stopping_(stopping) {}

  bool greet() {
    return !session_ || (SSL_set_fd(session_.get(), socket_.get()) == 1 && SSL_accept(session_.get()) == 1);
  }

  std::string server_name() const {
    const char* name = session_ ? SSL_get_servername(session_.get(), TLSEXT_NAMETYPE_host_name) : nullptr;
    return name != nullptr ? name : "";
  }

  // False at the end.
  bool read_into(std::string& text, int most = 1 << 16) {
    pollfd request{socket_.get(), POLLIN, 0};
    while (!(session_ && SSL_pending(session_.get()) > 0) && poll(&request, 1, 10) <= 0) {
      if (stopping_) return false;
    }
    std::string chunk(static_cast<size_t>(most), '\0');
    const ssize_t count = session_ ? SSL_read(session_.get(), chunk.data(), most)
                                   : recv(socket_.get(), chunk.data(), chunk.size(), 0);
    if (count > 0) text.append(chunk, 0, static_cast<size_t>(count));
    return count > 0;
  }

  void write(std::string_view text) {
    session_ ? SSL_write(session_.get(), text.data(), static_cast<int>(text.size())) > 0
             : send_all(socket_, text);
  }

 private:
  FileDescriptor socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> session_;
  const std::atomic<bool>& stopping_;
};

SinkReceiver::SinkReceiver(Protocol protocol, Mode mode, const config::Tls& tls, const char* loopback_address)
    : protocol_(protocol), mode_(mode) {
  // Bound from the start, so that no other program can take the port while we are "down".
  listener_ = FileDescriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {inet_addr(loopback_address)}};
  if (bind(listener_.get(), reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback) != 0) {
    throw std::runtime_error("cannot bind");
  }
  address_ = {config::Address::Kind::tcp, loopback_address, local_port(listener_)};
  if (!tls.cert_file.empty()) {
    address_.kind = config::Address::Kind::tls;
    tls_ = SSL_CTX_new(TLS_server_method());
    SSL_CTX_use_certificate_chain_file(tls_, tls.cert_file.c_str());
    SSL_CTX_use_PrivateKey_file(tls_, tls.key_file.c_str(), SSL_FILETYPE_PEM);
  }
  if (!tls.ca_file.empty()) {
    SSL_CTX_load_verify_locations(tls_, tls.ca_file.c_str(), nullptr);
    SSL_CTX_set_verify(tls_, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  start();
}

SinkReceiver::SinkReceiver(const std::string& unix_path)
    : protocol_(Protocol::stream),
      mode_(Mode::healthy),
      address_{config::Address::Kind::unix_socket, unix_path},
      listener_(listen_unix(unix_path)) {
  start();
}

SinkReceiver::~SinkReceiver() {
  stop();
  SSL_CTX_free(tls_);
}

void SinkReceiver::start() {
  if (mode_ == Mode::down) return;
  listen(listener_.get(), 64);
  stopping_ = false;
  acceptor_ = std::thread([this] {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    while (!stopping_) {
      if (pollfd request{listener_.get(), POLLIN, 0}; poll(&request, 1, 10) <= 0) continue;
      FileDescriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (socket) servers_.emplace_back(&SinkReceiver::serve, this, std::move(socket), ++connections_);
    }
  });
}

void SinkReceiver::stop() {
  stopping_ = true;
  if (acceptor_.joinable()) acceptor_.join();
  for (std::thread& server : servers_) server.join();
  servers_.clear();
}

void SinkReceiver::become(Mode mode) {
  stop();
  mode_ = mode;
  start();
}

void SinkReceiver::script(const std::string& reply) {
  answer_with([reply](const Request& /*request*/) { return reply; });
}

void SinkReceiver::answer_with(std::function<std::string(const Request&)> answer) {
  stop();
  answer_ = std::move(answer);
  become(Mode::scripted);
}

void SinkReceiver::serve(FileDescriptor socket, int number) {
  Peer peer(std::move(socket), tls_, stopping_);
  if (!peer.greet()) return;
  {
    const std::lock_guard lock(mutex_);
    server_name_ = peer.server_name();
  }
  if (std::string little; mode_ == Mode::dies) return (void)peer.read_into(little, 10);
  while (mode_ == Mode::never_reads && !stopping_) sleep_for(10 * millisecond);
  if (mode_ == Mode::never_reads) return;
  if (mode_ == Mode::garbage) peer.write("\x01\xFF this is no protocol\r\n\r\n");
  protocol_ == Protocol::stream ? serve_stream(peer) : serve_http(peer, number);
}

void SinkReceiver::serve_stream(Peer& peer) {
  std::unique_lock lock(mutex_);
  const size_t index = streams_.size();
  streams_.emplace_back();
  lock.unlock();
  for (std::string chunk; peer.read_into(chunk); chunk.clear()) {
    lock.lock();
    streams_[index] += chunk;
    lock.unlock();
  }
}

void SinkReceiver::serve_http(Peer& peer, int number) {
  std::string input;
  for (int count = 0;; ++count) {
    while (!contains(input, "\r\n\r\n")) {
      if (!peer.read_into(input)) return;
    }
    const std::string head = input.substr(0, input.find("\r\n\r\n") + 4);
    const size_t length_at = lowercase(head).find("content-length:");
    const size_t length = length_at == std::string::npos ? 0 : std::stoul(head.substr(length_at + 15));
    while (input.size() < head.size() + length) {
      if (!peer.read_into(input)) return;
    }
    if (mode_ == Mode::drops_reused && count > 0) return;
    const bool accepts = mode_ == Mode::healthy || mode_ == Mode::drops_reused;
    std::string reply;
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back({head, input.substr(head.size(), length), number, monotonic_now(), accepts});
      if (mode_ == Mode::scripted && answer_) reply = answer_(requests_.back());
    }
    input.erase(0, head.size() + length);
    if (accepts) peer.write("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    if (mode_ != Mode::scripted) continue;
    peer.write(reply);
    if (contains(reply, "close")) return;
  }
}

std::vector<std::string> SinkReceiver::streams() const {
  const std::lock_guard lock(mutex_);
  return streams_;
}

std::vector<SinkReceiver::Request> SinkReceiver::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

std::vector<SinkReceiver::Request> SinkReceiver::accepted() const {
  std::vector<Request> all = requests();
  std::erase_if(all, [](const Request& request) { return !request.accepted; });
  return all;
}

std::string SinkReceiver::server_name() const {
  const std::lock_guard lock(mutex_);
  return server_name_;
}

}  // namespace ep::test
