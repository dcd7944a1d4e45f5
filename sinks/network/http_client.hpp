#pragma once

#include "sinks/network/http_message.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

// HTTP/1.1 to one destination over one kept connection, for a sink's own thread. The destination's timeout
// applies to connecting, to each stall of the upload, and to the whole reply. Errors hold no secrets.
class HttpClient {
 public:
  HttpClient(config::HttpDestination destination, Ledger& ledger)
      : destination_(std::move(destination)), ledger_(ledger) {}

  // Any status is a success here.
  Result<HttpResponse> send(const HttpRequest& request);
  // The start of a text from a reply, with `***` for the values of the destination's headers, of its URL's
  // query, and of the latest request's secrets.
  std::string quotable(std::string text) const;

 private:
  Result<std::vector<std::string>> header_lines(const HttpRequest& request) const;

  config::HttpDestination destination_;
  Ledger& ledger_;
  std::shared_ptr<void> connections_;  // libcurl's multi handle
  std::vector<std::string> request_secrets_;
};

}  // namespace ep::sinks
