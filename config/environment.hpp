// Settings that come from the variables which other tools use too. No message here quotes a variable's value.
#pragma once

#include "config/value.hpp"

namespace ep::config {

// The first of these variables that is set and not empty.
std::optional<std::string> first_variable(const Environment& environment,
                                          std::initializer_list<std::string> names);
// The URL in a variable, with its proxy. An invalid one is an error of `owner`.
std::optional<HttpDestination> url_variable(const Value& owner, const std::string& name);

// HTTPS_PROXY or HTTP_PROXY, and NO_PROXY. This machine's own address never has one.
Proxy proxy_for(const Address& address, const Environment& environment);

// In the order that Amazon's SDKs try them.
AwsCredentialSource aws_credentials_in_environment(const Value& sink, const std::string& region);
// Such as s3.eu-west-1.amazonaws.com
std::string aws_service_host(std::string_view service, const std::string& region);

// Completes an otlp sink that has its signals, and its URL if the policy file gives one. The OTEL_* variables
// fill in what the keys of its connection leave out, and give the defaults for its other keys.
void read_otel_variables(const Value& value, OtlpSink& sink);

}  // namespace ep::config
