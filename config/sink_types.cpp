// Each type of sink in the policy file: its word, its keys, and how `check` shows it.
#include <algorithm>

#include "base/pod_fields.hpp"
#include "base/text.hpp"
#include "config/addresses.hpp"
#include "config/environment.hpp"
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

std::string read_directory(const Value& sink) {
  const Value value = sink.required("directory");
  std::string directory = value.text().value_or("");
  const size_t field = find_pod_field(directory);
  if (field != std::string::npos && (directory + "/").find("/../", field) != std::string::npos)
    value.error("cannot have .. after a field");
  return directory;
}

FileSink read_file_sink(const Value& value) {
  value.expect_keys({"type", "queue", "directory", "format", "rotate", "retain", "compression"});
  FileSink sink;
  sink.directory = read_directory(value);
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
  OtlpSink sink{.endpoint = read_url(value["endpoint"])};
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
  read_otel_variables(value, sink);
  assign(sink.interval, value["interval"].duration(100 * millisecond, 24 * hour));
  constexpr auto compressions = std::to_array<std::string_view>({"gzip", "none"});
  if (const auto index = value["compression"].choice<size_t>("compression", compressions))
    sink.gzip = *index == 0;
  return sink;
}

HttpSink read_http_sink(const Value& value) {
  value.expect_keys({"type", "queue", "url", "method", "headers", "tls", "timeout", "format", "compression",
                     "rotate", "spool"});
  constexpr auto methods = std::to_array<std::string_view>({"put", "post"});
  HttpSink sink{.url = read_destination(value, "url", UrlFields::file_and_pod)};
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
  sink.directory = read_directory(value);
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
      {"s3", read_settings<read_s3_sink>},
      {"azure-blob", read_settings<read_azure_blob_sink>},
  });
  static_assert(std::tuple_size_v<decltype(types)> == std::variant_size_v<decltype(Sink::settings)>);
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
  return destination.proxy.url.empty() ? text : text + ", by proxy unless NO_PROXY names it";
}

std::string describe_credentials(const AwsCredentialSource& source) {
  constexpr std::array words{"no credentials in this environment", "access keys", "a web identity token",
                             "the container's credentials"};
  return words.at(source.index());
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
    return {describe_destination(sink.bucket), "prefix '" + sink.prefix + "'", "region " + sink.region,
            describe_credentials(sink.credentials), describe_spool(sink.spool)};
  }
  std::vector<std::string> operator()(const AzureBlobSink& sink) const {
    return {describe_destination(sink.container), "prefix '" + sink.prefix + "'", describe_spool(sink.spool)};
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

Spool read_spool(const Value& sink) {
  Spool spool{.format = read_format(sink)};
  spool.compression = read_compression(sink, spool.format);
  read_size_and_age(sink["rotate"], spool.rotate);
  if (const Value value = sink["spool"]; value.expect_keys({"size", "directory"})) {
    assign(spool.size, value["size"].size(kibibyte));
    assign(spool.directory, value["directory"].text());
    if (find_pod_field(spool.directory) != std::string::npos) value["directory"].error("takes no fields");
  }
  return spool;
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
