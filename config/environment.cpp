#include "config/environment.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "config/addresses.hpp"
#include "config/scalars.hpp"
#include "config/sections.hpp"

namespace ep::config {
namespace {

bool is_this_machine(const Address& address) {
  const std::string host = lowercase(address.host);
  return host == "localhost" || host == "127.0.0.1" || host == "::1";
}

AwsWebIdentity read_web_identity(const Value& sink, const std::string& region, std::string token_file) {
  const Environment& environment = sink.environment();
  AwsWebIdentity identity{
      .token_file = std::move(token_file),
      .role_arn = first_variable(environment, {"AWS_ROLE_ARN"}).value_or(""),
      .session_name = first_variable(environment, {"AWS_ROLE_SESSION_NAME"}).value_or("eventpiped")};
  if (identity.role_arn.empty()) sink.error("AWS_WEB_IDENTITY_TOKEN_FILE is set, but AWS_ROLE_ARN is not");
  std::optional<HttpDestination> sts = url_variable(sink, "AWS_ENDPOINT_URL_STS");
  if (!sts) sts = url_variable(sink, "AWS_ENDPOINT_URL");
  identity.sts =
      sts.value_or(HttpDestination{{Address::Kind::tls, aws_service_host("sts", region), 443}, "/"});
  identity.sts.proxy = proxy_for(identity.sts.address, environment);
  return identity;
}

std::optional<AwsContainerEndpoint> read_container_endpoint(const Value& sink) {
  // The agents of ECS and EKS have these addresses.
  constexpr std::array<std::string_view, 3> agents{"169.254.170.2", "169.254.170.23", "fd00:ec2::23"};
  const Environment& environment = sink.environment();
  std::optional<HttpDestination> url;
  if (const auto path = first_variable(environment, {"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"})) {
    const auto parsed = parse_http_url(fmt::format("http://{}{}", agents[0], *path));
    if (parsed && path->starts_with('/')) url = *parsed;
    if (!url) sink.error("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must be a path that starts with /");
  } else {
    url = url_variable(sink, "AWS_CONTAINER_CREDENTIALS_FULL_URI");
  }
  if (!url) return std::nullopt;
  const bool is_agent = std::ranges::count(agents, url->address.host) > 0;
  if (url->address.kind != Address::Kind::tls && !is_agent && !is_this_machine(url->address)) {
    sink.error(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI needs https://, unless it names this machine or the agent of ECS "
        "or EKS");
  }
  if (is_agent) url->proxy = {};
  url->path_is_secret = true;
  if (const auto file = first_variable(environment, {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"})) {
    url->headers.push_back({.name = "Authorization", .file = *file});
  } else if (const auto token = first_variable(environment, {"AWS_CONTAINER_AUTHORIZATION_TOKEN"})) {
    url->headers.push_back({"Authorization", *token});
  }
  return AwsContainerEndpoint{*url};
}

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      plain += text[at];
      continue;
    }
    const auto byte = at + 2 < text.size() ? parse_digits(text.substr(at + 1, 2), 16) : std::nullopt;
    if (!byte) return std::nullopt;
    plain += static_cast<char>(*byte);
    at += 2;
  }
  return printable(plain) == plain ? std::optional(plain) : std::nullopt;
}

class OtelVariables {
 public:
  OtelVariables(const Value& value, const OtlpSink& sink) : value_(&value) {
    if (sink.logs != sink.metrics) signal_ = sink.logs ? "LOGS_" : "METRICS_";
  }

  // A sink with one signal prefers that signal's own variable.
  std::string exporter(const std::string& setting) const {
    const std::string of_signal = general(signal_ + setting);
    return text(of_signal) ? of_signal : general(setting);
  }
  static std::string general(const std::string& setting) { return "OTEL_EXPORTER_OTLP_" + setting; }

  std::optional<std::string> text(const std::string& name) const {
    return first_variable(value_->environment(), {name});
  }

  std::optional<Nanos> milliseconds(const std::string& name, Nanos lowest, Nanos highest) const {
    const std::optional<std::string> written = text(name);
    if (!written) return std::nullopt;
    const std::optional<uint64_t> count = parse_digits(*written, 10);
    if (count && *count <= static_cast<uint64_t>(highest / millisecond))
      return std::max(static_cast<Nanos>(*count) * millisecond, lowest);
    ignore(name, fmt::format("a number of milliseconds up to {}", highest / millisecond));
    return std::nullopt;
  }

  StringMap pairs(const std::string& name) const {
    const std::string list = text(name).value_or("");
    StringMap found;
    for (const std::string_view pair : split(list, ',')) {
      if (trim(pair).empty()) continue;
      const size_t equals = std::min(pair.find('='), pair.size());
      const auto key = percent_decoded(trim(pair.substr(0, equals)));
      const auto content =
          equals < pair.size() ? percent_decoded(trim(pair.substr(equals + 1))) : std::nullopt;
      if (!key || key->empty() || !content) {
        ignore(name, "a list such as key1=value1,key2=value2");
        return {};
      }
      found[*key] = *content;
    }
    return found;
  }

  // OpenTelemetry's specification asks that an invalid value be ignored, with a warning.
  void ignore(const std::string& name, std::string_view expected) const {
    value_->warn(fmt::format("{} is ignored, as it is not {}", name, expected));
  }

 private:
  const Value* value_;
  std::string signal_;
};

void take_otel_endpoint(const Value& value, const OtelVariables& variables, OtlpSink& sink) {
  for (const std::string signal : {"LOGS", "METRICS"}) {
    const std::string name = OtelVariables::general(signal + "_ENDPOINT");
    if (!sink.logs || !sink.metrics || !variables.text(name)) continue;
    value.error(name + " is for one signal; make a sink for each with `signals`, or set `endpoint`");
    return;
  }
  const std::string name = variables.exporter("ENDPOINT");
  if (!variables.text(name)) return value["endpoint"].error("is required, unless " + name + " is set");
  assign(sink.endpoint, url_variable(value, name));
  sink.path_is_whole = name != OtelVariables::general("ENDPOINT");
  const std::string protocol = variables.exporter("PROTOCOL");
  if (variables.text(protocol) == "grpc")
    value.error(protocol +
                " is grpc, and this sink sends http/protobuf; set `endpoint`, usually to port 4318");
}

void take_otel_credentials(const OtelVariables& variables, HttpDestination& endpoint) {
  const std::string list = variables.exporter("HEADERS");
  for (const auto& [name, text] : variables.pairs(list)) {
    const std::string lowered = lowercase(name);
    const auto is_same = [&](const Header& other) { return lowercase(other.name) == lowered; };
    if (!is_header_name(name) || is_own_header(name)) {
      variables.ignore("a part of " + list, "a header that can be set");
    } else if (std::ranges::none_of(endpoint.headers, is_same)) {
      endpoint.headers.push_back({name, text});
    }
  }
  if (endpoint.address.kind != Address::Kind::tls) return;
  Tls& tls = endpoint.tls;
  if (tls.ca_file.empty()) assign(tls.ca_file, variables.text(variables.exporter("CERTIFICATE")));
  if (!tls.cert_file.empty()) return;
  assign(tls.cert_file, variables.text(variables.exporter("CLIENT_CERTIFICATE")));
  assign(tls.key_file, variables.text(variables.exporter("CLIENT_KEY")));
}

}  // namespace

std::optional<std::string> first_variable(const Environment& environment,
                                          std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    const std::optional<std::string> found = environment(name);
    if (found && !trim(*found).empty()) return std::string(trim(*found));
  }
  return std::nullopt;
}

std::optional<HttpDestination> url_variable(const Value& owner, const std::string& name) {
  const std::optional<std::string> text = first_variable(owner.environment(), {name});
  if (!text) return std::nullopt;
  Result<HttpDestination> url = parse_http_url(*text);
  if (!url) {
    owner.error(name + ": " + url.error().message);
    return std::nullopt;
  }
  url->proxy = proxy_for(url->address, owner.environment());
  return std::move(*url);
}

Proxy proxy_for(const Address& address, const Environment& environment) {
  const std::optional<std::string> url = address.kind == Address::Kind::tls
                                             ? first_variable(environment, {"https_proxy", "HTTPS_PROXY"})
                                             : first_variable(environment, {"http_proxy", "HTTP_PROXY"});
  if (!url || is_this_machine(address)) return {};
  return {*url, first_variable(environment, {"no_proxy", "NO_PROXY"}).value_or("")};
}

std::string aws_service_host(std::string_view service, const std::string& region) {
  return fmt::format("{}.{}.amazonaws.com{}", service, region, region.starts_with("cn-") ? ".cn" : "");
}

AwsCredentialSource aws_credentials_in_environment(const Value& sink, const std::string& region) {
  const auto variable = [&](const std::string& name) {
    return first_variable(sink.environment(), {name}).value_or("");
  };
  AwsKeys keys{
      {variable("AWS_ACCESS_KEY_ID")}, {variable("AWS_SECRET_ACCESS_KEY")}, {variable("AWS_SESSION_TOKEN")}};
  if (keys.access_key_id.value.empty() != keys.secret_access_key.value.empty())
    sink.error("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set");
  if (!keys.access_key_id.value.empty()) return keys;
  if (std::string file = variable("AWS_WEB_IDENTITY_TOKEN_FILE"); !file.empty())
    return read_web_identity(sink, region, std::move(file));
  if (const auto endpoint = read_container_endpoint(sink)) return *endpoint;
  return {};
}

void read_otel_variables(const Value& value, OtlpSink& sink) {
  const OtelVariables variables(value, sink);
  if (!value["endpoint"]) take_otel_endpoint(value, variables, sink);
  read_connection(value, sink.endpoint);
  // Credentials that are meant for the variable's endpoint are never sent to another.
  const std::optional<std::string> intended = variables.text(variables.exporter("ENDPOINT"));
  const Result<HttpDestination> url = parse_http_url(intended.value_or(""));
  if (!intended || (url && url->address == sink.endpoint.address))
    take_otel_credentials(variables, sink.endpoint);

  if (!value["timeout"])
    assign(sink.endpoint.timeout,
           variables.milliseconds(variables.exporter("TIMEOUT"), 10 * millisecond, hour));
  assign(sink.interval, variables.milliseconds("OTEL_METRIC_EXPORT_INTERVAL", 100 * millisecond, 24 * hour));
  const std::string compression = variables.exporter("COMPRESSION");
  const std::string method = lowercase(variables.text(compression).value_or("gzip"));
  if (method != "gzip" && method != "none") variables.ignore(compression, "gzip or none");
  sink.gzip = method != "none";
  sink.resource = variables.pairs("OTEL_RESOURCE_ATTRIBUTES");
  if (const auto name = variables.text("OTEL_SERVICE_NAME"))
    sink.resource["service.name"] = valid_utf8(*name);
}

}  // namespace ep::config
