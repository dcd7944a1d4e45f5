#include "sinks/network/aws_credentials.hpp"

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "config/names.hpp"
#include "sinks/network/http_client.hpp"

namespace ep::sinks {
namespace {

// `expiration` is in UTC, as in 2026-12-25T04:15:02Z. If it is empty, the credentials do not expire.
Result<AwsCredentials> checked_credentials(AwsCredentials credentials, const std::string& expiration) {
  const std::string all =
      credentials.access_key_id + credentials.secret_access_key + credentials.session_token;
  if (credentials.access_key_id.empty() || credentials.secret_access_key.empty() || printable(all) != all ||
      all.size() > max_header_bytes / 2)
    return fail("the reply holds no usable keys");
  if (expiration.empty()) return credentials;
  tm date{};
  if (strptime(expiration.c_str(), "%Y-%m-%dT%H:%M:%S", &date) == nullptr)
    return fail("the reply's Expiration is not a time");
  credentials.expires = std::clamp<int64_t>(timegm(&date), 0, never / second) * second;
  return credentials;
}

struct CredentialFetcher {
  Ledger& ledger;

  Result<std::string> ask(const config::HttpDestination& server, const HttpRequest& request) const {
    HttpClient client(server, ledger);
    Result<HttpResponse> response = client.send(request);
    if (!response) return response.error();
    if (response->status == 200) return std::move(response->body);
    const std::string reason = client.quotable(reason_in_xml(*response));
    return fail("{} answered {}{}{}", config::to_text(server), response->status, reason.empty() ? "" : ": ",
                reason);
  }

  Result<AwsCredentials> operator()(std::monostate /*none*/) const {
    return fail(
        "set `credentials`, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give the pod or task a role; an "
        "EC2 "
        "instance's role is not used");
  }

  Result<AwsCredentials> operator()(const config::AwsKeys& keys) const {
    const Result<std::string> id = reveal(keys.access_key_id, "access_key_id");
    const Result<std::string> secret = reveal(keys.secret_access_key, "secret_access_key");
    const Result<std::string> token = reveal(keys.session_token, "session_token");
    for (const Result<std::string>* part : {&id, &secret, &token}) {
      if (!*part) return part->error();
    }
    if (id->empty() || secret->empty()) return fail("access_key_id or secret_access_key is empty");
    return AwsCredentials{*id, *secret, *token};
  }

  Result<AwsCredentials> operator()(const config::AwsWebIdentity& identity) const {
    const Result<std::string> token = reveal({.file = identity.token_file}, "the web identity token");
    if (!token) return token.error();
    const std::string form = fmt::format(
        "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn={}&RoleSessionName={}&WebIdentityToken={"
        "}",
        percent_encode(identity.role_arn), percent_encode(identity.session_name), percent_encode(*token));
    const Result<std::string> xml = ask(identity.sts, {.target = identity.sts.target,
                                                       .content_type = "application/x-www-form-urlencoded",
                                                       .body = as_bytes(form),
                                                       .secrets = {*token}});
    if (!xml) return xml.error();
    return checked_credentials(
        {xml_text(*xml, "AccessKeyId"), xml_text(*xml, "SecretAccessKey"), xml_text(*xml, "SessionToken")},
        xml_text(*xml, "Expiration"));
  }

  Result<AwsCredentials> operator()(const config::AwsContainerEndpoint& endpoint) const {
    const Result<std::string> body =
        ask(endpoint.url, {.method = HttpRequest::Method::get, .target = endpoint.url.target});
    if (!body) return body.error();
    const nlohmann::json reply = nlohmann::json::parse(*body, nullptr, /*allow_exceptions=*/false);
    const auto text = [&](const char* key) {
      const auto found = reply.find(key);
      return found != reply.end() && found->is_string() ? found->get<std::string>() : std::string();
    };
    return checked_credentials({text("AccessKeyId"), text("SecretAccessKey"), text("Token")},
                               text("Expiration"));
  }
};

}  // namespace

Result<AwsCredentials> AwsCredentialCache::get(UtcTime now) {
  constexpr Nanos least_interval = 10 * second;
  const bool usable = held_ && now < held_->expires;
  if (usable && now < refresh_at_) return *held_;
  Result<AwsCredentials> fetched = std::visit(CredentialFetcher{ledger_}, source_);
  if (fetched) {
    held_ = *fetched;
    // Keys are read each time, so that their files can be rotated.
    if (!std::holds_alternative<config::AwsKeys>(source_))
      refresh_at_ = std::max(held_->expires - refresh_margin, now + least_interval);
    return fetched;
  }
  if (!usable) return fail("no AWS credentials: {}", fetched.error().message);
  if (warning_lines_.allows())
    log::warning("sink {}: cannot renew its AWS credentials: {}", ledger_.sink_name(),
                 fetched.error().message);
  refresh_at_ = now + least_interval;
  return *held_;
}

}  // namespace ep::sinks
