// The object stores' keys, and the settings that come from variables. Nothing here opens a connection.
#include "config/plan.hpp"
#include "tests/config/loading.hpp"

namespace ep::config {
namespace {

template <typename Settings>
Settings settings_from(const std::string& keys, const StringMap& variables = {}) {
  return std::get<Settings>(valid(with_sink(keys), variables).sinks.at("s").settings);
}

std::string errors_with(const std::string& keys, const StringMap& variables) {
  return as_lines(parse_text(with_sink(keys), variables).errors);
}

}  // namespace

TEST_CASE("a bucket's address follows from its name, region and endpoint") {
  const auto address_of = [](const std::string& keys, const StringMap& variables = {}) {
    const HttpDestination bucket = settings_from<S3Sink>("type: s3, " + keys, variables).bucket;
    return bucket.address.host + bucket.target;
  };
  CHECK(address_of("bucket: b, region: eu-west-1") == "b.s3.eu-west-1.amazonaws.com/");
  CHECK(address_of("bucket: a.b", {{"AWS_REGION", "cn-north-1"}}) == "s3.cn-north-1.amazonaws.com.cn/a.b/");
  CHECK(address_of("bucket: b, endpoint: 'http://h/base'") == "h/base/b/");
  CHECK(address_of("bucket: b, path_style: false", {{"AWS_ENDPOINT_URL", "https://h"}}) == "b.h/");
}

TEST_CASE("an object store's mistakes are named") {
  const std::string s3 = "type: s3, region: r, bucket: ";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"type: s3, bucket: b", "region: is required"},
      {s3 + "'s3://b/x'", "a path goes in `prefix`"},
      {s3 + "b, prefix: /x", "cannot start with a slash"},
      {s3 + "b, prefix: '{node}/'", "only fields"},
      {s3 + "b, part_size: 1MiB", "at least 5MiB"},
      {s3 + "b, credentials: {access_key_id: a}", "secret_access_key: is required"},
      {"type: azure-blob, url: 'https://h/c'", "sas: is required"},
      {"type: azure-blob, url: 'https://h?sig=1'", "must name a container"},
      {"type: file, directory: '/t/{pod}/../x'", "cannot have .."}};
  for (const auto& [keys, error] : cases) expect_one_error(with_sink(keys), error);
  expect_contains(errors_with(s3 + "b", {{"AWS_ACCESS_KEY_ID", "a"}}), "only one of");
  expect_contains(errors_with(s3 + "b", {{"AWS_WEB_IDENTITY_TOKEN_FILE", "/t"}}), "AWS_ROLE_ARN");
  expect_contains(errors_with(s3 + "b", {{"AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://h/"}}),
                  "needs https://");
}

TEST_CASE("check shows no secret of an object store, a proxy or the API") {
  const std::string text = describe(valid(R"(
policies: {}
http: {listen: 9464, api: {token: s3cret}}
sinks:
  a: {type: s3, bucket: b, region: r}
  b: {type: azure-blob, url: "https://h/c?sig=s3cret"}
)",
                                          {{"AWS_ACCESS_KEY_ID", "s3cret"},
                                           {"AWS_SECRET_ACCESS_KEY", "s3cret"},
                                           {"HTTPS_PROXY", "http://me:s3cret@p"}}));
  expect_contains(text, "access keys");
  expect_contains(text, "by proxy");
  CHECK(text.find("s3cret") == std::string::npos);
}

TEST_CASE("a proxy is chosen by the scheme, and never for this machine") {
  const auto proxy_of = [](const std::string& url) {
    return settings_from<HttpSink>("type: http, url: '" + url + "'",
                                   {{"HTTPS_PROXY", "secure"}, {"http_proxy", "plain"}, {"NO_PROXY", "n"}})
        .url.proxy;
  };
  CHECK(proxy_of("https://h") == Proxy{"secure", "n"});
  CHECK(proxy_of("http://h") == Proxy{"plain", "n"});
  for (const char* url : {"https://localhost", "http://127.0.0.1", "http://[::1]"})
    CHECK(proxy_of(url) == Proxy{});
}

TEST_CASE("the OTEL variables are defaults for an otlp sink") {
  const StringMap variables{{"OTEL_EXPORTER_OTLP_ENDPOINT", "https://h:4318"},
                            {"OTEL_EXPORTER_OTLP_HEADERS", "a=1, b=2"},
                            {"OTEL_EXPORTER_OTLP_CERTIFICATE", "/ca"},
                            {"OTEL_EXPORTER_OTLP_TIMEOUT", "2500"},
                            {"OTEL_METRIC_EXPORT_INTERVAL", "60000"}};
  CHECK(settings_from<OtlpSink>("type: otlp", variables) ==
        OtlpSink{
            .endpoint =
                {{Address::Kind::tls, "h", 4318}, "/", {{"a", "1"}, {"b", "2"}}, {"/ca"}, 2500 * millisecond},
            .interval = minute});
  const auto own =
      settings_from<OtlpSink>("type: otlp, headers: {A: own}, timeout: 1s, interval: 5s", variables);
  CHECK(own.endpoint.headers == std::vector<Header>{{"A", "own"}, {"b", "2"}});
  CHECK(own.endpoint.timeout == second);
  CHECK(own.interval == 5 * second);
  CHECK(settings_from<OtlpSink>("type: otlp, endpoint: 'https://other'", variables).endpoint.headers.empty());

  expect_contains(errors_with("type: otlp", {}), "endpoint: is required, unless OTEL_EXPORTER_OTLP_ENDPOINT");
  expect_contains(errors_with("type: otlp", {{"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", "http://h"}}),
                  "for one signal");
  expect_contains(errors_with("type: otlp", {{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://h"},
                                             {"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"}}),
                  "sends http/protobuf");
  const Loaded odd =
      parse_text(with_sink("type: otlp, endpoint: 'http://h'"), {{"OTEL_EXPORTER_OTLP_HEADERS", "a=%0A"}});
  expect_contains(as_lines(odd.warnings), "OTEL_EXPORTER_OTLP_HEADERS is ignored");
}

}  // namespace ep::config
