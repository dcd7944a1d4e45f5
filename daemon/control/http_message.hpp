#pragma once

#include <functional>
#include <map>

#include "base/result.hpp"

namespace ep::http {

// The head of a request. No route reads a body.
struct Request {
  std::string method;
  std::string path;                            // decoded
  std::map<std::string, std::string> query;    // decoded
  std::map<std::string, std::string> headers;  // by their names in lower case

  // These give an empty text for what is absent.
  std::string parameter(const std::string& name) const { return query.contains(name) ? query.at(name) : ""; }
  std::string header(const std::string& name) const { return headers.contains(name) ? headers.at(name) : ""; }
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
  // If set, it gives the rest of the body piece by piece, and an empty piece at the end. It is called and
  // destroyed on a thread where it may block.
  std::function<Result<std::string>()> more;
};

}  // namespace ep::http
