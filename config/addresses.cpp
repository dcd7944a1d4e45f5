#include "config/addresses.hpp"

#include <openssl/evp.h>

#include <boost/url/parse.hpp>

#include "base/pod_fields.hpp"
#include "base/text.hpp"
#include "config/limits.hpp"
#include "config/scalars.hpp"

namespace ep::config {
namespace {

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string base64(std::string_view text) {
  Buffer encoded((text.size() + 2) / 3 * 4 + 1);
  const int length = EVP_EncodeBlock(encoded.data(), as_bytes(text).data(), static_cast<int>(text.size()));
  return std::string(as_text(Bytes(encoded).first(static_cast<size_t>(length))));
}

Result<Address> address_of(const boost::urls::url_view& url, bool tls, uint16_t default_port) {
  Address address{tls ? Address::Kind::tls : Address::Kind::tcp, url.host_address(), default_port};
  if (address.host.empty()) return fail("names no host");
  // The host goes into an HTTP header, and percent-encoding could put a line break into it.
  if (url.encoded_host().find('%') != std::string::npos) return fail("the host cannot be percent-encoded");
  if (url.has_port()) {
    const uint64_t port = parse_digits(std::string(url.port()), 10).value_or(0);
    address.port = port <= UINT16_MAX ? static_cast<uint16_t>(port) : 0;
  }
  if (address.port == 0) return fail("needs a port from 1 to 65535");
  return address;
}

}  // namespace

Status check_socket_path(std::string_view path) {
  if (!path.empty() && path.size() <= max_socket_path_bytes) return {};
  return fail("a socket's path must have 1 to {} bytes; this one has {}", max_socket_path_bytes, path.size());
}

Result<Address> parse_socket_address(std::string_view text) {
  text = trim(text);
  constexpr std::string_view unix_scheme = "unix://";
  if (lowercase(text).starts_with(unix_scheme)) {
    text.remove_prefix(unix_scheme.size());
    if (const Status fits = check_socket_path(text); !fits) return fits.error();
    return Address{Address::Kind::unix_socket, std::string(text)};
  }
  const auto url = boost::urls::parse_uri(text);
  const std::string scheme = url ? lowercase(std::string(url->scheme())) : "";
  if ((scheme != "tcp" && scheme != "tls") || url->has_userinfo() || url->encoded_resource().size() > 1) {
    return fail("must be tcp://HOST:PORT, tls://HOST:PORT or unix://PATH");
  }
  return address_of(*url, scheme == "tls", 0);
}

Result<Address> parse_listen_address(std::string_view text) {
  text = trim(text);
  const size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  std::string_view host = has_host ? text.substr(0, colon) : "127.0.0.1";
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::optional<uint64_t> port = parse_digits(has_host ? text.substr(colon + 1) : text, 10);
  if (!port || *port > UINT16_MAX ||
      host.find_first_of(bracketed ? "/@ " : "/@ :") != std::string_view::npos) {
    return fail("must be HOST:PORT, such as 127.0.0.1:9464, 0.0.0.0:9464 or \"[::1]:9464\"");
  }
  return Address{Address::Kind::tcp, std::string(host.empty() ? "0.0.0.0" : host),
                 static_cast<uint16_t>(*port)};
}

Result<HttpDestination> parse_http_url(std::string_view text) {
  std::vector<std::string> fields(pod_labels.begin(), pod_labels.end());
  fields.emplace_back("file");
  std::string encoded(trim(text));
  for (const std::string& name : fields)
    encoded = replace_all(encoded, fmt::format("{{{}}}", name), fmt::format("%7B{}%7D", name));
  const auto url = boost::urls::parse_uri(encoded);
  const std::string scheme = url ? lowercase(std::string(url->scheme())) : "";
  if (scheme != "http" && scheme != "https") {
    return fail(
        "must be a URL that starts with http:// or https://, with special characters percent-encoded");
  }
  if (url->has_fragment()) return fail("a URL's # part is never sent; write a literal # as %23");
  const Result<Address> address = address_of(*url, scheme == "https", scheme == "https" ? 443 : 80);
  if (!address) return address.error();

  HttpDestination destination{.address = *address};
  destination.target = url->encoded_target();
  for (const std::string& name : fields)
    destination.target = replace_all(destination.target, "%7B" + name + "%7D", "{" + name + "}");
  if (!destination.target.starts_with('/')) destination.target.insert(0, "/");
  if (url->has_userinfo()) {
    destination.headers.push_back({"Authorization", "Basic " + base64(url->user() + ":" + url->password())});
  }
  return destination;
}

}  // namespace ep::config
