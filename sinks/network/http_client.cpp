#include "sinks/network/http_client.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <ctime>

#include "base/text.hpp"
#include "config/names.hpp"

namespace ep::sinks {
namespace {

namespace beast_http = boost::beast::http;
using ResponseParser = beast_http::response_parser<beast_http::string_body>;

constexpr size_t max_header_bytes = 64 * kibibyte;

std::string host_header(const config::Address& address) {
  const bool is_ipv6 = address.host.find(':') != std::string::npos;
  const std::string host = is_ipv6 ? "[" + address.host + "]" : address.host;
  const int usual_port = address.kind == config::Address::Kind::tls ? 443 : 80;
  return address.port == usual_port ? host : fmt::format("{}:{}", host, address.port);
}

Result<std::string> header_value(const config::Header& header) {
  const auto text =
      header.file.empty() ? Result<std::string>(header.value) : read_file(header.file, max_header_bytes / 2);
  if (!text) return fail("header {}: {}", header.name, text.error().message);
  const std::string_view value = trim(*text);
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7F; };
  if (std::ranges::any_of(value, is_control))
    return fail("header {}: {} must hold one line", header.name, header.file);
  if (value.size() + header.name.size() > max_header_bytes / 2)
    return fail("header {} is over 32 KiB", header.name);
  return std::string(value);
}

void start_parser(std::optional<ResponseParser>& parser) {
  parser.emplace();
  parser->eager(true);
  parser->header_limit(max_header_bytes);
  parser->body_limit(max_response_bytes);
}

}  // namespace

HttpClient::HttpClient(config::HttpDestination destination, Ledger& ledger)
    : destination_(std::move(destination)),
      ledger_(ledger),
      connector_(destination_.address, destination_.tls, ledger) {}

Result<std::string> HttpClient::make_head(const HttpRequest& request, uint64_t length) const {
  const bool is_put = request.method == config::HttpSink::Method::put;
  const beast_http::verb method = is_put ? beast_http::verb::put : beast_http::verb::post;
  beast_http::request<beast_http::empty_body> head(method, request.target, 11);
  head.set("Host", host_header(destination_.address));
  head.set("User-Agent", "eventpiped");
  if (!request.content_type.empty()) head.set("Content-Type", request.content_type);
  if (!request.content_encoding.empty()) head.set("Content-Encoding", request.content_encoding);
  for (const config::Header& header : destination_.headers) {
    const Result<std::string> value = header_value(header);
    if (!value) return value.error();
    head.set(header.name, *value);
  }
  head.content_length(length);

  const beast_http::fields::writer writer(head, head.version(), method);
  std::string text;
  for (const auto piece : boost::beast::buffers_range(writer.get())) {
    text.append(static_cast<const char*>(piece.data()), piece.size());
  }
  return text;
}

Status HttpClient::write_body(const HttpRequest& request, uint64_t length) {
  if (request.body_file == nullptr) return connection_->write(request.body, destination_.timeout);
  Buffer chunk(64 * kibibyte);
  for (uint64_t sent = 0; sent < length;) {
    const size_t wanted = std::min<uint64_t>(chunk.size(), length - sent);
    const ssize_t count = pread(request.body_file->get(), chunk.data(), wanted, static_cast<off_t>(sent));
    if (count <= 0) return os_error("cannot read the file to upload", count < 0 ? errno : EIO);
    const Bytes piece = Bytes(chunk).first(static_cast<size_t>(count));
    if (Status written = connection_->write(piece, destination_.timeout); !written) return written;
    sent += piece.size();
  }
  return {};
}

Result<HttpResponse> HttpClient::read_response(Timestamp deadline) {
  const auto bad_reply = [&](std::string_view cause) {
    return fail("{} {}", config::to_text(destination_), cause);
  };
  std::optional<ResponseParser> parser;
  start_parser(parser);
  Buffer input;
  std::array<uint8_t, 4096> chunk;
  bool too_large = false;
  while (!parser->is_done()) {
    if (monotonic_now() >= std::min(deadline, ledger_.network_deadline()))
      return bad_reply("did not answer in time");
    boost::system::error_code error = beast_http::error::need_more;
    if (!input.empty()) {
      const size_t used = parser->put(boost::asio::const_buffer(input.data(), input.size()), error);
      input.erase(input.begin(), input.begin() + static_cast<ptrdiff_t>(used));
    }
    if (error == beast_http::error::need_more && input.size() <= max_header_bytes) {
      const Result<size_t> count = connection_->read_some(chunk, deadline);
      if (!count) return count.error();
      error = {};
      if (*count == 0 && parser->is_header_done()) parser->put_eof(error);
      if (*count == 0 && !parser->is_done()) return bad_reply("closed the connection before it had answered");
      answered_ = true;
      put_bytes(input, Bytes(chunk).first(*count));
    }
    // The status still says what became of the request, so sending it again would only duplicate it.
    too_large = error == beast_http::error::body_limit;
    if (too_large) break;
    if (error) return bad_reply("sent a reply that is not HTTP: " + error.message());
    // Such as "100 Continue": the real reply follows.
    if (parser->is_done() && parser->get().result_int() < 200) start_parser(parser);
  }
  if (too_large || !parser->keep_alive() || !input.empty()) connection_.reset();
  auto& reply = parser->get();
  return HttpResponse{static_cast<int>(reply.result_int()), std::string(reply["Content-Type"]),
                      too_large ? std::string() : std::move(reply.body()), too_large,
                      parse_retry_after(std::string(reply["Retry-After"]), utc_now())};
}

Result<HttpResponse> HttpClient::exchange(const std::string& head, const HttpRequest& request,
                                          uint64_t length) {
  answered_ = false;
  if (!connection_) {
    auto connected = connector_.connect(destination_.timeout);
    if (!connected) return connected.error();
    connection_ = std::move(*connected);
  }
  Status written = connection_->write(as_bytes(head), destination_.timeout);
  if (written) written = write_body(request, length);
  // A server may refuse a request without reading it all, and then its reply says more than our error.
  Result<HttpResponse> response =
      read_response(monotonic_now() + (written ? destination_.timeout : 50 * millisecond));
  if (!written || !response) connection_.reset();
  if (!written && (!response || response->status < 300)) return written.error();
  return response;
}

Result<HttpResponse> HttpClient::send(const HttpRequest& request) {
  uint64_t length = request.body.size();
  if (request.body_file != nullptr) {
    struct stat info{};
    if (fstat(request.body_file->get(), &info) != 0) return os_error("cannot read the file to upload", errno);
    length = static_cast<uint64_t>(info.st_size);
  }
  const Result<std::string> head = make_head(request, length);
  if (!head) return head.error();
  if (connection_ && !connection_->check_open()) connection_.reset();
  const bool reused = connection_ != nullptr;
  Result<HttpResponse> response = exchange(*head, request, length);
  // The server may have closed an idle connection just as we took it up again.
  const bool stale = !response && reused && !answered_ && response.error().code != ETIMEDOUT;
  return stale ? exchange(*head, request, length) : response;
}

std::string HttpClient::quotable(std::string text) const {
  constexpr size_t max_quoted_bytes = 300;
  constexpr size_t shortest_secret = 4;
  const size_t query = std::min(destination_.target.find('?'), destination_.target.size());
  std::string sent = destination_.target.substr(query);
  if (destination_.path_is_secret) {
    for (const std::string_view part : split(std::string_view(destination_.target).substr(0, query), '/'))
      sent.append(" ").append(part);
  }
  for (const config::Header& header : destination_.headers) {
    const Result<std::string> value = header_value(header);
    if (!value) return {};
    sent += " " + *value;
  }
  // Word by word, as a server may repeat a token without the "Bearer" before it.
  std::ranges::replace_if(
      sent, [](char c) { return std::string_view("?&=,;\t").find(c) != std::string_view::npos; }, ' ');
  std::vector<std::string_view> words = split(sent, ' ');
  std::ranges::sort(words, std::greater(), &std::string_view::size);
  text.resize(std::min(text.size(), max_header_bytes));
  for (const std::string_view word : words) {
    if (word.size() < shortest_secret) break;
    for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1))
      text.replace(at, word.size(), "***");
  }
  return printable(valid_utf8(trim(text), max_quoted_bytes));
}

Nanos parse_retry_after(std::string_view value, UtcTime now) {
  const std::string text(trim(value));
  int64_t seconds = 0;
  if (tm date{}; strptime(text.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &date) != nullptr) {
    seconds = timegm(&date) - now / second;
  } else if (text.find_first_not_of("0123456789") == std::string::npos) {
    seconds = std::strtoll(text.c_str(), nullptr, 10);
  }
  return std::clamp<int64_t>(seconds, 0, max_retry_after / second) * second;
}

std::string percent_encode(std::string_view text) {
  std::string out;
  for (const char c : text) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                       std::string_view("-._~").find(c) != std::string_view::npos;
    out += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return out;
}

std::string target_under(const config::HttpDestination& endpoint, std::string_view path,
                         std::string_view query) {
  const size_t mark = std::min(endpoint.target.find('?'), endpoint.target.size());
  std::string target = endpoint.target.substr(0, mark);
  while (target.ends_with('/')) target.pop_back();
  if (!target.ends_with(path)) target += path;
  target += endpoint.target.substr(mark);
  if (!query.empty()) target += fmt::format("{}{}", mark < endpoint.target.size() ? '&' : '?', query);
  return target;
}

}  // namespace ep::sinks
