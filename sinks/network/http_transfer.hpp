#pragma once

#include <array>
#include <memory>

#include "sinks/network/curl.hpp"
#include "sinks/network/http_message.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

// One request and its reply, through libcurl. All its arguments must outlive it.
class HttpTransfer {
 public:
  HttpTransfer(const Curl& curl, const config::HttpDestination& destination, const HttpRequest& request,
               Ledger& ledger);

  // `connections` keeps the connection for the next transfer. `headers` are whole lines.
  Result<HttpResponse> run(CURLM* connections, const std::vector<std::string>& headers);

 private:
  template <typename Value>
  void set(CURLoption option, Value value);
  void set_route();
  void set_tls();
  void set_request();
  void set_callbacks();

  size_t read_body(std::span<uint8_t> into);
  bool take_header(std::string_view line);
  bool take_body(std::string_view piece);

  CURLcode wait(CURLM* connections);
  Result<HttpResponse> outcome(CURLcode code);
  Error explain(CURLcode code) const;

  const Curl& curl_;
  const config::HttpDestination& destination_;
  const HttpRequest& request_;
  Ledger& ledger_;
  std::array<char, CURL_ERROR_SIZE> detail_{};
  std::unique_ptr<curl_slist, decltype(Curl::slist_free_all)> headers_;
  std::unique_ptr<CURL, decltype(Curl::easy_cleanup)> handle_;
  std::optional<Error> failure_;  // of an option or a callback
  bool connected_ = false;
  Timestamp progressed_at_ = monotonic_now();
  uint64_t sent_ = 0;
  size_t header_bytes_ = 0;
  HttpResponse response_;
};

}  // namespace ep::sinks
