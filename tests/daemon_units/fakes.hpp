// A diagnostic socket and sources that a test steers, so that the daemon's classes run without .NET.
#pragma once

#include <thread>

#include "daemon/recording/recording.hpp"
#include "tests/nettrace/streams.hpp"
#include "tests/support/system.hpp"

namespace ep::daemon {

using Numbers = std::vector<int64_t>;

// Runs the event loop until the condition holds. False if it never does.
[[nodiscard]] bool run_until(const std::function<bool()>& condition);

nettrace::BlockPtr block_of(const std::vector<test::KeptEvent>& events);
// Of the events that test::numbered() made.
Numbers numbers_of(const std::vector<test::KeptEvent>& events);

struct FakeIdentity {
  uint32_t pid = 17;
  uint64_t cookie = 1;
  bool speaks_protocol = true;
};

// It says that it is Shop on .NET 8, with TIER=web in its environment, and knows no other command.
class FakeRuntime {
 public:
  explicit FakeRuntime(const std::string& folder, FakeIdentity identity = {});
  ~FakeRuntime() { end(); }

  const std::string& path() const { return path_; }
  // Closes and removes its socket.
  void end();
  ProcessPtr identified_process() const;
  // Ends, and waits until the process has noticed.
  void end_as(const ProcessPtr& process);

 private:
  void serve() const;
  Buffer reply_to(Bytes header) const;

  FakeIdentity identity_;
  std::string path_;
  FileDescriptor listener_;
  std::thread thread_;
};

class MadeSource : public Source {
 public:
  using Source::emit;
  using Source::Source;

  void emit_number(int64_t number) const { emit(block_of({test::numbered(number, monotonic_now())})); }
  // After this it ignores stop(), like a session that is slow to drain.
  void linger() { lingers_ = true; }
  void end_with(Status outcome);
  bool was_told_to_stop() const { return stopping_; }

 private:
  io::Task<Status> run() override;

  bool lingers_ = false;
  std::optional<Status> outcome_;
};

// Gives each recording one MadeSource.
struct MadeSources {
  Recording::PlanInputs plan();
  // Waits until the source of this number, counted from 0, has been made and has opened.
  MadeSource& opened(size_t number);

  std::vector<std::shared_ptr<MadeSource>> made;
  int plans_to_fail = 0;
  int makes_to_fail = 0;
};

}  // namespace ep::daemon
