#include "sinks/network/uploader.hpp"

#include "config/names.hpp"

namespace ep::sinks {
namespace {

std::string_view advice_for(int status) {
  if (status / 100 == 3) return "; redirects are not followed, so give the final URL";
  if (status == 401 || status == 403) return "; check the credentials";
  if (status == 407) return "; check the user and password in the proxy's URL";
  if (status == 404 || status == 405) return "; check the URL";
  return status == 413 ? "; the body is too large for it" : "";
}

}  // namespace

bool Uploader::is_transient(int status) {
  return status == 408 || status == 429 || status >= 500;
}

std::string Uploader::reason_in_text(const HttpResponse& response) {
  const std::string& type = response.content_type;
  return type.starts_with("text/plain") || type.starts_with("application/json") ? response.body : "";
}

std::string Uploader::quote(std::string reason) const {
  const std::string quoted = client_.quotable(std::move(reason));
  return quoted.empty() ? "" : ": " + quoted;
}

Uploader::Uploader(const config::HttpDestination& destination, Ledger& ledger, RetryRule retries,
                   ReasonReader reason)
    : name_(config::to_text(destination)),
      ledger_(ledger),
      client_(destination, ledger),
      retries_(retries),
      reason_(reason) {}

Uploader::Attempt Uploader::failed(const Error& cause) {
  ledger_.problem(cause.message);
  due_ = monotonic_now() + backoff_.next();
  return {};
}

Uploader::Attempt Uploader::send(const HttpRequest& request, SuccessRule succeeded) {
  Result<HttpResponse> response = client_.send(request);
  if (!response) return failed(response.error());
  const int status = response->status;
  if (status / 100 == 2 && (succeeded == nullptr || succeeded(*response))) {
    ledger_.recovered();
    backoff_.reset();
    due_ = told_to_wait_until_ = 0;
    return {Outcome::accepted, std::move(*response)};
  }
  const std::string reason = reason_ != nullptr ? quote(reason_(*response)) : "";
  const std::string_view doubt = status / 100 == 2 ? " without confirming the upload" : "";
  ledger_.problem(fmt::format("{} answered {}{}{}{}", name_, status, doubt, reason, advice_for(status)));
  if (!retries_(status)) return {Outcome::refused, std::move(*response)};
  told_to_wait_until_ = monotonic_now() + response->retry_after;
  due_ = std::max(told_to_wait_until_, monotonic_now() + backoff_.next());
  return {Outcome::later, std::move(*response)};
}

}  // namespace ep::sinks
