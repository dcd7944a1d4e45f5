#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <tuple>
#include <utility>

#include "analysis/traces/trace_files.hpp"
#include "analysis/traces/trace_input.hpp"
#include "base/text.hpp"
#include "nettrace/method_map.hpp"
#include "nettrace/payload.hpp"

namespace ep::analysis {
namespace {

using nettrace::Kind;

constexpr size_t max_file_labels = 256;
constexpr size_t max_clock_steps = 10'000;
constexpr size_t max_busy_stretches = 64;
constexpr size_t max_off_stretches = 10'000;
constexpr Nanos least_silence_of_a_gap = 500 * millisecond;

// "/usr/bin/dotnet /app/Shop.dll --fast" and "C:\My Apps\Shop.exe --fast" both give "Shop".
std::string name_in_command_line(std::string_view line) {
  const size_t exe = line.substr(0, line.find(" -")).find(".exe");
  std::string_view program = file_name(line.substr(0, exe != std::string_view::npos ? exe : line.find(' ')));
  if (const size_t dll = line.find(".dll"); dll != std::string_view::npos && program == "dotnet")
    program = line.substr(0, dll);
  return std::string(program.substr(program.find_last_of("/\\\" ") + 1));
}

// From ".../Microsoft.NETCore.App/8.0.4/libcoreclr.so". A self-contained app has no such folder.
std::string version_in_runtime_path(std::string_view path) {
  if (path.find("Microsoft.NETCore.App") == std::string_view::npos) return {};
  return std::string(file_name(path.substr(0, path.find_last_of("/\\"))));
}

bool is_runtime_information(const nettrace::EventType& type) {
  return type.kind == Kind::runtime_information || (type.kind == Kind::rundown_other && type.id == 187);
}

bool describes_file(const nettrace::EventType& type) {
  return type.kind == Kind::own_process || type.kind == Kind::own_label || type.kind == Kind::own_gap ||
         type.kind == Kind::own_end || type.kind == Kind::own_dump || type.kind == Kind::own_clock_step ||
         type.kind == Kind::process_info || is_runtime_information(type);
}

// The daemon holds a lock on each file that it is writing. A killed daemon's leftover file has no lock.
bool is_being_written(const TraceSource& source) {
  if (!source.path.ends_with(".partial")) return false;
  if (source.container) return true;  // `export` keeps that suffix only for such a file
  const auto file = open_file(source.path, O_RDONLY);
  if (!file) return file.error().code == ENOENT;  // it has just been finished
  return flock(file->get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

class Survey {
 public:
  Survey(TraceFile& file, const TimeRange& range) : file_(file), range_(range) {}

  void add(const nettrace::Block& block, uint64_t number) {
    file_.first = std::min(file_.first, block.first);
    file_.last = std::max(file_.last, block.last);
    if (block.stacks && !file_.has_stacks)
      file_.has_stacks = !std::ranges::all_of(block.stacks->stacks, &nettrace::Stack::empty);

    const bool wholly_in_range = in_range(block.first) && in_range(block.last);
    bool needs_rows = !wholly_in_range;
    bool has_names = false;
    bool is_busy = false;
    for (const auto [type_id, events] : block.type_counts) {
      const nettrace::EventType& type = *(*block.types)[type_id];
      if (wholly_in_range) count(type, events);
      needs_rows = needs_rows || learns_from(type);
      has_names = has_names || gives_a_name(type.kind);
      is_busy = is_busy || !is_bookkeeping(type.kind);
      after_gap_ = after_gap_ || type.kind == Kind::own_gap;
    }
    if (is_busy) add_busy_time(block);
    if (has_names) file_.name_blocks.push_back(number);
    if (!needs_rows) return;
    for (nettrace::RowReader rows(block); rows.next();) {
      const nettrace::Event& event = rows.row();
      if (!wholly_in_range && in_range(event.time)) count(*event.type, 1);
      if (learns_from(*event.type)) learn(event);
    }
  }

  void finish(uint64_t lost_by_numbers) {
    for (const auto& [key, entry] : counts_) add_count(file_.types, entry);
    if (!file_.is_ours || range_.is_everything()) file_.lost = std::max(file_.lost, lost_by_numbers);
  }

 private:
  bool in_range(Timestamp time) const { return range_.contains(time + file_.utc_offset_at(time)); }

  void add_busy_time(const nettrace::Block& block) {
    std::vector<Stretch>& busy = file_.busy;
    const bool may_split = std::exchange(after_gap_, false) && busy.size() < max_busy_stretches;
    if (busy.empty() || (may_split && block.first > busy.back().second + least_silence_of_a_gap))
      busy.emplace_back(block.first, block.last);
    busy.back() = {std::min(busy.back().first, block.first), std::max(busy.back().second, block.last)};
  }

  bool learns_from(const nettrace::EventType& type) const {
    return describes_file(type) || (type.kind == Kind::sample && !file_.sample_clock);
  }

  void count(const nettrace::EventType& type, uint64_t events) {
    EventCount& entry = counts_[type.key];
    if (entry.count == 0) entry = {type.provider, type.id, type.name, type.kind, 0};
    entry.count += events;
    file_.events += events;
  }

  void learn(const nettrace::Event& event) {
    nettrace::ProcessIdentity& process = file_.process;
    switch (event.type->kind) {
      case Kind::own_process:
        file_.is_ours = true;
        process = nettrace::decode_process(event);
        return;
      case Kind::own_label:
        if (const auto label = nettrace::decode_label(event); process.labels.size() < max_file_labels)
          process.labels[label.name] = label.value;
        return;
      case Kind::own_gap:
        if (in_range(event.time)) add_gap(nettrace::decode_gap(event), event.time);
        return;
      case Kind::own_end: {
        const nettrace::End end = nettrace::decode_end(event);
        file_.ending = end.reason;
        file_.truncated = end.cut_short;
        return;
      }
      case Kind::sample:
        file_.sample_clock = clock_of(nettrace::decode_sample(event));
        return;
      case Kind::own_clock_step:
        return add_clock_step(nettrace::decode_clock_step(event));
      case Kind::own_dump:
        file_.dump_reason = nettrace::decode_dump(event).reason;
        return;
      default:
        if (!file_.is_ours) learn_from_runtime(event);
    }
  }

  void learn_from_runtime(const nettrace::Event& event) {
    nettrace::ProcessIdentity& process = file_.process;
    if (event.type->kind == Kind::process_info) {
      process.command_line = Cursor(event.payload).text16z();
      process.name = name_in_command_line(process.command_line);
    } else if (nettrace::PayloadReader payload; payload.read(event)) {
      process.runtime_version = version_in_runtime_path(payload.text("RuntimeDllPath"));
    }
  }

  void add_clock_step(const nettrace::ClockStep& step) {
    std::vector<nettrace::ClockStep>& steps = file_.clock_steps;
    if (steps.size() < max_clock_steps && (steps.empty() || step.time >= steps.back().time))
      steps.push_back(step);
  }

  // A gap is written when it ends.
  void add_gap(const nettrace::Gap& gap, Timestamp time) {
    if (gap.length > 0 && file_.off.size() < max_off_stretches)
      add_stretch(file_.off, {time - std::min(gap.length, time), time});
    nettrace::Gap& sum = file_.gaps[gap.reason];
    sum.reason = gap.reason;
    sum.events += gap.events;
    sum.length = std::min(sum.length + gap.length, nettrace::max_timestamp);
    file_.lost += gap.events;
  }

  TraceFile& file_;
  TimeRange range_;
  std::unordered_map<uint64_t, EventCount> counts_;
  bool after_gap_ = false;
};

// Calls `use` with each stretch of the file between steps of the clock, and its offset to UTC.
template <typename Use>
void for_each_steady_stretch(const TraceFile& file, const Use& use) {
  Timestamp from = file.first;
  for (const nettrace::ClockStep& step : file.clock_steps) {
    if (step.time <= from || step.time > file.last) continue;
    use(Stretch(from, step.time - 1), file.utc_offset_at(from));
    from = step.time;
  }
  use(Stretch(from, file.last), file.utc_offset_at(from));
}

}  // namespace

TimeRange TraceFile::span() const {
  TimeRange whole{never, -never};
  for_each_steady_stretch(*this, [&](Stretch steady, Nanos offset) {
    whole = {std::min(whole.since, steady.first + offset), std::max(whole.until, steady.second + offset)};
  });
  return whole;
}

Stretch TraceFile::stretch_in(const TimeRange& range) const {
  std::optional<Stretch> found;
  for_each_steady_stretch(*this, [&](Stretch steady, Nanos offset) {
    const UtcTime since = std::max(steady.first + offset, range.since);
    const UtcTime until = std::min(steady.second + offset, range.until);
    if (since <= until) found = Stretch(found ? found->first : since - offset, until - offset);
  });
  return found.value_or(Stretch(first, first));
}

void add_count(std::vector<EventCount>& counts, const EventCount& more) {
  const auto key = [](const EventCount& entry) { return std::tie(entry.provider, entry.id, entry.name); };
  const auto place = std::ranges::lower_bound(counts, key(more), {}, key);
  if (place != counts.end() && key(*place) == key(more)) {
    place->count += more.count;
  } else {
    counts.insert(place, more);
  }
}

SampleClock clock_of(const nettrace::Sample& sample) {
  using Measure = nettrace::Sample::Measure;
  const bool is_wall = sample.measure == Measure::wall || sample.measure == Measure::unweighted;
  return is_wall ? SampleClock::wall : SampleClock::cpu;
}

bool gives_a_name(Kind kind) {
  return nettrace::MethodMap::learns_from(kind) || kind == Kind::own_thread_name;
}

bool TraceFile::holds(Kind kind) const {
  return std::ranges::find(types, kind, &EventCount::kind) != types.end();
}

Result<TraceFile> survey_trace(const TraceSource& source, const TimeRange& range, Progress* progress) {
  const std::string& path = source.path;
  TraceFile file{source};
  TraceInput input(source, progress);
  nettrace::StreamReader stream;
  stream.lend_rows();
  nettrace::BlockPtr block = input.next_block(stream);
  const auto problem = [&] { return stream.error() ? stream.error() : input.error(); };
  if (!stream.has_header()) {
    const Error cut{file.size == 0 ? "the file is empty"
                                   : "not a nettrace file, or cut short within its header"};
    return fail("{}: {}", path, problem().value_or(cut).message);
  }
  file.header = stream.header();
  file.process.pid = file.header.pid;
  file.first = file.last = file.header.time;

  Survey survey(file, range);
  for (; block; block = input.next_block(stream)) survey.add(*block, stream.event_block_number());
  survey.finish(stream.lost());
  // A zstd frame's checksum comes after the end tag.
  if (std::array<uint8_t, 1> after_end{}; stream.ended()) input.read(after_end);

  file.has_end_tag = stream.ended();
  file.whole_bytes = stream.whole_bytes();
  if (const auto error = problem()) file.damage = fail("{}: {}", path, error->message);
  file.is_open = !file.has_end_tag && !file.damage && is_being_written(source);
  file.truncated = file.truncated || (!file.has_end_tag && !file.is_open) || file.damage;
  return file;
}

}  // namespace ep::analysis
