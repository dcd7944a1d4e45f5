#include "tests/daemon_units/fakes.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>

#include "tests/support/net.hpp"

namespace ep::daemon {
namespace {

using test::packed;

// For ASCII only.
Buffer counted_text(std::string_view text) {
  return packed(static_cast<uint32_t>(text.size() + 1), text);
}

Buffer reply_message(bool success, const Buffer& payload) {
  return packed(test::buffer_of("DOTNET_IPC_V1"), uint8_t{0},
                static_cast<uint16_t>(ipc::header_size + payload.size()), uint8_t{0xFF},
                static_cast<uint8_t>(success ? 0 : 0xFF), uint16_t{0}, payload);
}

io::Task<> identify_or_throw(ProcessPtr process) {
  const Status identified = co_await process->identify();
  if (!identified) throw std::runtime_error(identified.error().message);
}

}  // namespace

bool run_until(const std::function<bool()>& condition) {
  for (const Timestamp end = monotonic_now() + test::patience; !condition();) {
    if (monotonic_now() > end) return false;
    io::run(io::sleep_for(millisecond));
  }
  return true;
}

nettrace::BlockPtr block_of(const std::vector<test::KeptEvent>& events) {
  nettrace::BlockBuilder builder;
  for (const test::KeptEvent& event : events) builder.add(event.view());
  return std::make_shared<nettrace::Block>(builder.finish());
}

Numbers numbers_of(const std::vector<test::KeptEvent>& events) {
  Numbers numbers;
  for (const test::KeptEvent& event : events) {
    if (event.type->name == "Numbered") numbers.push_back(Cursor(event.payload).read<int64_t>());
  }
  return numbers;
}

FakeRuntime::FakeRuntime(const std::string& folder, FakeIdentity identity)
    : identity_(identity),
      path_(fmt::format("{}/dotnet-diagnostic-{}-1-socket", folder, identity.pid)),
      listener_(test::listen_unix(path_)),
      thread_([this] { serve(); }) {}

void FakeRuntime::end() {
  if (!thread_.joinable()) return;
  shutdown(listener_.get(), SHUT_RDWR);
  thread_.join();
  listener_ = FileDescriptor();
  unlink(path_.c_str());
}

void FakeRuntime::serve() const {
  while (const FileDescriptor connection{accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    const timeval longest_silence{.tv_sec = 5, .tv_usec = 0};
    setsockopt(connection.get(), SOL_SOCKET, SO_RCVTIMEO, &longest_silence, sizeof longest_silence);
    Buffer header(ipc::header_size);
    if (recv(connection.get(), header.data(), header.size(), MSG_WAITALL) == std::ssize(header))
      test::send_all(connection, as_text(reply_to(header)));
  }
}

Buffer FakeRuntime::reply_to(Bytes header) const {
  if (!identity_.speaks_protocol) return test::buffer_of("HTTP/1.1 400 Bad Request\r\n\r\n");
  if (std::ranges::equal(header, ipc::process_info_request(3))) {
    return reply_message(true, packed(1, uint64_t{identity_.pid}, identity_.cookie, uint64_t{0},
                                      counted_text("dotnet Shop.dll --key hunter2"), counted_text("Linux"),
                                      counted_text("x64"), counted_text("Shop"), counted_text("8.0.1")));
  }
  if (std::ranges::equal(header, ipc::environment_request())) {
    const Buffer variables = packed(1, counted_text("TIER=web"));
    return packed(reply_message(true, packed(static_cast<uint32_t>(variables.size()), uint16_t{0})),
                  variables);
  }
  constexpr uint32_t unknown_command = 0x80131385;
  return reply_message(false, packed(unknown_command));
}

ProcessPtr FakeRuntime::identified_process() const {
  auto socket = ipc::SocketFile::open(path_);
  if (!socket) throw std::runtime_error(socket.error().message);
  auto process = std::make_shared<Process>();
  process->client().route().add_socket(std::move(*socket));
  io::run(identify_or_throw(process));
  return process;
}

void FakeRuntime::end_as(const ProcessPtr& process) {
  end();
  process->suspect_exit();
  io::run(process->wait_for_exit());
}

void MadeSource::end_with(Status outcome) {
  outcome_ = std::move(outcome);
  wake_.notify();
}

io::Task<Status> MadeSource::run() {
  set_streaming();
  while (!outcome_ && !ended() && (lingers_ || !stopping_)) co_await wake_.wait();
  Status outcome = outcome_.value_or(Status());
  co_return outcome;
}

Recording::PlanInputs MadeSources::plan() {
  return [this](const AttachmentPtr& attachment, const config::Policy&, const std::shared_ptr<NameTracker>&) {
    if (plans_to_fail-- > 0) throw std::runtime_error("planted in the plan");
    const auto make = [this, process = attachment->process]() -> SourcePtr {
      if (makes_to_fail-- > 0) throw std::runtime_error("planted in make");
      return made.emplace_back(std::make_shared<MadeSource>(process));
    };
    return std::vector<Input>{{Selection(), make}};
  };
}

MadeSource& MadeSources::opened(size_t number) {
  if (!run_until([&] { return made.size() > number && made[number]->state() != Source::State::opening; }))
    throw std::runtime_error(fmt::format("source {} never opened", number));
  return *made[number];
}

}  // namespace ep::daemon
