#include "ipc/port_listener.hpp"

#include <grp.h>
#include <unistd.h>

#include <charconv>

#include "base/log.hpp"
#include "io/unix_socket.hpp"

namespace ep::ipc {
namespace {

constexpr size_t max_greetings = 256;

Result<std::optional<uint32_t>> parse_group_id(const std::string& text) {
  if (text.empty()) return std::optional<uint32_t>();
  uint32_t id = 0;
  const std::string_view digits = text;
  if (std::from_chars(digits.begin(), digits.end(), id).ptr == digits.end()) return std::optional(id);
  return fail("discovery.listen: there is no group named '{}'", text);
}

}  // namespace

std::string look_up_group(const std::string& name) {
  if (parse_group_id(name)) return name;
  const group* entry = getgrnam(name.c_str());
  return entry != nullptr ? std::to_string(entry->gr_gid) : name;
}

Result<std::shared_ptr<PortListener>> PortListener::start(const std::string& path, uint32_t mode,
                                                          const std::string& group, Handler handler) {
  const auto group_id = parse_group_id(group);
  if (!group_id) return group_id.error();
  auto socket = io::listen_unix(path, mode, *group_id);
  if (!socket) return socket.error();
  auto listener = std::make_shared<PortListener>(path, std::move(*socket), std::move(handler));
  io::spawn(listener, listener->accept_all());
  return listener;
}

PortListener::PortListener(std::string path, FileDescriptor socket, Handler handler)
    : path_(std::move(path)),
      node_(SocketFile::open(path_)),
      socket_(std::move(socket)),
      handler_(std::move(handler)) {}

void PortListener::stop() {
  if (!socket_.is_open()) return;
  if (is_reachable()) unlink(path_.c_str());
  socket_.close();
}

bool PortListener::is_reachable() const {
  const auto there = SocketFile::open(path_);
  return socket_.is_open() && node_ && there && there->identity == node_->identity;
}

io::Task<> PortListener::accept_all() {
  while (true) {
    auto connection = co_await socket_.accept();
    if (!connection) co_return;
    // At the limit the oldest connection is closed, not the new one: a real runtime sends its first message
    // at once.
    if (greeting_.size() >= max_greetings) {
      greeting_.front()->close();
      greeting_.erase(greeting_.begin());
    }
    greeting_.push_back(connection->get());
    io::spawn(shared_from_this(), greet(std::move(*connection)));
  }
}

io::Task<> PortListener::greet(io::StreamPtr connection) {
  const io::Stream* const listed = connection.get();
  std::array<uint8_t, advertise_size> message{};
  const Status read = co_await connection->read_exactly(message, monotonic_now() + 5 * second);
  const Result<Advertise> advertise = read ? parse_advertise(message) : read.error();
  if (!advertise) {
    log::debug("ignoring a connection to {}: {}", path_, advertise.error().message);
  } else if (socket_.is_open()) {
    handler_(*advertise, connection);
  }
  if (advertise && connection) {
    // The runtime connects again as soon as it has read the command. Without a pause, that would be a busy
    // loop.
    std::ignore = co_await connection->readable(monotonic_now() + 500 * millisecond);
    const Buffer request = resume_request();
    std::ignore = co_await connection->write(request, monotonic_now() + second);
  }
  std::erase(greeting_, listed);
}

}  // namespace ep::ipc
