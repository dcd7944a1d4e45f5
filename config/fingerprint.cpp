#include "base/bytes.hpp"
#include "config/load.hpp"
#include "config/names.hpp"

namespace ep::config {
namespace {

// Settings as named, length-prefixed texts, so that no two policies give the same bytes.
class Digest {
 public:
  template <typename T>
  void add(std::string_view name, const T& value) {
    const std::string text = fmt::format("{}", value);
    bytes_ += fmt::format("{}={}:{};", name, text.size(), text);
  }

  template <typename T>
  void add_unless(std::string_view name, const T& value, const T& usual) {
    if (value != usual) add(name, value);
  }

  template <typename T>
  void add_present(std::string_view name, const std::optional<T>& value) {
    if (value) add(name, *value);
  }

  template <typename T>
  void add_each(std::string_view name, const std::vector<T>& values) {
    for (const T& value : values) add(name, value);
  }

  void add_pairs(std::string_view name, const StringMap& pairs) {
    for (const auto& [key, value] : pairs) {
      add(name, key);
      add("value", value);
    }
  }

  uint64_t hash() const { return stable_hash(as_bytes(bytes_)); }

 private:
  std::string bytes_;
};

}  // namespace

uint64_t fingerprint(const Policy& policy) {
  const Policy usual;
  Digest digest;
  digest.add("name", policy.name);
  digest.add_unless("enabled", policy.enabled, usual.enabled);
  digest.add_present("match.name", policy.match.name);
  digest.add_present("match.command_line", policy.match.command_line);
  digest.add_present("match.pid", policy.match.pid);
  digest.add_pairs("match.env", policy.match.env);
  digest.add_pairs("match.labels", policy.match.labels);
  digest.add_pairs("match.pod", policy.match.pod);
  for (const Preset preset : policy.presets) digest.add("preset", to_text(preset));
  for (const Provider& provider : policy.providers) {
    digest.add("provider", provider.name);
    digest.add("keywords", provider.keywords);
    digest.add("level", to_text(provider.level));
    digest.add_pairs("argument", provider.arguments);
    digest.add_unless("include", provider.events.mode == EventFilter::Mode::include, false);
    digest.add_each("event", provider.events.ids);
  }
  for (const auto& [glob, level] : policy.logs) {
    digest.add("logs", glob);
    digest.add("level", static_cast<int>(level));
  }
  digest.add_each("meter", policy.meters);
  digest.add_unless("interval", policy.interval, usual.interval);
  if (policy.cpu) {
    digest.add("cpu.sampler", to_text(policy.cpu->sampler));
    digest.add("cpu.mode", to_text(policy.cpu->mode));
    digest.add_unless("cpu.frequency", policy.cpu->frequency, Cpu{}.frequency);
    digest.add_unless("cpu.budget", std::bit_cast<uint64_t>(policy.cpu->budget),
                      std::bit_cast<uint64_t>(Cpu{}.budget));
  }
  digest.add_unless("stacks", policy.stacks, usual.stacks);
  digest.add_unless("rundown.live", policy.rundown.live_names, usual.rundown.live_names);
  digest.add_unless("rundown.keywords", policy.rundown.keywords, usual.rundown.keywords);
  digest.add_unless("buffer", policy.buffer, usual.buffer);
  digest.add_present("max_rate", policy.max_rate);
  if (policy.budget) digest.add("budget", std::bit_cast<uint64_t>(*policy.budget));
  digest.add_each("redact", policy.redact);
  digest.add_unless("start", to_text(policy.start), to_text(usual.start));
  digest.add_present("duration", policy.duration);
  digest.add_present("every", policy.every);
  digest.add_unless("min_age", policy.min_age, usual.min_age);
  digest.add_unless("revision", policy.revision, usual.revision);
  digest.add_each("sink", policy.sinks);
  if (policy.snapshot) digest.add("snapshot", to_text(*policy.snapshot));
  if (policy.snapshot == Snapshot::core)
    digest.add("core_type", core_type_words.at(static_cast<size_t>(policy.core_type)));
  if (policy.force) digest.add("force", "true");
  return digest.hash();
}

}  // namespace ep::config
