#include "sinks/sink.hpp"

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <utility>

#include "base/log.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "base/wall_clock.hpp"
#include "sinks/gaps.hpp"

namespace ep::sinks {

using nettrace::GapReason;

constexpr size_t usual_method_map_bytes = 2 * mebibyte;

class Sink::State : public std::enable_shared_from_this<State> {
 public:
  struct Item {
    Parcel parcel;
    size_t bytes = 0;
    Timestamp names_due = 0;
    std::function<void(Output&)> job;  // instead of a parcel
  };

  // What the queue knows of a recording.
  struct Intake {
    bool any_queued = false;
    nettrace::OriginPtr shed_of;
    Gaps shed;
    Timestamp shed_at = 0;
    Nanos utc_offset = 0;
  };

  State(std::shared_ptr<Ledger> ledger_, std::unique_ptr<Output> output, uint64_t limit_)
      : ledger(std::move(ledger_)),
        limit(limit_),
        names_at_once(output->names_at_once()),
        output_(std::move(output)) {}

  void push(Item item) {
    queued_bytes += item.bytes;
    items.push_back(std::move(item));
    if (items.size() == 1) changed.notify_one();
  }

  void push_shed(Intake& intake) {
    if (intake.shed.empty()) return;
    const nettrace::BatchPtr last = empty_batch(intake.shed_at, intake.utc_offset);
    push({{intake.shed_of, last, intake.shed.take()}, last->memory_bytes(), 0, {}});
  }

  const Output& output() const { return *output_; }

  // Starts the thread, unless it is running. Call it with the mutex held.
  bool ensure_thread() {
    if (thread_started_) return true;
    Result<std::thread> thread = start_thread([self = shared_from_this()] { self->run(); });
    if (!thread) {
      ledger->problem(thread.error().message);
      return false;
    }
    thread->detach();
    return thread_started_ = true;
  }

  // Runs on the sink's thread, and returns the files that hold the recording.
  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) {
    if (auto unreported = unreported_gaps_.extract(origin)) {
      const Parcel gaps{origin, empty_batch(monotonic_now(), utc_offset_now()), unreported.mapped().take()};
      use_output([&] { output_->deliver(gaps); });
    }
    std::vector<std::string> files;
    use_output([&] { files = output_->end(origin, ending); });
    return files;
  }

  void run() {
    // A closed pipe and a limit on file size are then errors of the write, not the end of the program.
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);

    ledger->recovered();  // from failures to start this thread
    Timestamp next_tick = tick();
    std::unique_lock lock(mutex);
    while (!closing || !items.empty()) {
      const Timestamp now = monotonic_now();
      const Timestamp due = front_due();
      if (const Timestamp wake = std::min(due, next_tick); wake > now) {
        changed.wait_for(lock, std::chrono::nanoseconds(std::min(wake - now, hour)));
        continue;
      }
      // Only this thread removes items, and a deque's elements stay where they are.
      Item* item = due <= now ? &items.front() : nullptr;
      const bool last_chance = closing;
      lock.unlock();
      const bool done = item != nullptr && attempt(*item, last_chance);
      next_tick = tick();
      lock.lock();
      if (done) {
        queued_bytes -= item->bytes;
        items.pop_front();
      }
      if (items.empty() && std::exchange(has_shed, false) && output_->wants_gaps_at_once()) {
        for (auto& [origin, intake] : intakes) push_shed(intake);
      }
    }
    lock.unlock();
    use_output([&] { output_->finish(); });
    output_.reset();
    if (closed) std::exchange(closed, nullptr)();
  }

  const std::shared_ptr<Ledger> ledger;
  const uint64_t limit;
  const bool names_at_once;

  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Item> items;
  uint64_t queued_bytes = 0;
  std::map<const nettrace::Origin*, Intake> intakes;
  log::Limiter overflow_lines{1, minute};
  bool has_shed = false;
  bool closing = false;
  std::function<void()> closed;

 private:
  Timestamp front_due() const {
    if (items.empty()) return never;
    return closing ? 0 : std::max(retry_at_, items.front().names_due);
  }

  // False if `use` threw. The sink then has a problem, and pauses before it uses the output again.
  bool use_output(const std::function<void()>& use) {
    const Status used = catch_exceptions(use);
    if (used) return true;
    thrown_ = used.error().message;
    ledger->problem(thrown_);
    std::ignore = catch_exceptions([&] { output_->discard_unfinished(used.error()); });
    retry_at_ = monotonic_now() + backoff_.next();
    return false;
  }

  Timestamp tick() {
    Timestamp next = never;
    if (use_output([&] { next = output_->tick(monotonic_now()); })) return next;
    return retry_at_;
  }

  Delivery deliver(Parcel& parcel) {
    Delivery delivery;
    const bool survived = use_output([&] {
      if (auto unreported = unreported_gaps_.extract(parcel.origin))
        parcel = unreported.mapped().move_into(parcel);
      delivery = output_->deliver(parcel);
    });
    if (!survived) {
      // The parcel is not tried again, because it may have caused the exception.
      ledger->dropped(parcel.batch->block.events);
      std::ignore = catch_exceptions([&] { unreported_gaps_[parcel.origin].add_lost(parcel); });
    } else if (delivery.done) {
      backoff_.reset();
      if (!thrown_.empty() && ledger->tally().problem == std::exchange(thrown_, {})) ledger->recovered();
    }
    return delivery;
  }

  bool attempt(Item& item, bool last_chance) {
    if (item.job) {
      use_output([&] { item.job(*output_); });
      return true;
    }
    const bool may_try = !given_up_ && monotonic_now() < ledger->deadline();
    const Delivery delivery = may_try ? deliver(item.parcel) : Delivery::retry();
    if (delivery.done) return true;
    if (last_chance) {
      given_up_ = true;
      ledger->dropped(item.parcel.batch->block.events);
      return true;
    }
    retry_at_ = monotonic_now() + std::max(backoff_.next(), delivery.at_least);
    return false;
  }

  std::unique_ptr<Output> output_;
  Backoff backoff_{100 * millisecond, 5 * second};
  Timestamp retry_at_ = 0;
  bool given_up_ = false;
  bool thread_started_ = false;
  std::string thrown_;                                   // the latest exception, until a delivery succeeds
  std::map<nettrace::OriginPtr, Gaps> unreported_gaps_;  // the parcels that were lost to exceptions
};

Sink::Sink(std::shared_ptr<Ledger> ledger, std::unique_ptr<Output> output, uint64_t queue_bytes)
    : state_(std::make_shared<State>(std::move(ledger), std::move(output), queue_bytes)) {
  const std::lock_guard lock(state_->mutex);
  state_->ensure_thread();
}

Sink::~Sink() {
  close(0, {});
}

void Sink::write(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch, Timestamp names_due) {
  const size_t bytes = batch->memory_bytes();
  const std::lock_guard lock(state_->mutex);
  if (state_->closing) return state_->ledger->dropped(batch->block.events);
  State::Intake& intake = state_->intakes[origin.get()];
  const auto shed = [&](GapReason reason) {
    state_->ledger->dropped(batch->block.events, reason);
    intake.shed.add_lost({origin, batch, {}}, reason);
    state_->has_shed = true;
    intake.shed_of = origin;
    intake.shed_at = batch->block.last;
    intake.utc_offset = batch->utc_offset;
  };
  if (!state_->ensure_thread()) return shed(GapReason::sink_failed);
  // An empty queue takes any batch, so that a small limit cannot starve a working sink.
  const bool fits = state_->items.empty() || state_->queued_bytes + bytes <= state_->limit;
  // A recording sends one blank batch, which gives the time of its end, so it may exceed the limit.
  if (batch->is_blank() && !fits && !intake.any_queued) return;
  if (fits || batch->is_blank()) {
    intake.any_queued = true;
    return state_->push(
        {{origin, batch, intake.shed.take()}, bytes, state_->names_at_once ? names_due : 0, {}});
  }
  shed(GapReason::queue_full);
  if (state_->overflow_lines.allows()) {
    log::warning("sink {}: its queue of {} is full, so events are being dropped", state_->ledger->sink_name(),
                 format_size(state_->limit));
  }
}

void Sink::end(const nettrace::OriginPtr& origin, nettrace::Ending ending, Ended ended) {
  std::unique_lock lock(state_->mutex);
  auto entry = state_->intakes.extract(origin.get());
  // A full queue takes an ending only from a recording that has had a parcel queued. That keeps the queue
  // bounded while a receiver is down.
  const bool has_room = state_->queued_bytes < state_->limit;
  if (state_->closing || entry.empty() || (!entry.mapped().any_queued && !has_room) ||
      !state_->ensure_thread()) {
    lock.unlock();
    if (ended) ended({});
    return;
  }
  state_->push_shed(entry.mapped());
  // While a receiver is down, each ended recording in the queue keeps a method map alive.
  const bool pins_names = origin->names && !state_->ledger->tally().problem.empty();
  state_->push({.bytes = pins_names ? usual_method_map_bytes : 0,
                .job = [state = state_.get(), origin, ending, ended = std::move(ended)](Output& /*output*/) {
                  std::vector<std::string> files = state->end(origin, ending);
                  if (ended) ended(std::move(files));
                }});
}

bool Sink::run(std::function<void(Output&)> job) {
  const std::lock_guard lock(state_->mutex);
  if (state_->closing || !state_->ensure_thread()) return false;
  state_->push({.job = std::move(job)});
  return true;
}

void Sink::inspect(const std::function<void(const Output&)>& look) const {
  // The output is destroyed only after closing has begun.
  const std::lock_guard lock(state_->mutex);
  if (!state_->closing) look(state_->output());
}

void Sink::close(Timestamp deadline, std::function<void()> closed) {
  std::unique_lock lock(state_->mutex);
  if (std::exchange(state_->closing, true)) return;
  state_->ledger->set_deadline(deadline);
  if (!state_->ensure_thread()) {
    lock.unlock();
    if (closed) closed();
    return;
  }
  state_->closed = std::move(closed);
  state_->changed.notify_one();
}

void Sink::hurry(Timestamp deadline) {
  if (deadline < state_->ledger->deadline()) state_->ledger->set_deadline(deadline);
}

const Ledger& Sink::ledger() const {
  return *state_->ledger;
}

uint64_t Sink::queued_bytes() const {
  const std::lock_guard lock(state_->mutex);
  return state_->queued_bytes;
}

}  // namespace ep::sinks
