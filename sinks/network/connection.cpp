#include "sinks/network/connection.hpp"

#include <netinet/tcp.h>
#include <poll.h>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/ssl/impl/src.hpp>

#include "config/names.hpp"
#include "io/unix_socket.hpp"
#include "sinks/network/resolver.hpp"

namespace ep::sinks {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using StreamProtocol = asio::generic::stream_protocol;

// Certificate files are read again this often, and after a failure, so that they can be rotated.
constexpr Nanos tls_settings_lifetime = 5 * minute;
constexpr Nanos stall_worth_reporting = 5 * second;

Error describe_error(const error_code& error) {
  const bool from_system = error.category() == boost::system::system_category();
  return {error.message(), from_system ? error.value() : 0};
}

class SocketConnection : public Connection {
 public:
  SocketConnection(asio::io_context& context, Ledger& ledger, std::string name)
      : context_(context), ledger_(ledger), name_(std::move(name)), socket_(context) {}

  Status adopt(FileDescriptor unix_socket) {
    error_code error;
    if (socket_.assign(StreamProtocol(AF_UNIX, 0), unix_socket.get(), error)) return describe_error(error);
    unix_socket.release();
    return {};
  }

  Status connect(const SocketAddress& address, Timestamp deadline) {
    // Asio would let a command that `record` starts inherit the socket.
    const int family = address.storage.ss_family;
    FileDescriptor descriptor(::socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!descriptor) return os_error("no socket", errno);
    const int on = 1;
    setsockopt(descriptor.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(descriptor.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    error_code error;
    if (socket_.assign(StreamProtocol(family, 0), descriptor.get(), error)) return describe_error(error);
    descriptor.release();
    socket_.async_connect(StreamProtocol::endpoint(&address.storage, address.length), Completion{this});
    return wait(deadline) ? describe_error(error_) : Status{};
  }

  Status start_tls(asio::ssl::context& settings, const std::string& host, Timestamp deadline) {
    tls_ = std::make_unique<TlsStream>(socket_, settings);
    SSL* session = tls_->native_handle();
    X509_VERIFY_PARAM* expected = SSL_get0_param(session);
    const bool is_number = X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) == 1;
    if (!is_number) {
      X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
      if (SSL_set1_host(session, host.c_str()) != 1 || SSL_set_tlsext_host_name(session, host.c_str()) != 1) {
        return fail("TLS cannot use that host name");
      }
    }
    tls_->async_handshake(asio::ssl::stream_base::client, Completion{this});
    if (!wait(deadline)) return {};
    const long verdict = SSL_get_verify_result(session);
    if (verdict == X509_V_OK || SSL_get_verify_mode(session) == SSL_VERIFY_NONE) {
      return fail("the TLS handshake failed: {}", error_.message());
    }
    return fail("its certificate is not trusted: {}", X509_verify_cert_error_string(verdict));
  }

  Status write(Bytes bytes, Nanos patience) override {
    while (!bytes.empty()) {
      const asio::const_buffer piece(bytes.data(), bytes.size());
      const Timestamp start = monotonic_now();
      tls_ ? tls_->async_write_some(piece, Completion{this})
           : socket_.async_write_some(piece, Completion{this});
      if (patience > stall_worth_reporting && !run_until(start + stall_worth_reporting)) {
        ledger_.problem(name_ + " is not reading");
      }
      if (wait(start + patience)) return failure("cannot send to");
      bytes = bytes.subspan(count_);
    }
    return {};
  }

  Result<size_t> read_some(std::span<uint8_t> into, Timestamp deadline) override {
    const asio::mutable_buffer room(into.data(), into.size());
    tls_ ? tls_->async_read_some(room, Completion{this}) : socket_.async_read_some(room, Completion{this});
    if (!wait(deadline)) return count_;
    if (error_ == asio::error::eof || error_ == asio::ssl::error::stream_truncated) return size_t{0};
    return failure("no answer from");
  }

  Status check_open(Nanos time) override {
    if (pollfd request{socket_.native_handle(), POLLIN, 0}; time == 0 && poll(&request, 1, 0) == 0) return {};
    const Timestamp deadline = monotonic_now() + std::max(time, millisecond);
    std::array<uint8_t, 4096> ignored;
    do {
      const Result<size_t> count = read_some(ignored, deadline);
      if (!count) return count.error().code == ETIMEDOUT ? Status{} : count.error();
      if (*count == 0) return fail("{} closed the connection", name_);
    } while (monotonic_now() < std::min(deadline, ledger_.network_deadline()));
    return {};
  }

  void finish() override {
    // Closing with unread input, such as TLS session tickets, resets the connection and loses what is unsent.
    if (!check_open(0) || !tls_) return;
    tls_->async_shutdown(Completion{this});
    std::ignore = wait(monotonic_now() + 250 * millisecond);
  }

 private:
  using TlsStream = asio::ssl::stream<StreamProtocol::socket&>;

  struct Completion {
    SocketConnection* connection;

    void operator()(const error_code& error, size_t count = 0) const {
      connection->error_ = error;
      connection->count_ = count;
      connection->done_ = true;
    }
  };

  bool run_until(Timestamp deadline) {
    while (!done_) {
      context_.restart();
      const Nanos left = std::min(deadline, ledger_.network_deadline()) - monotonic_now();
      if (left <= 0) {
        context_.poll();
        break;
      }
      context_.run_one_for(std::chrono::nanoseconds(std::min(left, 100 * millisecond)));
    }
    return done_;
  }

  // For the operation that has just been started.
  error_code wait(Timestamp deadline) {
    // A TLS operation has several steps, and one may slip past a cancellation.
    while (!run_until(deadline)) std::ignore = socket_.cancel(error_);
    done_ = false;
    if (error_ == asio::error::operation_aborted) error_ = asio::error::timed_out;
    return error_;
  }

  Error failure(std::string_view what) const {
    const Error cause = describe_error(error_);
    return {fmt::format("{} {}: {}", what, name_, cause.message), cause.code};
  }

  asio::io_context& context_;
  Ledger& ledger_;
  std::string name_;
  StreamProtocol::socket socket_;
  std::unique_ptr<TlsStream> tls_;
  bool done_ = false;
  error_code error_;
  size_t count_ = 0;
};

Result<std::unique_ptr<asio::ssl::context>> load_tls_settings(const config::Tls& tls) {
  for (const std::string& path : {tls.ca_file, tls.cert_file, tls.key_file}) {
    if (!path.empty() && access(path.c_str(), R_OK) != 0) {
      const int code = errno;
      return os_error("cannot read " + path, code);
    }
  }
  SSL_CTX* native = SSL_CTX_new(TLS_client_method());
  if (native == nullptr) return fail("OpenSSL cannot start; check its configuration file");
  auto settings = std::make_unique<asio::ssl::context>(native);
  SSL_CTX_set_min_proto_version(native, TLS1_2_VERSION);
  SSL_CTX_set_verify(native, tls.verify ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  // OpenSSL would ask the terminal for the passphrase of an encrypted key.
  SSL_CTX_set_default_passwd_cb(native, [](char*, int, int, void*) { return 0; });
  error_code error;
  if (tls.verify && tls.ca_file.empty() && settings->set_default_verify_paths(error)) {
    return fail("cannot load the system's certificates: {}", error.message());
  }
  if (!tls.ca_file.empty() && settings->load_verify_file(tls.ca_file, error)) {
    return fail("cannot use ca_file {}: {}", tls.ca_file, error.message());
  }
  if (tls.cert_file.empty()) return settings;
  if (settings->use_certificate_chain_file(tls.cert_file, error)) {
    return fail("cannot use cert_file {}: {}", tls.cert_file, error.message());
  }
  if (settings->use_private_key_file(tls.key_file, asio::ssl::context::pem, error)) {
    return fail("cannot use key_file {}: {}", tls.key_file, error.message());
  }
  return settings;
}

}  // namespace

class Connector::State {
 public:
  State(config::Address address, config::Tls tls, Ledger& ledger)
      : address_(std::move(address)),
        tls_(std::move(tls)),
        ledger_(ledger),
        resolver_(address_.host, address_.port) {}

  Result<std::unique_ptr<Connection>> connect(Timestamp deadline) {
    Made made = Error{};
    try {
      if (!context_) context_.emplace(1);
      made = address_.kind == config::Address::Kind::unix_socket ? connect_unix() : connect_tcp(deadline);
      if (made && address_.kind == config::Address::Kind::tls) {
        if (const Status started = start_tls(**made, deadline); !started) made = started.error();
      }
    } catch (const boost::system::system_error& error) {
      made = describe_error(error.code());  // Asio's way of saying that descriptors have run out
    }
    if (made) return std::unique_ptr<Connection>(std::move(*made));
    return fail("cannot connect to {}: {}", config::to_text(address_), made.error().message);
  }

 private:
  using Made = Result<std::unique_ptr<SocketConnection>>;

  std::unique_ptr<SocketConnection> make() {
    return std::make_unique<SocketConnection>(*context_, ledger_, config::to_text(address_));
  }

  Made connect_unix() {
    auto descriptor = io::connect_unix(address_.host);
    if (!descriptor) return Error{std::generic_category().message(descriptor.error().code)};
    auto connection = make();
    if (const Status adopted = connection->adopt(std::move(*descriptor)); !adopted) return adopted.error();
    return connection;
  }

  Made connect_tcp(Timestamp deadline) {
    const auto addresses = resolver_.resolve(deadline, ledger_);
    if (!addresses) return addresses.error();
    Error error{"the name has no address"};
    auto untried = static_cast<Nanos>(addresses->size());
    for (const SocketAddress& address : *addresses) {
      // An address that does not answer leaves time for the others.
      const Timestamp now = monotonic_now();
      auto connection = make();
      const Status connected = connection->connect(address, now + (deadline - now) / untried--);
      if (connected) return connection;
      error = connected.error();
    }
    return error;
  }

  Status start_tls(SocketConnection& connection, Timestamp deadline) {
    if (monotonic_now() >= tls_settings_expire_) {
      auto loaded = load_tls_settings(tls_);
      if (!loaded) return loaded.error();
      tls_settings_ = std::move(*loaded);
      tls_settings_expire_ = monotonic_now() + tls_settings_lifetime;
    }
    Status started = connection.start_tls(*tls_settings_, address_.host, deadline);
    // A refused client certificate shows only after the handshake, so with a client certificate the files are
    // read again for every connection.
    if (!started || !tls_.cert_file.empty()) tls_settings_expire_ = 0;
    return started;
  }

  config::Address address_;
  config::Tls tls_;
  Ledger& ledger_;
  Resolver resolver_;
  std::optional<asio::io_context> context_;
  std::unique_ptr<asio::ssl::context> tls_settings_;
  Timestamp tls_settings_expire_ = 0;
};

Connector::Connector(config::Address address, config::Tls tls, Ledger& ledger)
    : state_(std::make_unique<State>(std::move(address), std::move(tls), ledger)) {}

Connector::~Connector() = default;

Result<std::unique_ptr<Connection>> Connector::connect(Nanos timeout) {
  return state_->connect(monotonic_now() + timeout);
}

}  // namespace ep::sinks
