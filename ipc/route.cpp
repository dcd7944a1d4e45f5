#include "ipc/route.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ep::ipc {
namespace {

constexpr size_t max_idle_connections = 4;

Error no_port_connection() {
  return {"it has not connected to the listener again", ETIMEDOUT};
}

}  // namespace

Result<SocketFile> SocketFile::open(const std::string& path) {
  auto node = open_file(path, O_PATH | O_NOFOLLOW);
  if (!node) return node.error();
  struct stat info{};
  if (fstat(node->get(), &info) != 0 || !S_ISSOCK(info.st_mode)) return os_error(path, ENOTSOCK);
  return SocketFile{path,
                    std::move(*node),
                    info.st_uid,
                    {info.st_dev, info.st_ino},
                    info.st_mtim.tv_sec * second + info.st_mtim.tv_nsec};
}

Result<FileDescriptor> SocketFile::connect() const {
  auto connected = io::connect_unix(node);
  if (!connected && connected.error().code == ENOENT) connected = io::connect_unix(path);  // no /proc here
  if (connected) return connected;
  const int code = connected.error().code;
  if (code != EACCES && code != EPERM) return os_error("cannot connect to " + path, code);
  return Error{
      fmt::format("permission denied: the socket {} belongs to uid {} and eventpiped runs as uid {}; run "
                  "eventpiped as uid {} or as root, or have the app connect to discovery.listen",
                  path, owner, geteuid(), owner),
      EACCES};
}

void Route::add_port_connection(io::StreamPtr connection) {
  if (idle_.size() >= max_idle_connections) return;
  peer_ = io::peer_of(connection->descriptor());
  idle_.push_back(std::move(connection));
  io::spawn(shared_from_this(), watch(idle_.back()));
  port_changed_.notify();
}

io::Task<> Route::watch(std::shared_ptr<io::Stream> connection) {
  uint8_t byte = 0;
  std::ignore = co_await connection->read_some({&byte, 1});
  if (!connection->is_open()) co_return;  // take_idle() took the connection
  std::erase(idle_, connection);
  reconnect_expected_until_ = 0;
  if (on_hangup) on_hangup();
}

// Returns a duplicate of the descriptor, because watch() is still waiting on the original Stream.
io::StreamPtr Route::take_idle() {
  auto taken =
      std::make_unique<io::Stream>(FileDescriptor(fcntl(idle_.front()->descriptor(), F_DUPFD_CLOEXEC, 0)));
  idle_.front()->close();
  idle_.pop_front();
  reconnect_expected_until_ = monotonic_now() + 2 * second;
  return taken;
}

io::Task<Result<io::StreamPtr>> Route::connect(Timestamp deadline) {
  while (true) {
    if (!idle_.empty() && port_only_waiters_ == 0) co_return take_idle();
    Error error = no_port_connection();
    if (socket_) {
      auto connected = socket_->connect();
      if (connected) {
        peer_ = io::peer_of(connected->get());
        co_return std::make_unique<io::Stream>(std::move(*connected));
      }
      error = connected.error();
    }
    const Timestamp now = monotonic_now();
    const bool may_pass = !idle_.empty() || now < reconnect_expected_until_ || error.code == EAGAIN;
    if (!may_pass || now >= deadline) co_return error;
    co_await port_changed_.wait(std::min(deadline, now + 100 * millisecond));
  }
}

io::Task<Result<io::StreamPtr>> Route::connect_through_port(Timestamp deadline) {
  ++port_only_waiters_;
  while (idle_.empty() && monotonic_now() < deadline) co_await port_changed_.wait(deadline);
  --port_only_waiters_;
  if (idle_.empty()) co_return no_port_connection();
  co_return take_idle();
}

bool Route::probe() {
  if (!idle_.empty()) return true;
  if (socket_) {
    const auto connected = socket_->connect();
    const int code = connected ? 0 : connected.error().code;
    if (code != EACCES) return code != ECONNREFUSED && code != ENOENT;
  }
  return monotonic_now() < reconnect_expected_until_;
}

}  // namespace ep::ipc
