#include "sinks/network/http_client.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "sinks/network/http_transfer.hpp"

namespace ep::sinks {
namespace {

Result<std::string> header_value(const config::Header& header) {
  return reveal({header.value, header.file}, "header " + header.name);
}

}  // namespace

Result<std::vector<std::string>> HttpClient::header_lines(const HttpRequest& request) const {
  config::StringMap by_name;
  // To libcurl, "Name;" is a header with an empty value, and "Name:" removes one of its own.
  const auto set = [&](const std::string& name, const std::string& value) {
    by_name[lowercase(name)] = value.empty() ? name + ";" : name + ": " + value;
  };
  // Not every server answers "Expect: 100-continue". S3 does, and libcurl 7.88 would sign the removed header.
  if (!request.signing) by_name["expect"] = "Expect:";
  if (request.has_body()) set("Content-Type", request.content_type);
  if (!request.content_encoding.empty()) set("Content-Encoding", request.content_encoding);
  for (const auto& [name, value] : request.headers) set(name, value);
  for (const config::Header& header : destination_.headers) {
    const Result<std::string> value = header_value(header);
    if (!value) return value.error();
    set(header.name, *value);
  }
  std::vector<std::string> lines;
  for (auto& [name, line] : by_name) lines.push_back(std::move(line));
  return lines;
}

Result<HttpResponse> HttpClient::send(const HttpRequest& request) {
  const Result<const Curl*> loaded = load_curl();
  if (!loaded) return loaded.error();
  const Curl& curl = **loaded;
  const auto headers = header_lines(request);
  if (!headers) return headers.error();
  request_secrets_ = request.secrets;
  if (!connections_) connections_.reset(curl.multi_init(), curl.multi_cleanup);
  if (!connections_) return fail("libcurl cannot start, for lack of memory or of descriptors");
  Result<HttpResponse> response =
      HttpTransfer(curl, destination_, request, ledger_).run(connections_.get(), *headers);
  // This also forgets the host's addresses and the authorities, which may have changed.
  if (!response) connections_.reset();
  return response;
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
  for (const std::string& secret : request_secrets_) sent += " " + secret;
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

}  // namespace ep::sinks
