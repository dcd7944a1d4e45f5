// Each type of sink in the policy file: its word, its keys, and how `check` shows it.
#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "config/addresses.hpp"
#include "config/names.hpp"
#include "config/sections.hpp"

namespace ep::config {
namespace {

void read_size_and_age(const Value& value, SizeAndAge& limits) {
  if (!value.expect_keys({"size", "age"})) return;
  assign(limits.size, value["size"].size(kibibyte));
  assign(limits.age, value["age"].duration(100 * millisecond));
}

Format read_format(const Value& sink) {
  return sink["format"].choice<Format>("format", format_words).value_or(Format::nettrace);
}

Compression read_compression(const Value& sink, Format format) {
  const Value value = sink["compression"];
  const auto compression =
      value.choice<Compression>("compression", compression_words).value_or(Compression::none);
  if (compression != Compression::none && format == Format::pprof) value.error("pprof is compressed already");
  return compression;
}

Tls read_tls(const Value& value, const std::optional<Address>& address) {
  Tls tls;
  if (!value.expect_keys({"ca_file", "cert_file", "key_file", "verify"})) return tls;
  if (address && address->kind != Address::Kind::tls) {
    value.error("the address is not encrypted; start it with https:// or tls://");
  }
  assign(tls.ca_file, value["ca_file"].text());
  assign(tls.cert_file, value["cert_file"].text());
  assign(tls.key_file, value["key_file"].text());
  assign(tls.verify, value["verify"].boolean());
  if (value["cert_file"]) value.required("key_file");
  if (value["key_file"]) value.required("cert_file");
  if (!tls.verify) value["verify"].warn("the receiver's certificate is not checked");
  return tls;
}

bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

void read_headers(const Value& value, std::vector<Header>& headers) {
  for (const Value& entry : value.entries()) {
    const std::string name = lowercase(entry.name());
    if (!is_header_name(name)) {
      // The error omits the entry's key, because a misplaced colon makes the secret part of the key.
      value.error(fmt::format("the name at {} is not a header name; write `Name: value`", entry.place()));
    } else if (name == "content-length" || name == "transfer-encoding" || name == "connection") {
      entry.error("the sink sets this header itself");
    } else if (std::ranges::any_of(headers,
                                   [&](const Header& other) { return lowercase(other.name) == name; })) {
      entry.error("this header is set already, above or by the user and password in the URL");
    } else {
      const Secret secret = read_secret(entry);
      headers.push_back({entry.name(), secret.value, secret.file});
    }
  }
}

FileSink read_file_sink(const Value& value) {
  value.expect_keys({"type", "queue", "directory", "format", "rotate", "retain", "compression"});
  FileSink sink;
  assign(sink.directory, value.required("directory").text());
  sink.format = read_format(value);
  read_size_and_age(value["rotate"], sink.rotate);
  read_size_and_age(value["retain"], sink.retain);
  if (sink.retain.size < sink.rotate.size) {
    value["retain"].warn(fmt::format("is smaller than one full file; lower rotate.size, which is {}",
                                     format_size(sink.rotate.size)));
  }
  sink.compression = read_compression(value, sink.format);
  return sink;
}

SocketSink read_socket_sink(const Value& value) {
  value.expect_keys({"type", "queue", "address", "format", "tls"});
  const std::optional<Address> address = value.required("address").parsed(parse_socket_address);
  SocketSink sink{address.value_or(Address{}), read_format(value), read_tls(value["tls"], address)};
  if (sink.format == Format::pprof) value["format"].error("a socket takes nettrace or jsonl");
  return sink;
}

StdoutSink read_stdout_sink(const Value& value) {
  value.expect_keys({"type", "queue", "format"});
  if (value["format"].choice<Format>("format", format_words).value_or(Format::jsonl) != Format::jsonl) {
    value["format"].error("standard output takes only jsonl");
  }
  return {};
}

OtlpSink read_otlp_sink(const Value& value) {
  value.expect_keys(
      {"type", "queue", "endpoint", "headers", "tls", "timeout", "signals", "interval", "compression"});
  OtlpSink sink{.endpoint = read_destination(value, "endpoint")};
  assign(sink.interval, value["interval"].duration(100 * millisecond, 24 * hour));
  constexpr auto compressions = std::to_array<std::string_view>({"gzip", "none"});
  sink.gzip = value["compression"].choice<size_t>("compression", compressions).value_or(0) == 0;
  if (const Value signals = value["signals"]) {
    constexpr auto words = std::to_array<std::string_view>({"logs", "metrics"});
    sink.logs = sink.metrics = false;
    const std::vector<Value> items = signals.items();
    if (items.empty()) signals.error("needs logs, metrics or both");
    for (const Value& item : items) {
      if (const auto index = item.choice<size_t>("signal", words))
        (*index == 0 ? sink.logs : sink.metrics) = true;
    }
  }
  return sink;
}

Spool read_spool(const Value& sink) {
  Spool spool{.format = read_format(sink)};
  spool.compression = read_compression(sink, spool.format);
  read_size_and_age(sink["rotate"], spool.rotate);
  if (const Value value = sink["spool"]; value.expect_keys({"size", "directory"})) {
    assign(spool.size, value["size"].size(kibibyte));
    assign(spool.directory, value["directory"].text());
  }
  return spool;
}

HttpSink read_http_sink(const Value& value) {
  value.expect_keys({"type", "queue", "url", "method", "headers", "tls", "timeout", "format", "compression",
                     "rotate", "spool"});
  constexpr auto methods = std::to_array<std::string_view>({"put", "post"});
  HttpSink sink{.url = read_destination(value, "url")};
  assign(sink.method, value["method"].choice<HttpSink::Method>("method", methods));
  const std::string& target = sink.url.target;
  if (sink.method == HttpSink::Method::put && !target.empty() && target.find("{file}") == std::string::npos) {
    value["url"].warn("has no {file}, so each upload may replace the one before");
  }
  sink.spool = read_spool(value);
  return sink;
}

PyroscopeSink read_pyroscope_sink(const Value& value) {
  value.expect_keys({"type", "queue", "endpoint", "headers", "tls", "timeout", "interval"});
  PyroscopeSink sink{.endpoint = read_destination(value, "endpoint")};
  assign(sink.interval, value["interval"].duration(100 * millisecond, 24 * hour));
  return sink;
}

RingSink read_ring_sink(const Value& value) {
  value.expect_keys({"type", "queue", "keep", "directory", "retain", "compression"});
  RingSink sink;
  read_size_and_age(value["keep"], sink.keep);
  assign(sink.directory, value.required("directory").text());
  read_size_and_age(value["retain"], sink.retain);
  sink.compression = read_compression(value, Format::nettrace);
  if (sink.retain.size < sink.keep.size && sink.compression == Compression::none)
    value.warn("has a retain.size below its keep.size, so the dump of a full ring may be deleted at once");
  return sink;
}

PrometheusSink read_prometheus_sink(const Value& value) {
  value.expect_keys({"type", "queue"});
  return {};
}

struct SinkType {
  std::string_view word;
  void (*read)(const Value& value, Sink& sink);
  uint64_t queue = Sink().queue;
};

template <auto read>
void read_settings(const Value& value, Sink& sink) {
  sink.settings = read(value);
}

// In the order of Sink::settings. A ring's queue fills only during a dump, and comes on top of keep.size.
const auto& sink_types() {
  static const auto types = std::to_array<SinkType>({
      {"file", read_settings<read_file_sink>, file_sink_queue},
      {"socket", read_settings<read_socket_sink>},
      {"stdout", read_settings<read_stdout_sink>},
      {"otlp", read_settings<read_otlp_sink>},
      {"http", read_settings<read_http_sink>},
      {"pyroscope", read_settings<read_pyroscope_sink>},
      {"prometheus", read_settings<read_prometheus_sink>},
      {"ring", read_settings<read_ring_sink>, 4 * mebibyte},
  });
  return types;
}

std::string describe_limits(std::string_view name, const SizeAndAge& limits) {
  return fmt::format("{} {} or {}", name, format_size(limits.size), format_duration(limits.age));
}

std::string describe_encoding(Format format, Compression compression) {
  return fmt::format("{}{}", to_text(format), compression == Compression::zstd ? " with zstd" : "");
}

std::string describe_destination(const HttpDestination& destination) {
  std::string text = to_text(destination);
  for (const Header& header : destination.headers) text += ", header " + header.name;
  return text;
}

std::string describe_spool(const Spool& spool) {
  return fmt::format("{}, {}, spool {}", describe_encoding(spool.format, spool.compression),
                     describe_limits("rotate at", spool.rotate), format_size(spool.size));
}

struct SinkDetails {
  std::vector<std::string> operator()(const FileSink& sink) const {
    return {sink.directory, describe_encoding(sink.format, sink.compression),
            describe_limits("rotate at", sink.rotate), describe_limits("retain", sink.retain)};
  }
  std::vector<std::string> operator()(const SocketSink& sink) const {
    return {to_text(sink.address), std::string(to_text(sink.format))};
  }
  std::vector<std::string> operator()(const StdoutSink& /*sink*/) const { return {"jsonl"}; }
  std::vector<std::string> operator()(const OtlpSink& sink) const {
    std::vector<std::string> parts{describe_destination(sink.endpoint)};
    if (!sink.gzip) parts.emplace_back("not compressed");
    if (sink.logs) parts.emplace_back("logs");
    if (sink.metrics) parts.push_back("metrics every " + format_duration(sink.interval));
    return parts;
  }
  std::vector<std::string> operator()(const HttpSink& sink) const {
    return {(sink.method == HttpSink::Method::put ? "PUT " : "POST ") + describe_destination(sink.url),
            describe_spool(sink.spool)};
  }
  std::vector<std::string> operator()(const S3Sink& sink) const {
    return {describe_destination(sink.bucket) + sink.prefix, describe_spool(sink.spool)};
  }
  std::vector<std::string> operator()(const AzureBlobSink& sink) const {
    return {describe_destination(sink.container) + sink.prefix, describe_spool(sink.spool)};
  }
  std::vector<std::string> operator()(const PyroscopeSink& sink) const {
    return {describe_destination(sink.endpoint), "every " + format_duration(sink.interval)};
  }
  std::vector<std::string> operator()(const PrometheusSink& /*sink*/) const { return {"/metrics"}; }
  std::vector<std::string> operator()(const RingSink& sink) const {
    return {describe_limits("keep", sink.keep), "dumps in " + sink.directory,
            describe_limits("retain", sink.retain)};
  }
};

}  // namespace

// No message here may quote the value.
Secret read_secret(const Value& value) {
  Secret secret;
  if (!value.is(Node::Kind::map)) {
    assign(secret.value, value.any_text());
  } else if (value.entries().size() != 1 || !(value["env"] || value["file"])) {
    value.error("must be text, {env: NAME} or {file: PATH}");
  } else if (const std::optional<std::string> variable = value["env"].text()) {
    const std::optional<std::string> found = value.environment()(*variable);
    // The error omits the variable's name: after the easy mistake `env: ${TOKEN}`, that name is the secret.
    if (!found) value["env"].error("names a variable that is not set");
    secret.value = found.value_or("");
  } else {
    assign(secret.file, value["file"].text());
  }
  secret.value = std::string(trim(secret.value));
  if (std::ranges::any_of(secret.value, [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; })) {
    value.error("cannot hold a line break or another control character");
  }
  return secret;
}

HttpDestination read_destination(const Value& owner, const std::string& url_key) {
  const std::optional<HttpDestination> url = owner.required(url_key).parsed(parse_http_url);
  HttpDestination destination = url.value_or(HttpDestination{});
  if (url_key != "url" && destination.target.find("{file}") != std::string::npos) {
    owner[url_key].error("only an http sink fills in {file}");
  }
  read_headers(owner["headers"], destination.headers);
  destination.tls = read_tls(owner["tls"], url ? std::optional(url->address) : std::nullopt);
  assign(destination.timeout, owner["timeout"].duration(10 * millisecond, hour));
  return destination;
}

std::string_view type_name(const Sink& sink) {
  return sink_types().at(sink.settings.index()).word;
}

std::vector<std::string> describe_sink(const Sink& sink) {
  return std::visit(SinkDetails{}, sink.settings);
}

Sink read_sink(const Value& value) {
  Sink sink{.name = value.name()};
  if (!value.is(Node::Kind::map)) {
    value.error("must be a mapping with a `type`, such as {type: stdout}");
    return sink;
  }
  std::vector<std::string_view> words;
  for (const SinkType& type : sink_types()) words.push_back(type.word);
  if (const auto index = value.required("type").choice<size_t>("sink type", words)) {
    sink_types().at(*index).read(value, sink);
    sink.queue = sink_types().at(*index).queue;
  }
  assign(sink.queue, value["queue"].size(kibibyte, max_buffer));
  return sink;
}

}  // namespace ep::config
