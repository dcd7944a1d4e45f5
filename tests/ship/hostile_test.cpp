// A socket in a shared folder, or a connection to the listener, may be anyone's. These peers speak the
// protocol well enough to be let in, and then lie, stall or flood.
#include <sys/socket.h>

#include "base/text.hpp"
#include "tests/daemon/peers.hpp"
#include "tests/nettrace/streams.hpp"
#include "tests/ship/shipping.hpp"

namespace ep::test {
namespace {

Buffer counted(std::string_view text) {
  return packed(static_cast<uint32_t>(text.size() + 1), text);
}

bool send_bytes(const FileDescriptor& connection, const Buffer& bytes) {
  return send_all(connection, as_text(bytes));
}

void send_reply(const FileDescriptor& connection, const Buffer& payload, uint8_t code = 0) {
  send_bytes(connection,
             packed(buffer_of("DOTNET_IPC_V1"), uint8_t{0}, static_cast<uint16_t>(20 + payload.size()),
                    uint8_t{0xFF}, code, uint16_t{0}, payload));
}

Buffer greeting(uint64_t cookie) {
  return packed(buffer_of("ADVR_V1"), uint8_t{0}, cookie, cookie, uint64_t{1}, uint16_t{0});
}

// Claims to be .NET 6 with pid 1, and an environment of 4 GiB.
struct Impostor {
  std::string name = "Impostor";
  uint64_t cookie = 1;
  std::function<void(const FileDescriptor&)> stream;

  void operator()(const FileDescriptor& connection) const {
    std::array<uint8_t, 4096> request{};
    if (recv(connection.get(), request.data(), request.size(), 0) < 20) return;
    const int command = request[16] << 8 | request[17];
    if (command == 0x0404) {
      send_reply(connection,
                 packed(uint64_t{1}, cookie, cookie, counted(name + " " + std::string(10'000, 'c')),
                        counted("Linux"), counted("x64"), counted(name), counted("6.0.0")));
    } else if (command == 0x0402) {
      send_reply(connection, packed(uint32_t{0xFFFFFFFF}, uint16_t{0}));
    } else if (command == 0x0203 || command == 0x0201) {
      send_reply(connection, packed(uint64_t{1}));
      if (command == 0x0203) stream(connection);
    } else {
      send_reply(connection, packed(uint32_t{0x80131385}), 0xFF);
    }
  }
};

Buffer numbers_type(const std::string& name) {
  return packed("Test-Numbers", 9, name, uint64_t{1}, 0, 4, 0);
}

void stream_one_event(const FileDescriptor& connection) {
  send_bytes(connection, RawStream().define(1, numbers_type("../Event")).events({RawRow{}}).end());
}

// Sends what `add` makes, again and again, until the daemon hangs up.
std::function<void(const FileDescriptor&)> endless(const std::function<void(RawStream&, uint32_t)>& add) {
  return [add](const FileDescriptor& connection) {
    RawStream stream;
    for (uint32_t round = 1;; ++round) {
      const size_t sent = round == 1 ? 0 : stream.bytes.size();
      add(stream, round);
      if (!send_all(connection, as_text(stream.bytes).substr(sent))) return;
      stream.bytes.resize(stream.bytes.size() % 4);  // blocks are aligned by their place in the stream
    }
  };
}

std::string socket_named(const Daemon& daemon, int pid) {
  return fmt::format("{}/dotnet-diagnostic-{}-1-socket", daemon.tmpdir(), pid);
}

// A real process that starts now is traced whole, and the daemon ends well.
void check_still_works(Daemon& daemon, const Environment& environment = {}) {
  const TempDir elsewhere;
  Target target(
      {.tmpdir = environment.empty() ? daemon.tmpdir() : elsewhere.path(), .environment = environment});
  const std::string instance = attached(daemon, target, "one").instance;
  target.command("emit count=100");
  finish(daemon);
  CHECK(numbers_in(combined(judge_all(find_files(daemon.traces() + "/Target-" + instance)))) == "0-99");
}

}  // namespace

TEST_CASE("a peer's names steer no path, and are cut to their limits", "[hostile]") {
  if (!require_runtime()) return;
  const TempDir outside;
  Daemon daemon(policy_file(numbers_policy("one")));
  const Arguments names{"../../.." + outside / "up", outside / "absolute", "..", "\x1b[2J\nforged line",
                        std::string(10'000, 'n')};
  std::vector<std::unique_ptr<Server>> peers;
  for (const std::string& name : names) {
    const int serial = static_cast<int>(peers.size()) + 1;
    peers.push_back(
        std::make_unique<Server>(listen_unix(socket_named(daemon, serial)),
                                 Impostor{name, static_cast<uint64_t>(serial), stream_one_event}));
  }
  const DaemonStatus status = daemon.wait_for_status([&](const DaemonStatus& now) {
    return std::ranges::count_if(now.recordings, [](const auto& one) { return one.events > 0; }) ==
           std::ssize(names);
  });
  CHECK(!contains(status.json, std::string(8193, 'n')));
  CHECK_CONTAINS(status.json, "4294967295 bytes, over the limit");
  CHECK(!contains(daemon.command({"status"}).output + daemon.command({"ps"}).output, "\x1b"));
  check_still_works(daemon);

  CHECK(!contains(daemon.log(), "\x1b"));
  CHECK(!contains(daemon.log(), "\nforged"));
  CHECK(list_directory(outside.path())->empty());
  std::set<std::string> folders;
  for (const std::string& path : find_files(daemon.folder().path(), ".nettrace")) {
    folders.insert(parent_directory(path));
    CHECK(parent_directory(parent_directory(path)) == daemon.traces());
  }
  CHECK(folders.size() == names.size() + 1);
}

TEST_CASE("a stream that passes a limit is ended, and the limit is named", "[hostile]") {
  if (!require_runtime()) return;
  const std::map<std::string, std::function<void(RawStream&, uint32_t)>> floods{
      {"metadata is over the limit",
       [](RawStream& stream, uint32_t round) {
         stream.define(round, numbers_type(std::string(30'000, 'e')));
       }},
      {"metadata id 4000000001 is over the limit",
       [](RawStream& stream, uint32_t round) { stream.define(4'000'000'000 + round, numbers_type("E")); }},
      {"bytes is over the limit",
       [](RawStream& stream, uint32_t) { stream.block("EventBlock", Buffer(5 << 20)); }},
      {"stacks are over the limit",
       [](RawStream& stream, uint32_t round) { stream.block("StackBlock", packed(round << 28, 1, 0)); }}};
  Daemon daemon(policy_file(numbers_policy("one")));
  const int64_t resident_before = process_figure(daemon.pid(), "VmRSS");
  std::vector<std::unique_ptr<Server>> peers;
  for (const auto& [complaint, flood] : floods) {
    const int serial = static_cast<int>(peers.size()) + 1;
    peers.push_back(std::make_unique<Server>(
        listen_unix(socket_named(daemon, serial)),
        Impostor{.cookie = static_cast<uint64_t>(serial), .stream = endless(flood)}));
    daemon.wait_for_log(complaint);
  }
  // Far above the limits, to leave room for a sanitizer; the claims come to many gibibytes.
  CHECK(process_figure(daemon.pid(), "VmHWM") - resident_before < int64_t{512} * 1024);
  check_still_works(daemon);
}

TEST_CASE("a peer that floods, and ignores the stop, holds up neither others nor the daemon's end",
          "[hostile]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one", "match: {name: Target}") +
                                numbers_policy("flood", "match: {name: Impostor}", "box"),
                            "", "  box: {type: ring, directory: '${FOLDER}/dumps', keep: {size: 1MiB}}\n"));
  const int64_t resident_before = process_figure(daemon.pid(), "VmRSS");
  const auto flood = [](RawStream& stream, uint32_t round) {
    if (round == 1) stream.define(1, numbers_type("Big"));
    // Dated far ahead, so that their turn never comes.
    stream.events({{.sequence = round, .ticks = uint64_t{1} << 55, .payload = Buffer(60'000)}});
  };
  const Server peer(listen_unix(socket_named(daemon, 1)), Impostor{.stream = endless(flood)});
  daemon.wait_for_events("flood", 15'000);
  CHECK(process_figure(daemon.pid(), "VmHWM") - resident_before < int64_t{512} * 1024);
  check_still_works(daemon);
}

TEST_CASE("a peer that stalls in the middle of a block holds up neither others nor the stop", "[hostile]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  const auto stall = [](const FileDescriptor& connection) {
    send_all(connection, as_text(RawStream().block("EventBlock", Buffer(1000)).bytes).substr(0, 500));
    char nothing = 0;
    recv(connection.get(), &nothing, 1, 0);
  };
  const Server peer(listen_unix(socket_named(daemon, 1)), Impostor{.stream = stall});
  daemon.wait_for("one", "streaming", 1);
  check_still_works(daemon);
}

TEST_CASE("a link, a pipe or a file with a socket's name is left alone", "[hostile]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one")));
  const Server bystander(listen_unix(daemon.folder() / "bystander.sock"), [](const FileDescriptor&) {});
  run_ok({"ln", "-s", daemon.folder() / "bystander.sock", socket_named(daemon, 1)});
  run_ok({"mkfifo", socket_named(daemon, 2)});
  write_text(socket_named(daemon, 3), "mine");
  check_still_works(daemon);
  CHECK(bystander.connections() == 0);
  CHECK(read_text(socket_named(daemon, 3)) == "mine");
}

TEST_CASE("silent and garbled connections to the listener are limited, and keep no app waiting",
          "[hostile]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "", listening));
  const size_t descriptors_before = open_descriptors(daemon.pid());
  std::vector<FileDescriptor> connections;
  for (int i = 0; i < 600; ++i) {
    connections.push_back(connect_unix(daemon.folder() / "port.sock"));
    if (i % 3 == 1) send_all(connections.back(), "ADVR_V1");
    if (i % 6 == 2) send_all(connections.back(), std::string(1000, '\xEE'));
  }
  daemon.status();
  CHECK(open_descriptors(daemon.pid()) <= descriptors_before + 256 + 8);
  check_still_works(daemon, port_of(daemon));
}

TEST_CASE("a peer that greets as more processes than the limit leaves room for real ones", "[hostile]") {
  if (!require_runtime()) return;
  Daemon daemon(policy_file(numbers_policy("one"), "", listening));
  for (uint64_t cookie = 1; cookie <= 1100; ++cookie) {
    const FileDescriptor connection = connect_unix(daemon.folder() / "port.sock");
    send_bytes(connection, greeting(cookie));
    // An answer shows that the greeting was read.
    char answer = 0;
    if (cookie <= 16 || cookie % 200 == 0) recv(connection.get(), &answer, 1, 0);
  }
  daemon.wait_for_log("claims to be more than the limit of 16 runtimes");
  check_still_works(daemon, port_of(daemon));
}

}  // namespace ep::test
