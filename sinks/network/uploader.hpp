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
  // Finds the server's own words for a refusal, in a protocol that has them.
  using ReasonReader = std::string (*)(const HttpResponse& response);

  // False if a 2xx reply does not show that the request succeeded.
  using SuccessRule = bool (*)(const HttpResponse& response);

  // 408, 429 and 5xx.
  static bool is_transient(int status);
  // The body, if it is plain text or JSON.
  static std::string reason_in_text(const HttpResponse& response);

  Uploader(const config::HttpDestination& destination, Ledger& ledger, RetryRule retries = is_transient,
           ReasonReader reason = nullptr);

  // When the back-off or the server's Retry-After ends. send() does not wait for it.
  Timestamp due() const { return due_; }
  // False while a Retry-After holds, which even the last attempt at shutdown obeys.
  bool may_try_early() const { return monotonic_now() >= told_to_wait_until_; }
  Attempt send(const HttpRequest& request, SuccessRule succeeded = nullptr);
  // For a request that could not be made.
  Attempt failed(const Error& cause);
  // ": " and the server's words, without secrets. Empty if there are none.
  std::string quote(std::string reason) const;

 private:
  std::string name_;
  Ledger& ledger_;
  HttpClient client_;
  RetryRule retries_;
  ReasonReader reason_;
  Backoff backoff_{100 * millisecond, 5 * second};
  Timestamp due_ = 0;
  Timestamp told_to_wait_until_ = 0;
};

}  // namespace ep::sinks
