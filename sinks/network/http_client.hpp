#pragma once

#include "base/file.hpp"
#include "sinks/network/connection.hpp"

namespace ep::sinks {

struct HttpRequest {
  config::HttpSink::Method method = config::HttpSink::Method::post;
  std::string target;  // path and query, percent-encoded
  std::string content_type;
  std::string content_encoding;
  Bytes body;
  const FileDescriptor* body_file = nullptr;  // instead of `body`: all of this file
};

struct HttpResponse {
  int status = 0;
  std::string content_type;
  std::string body;        // may repeat secrets from the request: see HttpClient::quotable()
  bool too_large = false;  // the body was over max_response_bytes, and is left out
  Nanos retry_after = 0;   // at most max_retry_after
};

constexpr size_t max_response_bytes = 4 * mebibyte;
constexpr Nanos max_retry_after = 5 * minute;

// HTTP/1.1 to one destination over one kept connection, for a sink's own thread. The destination's timeout
// applies to connecting, to each stall of the upload, and to the whole reply. Errors hold no secrets.
class HttpClient {
 public:
  HttpClient(config::HttpDestination destination, Ledger& ledger);

  // Any status is a success here.
  Result<HttpResponse> send(const HttpRequest& request);
  // The start of a text from a reply, with `***` for the values of our headers and of the URL's query.
  std::string quotable(std::string text) const;

 private:
  Result<std::string> make_head(const HttpRequest& request, uint64_t length) const;
  Status write_body(const HttpRequest& request, uint64_t length);
  Result<HttpResponse> exchange(const std::string& head, const HttpRequest& request, uint64_t length);
  Result<HttpResponse> read_response(Timestamp deadline);

  config::HttpDestination destination_;
  Ledger& ledger_;
  Connector connector_;
  std::unique_ptr<Connection> connection_;
  bool answered_ = false;  // the latest request has had at least a byte of reply
};

// Seconds or an HTTP date. 0 for anything else.
Nanos parse_retry_after(std::string_view value, UtcTime now);

// Leaves only letters, digits and "-._~".
std::string percent_encode(std::string_view text);
// `path` after the endpoint's own path, unless that ends with it already, and `query` after its own query.
std::string target_under(const config::HttpDestination& endpoint, std::string_view path,
                         std::string_view query = {});

}  // namespace ep::sinks
