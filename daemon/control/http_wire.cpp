#include "daemon/control/http_wire.hpp"

#include <utility>

// After <utility>: see io/loop.hpp.
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/url/parse.hpp>

#include "base/text.hpp"

namespace ep::http {

std::optional<std::variant<Request, Response>> parse_request(std::string_view input, uint32_t max_bytes) {
  using Fault = boost::beast::http::error;
  boost::beast::http::request_parser<boost::beast::http::empty_body> parser;
  parser.header_limit(max_bytes);
  parser.body_limit(UINT64_MAX);  // a body is never read, so its length is no error
  boost::beast::error_code error;
  parser.put(boost::asio::buffer(input), error);
  if (error == Fault::header_limit || (error == Fault::need_more && input.size() > max_bytes))
    return Response{431, "the request is too large\n"};
  if (error == Fault::need_more) return std::nullopt;
  if (error) return Response{400, "this is not an HTTP/1 request\n"};

  const auto& head = parser.get();
  const std::string target(head.target());
  const auto url = boost::urls::parse_uri_reference(target);
  if (!url) return Response{400, "the request's address is not valid\n"};
  Request request{std::string(head.method_string()), url->path()};
  for (const auto& parameter : url->params()) request.query[parameter.key] = parameter.value;
  for (const auto& field : head)
    request.headers[lowercase(std::string(field.name_string()))] = std::string(field.value());
  return request;
}

std::string response_head(const Response& response) {
  std::string head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\nCache-Control: no-store\r\n"
      "Connection: close\r\n",
      response.status, std::string(obsolete_reason(boost::beast::http::int_to_status(response.status))),
      response.type);
  for (const auto& [name, value] : response.headers) head += fmt::format("{}: {}\r\n", name, value);
  if (response.more) return head + "Transfer-Encoding: chunked\r\n\r\n";
  return head + fmt::format("Content-Length: {}\r\n\r\n", response.body.size());
}

std::string as_chunk(std::string_view piece) {
  return fmt::format("{:x}\r\n{}\r\n", piece.size(), piece);
}

}  // namespace ep::http
