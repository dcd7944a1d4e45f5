// How an HTTP server is reached: its URL, headers, TLS and proxy.
#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "config/addresses.hpp"
#include "config/environment.hpp"
#include "config/sections.hpp"

namespace ep::config {
namespace {

void read_headers(const Value& value, std::vector<Header>& headers) {
  for (const Value& entry : value.entries()) {
    const std::string name = lowercase(entry.name());
    if (!is_header_name(name)) {
      // The error omits the entry's key, because a misplaced colon makes the secret part of the key.
      value.error(fmt::format("the name at {} is not a header name; write `Name: value`", entry.place()));
    } else if (is_own_header(name)) {
      entry.error("the sink sets this header itself");
    } else if (std::ranges::any_of(headers,
                                   [&](const Header& other) { return lowercase(other.name) == name; })) {
      entry.error("this header is set already, above or by the user and password in the URL");
    } else {
      const Secret secret = read_secret(entry);
      headers.push_back({entry.name(), secret.value, secret.file});
    }
  }
}

}  // namespace

bool is_own_header(std::string_view name) {
  const std::string lowered = lowercase(name);
  return lowered == "content-length" || lowered == "transfer-encoding" || lowered == "connection";
}

HttpDestination read_url(const Value& value, UrlFields fields) {
  HttpDestination url = value.parsed(parse_http_url).value_or(HttpDestination{});
  if (fields == UrlFields::none && url.target.find('{') != std::string::npos)
    value.error("only an http sink fills in {file}, {namespace}, {pod} and {container}");
  return url;
}

void read_connection(const Value& owner, HttpDestination& destination) {
  const bool has_url = !destination.address.host.empty();
  read_headers(owner["headers"], destination.headers);
  destination.tls = read_tls(owner["tls"], has_url ? std::optional(destination.address) : std::nullopt);
  assign(destination.timeout, owner["timeout"].duration(10 * millisecond, hour));
  destination.proxy = proxy_for(destination.address, owner.environment());
}

HttpDestination read_destination(const Value& owner, const std::string& url_key, UrlFields fields) {
  HttpDestination destination = read_url(owner.required(url_key), fields);
  read_connection(owner, destination);
  return destination;
}

Tls read_tls(const Value& value, const std::optional<Address>& address) {
  Tls tls;
  if (!value.expect_keys({"ca_file", "cert_file", "key_file", "verify"})) return tls;
  if (address && address->kind != Address::Kind::tls) {
    value.error("the address is not encrypted; start it with https:// or tls://");
  }
  assign(tls.ca_file, value["ca_file"].text());
  assign(tls.cert_file, value["cert_file"].text());
  assign(tls.key_file, value["key_file"].text());
  assign(tls.verify, value["verify"].boolean());
  if (value["cert_file"]) value.required("key_file");
  if (value["key_file"]) value.required("cert_file");
  if (!tls.verify) value["verify"].warn("the receiver's certificate is not checked");
  return tls;
}

bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

// No message here may quote the value.
Secret read_secret(const Value& value) {
  Secret secret;
  if (!value.is(Node::Kind::map)) {
    assign(secret.value, value.any_text());
  } else if (value.entries().size() != 1 || !(value["env"] || value["file"])) {
    value.error("must be text, {env: NAME} or {file: PATH}");
  } else if (const std::optional<std::string> variable = value["env"].text()) {
    const std::optional<std::string> found = value.environment()(*variable);
    // The error omits the variable's name: after the easy mistake `env: ${TOKEN}`, that name is the secret.
    if (!found) value["env"].error("names a variable that is not set");
    secret.value = found.value_or("");
  } else {
    assign(secret.file, value["file"].text());
  }
  secret.value = std::string(trim(secret.value));
  if (std::ranges::any_of(secret.value, [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; })) {
    value.error("cannot hold a line break or another control character");
  }
  return secret;
}

}  // namespace ep::config
