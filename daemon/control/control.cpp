#include "daemon/control/control.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "base/thread.hpp"
#include "daemon/service/state_directory.hpp"
#include "io/descriptor_passing.hpp"
#include "io/unix_socket.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_request_bytes = 4096;
constexpr size_t max_reply_bytes = 256 * mebibyte;
constexpr size_t max_control_clients = 64;
constexpr Nanos client_timeout = 5 * second;
constexpr Nanos daemon_timeout = 30 * second;

constexpr auto verb_names =
    std::to_array<std::string_view>({"status", "processes", "reload", "start", "dump", "fire", "stacks",
                                     "heap", "core", "logs", "top", "tail", "holdings"});

std::string to_line(const nlohmann::json& message) {
  return message.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

// A descriptor that comes with the line is put in `passed`.
io::Task<Result<std::string>> read_line(io::Stream& stream, size_t max_bytes, Timestamp deadline,
                                        FileDescriptor& passed) {
  std::string line;
  Buffer chunk(4096);
  while (!line.ends_with('\n')) {
    const Status ready = co_await stream.readable(deadline);
    if (!ready) co_return ready.error();
    Result<io::Received> received = io::receive_with_descriptor(stream.descriptor(), chunk);
    if (!received && received.error().code == EAGAIN) continue;
    if (!received) co_return received.error();
    if (received->count == 0) co_return fail("the connection was closed");
    if (received->descriptor) passed = std::move(received->descriptor);
    line += as_text(Bytes(chunk).first(received->count));
    if (line.size() > max_bytes) co_return fail("the message is over the limit of {} bytes", max_bytes);
  }
  co_return line;
}

io::Task<> converse(FileDescriptor socket, const ControlRequest& request, Result<std::string>& reply) {
  using enum ControlRequest::Verb;
  io::Stream stream(std::move(socket));
  const std::string line = encode(request);
  const Timestamp deadline = monotonic_now() + daemon_timeout;
  // A refusal may come before the request has been read, so the answer is read either way.
  const Result<size_t> sent = io::send_with_descriptor(stream.descriptor(), as_bytes(line),
                                                       request.output ? request.output->get() : -1);
  std::ignore = co_await stream.write(as_bytes(line).subspan(sent ? *sent : 0), deadline);
  const bool may_be_long = request.wait || request.verb == dump || request.verb == fire ||
                           request.verb == stacks || request.output;
  FileDescriptor unexpected;
  reply = co_await read_line(stream, max_reply_bytes, may_be_long ? never : deadline, unexpected);
}

}  // namespace

std::string encode(const ControlRequest& request) {
  return to_line({{"command", verb_names[static_cast<size_t>(request.verb)]},
                  {"argument", request.argument},
                  {"wait", request.wait},
                  {"json", request.json},
                  {"force", request.force},
                  {"pid", request.process.pid},
                  {"name", request.process.name},
                  {"instance", request.process.instance}});
}

Result<ControlRequest> parse_control_request(std::string_view line) {
  try {
    const nlohmann::json message = nlohmann::json::parse(line);
    const std::string command = message.at("command");
    const auto* verb = std::ranges::find(verb_names, command);
    if (verb == verb_names.end()) return fail("this daemon has no command '{}'", command);
    return ControlRequest{
        static_cast<ControlRequest::Verb>(verb - verb_names.data()),
        message.value("argument", ""),
        message.value("wait", false),
        message.value("json", false),
        {message.value("pid", ""), message.value("name", ""), message.value("instance", "")},
        message.value("force", false)};
  } catch (const nlohmann::json::exception& exception) {
    return fail("not a control request: {}", exception.what());
  }
}

std::string encode(const ControlReply& reply) {
  return to_line({{"exit", reply.exit_status},
                  {"output", reply.output},
                  {"errors", reply.errors},
                  {"more", reply.has_more}});
}

Result<ControlReply> parse_control_reply(std::string_view line) {
  try {
    const nlohmann::json message = nlohmann::json::parse(line);
    if (!message.at("exit").is_number_integer()) return fail("the answer's exit status is not an integer");
    return ControlReply{message.at("exit"), message.at("output"), message.at("errors"),
                        message.value("more", false)};
  } catch (const nlohmann::json::exception& exception) {
    return fail("not an answer of eventpiped's: {}", exception.what());
  }
}

Result<ControlReply> ask_daemon(const std::string& state_directory, const ControlRequest& request) {
  auto socket = io::connect_unix(control_socket_path(state_directory));
  if (!socket && socket.error().code == EACCES)
    return fail("{}; run this as the daemon's user", socket.error().message);
  if (!socket) {
    return Error{
        fmt::format(
            "no daemon is running with the state directory {} ({}); give this command the daemon's -c or "
            "--state-directory",
            state_directory, socket.error().message),
        ECONNREFUSED};
  }
  Result<std::string> reply = Error{};
  io::run(converse(std::move(*socket), request, reply));
  if (!reply) return fail("the daemon did not answer: {}", reply.error().message);
  return parse_control_reply(*reply);
}

Result<std::shared_ptr<ControlServer>> ControlServer::start(const std::string& state_directory,
                                                            Handler handler) {
  const std::string path = control_socket_path(state_directory);
  auto socket = io::listen_unix(path, 0600);
  if (!socket) return socket.error();
  auto server = std::make_shared<ControlServer>(path, std::move(*socket), std::move(handler));
  io::spawn(server, server->accept_all());
  return server;
}

ControlServer::ControlServer(std::string path, FileDescriptor socket, Handler handler)
    : path_(std::move(path)), socket_(std::move(socket)), handler_(std::move(handler)) {}

io::Task<> ControlServer::stop(Timestamp deadline) {
  unlink(path_.c_str());
  socket_.close();
  while (clients_ > 0 && monotonic_now() < deadline) co_await client_left_.wait(deadline);
}

io::Task<> ControlServer::accept_all() {
  while (true) {
    auto client = co_await socket_.accept();
    if (!client) co_return;
    ++clients_;
    io::spawn(shared_from_this(), serve(std::move(*client)));
  }
}

io::Task<ControlReply> ControlServer::answer(io::Stream& client) {
  Result<std::string> line =
      fail("the daemon is serving its limit of {} commands at once", max_control_clients);
  const auto output = std::make_shared<FileDescriptor>();
  if (clients_ <= max_control_clients)
    line = co_await read_line(client, max_request_bytes, monotonic_now() + client_timeout, *output);
  Result<ControlRequest> request = line ? parse_control_request(*line) : line.error();
  if (request) request->output = output;
  ControlReply reply;
  try {
    if (request) reply = co_await handler_(std::move(*request));
  } catch (const std::exception& exception) {
    request = error_of(exception);
  }
  if (!request) {
    reply.exit_status = 1;
    reply.errors.push_back(request.error().message);
  }
  co_return reply;
}

io::Task<> ControlServer::serve(io::StreamPtr client) {
  const ControlReply reply = co_await answer(*client);
  const std::string line = encode(reply);
  std::ignore = co_await client->write(as_bytes(line), monotonic_now() + client_timeout);
  --clients_;
  client_left_.notify();
}

}  // namespace ep::daemon
