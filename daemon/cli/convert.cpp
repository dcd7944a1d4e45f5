#include <algorithm>

#include "analysis/profile/own_frames.hpp"
#include "analysis/profile/profile_builder.hpp"
#include "analysis/traces/duplicates.hpp"
#include "analysis/traces/join_traces.hpp"
#include "analysis/traces/json_lines.hpp"
#include "base/text.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/output_file.hpp"
#include "daemon/cli/trace_arguments.hpp"

namespace ep::cli {
namespace {

using analysis::ProfileKind;
using analysis::TracedProcess;
using analysis::TraceFile;
using nettrace::Kind;

constexpr size_t offline_profile_bytes = size_t{256} << 20;

struct ConvertArguments : TraceArguments {
  std::string format;
  std::string output;
  std::string by;
  std::string profile;
  bool raw_names = false;  // every format has the runtime's spelling, with it or without
  std::vector<std::string> own_code;
  analysis::EventChoice events;
  std::vector<std::string> symbols;

  bool makes_profile() const { return format != "jsonl" && format != "nettrace"; }
};

std::string_view how_to_record(ProfileKind kind) {
  constexpr std::array<std::string_view, analysis::profile_kind_names.size()> settings{
      "`cpu: true`", "`cpu: {mode: wall}`", "the preset allocations and `stacks: true`",
      "the preset contention and `stacks: true`", "the preset exceptions and `stacks: true`"};
  return settings[static_cast<size_t>(kind)];
}

// A profile adds these up. It needs the other events as well, to tell activities, waits and windows.
bool is_weighed(Kind kind) {
  return kind == Kind::sample || kind == Kind::allocation_tick || kind == Kind::allocation_sampled ||
         kind == Kind::contention_start || kind == Kind::exception_thrown;
}

class Conversion {
 public:
  Conversion(const ConvertArguments& arguments, const SelectedTraces& selected, analysis::EventFilter filter,
             OutputFile& output, analysis::Progress* progress)
      : arguments_(arguments),
        traces_(selected.traces),
        range_(selected.range),
        filter_(std::move(filter)),
        output_(output),
        progress_(progress) {}

  Status run() {
    if (progress_ != nullptr) progress_->begin("converting", traces_.size);
    if (arguments_.format == "nettrace") return write_nettrace();
    if (arguments_.makes_profile()) return write_profile();
    return write_json_lines();
  }

  // Notes for standard error, about faults and limits that the output itself does not show.
  std::vector<std::string> notes() const {
    std::vector<std::string> all;
    uint64_t lost = 0;
    for (const TraceFile* file : files_in_range()) {
      lost += file->lost;
      if (file->truncated && !file->damage && file->has_end_tag)
        all.push_back(fmt::format("{}: its last events are missing ({})", file->path, file->ending));
      if (file->is_open)
        all.push_back(
            fmt::format("{}: still being written; read up to offset {}", file->path, file->whole_bytes));
      if (file->truncated && !file->has_end_tag && !file->damage)
        all.push_back(fmt::format("{}: cut short; read up to offset {}", file->path, file->whole_bytes));
    }
    if (lost > 0) all.push_back(fmt::format("{} events were lost while these files were recorded", lost));
    all.insert(all.end(), notes_.begin(), notes_.end());
    return all;
  }

 private:
  std::vector<const TraceFile*> files_in_range() const {
    std::vector<const TraceFile*> files;
    for (const TracedProcess& process : traces_.processes) {
      for (const TraceFile& file : process.files) {
        if (range_.overlaps(file.span())) files.push_back(&file);
      }
    }
    return files;
  }

  bool is_everything() const { return range_.is_everything() && filter_.is_everything(); }

  Error nothing_in_range() const {
    if (!filter_.is_everything())
      return fail("no event matches; `eventpiped info` lists those that there are");
    return fail("no events in that time; the traces run from {} to {}", rfc3339(traces_.span.since),
                rfc3339(traces_.span.until));
  }

  Status write_json_lines() {
    bool wrote = false;
    for (const TracedProcess& process : traces_.processes) {
      analysis::ProcessReader reader(process, {.range = range_, .progress = progress_});
      std::map<const TraceFile*, analysis::JsonLineWriter> writers;  // of the files that are open
      const TraceFile* file = nullptr;
      analysis::JsonLineWriter* writer = nullptr;
      while (const nettrace::Event* event = reader.next()) {
        if (!filter_.passes(*event)) continue;
        if (file != &reader.file()) [[unlikely]] {
          file = &reader.file();
          if (!writers.contains(file))
            std::erase_if(writers, [&](const auto& entry) { return entry.first->last < event->time; });
          writer = &writers.try_emplace(file, file->process, reader.names()).first->second;
          wrote = true;
        }
        if (!output_.write(as_bytes(writer->line(*event, reader.utc_offset())))) return {};
      }
      if (!reader.errors().empty()) return reader.errors().front();
    }
    if (!wrote && !is_everything()) notes_.push_back(nothing_in_range().message);
    return {};
  }

  Status write_nettrace() {
    std::vector<const TracedProcess*> processes;
    const auto in_range = [&](const TraceFile& file) { return range_.overlaps(file.span()); };
    for (const TracedProcess& process : traces_.processes) {
      if (std::ranges::any_of(process.files, in_range)) processes.push_back(&process);
    }
    if (processes.empty()) return nothing_in_range();
    if (processes.size() > 1) {
      return fail(
          "a nettrace file holds one process, and these traces are of {}, such as {} and {}; name those of "
          "one, or choose it with -p or --instance",
          processes.size(), processes[0]->files.front().path, processes[1]->files.front().path);
    }
    const TracedProcess& process = *processes.front();
    const auto write = [&](Bytes bytes) { return output_.write(bytes); };
    if (process.files.size() == 1 && is_everything())
      return analysis::repair_trace(process.files.front(), progress_, write);
    if (analysis::Duplicates(process).has_repeats()) {
      notes_.emplace_back(
          "these files have some types of event in common for the same time, and every copy is kept; "
          "`report` counts them once only when it is given the files themselves");
    }
    const auto events = analysis::join_traces(process, range_, filter_, progress_, write);
    if (!events) return events.error();
    return *events > 0 ? Status() : nothing_in_range();
  }

  Result<analysis::Profiles> build_profiles(std::optional<ProfileKind> only) {
    using enum analysis::GroupBy;
    const analysis::GroupBy by = arguments_.by.empty()       ? nothing
                                 : arguments_.by == "thread" ? thread
                                                             : activity;
    analysis::PdbFiles pdbs;
    if (const Status added = pdbs.add_folders(arguments_.symbols); !added) return added.error();
    analysis::ProfileBuilder builder({.only = only,
                                      .by = by,
                                      .range = range_,
                                      .max_bytes = offline_profile_bytes,
                                      .pdbs = arguments_.format == "pprof" ? &pdbs : nullptr});
    for (const TraceFile* file : files_in_range()) builder.add_lost(file->lost);
    for (const TracedProcess& process : traces_.processes) {
      // Reading starts at the beginning of the first file in range, because an activity or a wait may have
      // begun before the range.
      analysis::TimeRange read = range_;
      for (const TraceFile& file : process.files) {
        if (range_.overlaps(file.span())) read.since = std::min(read.since, file.span().since);
      }
      builder.begin_process(process.identity);
      analysis::ProcessReader reader(process, {.range = read, .progress = progress_});
      analysis::Duplicates duplicates(process);
      while (const nettrace::Event* event = reader.next()) {
        if (!duplicates.counts(reader.file(), *event)) continue;
        if (is_weighed(event->type->kind) && !filter_.passes(*event)) continue;
        builder.add(*event, {reader.namer(), reader.thread_names(), reader.utc_offset(),
                             reader.file().header.sampling_interval, reader.file().process.policy});
      }
      if (!reader.errors().empty()) return reader.errors().front();
    }
    analysis::Profiles profiles = builder.take();
    if (!arguments_.own_code.empty()) analysis::keep_own_frames(profiles, arguments_.own_code, by != nothing);
    return profiles;
  }

  Error no_such_profile(ProfileKind kind) const {
    std::vector<std::string> others;
    const auto offer = [&](Kind event, ProfileKind other) {
      const auto holds = [&](const TraceFile* file) { return file->holds(event); };
      if (other != kind && std::ranges::any_of(files_in_range(), holds))
        others.push_back(fmt::format("--profile {}", name_of(other)));
    };
    offer(Kind::allocation_tick, ProfileKind::allocations);
    offer(Kind::contention_stop, ProfileKind::contention);
    offer(Kind::exception_thrown, ProfileKind::exceptions);
    return fail("nothing for the {} profile in {}; a policy records it with {}{}", name_of(kind),
                range_.is_everything() ? "these traces" : "that time", how_to_record(kind),
                others.empty() ? "" : ". These traces have " + join(others, " and "));
  }

  Status write_profile() {
    const auto& names = analysis::profile_kind_names;
    std::optional<ProfileKind> asked;
    if (!arguments_.profile.empty())
      asked = static_cast<ProfileKind>(std::ranges::find(names, arguments_.profile) - names.begin());
    const auto profiles = build_profiles(asked);
    if (!profiles) return profiles.error();
    if (profiles->kinds.empty()) return no_such_profile(asked.value_or(ProfileKind::cpu));

    const analysis::Profile& profile = profiles->kinds.front();
    if (!asked && profile.kind != ProfileKind::cpu)
      notes_.push_back(fmt::format("no CPU samples, so this is the {} profile", name_of(profile.kind)));
    if (profile.estimated)
      notes_.emplace_back(
          "the CPU profile is an estimate: a thread counts as waiting when its stack shows a known wait");
    if (profile.scaled)
      notes_.emplace_back(
          "the profile is an estimate: a storm was recorded in windows under a budget, and scaled");
    const auto has_ticks = [](const TraceFile* file) { return file->holds(Kind::allocation_tick); };
    if (profile.kind == ProfileKind::allocations && std::ranges::any_of(files_in_range(), has_ticks)) {
      notes_.emplace_back(
          "each allocation tick gives 100 KB to one object, so a regular mix of sizes can skew the shares; "
          "on .NET 10 the keyword allocationsampling gives true shares");
    }
    if (arguments_.by == "activity" &&
        std::ranges::none_of(profile.entries, &analysis::ProfileEntry::root_activity))
      notes_.emplace_back("nothing ran in an activity; the preset activities records them");

    if (arguments_.format == "pprof") {
      output_.write(to_pprof(*profiles, {&profile, 1}, analysis::ProcessLabels::include));
    } else {
      output_.write(as_bytes((arguments_.format == "folded" ? analysis::to_folded : analysis::to_speedscope)(
          *profiles, profile)));
    }
    return {};
  }

  const ConvertArguments& arguments_;
  const analysis::Traces& traces_;
  analysis::TimeRange range_;
  analysis::EventFilter filter_;
  OutputFile& output_;
  analysis::Progress* progress_;
  std::vector<std::string> notes_;
};

int run_convert(const ConvertArguments& arguments) {
  if (!arguments.makes_profile() && !(arguments.by.empty() && arguments.profile.empty()))
    return report_error({"--by and --profile go with --to pprof, folded or speedscope"}, exit_usage);
  if (!arguments.makes_profile() && !arguments.own_code.empty())
    report_error({"--own-code changes only pprof, folded and speedscope"});
  if (arguments.format != "pprof" && !arguments.symbols.empty())
    report_error({"--symbols changes only pprof"});
  if (arguments.output.ends_with(".zst"))
    return report_error({"convert does not compress; leave out -o and pipe it through zstd"}, exit_usage);
  Result<analysis::EventFilter> filter = analysis::EventFilter::make(arguments.events);
  if (!filter) return report_trace_error(filter.error());
  ProgressLine line;
  const auto selected = arguments.select(line);
  if (!selected) return report_trace_error(selected.error());

  using enum OutputFile::Content;
  OutputFile output;
  const bool is_binary = arguments.format == "nettrace" || arguments.format == "pprof";
  if (const Status opened = output.open(arguments.output, is_binary ? binary : text, selected->traces.paths);
      !opened)
    return report_trace_error(opened.error());

  // On a terminal the progress line would get mixed into the output.
  Conversion conversion(arguments, *selected, std::move(*filter), output,
                        output.is_terminal() ? nullptr : line.progress());
  Status status = conversion.run();
  line.clear();
  if (status) status = output.finish();
  std::vector<Error> errors = selected->traces.errors;
  if (status) {
    for (const std::string& note : conversion.notes()) report_error({note});
  } else {
    errors.push_back(status.error());
  }
  return report_errors(errors);
}

}  // namespace

Command convert_command() {
  const auto arguments = std::make_shared<ConvertArguments>();
  const auto& kinds = analysis::profile_kind_names;
  Command command{"convert",
                  "Turn stored traces into JSON lines or a profile; or repair, join and trim them",
                  {"eventpiped convert traces --to pprof -o cpu.pb.gz",
                   "eventpiped convert traces --to jsonl --since -5m",
                   "eventpiped convert traces --to folded --by activity",
                   "eventpiped convert cut.nettrace --to nettrace -o whole.nettrace"},
                  arguments->options({
                      {"--to",
                       "The format to write",
                       &arguments->format,
                       "FORMAT",
                       {"jsonl", "nettrace", "pprof", "folded", "speedscope"},
                       true},
                      {"-o,--output", "Write here instead of to standard output", &arguments->output, "FILE"},
                      {"--profile",
                       "What to add up; by default the first of these that the traces have",
                       &arguments->profile,
                       "KIND",
                       {kinds.begin(), kinds.end()}},
                      {"--by",
                       "Put the root activity's or the thread's name at the root of each stack",
                       &arguments->by,
                       "WHAT",
                       {"activity", "thread"}},
                      {"--own-code", "Keep only these methods in a profile's stacks; may be repeated",
                       &arguments->own_code, "GLOB"},
                      {"--symbols", "Look here too for the PDBs that give pprof its lines; may be repeated",
                       &arguments->symbols, "FOLDER"},
                      {"--raw-names", "Spell methods as the runtime does, which every format does anyway",
                       &arguments->raw_names},
                  }),
                  [arguments] { return run_convert(*arguments); }};
  for (const Option& option : filter_options(arguments->events)) command.options.push_back(option);
  return command;
}

}  // namespace ep::cli
