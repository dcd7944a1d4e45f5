// Who may use the HTTP API.
#pragma once

#include "config/config.hpp"
#include "daemon/control/http_message.hpp"

namespace ep::daemon {

// Gives the refusal, if the request lacks the token or comes from another site's page. It reads the token's
// file, so it may block. `takes_password` also accepts the token as the password of Basic authentication.
std::optional<http::Response> refusal_of(const http::Request& request, const config::Secret& token,
                                         bool takes_password);

}  // namespace ep::daemon
