// The keys of the s3 and azure-blob sinks.
#include <algorithm>

#include "base/pod_fields.hpp"
#include "base/text.hpp"
#include "config/environment.hpp"
#include "config/sections.hpp"

namespace ep::config {
namespace {

// An object's name has at most 1,024 bytes, of which a file's folder and name take up to 220.
constexpr size_t max_prefix_bytes = 600;
constexpr std::string_view lower_case_and_digits = "abcdefghijklmnopqrstuvwxyz0123456789";

bool has_only(std::string_view text, std::string_view marks) {
  return text.find_first_not_of(std::string(lower_case_and_digits).append(marks)) == std::string_view::npos;
}

std::string read_prefix(const Value& value) {
  std::string prefix = value.any_text().value_or("");
  StringMap longest;
  for (const char* name : pod_labels) longest[name] = std::string(64, 'x');
  const std::string filled = fill_pod_fields(prefix, longest);
  const std::string path = "/" + filled;
  const auto has = [&](std::string_view part) { return path.find(part) != std::string::npos; };
  if (has("{") || has("}")) {
    value.error("its only fields are {namespace}, {pod} and {container}");
  } else if (has("//") || has("/./") || has("/../") || has("\\") || printable(path) != path) {
    value.error(
        "cannot start with a slash, or hold an empty part, . or .., a backslash or a control character");
  } else if (filled.size() > max_prefix_bytes) {
    value.error(
        fmt::format("is over the limit of {} bytes, in which a field counts as 64", max_prefix_bytes));
  }
  return prefix;
}

std::string read_bucket_name(const Value& value) {
  std::string name = value.text().value_or("");
  if (!has_only(lowercase(name), ".-_") || name.starts_with('.') || name.size() > 255)
    value.error("must be a bucket's name alone, of letters, digits and . _ -; a path goes in `prefix`");
  return name;
}

std::string read_region(const Value& sink, bool has_endpoint) {
  std::optional<std::string> region = sink["region"].text();
  if (!region) region = first_variable(sink.environment(), {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (!region && !has_endpoint && !sink["region"])
    sink["region"].error("is required, unless AWS_REGION or `endpoint` is set");
  if (region && (!has_only(lowercase(*region), "-_") || region->size() > 64))
    sink["region"].error("must be a name such as eu-west-1");
  return region.value_or("us-east-1");
}

std::optional<HttpDestination> read_s3_endpoint(const Value& sink) {
  std::optional<HttpDestination> endpoint;
  if (sink["endpoint"]) endpoint = read_url(sink["endpoint"]);
  if (!endpoint) endpoint = url_variable(sink, "AWS_ENDPOINT_URL_S3");
  if (!endpoint) endpoint = url_variable(sink, "AWS_ENDPOINT_URL");
  if (endpoint && (!endpoint->headers.empty() || endpoint->target.find('?') != std::string::npos))
    sink["endpoint"].error("takes no query, user or password");
  return endpoint;
}

AwsKeys read_aws_keys(const Value& value) {
  if (!value.expect_keys({"access_key_id", "secret_access_key", "session_token"})) return {};
  return {read_secret(value.required("access_key_id")), read_secret(value.required("secret_access_key")),
          read_secret(value["session_token"])};
}

void end_with_slash(std::string& path) {
  if (!path.ends_with('/')) path += '/';
}

}  // namespace

S3Sink read_s3_sink(const Value& value) {
  value.expect_keys({"type", "queue", "bucket", "prefix", "region", "endpoint", "path_style", "credentials",
                     "part_size", "tls", "timeout", "format", "compression", "rotate", "spool"});
  const std::string bucket = read_bucket_name(value.required("bucket"));
  const std::optional<HttpDestination> endpoint = read_s3_endpoint(value);
  S3Sink sink{.prefix = read_prefix(value["prefix"]), .region = read_region(value, endpoint.has_value())};
  sink.bucket =
      endpoint.value_or(HttpDestination{{Address::Kind::tls, aws_service_host("s3", sink.region), 443}, "/"});
  end_with_slash(sink.bucket.target);
  // Amazon's certificate does not cover a host name that a bucket's dots have made longer.
  if (value["path_style"].boolean().value_or(endpoint || !has_only(bucket, "-"))) {
    sink.bucket.target += bucket + "/";
  } else {
    sink.bucket.address.host.insert(0, bucket + ".");
  }
  read_connection(value, sink.bucket);
  if (const Value keys = value["credentials"]) {
    sink.credentials = read_aws_keys(keys);
  } else {
    sink.credentials = aws_credentials_in_environment(value, sink.region);
  }
  assign(sink.part_size, value["part_size"].size(5 * mebibyte, gibibyte));
  sink.spool = read_spool(value);
  return sink;
}

AzureBlobSink read_azure_blob_sink(const Value& value) {
  value.expect_keys({"type", "queue", "url", "sas", "prefix", "part_size", "tls", "timeout", "format",
                     "compression", "rotate", "spool"});
  AzureBlobSink sink{.container = read_destination(value, "url"), .prefix = read_prefix(value["prefix"])};
  std::string& target = sink.container.target;
  if (const size_t query = target.find('?'); query != std::string::npos) {
    if (value["sas"]) value["sas"].error("the URL has a query already; give the signature once");
    sink.sas.value = target.substr(query + 1);
    target.erase(query);
  } else if (!target.empty()) {
    sink.sas = read_secret(value.required("sas"));
  }
  if (target == "/")
    value["url"].error("must name a container: https://ACCOUNT.blob.core.windows.net/CONTAINER");
  end_with_slash(target);
  assign(sink.part_size, value["part_size"].size(mebibyte, gibibyte));
  sink.spool = read_spool(value);
  return sink;
}

}  // namespace ep::config
