#pragma once

#include "sinks/network/http_message.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

struct AwsCredentials {
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
  UtcTime expires = never;
};

// Keeps credentials from one source, and fetches new ones before they expire. Its calls may block.
class AwsCredentialCache {
 public:
  static constexpr Nanos refresh_margin = 5 * minute;

  AwsCredentialCache(config::AwsCredentialSource source, Ledger& ledger)
      : source_(std::move(source)), ledger_(ledger) {}

  // While the source fails, the old credentials serve until they expire.
  Result<AwsCredentials> get(UtcTime now);
  // Call it when the server has refused them.
  void refresh_next_time() { refresh_at_ = 0; }

 private:
  config::AwsCredentialSource source_;
  Ledger& ledger_;
  std::optional<AwsCredentials> held_;
  UtcTime refresh_at_ = 0;
  log::Limiter warning_lines_{1, minute};
};

}  // namespace ep::sinks
