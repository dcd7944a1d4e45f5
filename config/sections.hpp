// One reader for each kind of definition in a policy file.
#pragma once

#include "config/value.hpp"

namespace ep::config {

Listener read_listener(const Value& value);
Match read_match(const Value& value);
Policy read_policy(const Value& value);
Sink read_sink(const Value& value);
// The keys `headers`, `tls` and `timeout` of `owner`, and its URL under `url_key`.
HttpDestination read_destination(const Value& owner, const std::string& url_key);
// Text, {env: NAME} or {file: PATH}.
Secret read_secret(const Value& value);
// For `check`: its settings, without secrets.
std::vector<std::string> describe_sink(const Sink& sink);
Trigger read_trigger(const Value& value);

}  // namespace ep::config
