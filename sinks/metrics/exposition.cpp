#include "sinks/metrics/exposition.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "analysis/metrics/app_text.hpp"
#include "base/text.hpp"
#include "sinks/metrics/daemon_series.hpp"

namespace ep::sinks {
namespace {

using metrics::Instrument;
using metrics::Metric;
using metrics::Series;

constexpr auto part_endings = std::to_array<const char*>({"_bucket", "_sum", "_count"});

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

bool is_lower(char letter) {
  return letter >= 'a' && letter <= 'z';
}

// Lower-case words joined by single underscores.
std::string snake_case(std::string_view text) {
  std::string name;
  char previous = 0;
  for (const char letter : text) {
    const bool upper = letter >= 'A' && letter <= 'Z';
    const bool kept = upper || is_lower(letter) || is_digit(letter);
    if ((!kept || (upper && is_lower(previous))) && !name.empty() && name.back() != '_') name += '_';
    if (kept) name += upper ? static_cast<char>(letter - 'A' + 'a') : letter;
    previous = letter;
  }
  if (name.ends_with('_')) name.pop_back();
  if (name.empty()) return "unnamed";
  return is_digit(name.front()) ? "_" + name : name;
}

// OpenTelemetry's rules. An EventCounter's unit is free text, so it stays out of the name.
std::string unit_ending(const Metric& metric) {
  if (metric.unit == "s") return "_seconds";
  if (metric.unit == "By") return "_bytes";
  if (metric.unit == "ms" && !metric.meter.empty()) return "_milliseconds";
  return metric.unit == "1" && metric.instrument == Instrument::gauge ? "_ratio" : "";
}

std::string prometheus_name(const Metric& metric, int attempt) {
  std::string name = snake_case(metric.name);
  const bool counter = metric.instrument == Instrument::counter;
  if (counter && name.ends_with("_total")) name.resize(name.size() - 6);
  if (attempt > 1) name += fmt::format("_{}", attempt);
  if (const std::string unit = unit_ending(metric); !name.ends_with(unit)) name += unit;
  return counter ? name + "_total" : name;
}

std::vector<std::string> names_claimed(const std::string& name, Instrument instrument) {
  std::vector<std::string> names{name};
  if (instrument == Instrument::histogram || instrument == Instrument::summary) {
    for (const char* ending : part_endings) names.push_back(name + ending);
  }
  return names;
}

const char* type_of(const std::string& name, Instrument instrument) {
  if (instrument == Instrument::counter) return "counter";
  if (instrument == Instrument::histogram) return "histogram";
  if (instrument == Instrument::summary) return "summary";
  // OpenTelemetry has levels such as dotnet.timer.count, and promtool refuses a gauge with that ending.
  const bool reserved = name.ends_with("_total") || std::ranges::any_of(part_endings, [&](const char* end) {
                          return name.ends_with(end);
                        });
  return reserved ? "untyped" : "gauge";
}

void append_escaped(std::string& out, std::string_view text, bool quoted) {
  for (const char letter : valid_utf8(text)) {
    if (letter == '\\' || letter == '\n' || (quoted && letter == '"')) out += '\\';
    out += letter == '\n' ? 'n' : letter;
  }
}

std::string number_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "+Inf" : "-Inf";
  return fmt::format("{}", value);
}

class LabelSet {
 public:
  // A name that is taken, or that has a meaning of its own, gets a prefix.
  void add(std::string_view key, std::string_view value) {
    if (value.empty()) return;  // to Prometheus, the same as no label
    std::string name = snake_case(key);
    while (name == "le" || name == "quantile" || labels_.contains(name)) name.insert(0, "tag_");
    append_escaped(labels_[name], value, true);
  }

  template <typename Pairs>
  void add_all(const Pairs& pairs) {
    for (const auto& [key, value] : pairs) add(key, value);
  }

  std::string text() const {
    std::string text;
    for (const auto& [name, value] : labels_)
      text.append(text.empty() ? "" : ",").append(name).append("=\"").append(value).append("\"");
    return text;
  }

 private:
  std::map<std::string, std::string> labels_;
};

// The lines of one metric, for all processes.
class Family {
 public:
  void add(const std::string& name, const Series& series, const std::string& labels) {
    if (text_.empty()) begin(name, *series.metric);
    // Tags that differ only in what Prometheus cannot spell would give one series twice.
    if (!label_sets_.insert(std::hash<std::string>()(labels)).second) return;
    const Instrument instrument = series.metric->instrument;
    if (instrument != Instrument::histogram && instrument != Instrument::summary)
      return line(name, labels, "", series.value);

    uint64_t so_far = 0;
    for (size_t index = 0; index < series.buckets.size(); ++index) {
      so_far += series.buckets[index];
      const double bound =
          index < metrics::histogram_bounds.size() ? metrics::histogram_bounds[index] : HUGE_VAL;
      line(name + "_bucket", labels, fmt::format(",le=\"{}\"", number_text(bound)),
           static_cast<double>(so_far));
    }
    for (const metrics::Quantile& each : series.quantiles)
      line(name, labels, fmt::format(",quantile=\"{}\"", each.quantile), each.value);
    if (!series.count) return;
    line(name + "_sum", labels, "", series.value);
    line(name + "_count", labels, "", static_cast<double>(*series.count));
  }

  const std::string& text() const { return text_; }

 private:
  void begin(const std::string& name, const Metric& metric) {
    text_ = fmt::format("# HELP {} ", name);
    append_escaped(text_, metric.name, false);
    if (!metric.description.empty()) append_escaped(text_, ": " + metric.description, false);
    if (!metric.unit.empty() && !metric.unit.starts_with('{') && unit_ending(metric).empty())
      append_escaped(text_, " (" + metric.unit + ")", false);
    text_ += fmt::format("\n# TYPE {} {}\n", name, type_of(name, metric.instrument));
  }

  void line(const std::string& name, const std::string& labels, std::string_view last_label, double value) {
    text_ += name;
    if (!labels.empty()) text_.append("{").append(labels).append(last_label).append("}");
    text_.append(" ").append(number_text(value)).append("\n");
  }

  std::string text_;
  std::unordered_set<size_t> label_sets_;
};

}  // namespace

std::string Exposition::render(const metrics::Registry& registry, const DaemonStats* daemon) {
  std::map<std::string, Family> families;
  std::set<std::string> used;
  const auto add = [&](const Series& series, const LabelSet& labels) {
    const std::string& name = name_of(*series.metric);
    families[name].add(name, series, labels.text());
  };
  // The runtime's names and our own are claimed before an app can.
  for (const metrics::MetricPtr& metric : metrics::built_in_metrics()) used.insert(name_of(*metric));
  for (const Series& series : daemon != nullptr ? daemon_series(*daemon) : std::vector<Series>()) {
    LabelSet labels;
    labels.add_all(series.labels);
    labels.add_all(daemon->labels);
    add(series, labels);
  }
  for (const auto& [instance, process] : registry.processes()) {
    const nettrace::ProcessIdentity& identity = process.origin->process;
    LabelSet common;
    common.add("process", metrics::publishable(identity.name));
    common.add("pid", std::to_string(identity.pid));
    common.add("instance", instance);
    common.add_all(identity.labels);
    process.for_each([&](const Series& series) {
      LabelSet labels = common;
      labels.add("otel_scope_name", series.metric->meter);
      labels.add_all(series.labels);
      add(series, labels);
    });
  }

  std::string page;
  for (const auto& [name, family] : families) {
    page += family.text();
    used.insert(name);
  }
  forget_unused(used);
  return page;
}

const std::string& Exposition::name_of(const Metric& metric) {
  const auto known = names_.find(std::tie(metric.name, metric.unit, metric.instrument));
  if (known != names_.end()) return known->second;
  for (int attempt = 1;; ++attempt) {
    const std::vector<std::string> claimed =
        names_claimed(prometheus_name(metric, attempt), metric.instrument);
    if (std::ranges::any_of(claimed, [&](const std::string& name) { return taken_.contains(name); }))
      continue;
    taken_.insert(claimed.begin(), claimed.end());
    return names_[{metric.name, metric.unit, metric.instrument}] = claimed.front();
  }
}

void Exposition::forget_unused(const std::set<std::string>& used) {
  std::erase_if(names_, [&](const auto& entry) {
    if (used.contains(entry.second)) return false;
    for (const std::string& name : names_claimed(entry.second, std::get<Instrument>(entry.first)))
      taken_.erase(name);
    return true;
  });
}

}  // namespace ep::sinks
