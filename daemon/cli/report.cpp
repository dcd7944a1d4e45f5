#include "analysis/findings/wording.hpp"
#include "analysis/report/views.hpp"
#include "analysis/symbols/pdb_files.hpp"
#include "base/units.hpp"
#include "daemon/cli/commands.hpp"
#include "daemon/cli/output_file.hpp"
#include "daemon/cli/trace_arguments.hpp"
#include "daemon/process/spare_memory.hpp"

namespace ep::cli {
namespace {

// What is learnt of a file takes up to 10 KiB. Further files are surveyed again when their turn comes.
constexpr size_t max_surveys_in_memory = 1000;

struct ReportArguments : TraceArguments {
  std::string format;
  std::string output;
  std::vector<std::string> baseline;
  bool fail_on_regression = false;
  bool brief = false;
  bool raw_names = false;
  std::vector<std::string> own_code;
  std::vector<std::string> symbols;
};

Status write_report(const report::Report& report, const ReportArguments& arguments, OutputFile& output) {
  const auto wants = [&](const std::string& format) {
    return arguments.format.empty() ? arguments.output.ends_with("." + format) : arguments.format == format;
  };
  const auto view = wants("html")   ? report::write_page
                    : wants("json") ? report::write_json
                                    : report::write_text;
  const Status written = view(report, [&](std::string_view text) { return output.write(as_bytes(text)); });
  return written ? output.finish() : written;
}

// --fail-on-regression also fails if nothing could be compared, so that a CI check cannot pass by mistake.
Status check_for_regressions(const report::Baseline& baseline) {
  // A rate of 0 may only mean that those events were not recorded.
  const auto is_shared = [](const report::Change& change) { return change.before > 0 && change.after > 0; };
  const auto has_measures = [&](const report::Comparison& pair) {
    return std::ranges::any_of(pair.changes, is_shared);
  };
  if (baseline.comparisons.empty())
    return fail("nothing to compare: no process has the same name in the baseline");
  if (baseline.regressions() == 0 && std::ranges::none_of(baseline.comparisons, has_measures))
    return fail(
        "nothing to compare: the traces have no measure in common; record both with the same presets");
  if (baseline.regressions() == 0) return {};
  return fail("{} against the baseline", report::counted(baseline.regressions(), "regression"));
}

// The daemon runs a brief report again and again, so that one leaves large heap snapshots alone.
uint64_t memory_for_heaps(const ReportArguments& arguments) {
  const uint64_t spare = daemon::own_spare_bytes();
  return arguments.brief ? std::min(spare / 2, 64 * mebibyte) : spare;
}

int run_report(const ReportArguments& arguments) {
  const bool compares = !arguments.baseline.empty();
  if (arguments.fail_on_regression && !compares)
    return report_error(fail("--fail-on-regression needs --baseline PATH"), exit_usage);

  analysis::PdbFiles pdbs;
  if (const Status added = pdbs.add_folders(arguments.symbols); !added)
    return report_trace_error(added.error());
  ProgressLine line;
  std::vector<TraceArguments> sides{arguments};
  if (compares) sides.push_back({arguments.baseline, arguments.since, arguments.until});
  std::vector<SelectedTraces> selections;
  std::vector<std::string> inputs;
  std::vector<Error> errors;
  for (const TraceArguments& side : sides) {
    auto selected = side.select(line, max_surveys_in_memory);
    if (!selected) return report_trace_error(selected.error());
    inputs.insert(inputs.end(), selected->traces.paths.begin(), selected->traces.paths.end());
    errors.insert(errors.end(), selected->traces.errors.begin(), selected->traces.errors.end());
    selections.push_back(std::move(*selected));
  }
  OutputFile output;
  if (const Status opened = output.open(arguments.output, OutputFile::Content::text, inputs); !opened)
    return report_trace_error(opened.error());

  using report::Fleet;
  const auto options_for = [&](const SelectedTraces& selected, analysis::PdbFiles* files) {
    return report::AnalysisOptions{selected.range, line.progress(), memory_for_heaps(arguments),
                                   arguments.own_code, files};
  };
  std::optional<Fleet> earlier;
  if (compares) {
    earlier.emplace(selections.back().traces, options_for(selections.back(), nullptr), Fleet::Use::comparison,
                    0);
    const Status read = earlier->read();
    line.clear();
    if (!read) return report_error(fail("the baseline: {}", read.error().message));
  }
  Fleet fleet(selections.front().traces, options_for(selections.front(), &pdbs),
              compares ? Fleet::Use::comparison : Fleet::Use::report);
  const Status read = fleet.read(earlier ? &*earlier : nullptr);
  line.clear();
  if (!read) return report_error(read.error());

  report::Report report{.fleet = fleet, .is_brief = arguments.brief, .has_raw_names = arguments.raw_names};
  if (earlier) report.baseline = report::compare(earlier->runs(), fleet.runs());
  if (const Status written = write_report(report, arguments, output); !written)
    return report_error(written.error());
  if (arguments.fail_on_regression && report.baseline) {
    if (const Status passed = check_for_regressions(*report.baseline); !passed)
      errors.push_back(passed.error());
  }
  return report_errors(errors);
}

}  // namespace

Command report_command() {
  const auto arguments = std::make_shared<ReportArguments>();
  return {
      "report",
      "Say what happened in stored traces, and what to look at first",
      {"eventpiped report traces", "eventpiped report traces --since -10m -o report.html",
       "eventpiped report new.nettrace --baseline old.nettrace --fail-on-regression"},
      arguments->options(
          {{"--format",
            "By default text, or what the output's name ends in",
            &arguments->format,
            "FORMAT",
            {"text", "json", "html"}},
           {"-o,--output", "Write to this file", &arguments->output, "FILE"},
           {"--brief", "Only the findings, in text and JSON", &arguments->brief},
           {"--raw-names", "Spell methods and types as the runtime does, and fold no frames",
            &arguments->raw_names},
           {"--own-code", "The methods or assemblies that are the app's own; may be repeated",
            &arguments->own_code, "GLOB"},
           {"--symbols", "Look here too for the PDBs that give source lines; may be repeated",
            &arguments->symbols, "FOLDER"},
           {"--baseline", "Compare with these earlier traces; may be repeated", &arguments->baseline, "PATH"},
           {"--fail-on-regression", "Exit with status 1 if anything is worse than in the baseline",
            &arguments->fail_on_regression}}),
      [arguments] { return run_report(*arguments); }};
}

}  // namespace ep::cli
