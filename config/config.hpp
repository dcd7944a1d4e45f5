// A validated policy file as plain structs. The initial values here are the documented defaults.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/units.hpp"

namespace ep::config {

using StringMap = std::map<std::string, std::string>;

// Which processes. Texts are globs; every condition that is given must hold.
struct Match {
  std::optional<std::string> name;
  std::optional<std::string> command_line;
  std::optional<std::string> pid;
  StringMap env;
  StringMap labels;  // tested against Config::labels
  StringMap pod;     // by the names in pod_labels
  bool operator==(const Match&) const = default;
};

enum class Level : uint8_t { log_always, critical, error, warning, informational, verbose };

// The initial value lets everything through.
struct EventFilter {
  enum class Mode : uint8_t { exclude, include };
  Mode mode = Mode::exclude;
  std::vector<uint32_t> ids;  // sorted
  bool operator==(const EventFilter&) const = default;
};

struct Provider {
  std::string name;
  uint64_t keywords = ~uint64_t{0};
  Level level = Level::informational;
  StringMap arguments;
  EventFilter events;
  bool operator==(const Provider&) const = default;
};

enum class Preset : uint8_t {
  gc,
  allocations,
  contention,
  waits,
  exceptions,
  thread_pool,
  jit,
  startup,
  counters,
  activities,
  http,
  origins,
  requests,
};

constexpr uint64_t default_rundown_keywords = 0x80020139;

struct Rundown {
  bool live_names = false;  // `live`, `true` or a mask
  uint64_t keywords = 0;    // not 0 with `true` or a mask: the session asks for the runtime's own rundown
  bool operator==(const Rundown&) const = default;
};

struct Cpu {
  enum class Sampler : uint8_t { automatic, kernel, runtime };
  enum class Mode : uint8_t { cpu, wall };
  Sampler sampler = Sampler::automatic;
  Mode mode = Mode::cpu;
  uint32_t frequency = 49;
  double budget = 0.01;  // share of the app's time
  bool operator==(const Cpu&) const = default;
};

// The numbers are ILogger's.
enum class LogLevel : uint8_t { trace, debug, information, warning, error, critical, none };

enum class Start : uint8_t { attach, reload, trigger };
enum class Snapshot : uint8_t { threads, heap, core };
enum class CoreType : uint8_t { mini, heap, triage, full };

struct Policy {
  std::string name;
  bool enabled = true;
  Match match;
  std::vector<Preset> presets;
  std::vector<Provider> providers;
  std::vector<std::string> meters;
  Nanos interval = second;  // of `counters` and `meters`
  std::optional<Cpu> cpu;
  bool stacks = false;
  Rundown rundown;
  uint64_t buffer = 32 * mebibyte;
  std::optional<uint64_t> max_rate;
  std::optional<double> budget;  // share of the app's CPU time
  std::vector<std::string> redact;
  Start start = Start::attach;
  Nanos min_age = 0;  // a younger process is left alone, unless it was started suspended
  std::optional<Nanos> duration;
  std::optional<Nanos> every;
  std::string revision;
  std::vector<std::string> sinks;
  std::optional<Snapshot> snapshot;  // each run takes one, and collects nothing else
  CoreType core_type = CoreType::heap;
  bool force = false;  // a heap snapshot or a core is tried even if its estimated size does not fit
  std::map<std::string, LogLevel> logs;  // by a glob of categories

  bool takes_large_snapshot() const { return snapshot && snapshot != Snapshot::threads; }
  bool operator==(const Policy&) const = default;
};

// No sink's settings have the format `core`: a sink takes it for a recording that holds a core.
enum class Format : uint8_t { nettrace, jsonl, pprof, core };
enum class Compression : uint8_t { none, zstd };

struct SizeAndAge {
  uint64_t size = 0;
  Nanos age = 0;
  bool operator==(const SizeAndAge&) const = default;
};

struct Tls {
  std::string ca_file;  // empty: the system's
  std::string cert_file;
  std::string key_file;
  bool verify = true;
  bool operator==(const Tls&) const = default;
};

// A secret: never shown. A file is read for each request, so that it can be rotated.
struct Header {
  std::string name;
  std::string value;
  std::string file;
  bool operator==(const Header&) const = default;
};

// It is never shown. If `file` is set, the secret is that file's content, which may be rotated.
struct Secret {
  std::string value;
  std::string file;
  bool operator==(const Secret&) const = default;
};

// From the environment. The URL may hold a password.
struct Proxy {
  std::string url;         // empty: none
  std::string exceptions;  // as in NO_PROXY
  bool operator==(const Proxy&) const = default;
};

struct Address {
  enum class Kind : uint8_t { tcp, tls, unix_socket };
  Kind kind = Kind::tcp;
  std::string host;  // for a Unix socket, its path
  uint16_t port = 0;
  bool operator==(const Address&) const = default;
};

struct HttpDestination {
  Address address;
  std::string target;           // path and query, percent-encoded. The query may hold secrets
  std::vector<Header> headers;  // a user and password in the URL arrive here, as Authorization
  Tls tls;
  Nanos timeout = 10 * second;
  bool path_is_secret = false;  // as a webhook's is
  Proxy proxy;
  bool operator==(const HttpDestination&) const = default;
};

struct FileSink {
  std::string directory;
  Format format = Format::nettrace;
  SizeAndAge rotate{64 * mebibyte, 5 * minute};
  SizeAndAge retain{gibibyte, 24 * hour};
  Compression compression = Compression::none;
  bool operator==(const FileSink&) const = default;
};

struct SocketSink {
  Address address;
  Format format = Format::nettrace;
  Tls tls;
  bool operator==(const SocketSink&) const = default;
};

struct StdoutSink {
  bool operator==(const StdoutSink&) const = default;
};

struct OtlpSink {
  HttpDestination endpoint;
  bool logs = true;  // `signals: [logs, metrics]`
  bool metrics = true;
  Nanos interval = 10 * second;  // between exports of metrics
  bool gzip = true;
  bool path_is_whole = false;  // no /v1/logs or /v1/metrics is added to the endpoint
  StringMap resource;          // attributes from the environment
  bool operator==(const OtlpSink&) const = default;
};

// The files of a sink that uploads them, and where they wait.
struct Spool {
  Format format = Format::nettrace;
  Compression compression = Compression::none;
  SizeAndAge rotate{16 * mebibyte, minute};
  uint64_t size = 256 * mebibyte;
  std::string directory;  // empty: spool/<sink name> in the state directory
  bool operator==(const Spool&) const = default;
};

struct HttpSink {
  enum class Method : uint8_t { put, post };
  HttpDestination url;  // its target may hold {file} and the pod's fields
  Method method = Method::put;
  Spool spool;
  bool operator==(const HttpSink&) const = default;
};

struct AwsKeys {
  Secret access_key_id;
  Secret secret_access_key;
  Secret session_token;
  bool operator==(const AwsKeys&) const = default;
};

struct AwsWebIdentity {
  HttpDestination sts;
  std::string token_file;
  std::string role_arn;
  std::string session_name;
  bool operator==(const AwsWebIdentity&) const = default;
};

struct AwsContainerEndpoint {
  HttpDestination url;  // its token is among the headers
  bool operator==(const AwsContainerEndpoint&) const = default;
};

using AwsCredentialSource = std::variant<std::monostate, AwsKeys, AwsWebIdentity, AwsContainerEndpoint>;

struct S3Sink {
  HttpDestination bucket;  // an object's key follows its path, which ends in a slash
  std::string prefix;      // may hold the pod's fields
  std::string region;
  AwsCredentialSource credentials;
  uint64_t part_size = 32 * mebibyte;
  Spool spool;
  bool operator==(const S3Sink&) const = default;
};

struct AzureBlobSink {
  HttpDestination container;  // a blob's name follows its path, which ends in a slash. It has no query
  std::string prefix;         // may hold the pod's fields
  Secret sas;
  uint64_t part_size = 32 * mebibyte;
  Spool spool;
  bool operator==(const AzureBlobSink&) const = default;
};

struct PyroscopeSink {
  HttpDestination endpoint;
  Nanos interval = 10 * second;
  bool operator==(const PyroscopeSink&) const = default;
};

struct PrometheusSink {
  bool operator==(const PrometheusSink&) const = default;
};

struct RingSink {
  SizeAndAge keep{16 * mebibyte, minute};
  std::string directory;
  SizeAndAge retain{512 * mebibyte, 7 * 24 * hour};
  Compression compression = Compression::none;
  bool operator==(const RingSink&) const = default;
};

struct Sink {
  std::string name;
  uint64_t queue = 16 * mebibyte;  // a file sink's default is file_sink_queue
  std::variant<FileSink, SocketSink, StdoutSink, OtlpSink, HttpSink, PyroscopeSink, PrometheusSink, RingSink,
               S3Sink, AzureBlobSink>
      settings;
  bool operator==(const Sink&) const = default;
};

// This is large enough for the backlog that a runtime sends at once in a flood of events.
constexpr uint64_t file_sink_queue = 64 * mebibyte;

// Thresholds are in the metric's base unit: seconds, bytes or a count.
struct MetricCondition {
  std::string metric;
  StringMap labels;  // globs
  std::optional<double> above;
  std::optional<double> below;
  Nanos held_for = 0;
  bool converted = false;  // true if the metric is the app's own and the threshold was written with a unit
  bool operator==(const MetricCondition&) const = default;
};

struct ExceptionCondition {
  std::string type;  // a glob
  bool operator==(const ExceptionCondition&) const = default;
};

// All globs.
struct EventCondition {
  std::string provider = "*";
  std::string name = "*";
  StringMap fields;
  bool operator==(const EventCondition&) const = default;
};

struct AbnormalExit {
  bool operator==(const AbnormalExit&) const = default;
};

// A change against the process's own past, in signals that cost little. It shows before a finding can.
enum class Symptom : uint8_t {
  cpu,
  allocation,
  memory,
  gc,
  exceptions,
  locks,
  pool,
  stall,
  timers,
  assemblies,
  descriptors,
  threads,
};

struct SymptomCondition {
  std::vector<Symptom> any_of;
  bool operator==(const SymptomCondition&) const = default;
};

struct FindingCondition {
  std::vector<std::string> kinds;  // globs
  bool operator==(const FindingCondition&) const = default;
};

struct Trigger {
  std::string name;
  Match match;
  std::variant<MetricCondition, ExceptionCondition, EventCondition, AbnormalExit, SymptomCondition,
               FindingCondition>
      when;
  std::string dump;                // a ring sink, or empty
  std::vector<std::string> start;  // policies
  std::optional<HttpDestination> notify;
  Nanos after = 0;
  Nanos cooldown = 10 * minute;
  uint32_t max_per_hour = 6;
  bool operator==(const Trigger&) const = default;
};

struct Listener {
  std::string path;
  uint32_t mode = 0600;
  std::string group;  // a name or a number; if empty, the socket keeps its default group
  bool operator==(const Listener&) const = default;
};

struct Discovery {
  std::vector<std::string> directories;  // the loader fills in $TMPDIR or /tmp when the key is absent
  std::optional<Listener> listen;
  bool host = false;
  std::optional<std::vector<std::string>> crash_reports;  // if absent, `directories`
  std::string kubelet_logs = "/var/log";                  // holds the kubelet's `containers` and `pods`
  bool operator==(const Discovery&) const = default;
};

struct HttpApi {
  Secret token;
  bool operator==(const HttpApi&) const = default;
};

// Paths of PEM files.
struct ServerTls {
  std::string cert;
  std::string key;
  bool operator==(const ServerTls&) const = default;
};

struct Config {
  std::string state_directory;  // empty when the file has none
  StringMap labels;
  Discovery discovery;
  std::optional<Address> http_listen;
  std::optional<HttpApi> http_api;
  std::optional<ServerTls> http_tls;
  std::map<std::string, Policy> policies;
  std::map<std::string, Sink> sinks;
  std::map<std::string, Trigger> triggers;
  bool operator==(const Config&) const = default;
};

}  // namespace ep::config
