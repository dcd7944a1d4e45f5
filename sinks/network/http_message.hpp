#pragma once

#include "base/file.hpp"
#include "config/config.hpp"

namespace ep::sinks {

struct FileRange {
  int descriptor = -1;
  uint64_t offset = 0;
  uint64_t length = 0;

  // Fills `into` from `position` in the range, or up to the range's end. Returns the count.
  Result<size_t> read(uint64_t position, std::span<uint8_t> into) const;
};

// For Amazon's Signature Version 4.
struct S3Signing {
  std::string region;
  std::string access_key_id;
  std::string secret_access_key;
};

struct HttpRequest {
  enum class Method : uint8_t { get, put, post, remove };
  Method method = Method::post;
  std::string target;  // path and query, percent-encoded
  std::string content_type = "application/octet-stream";
  std::string content_encoding;
  Bytes body;
  std::optional<FileRange> body_file;  // instead of `body`
  config::StringMap headers;
  std::optional<S3Signing> signing;
  std::vector<std::string> secrets;  // in this request, beside those of its destination
  Nanos least_timeout = 0;           // for a request that takes the server long

  bool has_body() const { return method == Method::put || method == Method::post; }
  uint64_t length() const { return body_file ? body_file->length : body.size(); }
};

struct HttpResponse {
  int status = 0;
  std::string content_type;
  std::string body;           // may repeat secrets from the request: see HttpClient::quotable()
  bool too_large = false;     // the body was over max_response_bytes, and is left out
  Nanos retry_after = 0;      // at most max_retry_after
  config::StringMap headers;  // by their names in lower case

  std::string header(const std::string& name) const;
};

constexpr size_t max_header_bytes = 64 * kibibyte;
constexpr size_t max_response_bytes = 4 * mebibyte;
constexpr Nanos max_retry_after = 5 * minute;

// Its value, or what its file holds now: one line of at most 32 KiB. `what` names it in an error.
Result<std::string> reveal(const config::Secret& secret, std::string_view what);

// Seconds or an HTTP date. 0 for anything else.
Nanos parse_retry_after(std::string_view value, UtcTime now);

// Leaves only letters, digits, "-._~" and the characters in `also_plain`.
std::string percent_encode(std::string_view text, std::string_view also_plain = {});
// `path` after the endpoint's own path, unless that ends with it already, and `query` after its own query.
std::string target_under(const config::HttpDestination& endpoint, std::string_view path,
                         std::string_view query = {});

// The text of the first <name> element, which must have no attributes. Empty if there is none.
std::string xml_text(std::string_view xml, std::string_view name);
std::string xml_escaped(std::string_view text);
// The code and the message of an error of S3, STS or Azure.
std::string reason_in_xml(const HttpResponse& response);

}  // namespace ep::sinks
