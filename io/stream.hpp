#pragma once

#include "base/file.hpp"
#include "io/loop.hpp"

namespace ep::io {

// A socket, or any descriptor that epoll takes. Waits fail with ETIMEDOUT at their deadline and with
// ECANCELED after close(). One task at a time may wait on it, and it must outlive the wait.
class Stream {
 public:
  explicit Stream(FileDescriptor descriptor);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  int descriptor() const;
  bool is_open() const { return descriptor() >= 0; }
  void close();

  Task<Status> readable(Timestamp deadline = never);
  // 0 at the end. Other tasks get a turn even when data is ready.
  Task<Result<size_t>> read_some(std::span<uint8_t> into, Timestamp deadline = never);
  // Fails with ECONNRESET if the peer closes first.
  Task<Status> read_exactly(std::span<uint8_t> into, Timestamp deadline);
  Task<Status> write(Bytes bytes, Timestamp deadline);
  // Accepts a connection, if this is a listening socket.
  Task<Result<std::unique_ptr<Stream>>> accept();

 private:
  Task<Status> wait(bool for_writing, Timestamp deadline);

  struct State;
  std::unique_ptr<State> state_;
};

using StreamPtr = std::unique_ptr<Stream>;

}  // namespace ep::io
