// A client's connection, with TLS or without.
#pragma once

#include <utility>

// After <utility>: see io/loop.hpp.
#include <boost/asio/ip/tcp.hpp>

#include "base/bytes.hpp"
#include "config/config.hpp"

namespace ep::http {

struct TlsIdentity;
using TlsIdentityPtr = std::shared_ptr<TlsIdentity>;

// It reads the files, so it may block.
Result<TlsIdentityPtr> load_tls_identity(const config::ServerTls& files);

// One operation at a time. Each callback must keep the connection alive.
class Connection {
 public:
  using Done = std::function<void(bool succeeded, size_t bytes)>;

  // `identity` is null for plain HTTP.
  Connection(boost::asio::ip::tcp::socket socket, const TlsIdentityPtr& identity);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void read_some(std::span<uint8_t> into, Done done);
  void write(Bytes bytes, Done done);
  void finish_sending();
  void close();

 private:
  struct Tls;

  void write_some(Bytes rest, Done done);

  boost::asio::ip::tcp::socket socket_;
  std::unique_ptr<Tls> tls_;
};

}  // namespace ep::http
