// The numbers are the fields of pprof's profile.proto.
#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "analysis/profile/profile.hpp"
#include "analysis/traces/gzip.hpp"
#include "base/text.hpp"

namespace ep::analysis {
namespace {

// The names are those of Go's profiles, for the kinds that Go has. Pyroscope classifies a profile by these
// names.
struct SampleTypes {
  std::string_view count;  // empty where the value is the count
  std::string_view value;
  std::string_view unit;
  std::string_view period;
  std::string_view period_unit;
};
constexpr std::array<SampleTypes, profile_kind_names.size()> sample_types{{
    {"samples", "cpu", "nanoseconds", "cpu", "nanoseconds"},
    {"wall_samples", "wall", "nanoseconds", "wall", "nanoseconds"},
    {"alloc_objects", "alloc_space", "bytes", "space", "bytes"},
    {"contentions", "delay", "nanoseconds", "contentions", "count"},
    {"", "exceptions", "count", "exceptions", "count"},
}};

const SampleTypes& types_of(const Profile& profile) {
  return sample_types[static_cast<size_t>(profile.kind)];
}

class PprofWriter {
 public:
  PprofWriter(const Profiles& profiles, ProcessLabels process_labels, Nanos delay = 0)
      : profiles_(profiles),
        process_labels_(process_labels),
        delay_(delay),
        locations_(profiles.texts.size()) {
    string("");
  }

  std::string write(std::span<const Profile> kinds) {
    size_t columns = 0;
    for (const Profile& profile : kinds) {
      const SampleTypes& types = types_of(profile);
      if (!types.count.empty()) write_value_type(1, types.count, "count");
      write_value_type(1, types.value, types.unit);
      columns += types.count.empty() ? 1 : 2;
    }
    size_t column = 0;
    for (const Profile& profile : kinds) {
      const bool counted = !types_of(profile).count.empty();
      column += counted ? 2 : 1;
      std::vector<int64_t> values(columns);
      for (const ProfileEntry& entry : profile.entries) {
        if (counted) values[column - 2] = entry.count;
        values[column - 1] = entry.value;
        write_sample(entry, values);
      }
      if (profile.scaled) comment("estimated: a storm was recorded in windows under a budget, and scaled");
      if (profile.estimated)
        comment(
            "estimated: no CPU clock was used; a thread counts as waiting when its stack shows a known wait");
    }
    write_summary(kinds.front());
    write_locations();
    for (const std::string* text : strings_) out_.add_string(6, valid_utf8(*text));
    return std::move(bytes_);
  }

 private:
  int64_t string(std::string_view text) {
    const auto [entry, is_new] = string_ids_.try_emplace(std::string(text), strings_.size());
    if (is_new) strings_.push_back(&entry->first);
    return entry->second;
  }

  // A location cannot hold a range of lines, so such a frame has only its file.
  uint64_t location(TextId text) {
    if (locations_[text] == 0) {
      const int64_t name = string(profiles_.texts[text]);
      const auto known = profiles_.lines.find(text);
      const SourceLine source = known == profiles_.lines.end() ? SourceLine() : known->second;
      const uint64_t function =
          functions_.try_emplace({name, string(source.file)}, functions_.size() + 1).first->second;
      const uint32_t line = source.line == source.last_line ? source.line : 0;
      locations_[text] = places_.try_emplace({function, line}, places_.size() + 1).first->second;
    }
    return locations_[text];
  }

  void comment(std::string_view text) { out_.add_int64(13, string(text)); }

  void write_value_type(protozero::pbf_tag_type field, std::string_view type, std::string_view unit) {
    protozero::pbf_writer value_type(out_, field);
    value_type.add_int64(1, string(type));
    value_type.add_int64(2, string(unit));
  }

  void write_sample(const ProfileEntry& entry, const std::vector<int64_t>& values) {
    std::vector<uint64_t> ids;
    ids.reserve(entry.frames.size());
    for (const TextId frame : entry.frames) ids.push_back(location(frame));
    protozero::pbf_writer sample(out_, 2);
    sample.add_packed_uint64(1, ids.begin(), ids.end());
    sample.add_packed_int64(2, values.begin(), values.end());

    std::map<std::string, std::string> labels{{"thread", profiles_.texts[entry.thread]},
                                              {"activity", profiles_.texts[entry.activity]},
                                              {"root_activity", profiles_.texts[entry.root_activity]}};
    if (process_labels_ == ProcessLabels::include) {
      const nettrace::ProcessIdentity& process = profiles_.processes[entry.process];
      labels.insert(
          {{"pid", std::to_string(process.pid)}, {"instance", process.instance}, {"process", process.name}});
      labels.insert(process.labels.begin(), process.labels.end());
    }
    for (const auto& [key, value] : labels) {
      if (value.empty()) continue;
      protozero::pbf_writer label(sample, 3);
      label.add_int64(1, string(key));
      label.add_int64(2, string(value));
    }
  }

  void write_summary(const Profile& first) {
    if (!profiles_.span.is_everything()) {
      out_.add_int64(9, profiles_.span.since + delay_);
      out_.add_int64(10, profiles_.span.until - profiles_.span.since);
    }
    const SampleTypes& types = types_of(first);
    write_value_type(11, types.period, types.period_unit);
    double count = 0;
    double value = 0;
    for (const ProfileEntry& entry : first.entries) {
      count += static_cast<double>(entry.count);
      value += static_cast<double>(entry.value);
    }
    // Every lock wait is recorded, so their mean is no sampling period.
    out_.add_int64(12, first.kind == ProfileKind::contention ? 1 : static_cast<int64_t>(value / count));
    if (profiles_.lost > 0) comment(fmt::format("{} events were lost", profiles_.lost));
    out_.add_int64(14, string(types.value));
  }

  void write_locations() {
    {
      // This mapping says that the frames are already named. Without it pprof would look for a binary.
      protozero::pbf_writer mapping(out_, 3);
      mapping.add_uint64(1, 1);
      mapping.add_int64(5, string(profiles_.processes.size() == 1 ? profiles_.processes.front().name : ""));
      mapping.add_bool(7, true);
    }
    for (const auto& [key, id] : places_) {
      protozero::pbf_writer place(out_, 4);
      place.add_uint64(1, id);
      place.add_uint64(2, 1);
      protozero::pbf_writer line(place, 4);
      line.add_uint64(1, key.first);
      if (key.second != 0) line.add_int64(2, key.second);
    }
    for (const auto& [key, id] : functions_) {
      const auto [name, file] = key;
      protozero::pbf_writer function(out_, 5);
      function.add_uint64(1, id);
      function.add_int64(2, name);  // no system name: pprof would cut <Main>b__0 as it does C++ templates
      if (file != 0) function.add_int64(4, file);
    }
  }

  const Profiles& profiles_;
  ProcessLabels process_labels_;
  Nanos delay_;  // of the start time that is written
  std::string bytes_;
  protozero::pbf_writer out_{bytes_};
  std::unordered_map<std::string, int64_t> string_ids_;
  std::vector<const std::string*> strings_;
  std::vector<uint64_t> locations_;                            // by TextId
  std::map<std::pair<int64_t, int64_t>, uint64_t> functions_;  // by name and file, in the string table
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> places_;   // by function and line
};

void add_parts(const Profiles& profiles, const Profile& profile, std::span<const ProfileEntry> entries,
               PprofLimits limits, std::vector<PprofPart>& parts) {
  if (entries.size() <= limits.samples) {
    const Profile part{profile.kind, profile.estimated, {entries.begin(), entries.end()}, profile.scaled};
    // Each part starts a millisecond later, because Pyroscope treats profiles of one series that start in the
    // same millisecond as duplicates.
    const Nanos delay = static_cast<Nanos>(parts.size()) * millisecond;
    const std::string bytes = PprofWriter(profiles, ProcessLabels::omit, delay).write({&part, 1});
    if (bytes.size() <= limits.bytes || entries.size() == 1) {
      parts.push_back({gzip(as_bytes(bytes))});
      for (const ProfileEntry& entry : entries) parts.back().count += static_cast<uint64_t>(entry.count);
      return;
    }
  }
  add_parts(profiles, profile, entries.first(entries.size() / 2), limits, parts);
  add_parts(profiles, profile, entries.subspan(entries.size() / 2), limits, parts);
}

}  // namespace

std::vector<PprofPart> to_pprof_parts(const Profiles& profiles, const Profile& profile, PprofLimits limits) {
  std::vector<PprofPart> parts;
  add_parts(profiles, profile, profile.entries, limits, parts);
  return parts;
}

Buffer to_pprof(const Profiles& profiles, std::span<const Profile> kinds, ProcessLabels process_labels) {
  return gzip(as_bytes(PprofWriter(profiles, process_labels).write(kinds)));
}

}  // namespace ep::analysis
