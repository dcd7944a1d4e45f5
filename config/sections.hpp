// One reader for each kind of definition in a policy file.
#pragma once

#include "config/value.hpp"

namespace ep::config {

Listener read_listener(const Value& value);
Match read_match(const Value& value);
Policy read_policy(const Value& value);
Sink read_sink(const Value& value);
enum class UrlFields : uint8_t { none, file_and_pod };
HttpDestination read_url(const Value& value, UrlFields fields = UrlFields::none);
Tls read_tls(const Value& value, const std::optional<Address>& address);
// The keys `headers`, `tls` and `timeout` of `owner`, and its URL under `url_key`.
HttpDestination read_destination(const Value& owner, const std::string& url_key,
                                 UrlFields fields = UrlFields::none);
// The same three keys, and the proxy, for a destination that has its URL.
void read_connection(const Value& owner, HttpDestination& destination);
bool is_header_name(std::string_view name);
// True of the headers that frame a request.
bool is_own_header(std::string_view name);
// The keys `format`, `compression`, `rotate` and `spool`.
Spool read_spool(const Value& sink);
S3Sink read_s3_sink(const Value& value);
AzureBlobSink read_azure_blob_sink(const Value& value);
// Text, {env: NAME} or {file: PATH}.
Secret read_secret(const Value& value);
// For `check`: its settings, without secrets.
std::vector<std::string> describe_sink(const Sink& sink);
Trigger read_trigger(const Value& value);

}  // namespace ep::config
