// Requests from their bytes, and responses to theirs.
#pragma once

#include <optional>
#include <variant>

#include "daemon/control/http_message.hpp"

namespace ep::http {

// Gives nothing while the head is incomplete, and a refusal if it is bad or longer than `max_bytes`.
std::optional<std::variant<Request, Response>> parse_request(std::string_view input, uint32_t max_bytes);

// The connection closes after one response. The body of one that has `more` is sent in chunks.
std::string response_head(const Response& response);
// An empty piece gives the chunk that ends a body.
std::string as_chunk(std::string_view piece);

}  // namespace ep::http
