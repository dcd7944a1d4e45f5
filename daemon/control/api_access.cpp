#include "daemon/control/api_access.hpp"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/file.hpp"
#include "base/text.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_token_bytes = 4096;

// Hashes are compared, so that the time shows neither the token nor its length.
bool is_same_secret(std::string_view one, std::string_view other) {
  std::array<std::array<uint8_t, SHA256_DIGEST_LENGTH>, 2> hashes{};
  SHA256(as_bytes(one).data(), one.size(), hashes[0].data());
  SHA256(as_bytes(other).data(), other.size(), hashes[1].data());
  return CRYPTO_memcmp(hashes[0].data(), hashes[1].data(), SHA256_DIGEST_LENGTH) == 0;
}

std::string password_in(std::string_view base64) {
  Buffer decoded(base64.size() + 1);
  if (EVP_DecodeBlock(decoded.data(), as_bytes(base64).data(), static_cast<int>(base64.size())) < 0)
    return {};
  const std::string_view text = as_text(decoded);
  const std::string_view pair = text.substr(0, text.find('\0'));
  return std::string(pair.substr(pair.find(':') + 1));
}

std::string offered_token(const http::Request& request, bool takes_password) {
  const std::string header = request.header("authorization");
  const size_t space = std::min(header.find(' '), header.size());
  const std::string scheme = lowercase(header.substr(0, space));
  const std::string_view value = trim(std::string_view(header).substr(space));
  if (scheme == "bearer") return std::string(value);
  return scheme == "basic" && takes_password ? password_in(value) : "";
}

bool is_from_another_site(const http::Request& request) {
  const std::string site = request.header("sec-fetch-site");
  if (!site.empty()) return site != "same-origin" && site != "none";
  const std::string origin = request.header("origin");
  return !origin.empty() && !origin.ends_with("://" + request.header("host"));
}

}  // namespace

std::optional<http::Response> refusal_of(const http::Request& request, const config::Secret& token,
                                         bool takes_password) {
  if (is_from_another_site(request)) return http::Response{403, "another site's page may not use this API\n"};
  const Result<std::string> stored =
      token.file.empty() ? token.value : read_file(token.file, max_token_bytes);
  if (!stored || trim(*stored).empty())
    return http::Response{503, "the token's file is empty, or cannot be read\n"};
  if (is_same_secret(offered_token(request, takes_password), trim(*stored))) return std::nullopt;
  return http::Response{
      .status = 401,
      .body = "this needs the header 'Authorization: Bearer TOKEN', with the token of http.api\n",
      .headers = {{"WWW-Authenticate", "Bearer"}}};
}

}  // namespace ep::daemon
