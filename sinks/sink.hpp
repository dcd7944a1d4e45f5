#pragma once

#include <functional>

#include "sinks/output.hpp"

namespace ep::sinks {

// An output behind a queue that is bounded in bytes, on a thread of its own. No call here ever waits for the
// output, so a slow sink costs the app and the other sinks nothing. A full queue drops the newest batch.
// An exception from the output, or a thread that cannot be started, is a problem of this sink alone: events
// are counted as dropped, and it tries again. Callbacks come from the sink's thread, or at once from the
// caller's if the request could not be queued.
class Sink {
 public:
  // The output must report to `ledger`.
  Sink(std::shared_ptr<Ledger> ledger, std::unique_ptr<Output> output, uint64_t queue_bytes);
  // Without close() before it, what is queued is dropped. It does not wait for the thread.
  ~Sink();
  Sink(const Sink&) = delete;
  Sink& operator=(const Sink&) = delete;

  // `names_due` is when names that the batch lacks are expected to be in the map.
  void write(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch, Timestamp names_due = 0);
  using Ended = std::function<void(std::vector<std::string> files)>;
  void end(const nettrace::OriginPtr& origin, nettrace::Ending ending, Ended ended = {});
  // Runs after everything that is queued now. False if it will not run: the sink is closing, or has no
  // thread.
  bool run(std::function<void(Output&)> job);
  // Calls `look` on the caller's thread while the sink's thread goes on. So `look` may read only what the
  // output protects with a lock of its own.
  void inspect(const std::function<void(const Output&)>& look) const;
  // Delivers what it can until the deadline, and counts the rest as dropped.
  void close(Timestamp deadline, std::function<void()> closed);
  // Brings forward the deadline of a sink that is closing.
  void hurry(Timestamp deadline);

  const Ledger& ledger() const;
  uint64_t queued_bytes() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace ep::sinks
