#pragma once

#include "sinks/network/http_client.hpp"

namespace ep::sinks {

// The rule for retries that every HTTP output shares. The output holds what is to be sent, and counts it.
// This class says when to send it, and tells the ledger of problems and recovery.
class Uploader {
 public:
  enum class Outcome : uint8_t {
    accepted,  // 2xx
    later,     // no reply, or a status worth retrying: send the same again at due()
    refused,
  };
  struct Attempt {
    Outcome outcome = Outcome::later;
    HttpResponse response;  // its status is 0 if there was none
  };
  using RetryRule = bool (*)(int status);

  // 408, 429 and 5xx.
  static bool is_transient(int status);

  Uploader(const config::HttpDestination& destination, Ledger& ledger, RetryRule retries = is_transient);

  // When the back-off or the server's Retry-After ends. send() does not wait for it.
  Timestamp due() const { return due_; }
  // False while a Retry-After holds, which even the last attempt at shutdown obeys.
  bool may_try_early() const { return monotonic_now() >= told_to_wait_until_; }
  Attempt send(const HttpRequest& request);

 private:
  std::string name_;
  Ledger& ledger_;
  HttpClient client_;
  RetryRule retries_;
  Backoff backoff_{100 * millisecond, 5 * second};
  Timestamp due_ = 0;
  Timestamp told_to_wait_until_ = 0;
};

}  // namespace ep::sinks
