// What one type of sink does. Queueing, retry and the thread are the Sink's; see sink.hpp.
#pragma once

#include <atomic>
#include <mutex>

#include "base/log.hpp"
#include "nettrace/batch.hpp"

namespace ep::sinks {

// In events. Each event given to a sink ends up delivered or dropped, once.
struct Tally {
  uint64_t delivered = 0;
  std::array<uint64_t, nettrace::gap_reason_count> dropped_by_reason{};
  uint64_t spooled = 0;  // on disk, not yet delivered or dropped; kept for the next start
  uint64_t bytes = 0;    // written or sent
  std::string problem;   // why it is failing now, or empty

  uint64_t dropped() const;
};

// What an output shares with its sink, from any thread.
class Ledger {
 public:
  // `role` is what the log calls the owner.
  explicit Ledger(std::string sink_name, std::string_view role = "sink")
      : name_(std::move(sink_name)), role_(role) {}

  const std::string& sink_name() const { return name_; }
  void delivered(uint64_t events, uint64_t bytes);
  void dropped(uint64_t events, nettrace::GapReason reason = nettrace::GapReason::sink_failed);
  void set_spooled(uint64_t events);
  // Logged once, however often it is repeated, and shown in `status` until recovered(). No secrets.
  void problem(const std::string& cause);
  void recovered();
  Tally tally() const;

  // `never` until the sink is closing. Code that waits must check the deadline at least every 100 ms, and
  // stop once it has passed.
  Timestamp deadline() const { return deadline_; }
  // A little earlier, so that a receiver that hangs leaves time to get the queue into a spool.
  Timestamp network_deadline() const { return network_deadline_; }
  void set_deadline(Timestamp deadline);

 private:
  std::string name_;
  std::string role_;
  std::atomic<Timestamp> deadline_ = never;
  std::atomic<Timestamp> network_deadline_ = never;
  mutable std::mutex mutex_;
  Tally tally_;
  bool problem_logged_ = false;
  log::Limiter problem_lines_{1, minute};
};

// The longest time from an event in the app to its parcel reaching the output, unless the queue is backed up.
constexpr Nanos longest_transit = 2 * second;

struct Parcel {
  nettrace::OriginPtr origin;  // one object for all the parcels of a recording
  nettrace::BatchPtr batch;
  std::vector<nettrace::Gap>
      earlier_gaps;  // what this sink's queue has dropped of the recording since its last parcel

  // A blank parcel has no events and no gaps. It only shows that the recording was still on at its time.
  bool is_blank() const { return batch->is_blank() && earlier_gaps.empty(); }
};

struct Delivery {
  bool done = true;  // delivered, kept or dropped, as the output tells the ledger
  Nanos at_least = 0;

  // The same parcel comes again after a back-off, and no sooner than `wait`.
  static Delivery retry(Nanos wait = 0) { return {false, wait}; }
};

// Every call comes from the sink's own thread, and may block.
class Output {
 public:
  virtual ~Output() = default;

  virtual Delivery deliver(const Parcel& parcel) = 0;
  // After a recording's last parcel. Gives the files that hold the recording, if this output makes files.
  virtual std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) = 0;
  // Called at the start, after other calls, and at the time that it last returned.
  virtual Timestamp tick(Timestamp /*now*/) { return never; }
  // The last call: send or drop whatever is still held. Recordings may not have had their end().
  virtual void finish() {}
  // One of the calls above has thrown. The output drops and counts whatever may be half written, so that it
  // can go on. If deliver() threw, the sink counts that parcel.
  virtual void discard_unfinished(const Error& /*cause*/) {}
  // True if it turns addresses into text on delivery, so a parcel should wait for names that are on their
  // way.
  virtual bool names_at_once() const { return false; }
  // True if what the queue dropped should come as soon as the queue is empty, and not with the next parcel.
  virtual bool wants_gaps_at_once() const { return false; }
};

}  // namespace ep::sinks
