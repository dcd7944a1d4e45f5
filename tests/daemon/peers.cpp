#include "tests/daemon/peers.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <list>
#include <stdexcept>

#include "tests/support/system.hpp"

namespace ep::test {
namespace {

constexpr size_t ipc_header_size = 20;
constexpr char eventpipe_commands = 0x02, process_commands = 0x04, reply_commands = '\xFF';

template <typename Number>
std::string raw(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string ipc_string(std::string_view ascii) {
  std::string bytes = raw(static_cast<uint32_t>(ascii.size() + 1));
  for (const char letter : ascii) bytes += raw(static_cast<uint16_t>(letter));
  return bytes + raw(uint16_t{0});
}

std::string ipc_message(char set, char id, const std::string& payload) {
  return std::string("DOTNET_IPC_V1") + '\0' + raw(static_cast<uint16_t>(ipc_header_size + payload.size())) +
         set + id + raw(uint16_t{0}) + payload;
}

// Empty at the end of the stream.
std::string receive_some(const FileDescriptor& connection) {
  std::array<char, 65536> buffer{};
  const ssize_t size = recv(connection.get(), buffer.data(), buffer.size(), 0);
  return {buffer.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

// Introduces itself properly, as .NET 6 would, and opens sessions whose streams are noise.
std::string reply_with_bad_stream(const std::string& request) {
  const char set = request.at(16), id = request.at(17);
  if (set == process_commands && id == 0x04) {
    return ipc_message(reply_commands, 0,
                       raw(static_cast<uint64_t>(getpid())) + std::string(16, '\x5A') + ipc_string("Faulty") +
                           ipc_string("Linux") + ipc_string("x64") + ipc_string("Faulty") +
                           ipc_string("6.0.0"));
  }
  if (set == eventpipe_commands && id <= 0x03) {
    return ipc_message(reply_commands, 0, raw(uint64_t{1})) + std::string(id == 0x01 ? 0 : 5000, '\xEE');
  }
  constexpr uint32_t unknown_command = 0x80131385;
  return ipc_message(reply_commands, '\xFF', raw(unknown_command));
}

void misbehave(const FileDescriptor& connection, Fault fault) {
  const std::string request = receive_some(connection);
  if (request.size() < ipc_header_size || fault == Fault::hangs_up) return;
  if (fault == Fault::answers_garbage) send_all(connection, std::string(300, '\xEE'));
  if (fault == Fault::streams_garbage) send_all(connection, reply_with_bad_stream(request));
  receive_some(connection);
}

}  // namespace

Server::Server(FileDescriptor listener, Handler handler)
    : listener_(std::move(listener)), handler_(std::move(handler)), acceptor_([this] { accept_all(); }) {}

Server::~Server() {
  shutdown(listener_.get(), SHUT_RDWR);
  acceptor_.join();
}

void Server::accept_all() {
  std::list<FileDescriptor> open;
  std::vector<std::jthread> threads;
  while (FileDescriptor accepted{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    ++connections_;
    threads.emplace_back([this, &connection = open.emplace_back(std::move(accepted))] {
      handler_(connection);
      shutdown(connection.get(), SHUT_RDWR);
    });
  }
  for (const auto& connection : open) shutdown(connection.get(), SHUT_RDWR);
}

Receiver::Receiver(FileDescriptor listener)
    : server_(std::move(listener), [this](const FileDescriptor& connection) { receive(connection); }) {}

void Receiver::receive(const FileDescriptor& connection) {
  std::unique_lock lock(mutex_);
  const size_t index = streams_.size();
  streams_.emplace_back();
  for (std::string bytes = "?"; !bytes.empty();) {
    lock.unlock();
    bytes = receive_some(connection);
    lock.lock();
    streams_[index] += bytes;
  }
  ++finished_;
}

std::vector<std::string> Receiver::streams() const {
  const std::lock_guard lock(mutex_);
  return streams_;
}

std::vector<std::string> Receiver::finished_streams(size_t count) const {
  if (!wait_until([&] { return finished_ >= count; }))
    throw std::runtime_error("the sink never closed its connection");
  return streams();
}

Server faulty_runtime(const std::string& directory, Fault fault) {
  return {listen_unix(fmt::format("{}/dotnet-diagnostic-{}-1-socket", directory, getpid())),
          [fault](const FileDescriptor& connection) { misbehave(connection, fault); }};
}

std::vector<FileDescriptor> use_up_sessions(const std::string& socket_path) {
  // CollectTracing2: a buffer of 1 MB, nettrace, no rundown, and one provider.
  const std::string request =
      ipc_message(eventpipe_commands, 0x03,
                  raw(uint32_t{1}) + raw(uint32_t{1}) + '\0' + raw(uint32_t{1}) + raw(uint64_t{1}) +
                      raw(uint32_t{4}) + ipc_string("Test-Numbers") + raw(uint32_t{0}));
  std::vector<FileDescriptor> sessions;
  while (sessions.size() < 100) {
    FileDescriptor connection = connect_unix(socket_path);
    send_all(connection, request);
    if (receive_some(connection).at(17) != 0) return sessions;
    sessions.push_back(std::move(connection));
  }
  throw std::runtime_error("the runtime never refused a session");
}

}  // namespace ep::test
