#pragma once

#include "base/worker.hpp"
#include "sinks/network/uploader.hpp"

namespace ep::sinks {

// Posts JSON messages in order, on a thread of its own, and retries each. No call here waits.
class Webhook {
 public:
  static constexpr size_t max_waiting = 100;
  static constexpr Nanos longest_wait = hour;

  // The log calls it "notify of trigger <name>".
  Webhook(const std::string& name, const config::HttpDestination& destination);
  // What is still waiting gets a few more seconds.
  ~Webhook();
  Webhook(const Webhook&) = delete;
  Webhook& operator=(const Webhook&) = delete;

  void post(std::string json);
  // What is not delivered by then is dropped.
  void set_deadline(Timestamp deadline);
  // It counts messages. `spooled` is those that wait.
  Tally tally() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;
  std::unique_ptr<Worker> worker_;  // from the first message on
};

}  // namespace ep::sinks
