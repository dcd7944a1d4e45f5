#include "daemon/control/http_connection.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace ep::http {

using boost::asio::ip::tcp;

struct TlsIdentity {
  std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
};

// OpenSSL reads and writes the socket itself, which does not block.
struct Connection::Tls {
  std::unique_ptr<SSL, decltype(&SSL_free)> session{nullptr, SSL_free};

  // Repeats `attempt` whenever the socket is ready for it, until it has moved some bytes or failed.
  void keep_trying(tcp::socket& socket, tcp::socket::wait_type wait, std::function<int()> attempt,
                   Done done) {
    const auto on_ready = [this, &socket, attempt = std::move(attempt),
                           done = std::move(done)](bool is_ready) {
      if (!is_ready || !socket.is_open()) return done(false, 0);
      ERR_clear_error();
      const int count = attempt();
      if (count > 0) return done(true, static_cast<size_t>(count));
      const int need = SSL_get_error(session.get(), count);
      if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE) return done(false, 0);
      keep_trying(socket, need == SSL_ERROR_WANT_READ ? tcp::socket::wait_read : tcp::socket::wait_write,
                  attempt, done);
    };
    socket.async_wait(wait, [on_ready](boost::system::error_code error) { on_ready(!error); });
  }
};

Result<TlsIdentityPtr> load_tls_identity(const config::ServerTls& files) {
  auto identity = std::make_shared<TlsIdentity>();
  SSL_CTX* context = identity->context.get();
  const auto failure = [](const std::string& what) {
    const char* reason = ERR_reason_error_string(ERR_peek_error());
    Error error = fail("http.tls: cannot use {}: {}", what, reason != nullptr ? reason : "it cannot be read");
    ERR_clear_error();
    return error;
  };
  if (context == nullptr) return failure("OpenSSL");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // Without this, a key that has a password makes OpenSSL ask for it on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, files.cert.c_str()) != 1)
    return failure("the certificate " + files.cert);
  if (SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1)
    return failure("the key " + files.key);
  return identity;
}

Connection::Connection(tcp::socket socket, const TlsIdentityPtr& identity) : socket_(std::move(socket)) {
  if (!identity) return;
  socket_.native_non_blocking(true);
  tls_ = std::make_unique<Tls>();
  tls_->session.reset(SSL_new(identity->context.get()));
  if (!tls_->session || SSL_set_fd(tls_->session.get(), socket_.native_handle()) != 1) throw std::bad_alloc();
  SSL_set_accept_state(tls_->session.get());
}

Connection::~Connection() = default;

void Connection::read_some(std::span<uint8_t> into, Done done) {
  if (tls_) {
    const auto attempt = [this, into] {
      return SSL_read(tls_->session.get(), into.data(), static_cast<int>(into.size()));
    };
    // OpenSSL may hold bytes already, so the first attempt does not wait for input.
    return tls_->keep_trying(socket_, tcp::socket::wait_write, attempt, std::move(done));
  }
  socket_.async_read_some(
      boost::asio::buffer(into.data(), into.size()),
      [done = std::move(done)](boost::system::error_code error, size_t count) { done(!error, count); });
}

void Connection::write(Bytes bytes, Done done) {
  write_some(bytes, [this, bytes, done = std::move(done)](bool succeeded, size_t count) {
    succeeded&& count < bytes.size() ? write(bytes.subspan(count), done) : done(succeeded, count);
  });
}

void Connection::write_some(Bytes rest, Done done) {
  if (tls_) {
    const auto size = static_cast<int>(std::min<size_t>(rest.size(), mebibyte));
    const auto attempt = [this, rest, size] { return SSL_write(tls_->session.get(), rest.data(), size); };
    return tls_->keep_trying(socket_, tcp::socket::wait_write, attempt, std::move(done));
  }
  socket_.async_write_some(
      boost::asio::buffer(rest.data(), rest.size()),
      [done = std::move(done)](boost::system::error_code error, size_t count) { done(!error, count); });
}

void Connection::finish_sending() {
  if (tls_) SSL_shutdown(tls_->session.get());
  boost::system::error_code ignored;
  std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
}

void Connection::close() {
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
}

}  // namespace ep::http
