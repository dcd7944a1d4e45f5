#include "sinks/network/http_transfer.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.hpp"
#include "config/names.hpp"

namespace ep::sinks {
namespace {

constexpr Nanos upload_stall_worth_reporting = 5 * second;
constexpr long authorities_lifetime_seconds = 300;

HttpTransfer& transfer_at(void* pointer) {
  return *static_cast<HttpTransfer*>(pointer);
}

// A child process must not inherit the connection.
curl_socket_t open_private_socket(void* /*unused*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

// An exception must not pass through libcurl, and the callbacks can only run out of memory.
template <typename Take>
size_t taken_bytes(size_t size, Take take) noexcept {
  try {
    return take() ? size : 0;
  } catch (const std::exception&) {
    return 0;
  }
}

}  // namespace

HttpTransfer::HttpTransfer(const Curl& curl, const config::HttpDestination& destination,
                           const HttpRequest& request, Ledger& ledger)
    : curl_(curl),
      destination_(destination),
      request_(request),
      ledger_(ledger),
      headers_(nullptr, curl.slist_free_all),
      handle_(curl.easy_init(), curl.easy_cleanup) {}

template <typename Value>
void HttpTransfer::set(CURLoption option, Value value) {
  const CURLcode code = curl_.easy_setopt(handle_.get(), option, value);
  if (code != CURLE_OK && !failure_)
    failure_ = fail("libcurl refuses its option {}: {}", static_cast<int>(option), curl_.easy_strerror(code));
}

void HttpTransfer::set_route() {
  const std::string server = config::to_text(config::HttpDestination{.address = destination_.address});
  set(CURLOPT_URL, (server + request_.target).c_str());
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  // With both of these set, even to empty text, libcurl reads no variable of its own.
  set(CURLOPT_PROXY, destination_.proxy.url.c_str());
  set(CURLOPT_NOPROXY, destination_.proxy.exceptions.c_str());
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_TCP_KEEPALIVE, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  // Without this, giving up would wait for a name lookup that hangs.
  set(CURLOPT_QUICK_EXIT, 1L);
  // libcurl divides this time among a host's addresses.
  set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(destination_.timeout / millisecond));
}

void HttpTransfer::set_tls() {
  const config::Tls& tls = destination_.tls;
  for (const std::string& path : {tls.ca_file, tls.cert_file, tls.key_file}) {
    if (path.empty() || access(path.c_str(), R_OK) == 0) continue;
    const int code = errno;
    failure_ = os_error("cannot read " + path, code);
  }
  set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  set(CURLOPT_SSL_VERIFYPEER, tls.verify ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, tls.verify ? 2L : 0L);
  set(CURLOPT_CA_CACHE_TIMEOUT, authorities_lifetime_seconds);
  // The socket sink gets these two variables from OpenSSL, and libcurl ignores them.
  const char* ca_file = tls.ca_file.empty() ? std::getenv("SSL_CERT_FILE") : tls.ca_file.c_str();
  const char* ca_folder = tls.ca_file.empty() ? std::getenv("SSL_CERT_DIR") : nullptr;
  if (ca_file != nullptr) set(CURLOPT_CAINFO, ca_file);
  if (ca_folder != nullptr || !tls.ca_file.empty()) set(CURLOPT_CAPATH, ca_folder);
  if (tls.cert_file.empty()) return;
  set(CURLOPT_SSLCERT, tls.cert_file.c_str());
  set(CURLOPT_SSLKEY, tls.key_file.c_str());
  // OpenSSL would ask the terminal for the passphrase of an encrypted key.
  set(CURLOPT_KEYPASSWD, "");
  // A resumed session would go on with a certificate that has been replaced.
  set(CURLOPT_SSL_SESSIONID_CACHE, 0L);
}

void HttpTransfer::set_request() {
  constexpr std::array methods{"GET", "PUT", "POST", "DELETE"};
  set(CURLOPT_CUSTOMREQUEST, methods.at(static_cast<size_t>(request_.method)));
  set(CURLOPT_USERAGENT, "eventpiped");
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_MAXFILESIZE_LARGE, curl_off_t{max_response_bytes});
  if (request_.has_body()) {
    set(CURLOPT_POST, 1L);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.length()));
  }
  if (const std::optional<S3Signing>& signing = request_.signing) {
    set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", signing->region).c_str());
    set(CURLOPT_USERNAME, signing->access_key_id.c_str());
    set(CURLOPT_PASSWORD, signing->secret_access_key.c_str());
  }
}

void HttpTransfer::set_callbacks() {
  for (const CURLoption option :
       {CURLOPT_PREREQDATA, CURLOPT_READDATA, CURLOPT_SEEKDATA, CURLOPT_HEADERDATA, CURLOPT_WRITEDATA})
    set(option, static_cast<void*>(this));
  set(CURLOPT_ERRORBUFFER, detail_.data());
  set(CURLOPT_OPENSOCKETFUNCTION, open_private_socket);
  set<curl_prereq_callback>(CURLOPT_PREREQFUNCTION, [](void* self, char*, char*, int, int) {
    transfer_at(self).connected_ = true;
    transfer_at(self).progressed_at_ = monotonic_now();
    return CURL_PREREQFUNC_OK;
  });
  set<curl_read_callback>(CURLOPT_READFUNCTION, [](char* into, size_t size, size_t count, void* self) {
    return transfer_at(self).read_body({reinterpret_cast<uint8_t*>(into), size * count});
  });
  // libcurl starts again by itself when a kept connection turns out to be closed.
  set<curl_seek_callback>(CURLOPT_SEEKFUNCTION, [](void* self, curl_off_t offset, int /*from_start*/) {
    transfer_at(self).sent_ = static_cast<uint64_t>(offset);
    return CURL_SEEKFUNC_OK;
  });
  set<curl_write_callback>(CURLOPT_HEADERFUNCTION, [](char* line, size_t /*one*/, size_t size, void* self) {
    return taken_bytes(size, [&] { return transfer_at(self).take_header({line, size}); });
  });
  set<curl_write_callback>(CURLOPT_WRITEFUNCTION, [](char* piece, size_t /*one*/, size_t size, void* self) {
    return taken_bytes(size, [&] { return transfer_at(self).take_body({piece, size}); });
  });
}

size_t HttpTransfer::read_body(std::span<uint8_t> into) {
  size_t count = std::min<uint64_t>(into.size(), request_.length() - sent_);
  if (request_.body_file) {
    const Result<size_t> read = request_.body_file->read(sent_, into);
    if (!read) {
      failure_ = read.error();
      return CURL_READFUNC_ABORT;
    }
    count = *read;
  } else {
    std::ranges::copy(request_.body.subspan(sent_, count), into.begin());
  }
  sent_ += count;
  progressed_at_ = monotonic_now();
  return count;
}

bool HttpTransfer::take_header(std::string_view line) {
  header_bytes_ += line.size();
  if (header_bytes_ > max_header_bytes) {
    failure_ = fail("{} sent a reply whose head is over 64 KiB", config::to_text(destination_));
    return false;
  }
  // What came before was an interim reply, such as "100 Continue".
  if (line.starts_with("HTTP/")) response_.headers.clear();
  if (const size_t colon = line.find(':'); colon != std::string_view::npos)
    response_.headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
  return true;
}

bool HttpTransfer::take_body(std::string_view piece) {
  response_.too_large = response_.body.size() + piece.size() > max_response_bytes;
  if (!response_.too_large) response_.body += piece;
  return !response_.too_large;
}

CURLcode HttpTransfer::wait(CURLM* connections) {
  while (true) {
    int count = 0;
    if (curl_.multi_perform(connections, &count) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
    if (const CURLMsg* done = curl_.multi_info_read(connections, &count)) return done->data.result;
    const Timestamp now = monotonic_now();
    const Nanos patience = std::max(destination_.timeout, request_.least_timeout);
    if (now >= std::min(progressed_at_ + patience, ledger_.network_deadline()))
      return CURLE_OPERATION_TIMEDOUT;
    if (connected_ && sent_ < request_.length() && now - progressed_at_ > upload_stall_worth_reporting)
      ledger_.problem(config::to_text(destination_.address) + " is not reading");
    if (curl_.multi_poll(connections, nullptr, 0, 50, nullptr) != CURLM_OK) return CURLE_OUT_OF_MEMORY;
  }
}

Error HttpTransfer::explain(CURLcode code) const {
  const bool timed_out = code == CURLE_OPERATION_TIMEDOUT;
  const int number = timed_out ? ETIMEDOUT : 0;
  std::string detail = detail_[0] != '\0' ? detail_.data() : curl_.easy_strerror(code);
  if (const std::string& proxy = destination_.proxy.url; !proxy.empty()) {
    // libcurl quotes a proxy's URL that it cannot use, with its password.
    if (detail.find(proxy) != std::string::npos) detail = "the proxy's URL is not valid";
    detail += " (a proxy is set)";
  }
  detail = printable(detail);
  if (code == CURLE_PEER_FAILED_VERIFICATION) detail.insert(0, "its certificate is not trusted: ");
  if (!connected_)
    return {fmt::format("cannot connect to {}: {}", config::to_text(destination_.address), detail), number};
  const std::string name = config::to_text(destination_);
  if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY)
    return fail("{} sent a reply that is not HTTP: {}", name, detail);
  if (sent_ < request_.length()) return {fmt::format("cannot send to {}: {}", name, detail), number};
  if (timed_out) return {name + " did not answer in time", number};
  return fail("no answer from {}: {}", name, detail);
}

Result<HttpResponse> HttpTransfer::outcome(CURLcode code) {
  if (failure_) return *failure_;
  long status = 0;
  curl_.easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
  // The status still says what became of the request, so sending it again would only duplicate it.
  response_.too_large = response_.too_large || code == CURLE_FILESIZE_EXCEEDED;
  if (response_.too_large) response_.body.clear();
  // A server may refuse a request without reading it all, and then its reply says more than our error.
  const bool refused = status >= 300;
  if (code != CURLE_OK && !response_.too_large && !refused) return explain(code);
  if (!refused && sent_ < request_.length())
    return fail("{} answered {} before it had the whole request", config::to_text(destination_), status);
  response_.status = static_cast<int>(status);
  response_.content_type = response_.header("content-type");
  response_.retry_after = parse_retry_after(response_.header("retry-after"), utc_now());
  return std::move(response_);
}

Result<HttpResponse> HttpTransfer::run(CURLM* connections, const std::vector<std::string>& headers) {
  const Error no_memory = os_error("cannot start a request", ENOMEM);
  if (!handle_) return no_memory;
  for (const std::string& line : headers) {
    curl_slist* list = curl_.slist_append(headers_.get(), line.c_str());
    if (list == nullptr) return no_memory;
    if (!headers_) headers_.reset(list);
  }
  set_route();
  set_tls();
  set_request();
  set_callbacks();
  if (failure_) return *failure_;
  if (curl_.multi_add_handle(connections, handle_.get()) != CURLM_OK) return no_memory;
  const CURLcode code = wait(connections);
  curl_.multi_remove_handle(connections, handle_.get());
  return outcome(code);
}

}  // namespace ep::sinks
