#include "ipc/client.hpp"

#include <poll.h>

#include "base/units.hpp"

namespace ep::ipc {
namespace {

constexpr Nanos command_timeout = 5 * second;
constexpr size_t max_environment_bytes = mebibyte;
constexpr size_t max_dump_path_bytes = 4096;
constexpr uint64_t full_rundown = 0x80020139;
constexpr std::string_view stackwalk_setting = "EventPipeEnableStackwalk";

bool is_zero(const Environment::value_type* setting) {
  return setting != nullptr && !setting->second.empty() &&
         setting->second.find_first_not_of('0') == std::string::npos;
}

}  // namespace

// A place in the queue of commands.
class Client::Turn {
 public:
  explicit Turn(Client& client) : queue_(client.queue_), place_(queue_.insert(queue_.end(), &called_)) {}
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  ~Turn() {
    queue_.erase(place_);
    if (!queue_.empty()) queue_.front()->notify();
  }

  io::Task<Status> wait(Timestamp deadline) {
    while (place_ != queue_.begin()) {
      if (monotonic_now() >= deadline) co_return Error{"no answer in time", ETIMEDOUT};
      co_await called_.wait(deadline);
    }
    co_return Status();
  }

 private:
  io::Signal called_;
  std::list<io::Signal*>& queue_;
  std::list<io::Signal*>::iterator place_;
};

io::Task<Result<Client::Reply>> Client::exchange(io::StreamPtr connection, Buffer request,
                                                 Timestamp deadline) {
  // In one write: .NET Core 3.1 drops a header that comes in pieces.
  Status status = co_await connection->write(request, deadline);
  if (!status) co_return status.error();
  Buffer payload(header_size);
  status = co_await connection->read_exactly(payload, deadline);
  if (!status) co_return status.error();
  const auto header = parse_reply_header(payload);
  if (!header) co_return header.error();
  payload.resize(header->payload_size);
  status = co_await connection->read_exactly(payload, deadline);
  if (!status) co_return status.error();
  if (!header->success) co_return parse_failure(payload);
  co_return Reply{std::move(connection), std::move(payload)};
}

io::Task<Result<Client::Reply>> Client::send(Buffer request, Timestamp deadline, const Connected* connected) {
  auto connection = co_await route_->connect(deadline);
  if (!connection) co_return connection.error();
  if (connected != nullptr) (*connected)((*connection)->descriptor());
  auto reply = co_await exchange(std::move(*connection), std::move(request), deadline);
  stalled_ = !reply && reply.error().code == ETIMEDOUT;
  co_return reply;
}

io::Task<Result<ProcessInfo>> Client::process_info() {
  const Timestamp deadline = monotonic_now() + command_timeout;
  Turn turn(*this);
  const Status called = co_await turn.wait(deadline);
  if (!called) co_return called.error();
  for (int version = newest_info_version;; --version) {
    Buffer request = process_info_request(version);
    const auto reply = co_await send(std::move(request), deadline);
    if (reply) co_return parse_process_info(reply->payload, version);
    if (reply.error().code != ENOSYS || version == 1) co_return reply.error();
  }
}

io::Task<Status> Client::read_environment() {
  const Timestamp deadline = monotonic_now() + command_timeout;
  Turn turn(*this);
  Status status = co_await turn.wait(deadline);
  if (!status) co_return status;
  Buffer request = environment_request();
  const auto reply = co_await send(std::move(request), deadline);
  if (!reply) co_return reply.error();
  const size_t size = Cursor(reply->payload).u32();
  if (size > max_environment_bytes) {
    co_return fail("it has {} bytes, over the limit of {}", size, format_size(max_environment_bytes));
  }
  Buffer block(size);
  status = co_await reply->connection->read_exactly(block, deadline);
  if (!status) co_return status;
  auto environment = parse_environment(block);
  if (!environment) co_return environment.error();
  environment_ = std::move(*environment);
  co_return Status();
}

const Environment::value_type* Client::find_setting(std::string_view name) const {
  for (const std::string_view prefix : {"DOTNET_", "COMPlus_"}) {
    const auto found = environment_.find(fmt::format("{}{}", prefix, name));
    if (found != environment_.end()) return &*found;
  }
  return nullptr;
}

io::Task<Status> Client::switch_stackwalk(bool on, Timestamp deadline) {
  stackwalk_switched_ = true;  // even without an answer, it may have been done
  Buffer request = set_variable_request(find_setting(stackwalk_setting)->first, on ? "1" : "0");
  const auto reply = co_await send(std::move(request), deadline);
  if (!reply) co_return reply.error();
  if (Cursor(reply->payload).u32() != 0) co_return parse_failure(reply->payload);
  co_return Status();
}

io::Task<Status> Client::restore_stackwalk(Timestamp deadline) {
  if (!stackwalk_switched_) co_return Status();
  const auto* original = find_setting(stackwalk_setting);
  Buffer request = set_variable_request(original->first, original->second);
  const auto reply = co_await send(std::move(request), deadline);
  if (!reply) co_return reply.error();
  stackwalk_switched_ = false;
  co_return Status();
}

io::Task<Result<Client::Reply>> Client::send_collect(const TracingRequest& request, Timestamp deadline,
                                                     const Connected& connected) {
  while (true) {
    Buffer message = request.encode(request.is_lossless() ? lossless_collect_version : collect_version_);
    auto reply = co_await send(std::move(message), deadline, &connected);
    if (reply || reply.error().code != ENOSYS || collect_version_ == 1 || request.is_lossless())
      co_return reply;
    --collect_version_;
  }
}

io::Task<Result<Client::Opened>> Client::start_tracing(TracingRequest request, Connected connected,
                                                       Nanos extra_time) {
  const Timestamp deadline = monotonic_now() + command_timeout;
  Turn turn(*this);
  Status status = co_await turn.wait(deadline);
  if (status) status = co_await restore_stackwalk(deadline);
  if (!status) co_return status.error();
  if (stalled_) {
    // A paused process still runs timed-out requests when it continues. So after a timeout a harmless request
    // is sent first, and a session is requested only if that is answered.
    Buffer ping = process_info_request(1);
    const auto answer = co_await send(std::move(ping), deadline);
    if (stalled_) co_return answer.error();
  }

  // .NET 8 has no stacks option, but it reads this variable at each session's start, provided that the
  // variable was set when the app started.
  const auto* setting = find_setting(stackwalk_setting);
  bool stacks_switched = runtime_major_ == 8 && setting != nullptr && setting->second.size() < 64;
  if (stacks_switched && request.stacks() == is_zero(setting)) {
    status = co_await switch_stackwalk(request.stacks(), deadline);
    stacks_switched = static_cast<bool>(status);
  }
  auto reply = co_await send_collect(request, deadline + extra_time, connected);
  // If this fails, it is tried again before the next session.
  std::ignore = co_await restore_stackwalk(monotonic_now() + second);

  if (!reply) co_return reply.error();
  if (reply->payload.size() < 8) co_return Error{"the answer to CollectTracing is cut short", EPROTO};
  co_return Opened{std::move(reply->connection), Cursor(reply->payload).u64(),
                   shortfalls(request, stacks_switched)};
}

Client::Shortfalls Client::shortfalls(const TracingRequest& request, bool stacks_switched) const {
  Shortfalls found;
  const auto* stackwalk = find_setting(stackwalk_setting);
  if (!request.stacks() && collect_version_ < 3 && !stacks_switched) {
    found.of_options.push_back(fmt::format(
        "stacks: false cannot be honoured on .NET {}: stacks are left out of the output, but the app still "
        "collects them; {}",
        runtime_major_,
        runtime_major_ == 8
            ? "start the app with DOTNET_EventPipeEnableStackwalk=1 so that it can be switched per session"
            : "upgrade to .NET 9, or to .NET 8 started with DOTNET_EventPipeEnableStackwalk=1"));
  }
  if (request.stacks() && runtime_major_ >= 8 && is_zero(stackwalk) && !stacks_switched) {
    found.of_options.push_back(fmt::format(
        "stacks: true cannot be honoured: the app was started with {}=0; remove it or set it to 1",
        stackwalk->first));
  }
  const uint64_t rundown = request.rundown_keywords();
  if (const auto* setting = find_setting("EventPipeRundown"); rundown != 0 && is_zero(setting)) {
    found.of_rundown.push_back(
        fmt::format("rundown cannot be honoured, so older methods have no names: the app was started with "
                    "{}=0; remove it",
                    setting->first));
  }
  if (rundown != 0 && rundown != full_rundown && collect_version_ < 4) {
    found.of_rundown.push_back(
        fmt::format("rundown: {:#x} cannot be honoured on .NET {}, which gives the full rundown instead; "
                    "a mask needs .NET 9",
                    rundown, runtime_major_));
  }
  if (rundown == 0 && collect_version_ < 2) {
    found.of_options.emplace_back(
        "rundown: false cannot be honoured by this runtime; upgrade to .NET Core 3.1 or later");
  }
  return found;
}

io::Task<Status> Client::stop_tracing(uint64_t session_id, const io::Stream& stream, Timestamp deadline) {
  Turn turn(*this);
  Status called = co_await turn.wait(deadline);
  if (!called || !stream.is_open()) co_return called;
  pollfd hangup{stream.descriptor(), POLLRDHUP, 0};
  if (poll(&hangup, 1, 0) > 0) co_return Error{"the session has already ended", EPIPE};
  Buffer request = stop_tracing_request(session_id);
  const auto reply = co_await send(std::move(request), deadline);
  if (!reply) co_return reply.error();
  co_return Status();
}

io::Task<Status> Client::write_dump(std::string path, DumpType type, Timestamp deadline) {
  if (path.size() > max_dump_path_bytes) co_return fail("the path of its core is too long");
  Turn turn(*this);
  const Status called = co_await turn.wait(monotonic_now() + command_timeout);
  if (!called) co_return called;
  for (int version = newest_dump_version;; --version) {
    Buffer request = dump_request(path, type, version);
    const auto reply = co_await send(std::move(request), deadline);
    if (reply) co_return Cursor(reply->payload).u32() == 0 ? Status() : parse_failure(reply->payload);
    if (reply.error().code != ENOSYS || version == 1) co_return reply.error();
  }
}

io::Task<Status> Client::resume(Timestamp deadline) {
  auto connection = co_await route_->connect_through_port(deadline);
  if (!connection) co_return connection.error();
  Buffer request = resume_request();
  const auto reply = co_await exchange(std::move(*connection), std::move(request), deadline);
  if (!reply) co_return reply.error();
  co_return Status();
}

}  // namespace ep::ipc
