// One reader for each kind of definition in a policy file.
#pragma once

#include "config/value.hpp"

namespace ep::config {

Listener read_listener(const Value& value);
Match read_match(const Value& value);
Policy read_policy(const Value& value);
Sink read_sink(const Value& value);
// For `check`: its settings, without secrets.
std::vector<std::string> describe_sink(const Sink& sink);
Trigger read_trigger(const Value& value);

}  // namespace ep::config
