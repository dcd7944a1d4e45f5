// The top level of the policy files.
#include <algorithm>

#include "base/text.hpp"
#include "config/addresses.hpp"
#include "config/checks.hpp"
#include "config/scalars.hpp"
#include "config/sections.hpp"

namespace ep::config {
namespace {

Result<uint32_t> parse_file_mode(std::string_view text) {
  const std::optional<uint64_t> mode = parse_digits(text.substr(text.starts_with("0o") ? 2 : 0), 8);
  if (!mode || *mode > 0777) return fail("'{}' is not an octal file mode such as 0660", text);
  // Helm and other YAML 1.1 tools turn 0660 into 432, which as octal would let everyone in.
  if ((*mode & 0600) != 0600)
    return fail("'{}' is read as octal, and then shuts out its owner; write it in quotes, as in \"0660\"",
                text);
  return static_cast<uint32_t>(*mode);
}

void read_discovery(const Value& value, Discovery& discovery) {
  if (!value.expect_keys({"directories", "listen", "host", "crash_reports", "kubelet_logs"})) return;
  assign(discovery.kubelet_logs, value["kubelet_logs"].text());
  if (const Value directories = value["directories"]; directories && !directories.is(Node::Kind::null)) {
    discovery.directories = directories.texts();
  }
  if (const Value listen = value["listen"]) discovery.listen = read_listener(listen);
  assign(discovery.host, value["host"].boolean());
  if (const Value folders = value["crash_reports"]; folders && !folders.is(Node::Kind::null))
    discovery.crash_reports = folders.texts();
  if (discovery.directories.empty() && !discovery.listen && !discovery.host) {
    value.warn("has no directory, no `listen` and no `host`, so no process will be found");
  }
}

void read_http(const Value& value, Config& config) {
  if (!value.expect_keys({"listen", "api", "tls"})) return;
  config.http_listen = value.required("listen").parsed(parse_listen_address);
  if (const Value api = value["api"]; api.expect_keys({"token"})) {
    const Value token = api.required("token");
    config.http_api = HttpApi{read_secret(token)};
    if (token && config.http_api->token == Secret{}) token.error("must not be empty");
  }
  if (const Value tls = value["tls"]; tls.expect_keys({"cert", "key"})) {
    config.http_tls =
        ServerTls{tls.required("cert").text().value_or(""), tls.required("key").text().value_or("")};
  }
}

// Gathers the documents of all files into one Config.
class ConfigReader {
 public:
  explicit ConfigReader(Reading& reading) : reading_(&reading) {
    const std::string temporary = reading.environment("TMPDIR").value_or("");
    config_.discovery.directories = {temporary.empty() ? "/tmp" : temporary};
  }

  // False if the document is not a mapping, and so cannot be a policy file.
  bool read_document(const Value& root) {
    if (!root.expect_keys(
            {"state_directory", "labels", "discovery", "http", "policies", "sinks", "triggers"}))
      return false;
    if (const Value value = root["state_directory"]; is_first(value))
      assign(config_.state_directory, value.text());
    if (const Value value = root["discovery"]; is_first(value)) read_discovery(value, config_.discovery);
    if (const Value value = root["http"]; is_first(value)) {
      read_http(value, config_);
      if (!config_.http_listen) faulty_.insert("http");
    }
    const Value labels = root["labels"];
    for (const auto& [name, text] : labels.text_map()) {
      if (is_first(labels[name])) config_.labels[name] = text;
    }
    const Value policies = root["policies"];
    // An empty `policies:` is an error, so that a truncated file does not stop all recordings.
    if (policies.is(Node::Kind::null)) policies.error("is empty; to run nothing, write `policies: {}`");
    read_definitions(policies, config_.policies, read_policy);
    read_definitions(root["sinks"], config_.sinks, read_sink);
    read_definitions(root["triggers"], config_.triggers, read_trigger);
    return true;
  }

  void check(const std::string& first_file) {
    if (!reading_->places.contains("policies")) {
      reading_->errors.push_back(
          {first_file, 0, "policies", "is required; to run nothing, write `policies: {}`"});
      faulty_.insert("policies");
    }
    check_config(config_, faulty_, *reading_);
  }

  Config take_config() { return std::move(config_); }

 private:
  // Whether the value is there, and no other file or document has it.
  bool is_first(const Value& value) {
    if (!value) return false;
    const auto [first, is_new] = defined_.emplace(value.key(), value.place());
    if (!is_new) value.error("is defined twice; the first is at " + first->second);
    return is_new;
  }

  template <typename Definition>
  void read_definitions(const Value& section, std::map<std::string, Definition>& definitions,
                        Definition (*read)(const Value&)) {
    const size_t errors_before_section = reading_->errors.size();
    const std::vector<Value> entries = section.entries();
    if (definitions.size() + entries.size() > max_definitions) {
      section.error(fmt::format("has more than the limit of {} entries", max_definitions));
    }
    if (reading_->errors.size() > errors_before_section) {
      faulty_.insert(section.key());
      return;
    }
    for (const Value& entry : entries) {
      if (!is_first(entry)) continue;
      const size_t errors_before = reading_->errors.size();
      if (path_component(entry.name()) != entry.name()) {
        entry.error(
            "a name goes into file names, so it takes 1 to 64 letters, digits and . _ - and cannot start "
            "with . or -");
      }
      definitions.emplace(entry.name(), read(entry));
      if (reading_->errors.size() > errors_before) faulty_.insert(entry.key());
    }
  }

  Reading* reading_;
  Config config_;
  std::map<std::string, std::string> defined_;  // the place of each key
  std::set<std::string> faulty_;
};

std::vector<Problem> in_file_order(std::vector<Problem> problems) {
  std::ranges::stable_sort(problems, {}, [](const Problem& p) { return std::tie(p.file, p.line); });
  if (problems.size() > max_reported_problems) {
    problems.resize(max_reported_problems + 1);
    problems.back() = {problems.back().file, 0, "",
                       fmt::format("there are more; only the first {} are shown", max_reported_problems)};
  }
  return problems;
}

}  // namespace

Listener read_listener(const Value& value) {
  Listener listener;
  const bool detailed = value.is(Node::Kind::map) && value.expect_keys({"path", "mode", "group"});
  const Value path = detailed ? value.required("path") : value;
  assign(listener.path, path.text());
  if (const Status fits = check_socket_path(listener.path); !fits && !listener.path.empty()) {
    path.error(fits.error().message);
  }
  assign(listener.mode, value["mode"].parsed(parse_file_mode));
  assign(listener.group, value["group"].text());
  return listener;
}

std::string Problem::text() const {
  constexpr size_t longest_message = 1200;
  std::string text = file;
  if (line > 0) text += fmt::format(":{}", line);
  if (!key.empty()) text += (text.empty() ? "" : ": ") + key;
  return printable(text + (text.empty() ? "" : ": ") + valid_utf8(message, longest_message));
}

Loaded parse(std::vector<PolicyFile> files, const Environment& environment) {
  Reading reading{.environment = environment};
  ConfigReader reader(reading);
  Extent total;
  bool all_read = true;
  for (const PolicyFile& file : files) {
    const auto documents = read_documents(file, total, reading.errors);
    if (documents.empty()) all_read = false;
    for (const auto& document : documents) {
      if (!reader.read_document(Value(reading, file.path, *document))) all_read = false;
    }
    if (total.values > max_values || total.bytes > max_total_bytes) break;
  }
  // If a file could not be read, the checks are skipped: they would report each name that it defines as
  // unknown.
  if (all_read) reader.check(files.empty() ? "" : files.front().path);
  for (const PolicyFile& file : files) name_misleading_characters(file, reading.errors, reading.warnings);

  Loaded loaded{.errors = in_file_order(std::move(reading.errors)),
                .warnings = in_file_order(std::move(reading.warnings)),
                .files = std::move(files)};
  if (loaded.errors.empty()) loaded.config = reader.take_config();
  return loaded;
}

}  // namespace ep::config
