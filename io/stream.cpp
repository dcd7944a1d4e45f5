#include "io/stream.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace ep::io {

using Descriptor = boost::asio::posix::stream_descriptor;

struct Stream::State {
  Descriptor descriptor{context()};
  bool timed_out = false;
  Alarm alarm{[this] {
    timed_out = true;
    cancel();
  }};

  void cancel() {
    if (descriptor.is_open()) descriptor.cancel();
  }

  void begin_wait(Timestamp deadline) {
    timed_out = false;
    alarm.set(deadline);
  }

  Status end_wait(const boost::system::error_code& error) {
    alarm.set(never);
    if (!descriptor.is_open()) return Error{"the connection was closed", ECANCELED};
    if (!error || error == boost::asio::error::eof) return {};
    return timed_out ? Error{"no answer in time", ETIMEDOUT} : Error{error.message(), error.value()};
  }
};

Stream::Stream(FileDescriptor descriptor) : state_(std::make_unique<State>()) {
  fcntl(descriptor.get(), F_SETFL, fcntl(descriptor.get(), F_GETFL) | O_NONBLOCK);
  boost::system::error_code error;
  if (!state_->descriptor.assign(descriptor.get(), error)) descriptor.release();
}

Stream::~Stream() = default;

int Stream::descriptor() const {
  return state_->descriptor.native_handle();
}

void Stream::close() {
  boost::system::error_code ignored;
  std::ignore = state_->descriptor.close(ignored);
}

Task<Status> Stream::wait(bool for_writing, Timestamp deadline) {
  state_->begin_wait(deadline);
  const auto [error] =
      co_await state_->descriptor.async_wait(for_writing ? Descriptor::wait_write : Descriptor::wait_read,
                                             boost::asio::as_tuple(boost::asio::use_awaitable));
  co_return state_->end_wait(error);
}

Task<Status> Stream::readable(Timestamp deadline) {
  return wait(false, deadline);
}

Task<Result<size_t>> Stream::read_some(std::span<uint8_t> into, Timestamp deadline) {
  state_->begin_wait(deadline);
  const auto [error, count] = co_await state_->descriptor.async_read_some(
      boost::asio::buffer(into.data(), into.size()), boost::asio::as_tuple(boost::asio::use_awaitable));
  const Status status = state_->end_wait(error);
  if (!status) co_return status.error();
  co_return count;
}

Task<Status> Stream::read_exactly(std::span<uint8_t> into, Timestamp deadline) {
  while (!into.empty()) {
    const Result<size_t> count = co_await read_some(into, deadline);
    if (!count) co_return count.error();
    if (*count == 0) co_return Error{"the other side closed the connection", ECONNRESET};
    into = into.subspan(*count);
  }
  co_return Status();
}

Task<Status> Stream::write(Bytes bytes, Timestamp deadline) {
  while (!bytes.empty()) {
    const ssize_t count = send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes = bytes.subspan(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {
      Status ready = co_await wait(true, deadline);
      if (!ready) co_return ready;
    } else if (errno != EINTR) {
      co_return os_error("cannot send", errno);
    }
  }
  co_return Status();
}

Task<Result<StreamPtr>> Stream::accept() {
  while (true) {
    const Status ready = co_await readable();
    if (!ready) co_return ready.error();
    FileDescriptor accepted(accept4(descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    if (accepted) co_return std::make_unique<Stream>(std::move(accepted));
    // Out of descriptors or memory: the connection stays in the backlog, so trying at once would spin.
    if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) co_await sleep_for(100 * millisecond);
  }
}

}  // namespace ep::io
