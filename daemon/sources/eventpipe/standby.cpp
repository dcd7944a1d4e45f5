#include "daemon/sources/eventpipe/standby.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <map>

#include "base/log.hpp"
#include "daemon/sources/eventpipe/standby_process.hpp"
#include "io/descriptor_passing.hpp"

namespace ep::daemon::standby {
namespace {

constexpr Nanos longest_wait_for_standby = second;

class Link {
 public:
  Shared* shared = nullptr;
  FileDescriptor orders;
  pid_t pid = 0;
  std::string problem;
  uint64_t last_stream = 0;
  std::map<uint64_t, std::deque<uint8_t>> kept;  // an entry for each stream
  std::optional<Stall> stall;

  void beat() {
    const Timestamp now = monotonic_now();
    if (beat_at_ != 0 && now - beat_at_ > longest_silence) note_stall(now);
    beat_at_ = kept.empty() ? 0 : now;
    if (shared != nullptr) shared->daemon_seen_at = now;
    heartbeat_.set_no_later_than(kept.empty() ? never : next_shared_wake(now));
  }

  void send(Order order, int socket = -1) {
    if (!orders) return;
    Buffer message;
    put<Order>(message, order);
    if (!io::send_with_descriptor(orders.get(), message, socket)) give_up();
  }

  // A standby that does not work must not keep its copies of the sockets open.
  void give_up() {
    problem = "the standby process does not answer; apps cannot exit while eventpiped is stopped";
    log::warning("{}", problem);
    kill(pid, SIGKILL);
    orders = {};
  }

  void empty_store() {
    if (shared->stored == 0) return;
    for (Cursor in(Bytes(shared->store).first(shared->stored)); !in.at_end();) {
      const auto piece = in.read<Piece>();
      const Bytes bytes = in.take(piece.size);
      if (const auto stream = kept.find(piece.stream); stream != kept.end())
        stream->second.insert(stream->second.end(), bytes.begin(), bytes.end());
    }
    shared->stored = 0;
    madvise(shared->store.data(), shared->store.size(), MADV_REMOVE);
  }

 private:
  void note_stall(Timestamp now) {
    const bool was_covered = orders && shared->standby_awake_since <= beat_at_ + heartbeat_interval &&
                             now - shared->standby_seen_at <= longest_silence;
    stall = {beat_at_, now, was_covered};
    if (!stall_lines_.allows()) return;
    log::warning("eventpiped stalled for {}: it was stopped, paused or starved of CPU{}",
                 format_duration(now - beat_at_),
                 was_covered ? "; its standby process read the apps' events meanwhile"
                             : "; apps could not exit meanwhile");
  }

  Timestamp beat_at_ = 0;
  io::Alarm heartbeat_{[this] { beat(); }};
  log::Limiter stall_lines_{3, minute};
};

// Never destroyed: sessions that are still waiting at exit refer to it.
Link& the_link() {
  static Link& link = *new Link;
  return link;
}

[[noreturn]] void become_standby(int orders, Shared& shared) {
  // Another name and session keep it running when the daemon is stopped by name or from its terminal.
  prctl(PR_SET_NAME, "ep-standby");
  setsid();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) std::signal(number, SIG_IGN);
  dup2(orders, STDIN_FILENO);
  closefrom(STDIN_FILENO + 1);
  serve(FileDescriptor(STDIN_FILENO), shared);
  _exit(0);
}

Status fork_standby() {
  constexpr std::string_view failure =
      "cannot start the standby process, which lets apps exit while eventpiped is stopped";
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return os_error(failure, errno);
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);
  // mmap() aligns only to a page, and Shared asks for the largest size of page.
  size_t size = sizeof(Shared) + alignof(Shared);
  void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return os_error(failure, errno);
  auto* shared = static_cast<Shared*>(std::align(alignof(Shared), sizeof(Shared), memory, size));
  const pid_t pid = fork();
  if (pid < 0) return os_error(failure, errno);
  if (pid == 0) become_standby(theirs.get(), *shared);

  const timeval patience{longest_wait_for_standby / second, 0};
  setsockopt(ours.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  Link& link = the_link();
  link.shared = shared;
  link.orders = std::move(ours);
  link.pid = pid;
  return {};
}

}  // namespace

void start() {
  const Status started = fork_standby();
  if (started) return;
  the_link().problem = started.error().message + "; see `ulimit -u`, `ulimit -v` and the cgroup's pids.max";
  log::warning("{}", problem());
}

void stop() {
  Link& link = the_link();
  if (link.pid == 0) return;
  // A standby that has ended may have been reaped, if SIGCHLD is ignored, and its pid reused.
  if (waitpid(link.pid, nullptr, WNOHANG) == 0 && kill(link.pid, SIGKILL) == 0) waitpid(link.pid, nullptr, 0);
  link.orders = {};
  link.pid = 0;
}

const std::string& problem() {
  return the_link().problem;
}

std::optional<Stall> latest_stall() {
  the_link().beat();
  return the_link().stall;
}

GuardedStream::GuardedStream() : number_(++the_link().last_stream) {
  the_link().kept[number_];
  the_link().beat();
}

GuardedStream::~GuardedStream() {
  the_link().kept.erase(number_);
  the_link().send({Order::Verb::forget, number_});
}

void GuardedStream::end_on_stall(int socket) const {
  the_link().send({Order::Verb::watch, number_}, socket);
}

void GuardedStream::buffer_on_stall() const {
  the_link().send({Order::Verb::keep, number_});
}

bool GuardedStream::was_shut_down() const {
  const Shared* shared = the_link().shared;
  return shared != nullptr && shared->shut_down[number_ % shared->shut_down.size()] == number_;
}

io::Task<Result<size_t>> GuardedStream::read_some(io::Stream& stream, std::span<uint8_t> into) const {
  Link& link = the_link();
  std::deque<uint8_t>& kept = link.kept.at(number_);
  for (Nanos waited = 0;;) {
    const Status ready = co_await stream.readable();
    if (!ready) co_return ready.error();
    if (link.orders && !link.shared->try_lock(Shared::Reader::daemon)) {
      co_await io::sleep_for(millisecond);
      waited += millisecond;
      if (waited > longest_wait_for_standby && link.orders) link.give_up();
      continue;
    }
    if (link.shared != nullptr) link.empty_store();
    const ssize_t count = kept.empty() ? recv(stream.descriptor(), into.data(), into.size(), 0) : 0;
    const int error = errno;
    if (link.shared != nullptr) link.shared->unlock();
    if (!kept.empty()) {
      const auto size = static_cast<ptrdiff_t>(std::min(kept.size(), into.size()));
      std::copy_n(kept.begin(), size, into.begin());
      kept.erase(kept.begin(), kept.begin() + size);
      co_return static_cast<size_t>(size);
    }
    if (count >= 0) co_return static_cast<size_t>(count);
    if (error != EAGAIN && error != EINTR) co_return os_error("cannot read", error);
  }
}

}  // namespace ep::daemon::standby
