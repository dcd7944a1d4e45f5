#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "config/addresses.hpp"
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

// No message here may quote the value.
Header read_header(const Value& value) {
  Header header{.name = value.name()};
  if (!value.is(Node::Kind::map)) {
    assign(header.value, value.any_text());
  } else if (value.entries().size() != 1 || !(value["env"] || value["file"])) {
    value.error("must be text, {env: NAME} or {file: PATH}");
  } else if (const std::optional<std::string> variable = value["env"].text()) {
    const std::optional<std::string> found = value.environment()(*variable);
    // Not named, since `env: ${TOKEN}` is an easy mistake.
    if (!found) value["env"].error("names a variable that is not set");
    header.value = found.value_or("");
  } else {
    assign(header.file, value["file"].text());
  }
  header.value = std::string(trim(header.value));
  if (std::ranges::any_of(header.value, [](unsigned char c) { return std::iscntrl(c) != 0 && c != '\t'; })) {
    value.error("a header's value cannot hold a line break or another control character");
  }
  return header;
}

void read_headers(const Value& value, std::vector<Header>& headers) {
  for (const Value& entry : value.entries()) {
    const std::string name = lowercase(entry.name());
    if (!is_header_name(name)) {
      // Not at the entry's own key: a misplaced colon puts the secret there.
      value.error(fmt::format("the name at {} is not a header name; write `Name: value`", entry.place()));
    } else if (name == "content-length" || name == "transfer-encoding" || name == "connection") {
      entry.error("the sink sets this header itself");
    } else if (std::ranges::any_of(headers,
                                   [&](const Header& other) { return lowercase(other.name) == name; })) {
      entry.error("this header is set already, above or by the user and password in the URL");
    } else {
      headers.push_back(read_header(entry));
    }
  }
}

HttpDestination read_destination(const Value& sink, const std::string& url_key) {
  const std::optional<HttpDestination> url = sink.required(url_key).parsed(parse_http_url);
  HttpDestination destination = url.value_or(HttpDestination{});
  if (url_key != "url" && destination.target.find("{file}") != std::string::npos) {
    sink[url_key].error("only an http sink fills in {file}");
  }
  read_headers(sink["headers"], destination.headers);
  destination.tls = read_tls(sink["tls"], url ? std::optional(url->address) : std::nullopt);
  assign(destination.timeout, sink["timeout"].duration(10 * millisecond, hour));
  return destination;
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
  sink.format = read_format(value);
  sink.compression = read_compression(value, sink.format);
  read_size_and_age(value["rotate"], sink.rotate);
  if (const Value spool = value["spool"]; spool.expect_keys({"size", "directory"})) {
    assign(sink.spool_size, spool["size"].size(kibibyte));
    assign(sink.spool_directory, spool["directory"].text());
  }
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

}  // namespace

Sink read_sink(const Value& value) {
  Sink sink{.name = value.name()};
  if (!value.is(Node::Kind::map)) {
    value.error("must be a mapping with a `type`, such as {type: stdout}");
    return sink;
  }
  const auto index = value.required("type").choice<size_t>("sink type", sink_type_words);
  const std::string_view type = index ? sink_type_words.at(*index) : "";
  if (type == "file") {
    sink.settings = read_file_sink(value);
    sink.queue = file_sink_queue;
  } else if (type == "socket") {
    sink.settings = read_socket_sink(value);
  } else if (type == "stdout") {
    sink.settings = read_stdout_sink(value);
  } else if (type == "otlp") {
    sink.settings = read_otlp_sink(value);
  } else if (type == "http") {
    sink.settings = read_http_sink(value);
  } else if (type == "pyroscope") {
    sink.settings = read_pyroscope_sink(value);
  } else if (type == "prometheus") {
    value.expect_keys({"type", "queue"});
    sink.settings = PrometheusSink{};
  } else if (type == "ring") {
    sink.settings = read_ring_sink(value);
    sink.queue = 4 * mebibyte;  // it fills only during a dump, and comes on top of keep.size
  }
  assign(sink.queue, value["queue"].size(kibibyte, max_buffer));
  return sink;
}

}  // namespace ep::config
