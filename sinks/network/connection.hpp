// TCP, TLS and Unix connections for a sink's own thread. Calls block, but never past the ledger's deadline.
// A wait that runs out fails with ETIMEDOUT.
#pragma once

#include "config/config.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

// Destroying it closes it at once. It must not outlive its Connector.
class Connection {
 public:
  virtual ~Connection() = default;

  // It fails if the receiver accepts no bytes for `patience`. After a failure, write no more.
  virtual Status write(Bytes bytes, Nanos patience) = 0;
  // 0 at the end.
  virtual Result<size_t> read_some(std::span<uint8_t> into, Timestamp deadline) = 0;
  // Throws away what the receiver sends for this long, and fails if it has closed. A write would not tell:
  // the first one after a close succeeds.
  virtual Status check_open(Nanos wait = 0) = 0;
  // Ends the stream in good order, so that the receiver gets all that was written.
  virtual void finish() = 0;
};

class Connector {
 public:
  // Does nothing until the first connect().
  Connector(config::Address address, config::Tls tls, Ledger& ledger);
  ~Connector();

  Result<std::unique_ptr<Connection>> connect(Nanos timeout);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace ep::sinks
