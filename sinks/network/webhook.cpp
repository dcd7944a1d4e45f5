#include "sinks/network/webhook.hpp"

#include <thread>

#include "base/thread.hpp"

namespace ep::sinks {

struct Webhook::Shared {
  Shared(const std::string& name, const config::HttpDestination& destination)
      : ledger(name, "notify of trigger"),
        target(destination.target),
        uploader(destination, ledger, Uploader::is_transient, Uploader::reason_in_text) {}

  Status deliver(const std::string& json, Timestamp expires) {
    const HttpRequest request{.target = target, .content_type = "application/json", .body = as_bytes(json)};
    while (monotonic_now() < std::min(expires, ledger.network_deadline())) {
      if (monotonic_now() < uploader.due()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        continue;
      }
      const Uploader::Outcome outcome = uploader.send(request).outcome;
      if (outcome == Uploader::Outcome::accepted) return {};
      if (outcome == Uploader::Outcome::refused) break;
    }
    const std::string problem = ledger.tally().problem;
    return Error{problem.empty() ? "there was no time left to send it" : problem};
  }

  void drop(const Error& cause) {
    ledger.dropped(1);
    log::warning("notify of trigger {}: a message was dropped: {}", ledger.sink_name(), cause.message);
  }

  Ledger ledger;
  std::string target;
  Uploader uploader;  // only the worker uses it
  std::atomic<size_t> waiting = 0;
};

Webhook::Webhook(const std::string& name, const config::HttpDestination& destination)
    : shared_(std::make_shared<Shared>(name, destination)) {}

Webhook::~Webhook() {
  set_deadline(monotonic_now() + 10 * second);
}

void Webhook::post(std::string json) {
  if (shared_->waiting >= max_waiting) return shared_->drop(fail("{} are waiting already", max_waiting));
  if (const Status started = catch_exceptions([&] {
        if (!worker_) worker_ = std::make_unique<Worker>();
      });
      !started)
    return shared_->drop(started.error());
  ++shared_->waiting;
  worker_->post([shared = shared_, json = std::move(json), expires = monotonic_now() + longest_wait] {
    Status delivered;
    if (const Status ran = catch_exceptions([&] { delivered = shared->deliver(json, expires); }); !ran)
      delivered = ran;
    delivered ? shared->ledger.delivered(1, json.size()) : shared->drop(delivered.error());
    --shared->waiting;
  });
}

void Webhook::set_deadline(Timestamp deadline) {
  shared_->ledger.set_deadline(deadline);
}

Tally Webhook::tally() const {
  const size_t waiting = shared_->waiting;
  Tally tally = shared_->ledger.tally();
  tally.spooled = waiting;
  return tally;
}

}  // namespace ep::sinks
