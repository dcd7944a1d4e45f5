// Times are in milliseconds; those named at_ms count from the start of the process's trace.
#include <cmath>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "analysis/aggregates/totals.hpp"
#include "analysis/findings/culprit_line.hpp"
#include "analysis/findings/nearby_logs.hpp"
#include "analysis/report/heap_view.hpp"
#include "analysis/report/page_history.hpp"
#include "analysis/report/speller.hpp"
#include "analysis/report/views.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

using Json = nlohmann::ordered_json;

// To three decimals, and without any where it is whole.
Json short_number(double value) {
  const double near = std::round(value * 1000) / 1000;
  return near == std::floor(near) && std::abs(near) < 1e15 ? Json(static_cast<int64_t>(near)) : Json(near);
}

Json in_ms(Nanos length) {
  return short_number(static_cast<double>(length) / millisecond);
}

template <typename Items, typename Convert>
Json list_of(const Items& items, size_t limit, const Convert& convert) {
  Json list = Json::array();
  for (const auto& item : items) {
    if (list.size() == limit) break;
    list.push_back(convert(item));
  }
  return list;
}

constexpr PageDetail every_detail{SIZE_MAX, SIZE_MAX, SIZE_MAX};

// ASCII only, so that no control character of a trace reaches a terminal.
std::string as_ascii(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

Json source_json(const analysis::SourceLine& place) {
  return place ? Json{{"file", place.file}, {"line", place.line}, {"last_line", place.last_line}} : Json();
}

// Each text once, for the long lists that repeat them.
class TextTable {
 public:
  size_t index(const std::string& text) {
    const auto [entry, is_new] = indexes_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    return entry->second;
  }
  const Json& texts() const { return texts_; }

 private:
  std::unordered_map<std::string, size_t> indexes_;
  Json texts_ = Json::array();
};

class JsonView {
 public:
  JsonView(const PageDetail& detail, bool for_page) : detail_(detail), for_page_(for_page) {}

  Json process_of(const Report& report, const ProcessReport& one) {
    is_brief_ = report.is_brief && !for_page_;
    spell_ = Speller(report.has_raw_names);
    return process(one);
  }

  Json beside_processes(const Report& report) {
    is_brief_ = report.is_brief && !for_page_;
    Json json;
    json["services"] =
        list_of(report.fleet.services(), detail_.programs, [&](const Service& one) { return service(one); });
    if (for_page_) json["all_processes"] = report.fleet.size();
    if (report.baseline) {
      json["baseline"] = {{"regressions", report.baseline->regressions()},
                          {"threshold", significant_change},
                          {"comparisons", list_of(report.baseline->comparisons, detail_.programs,
                                                  [&](const Comparison& one) { return comparison(one); })},
                          {"unpaired", report.baseline->unpaired}};
    }
    return json;
  }

  Json heap_alone(const ProcessReport& one) {
    process_ = &one;
    start_ = one.start;
    utc_offset_ = one.utc_offset;
    Json json{
        {"pid", one.pid}, {"instance", one.instance}, {"name", one.name}, {"runtime", one.runtime_version}};
    json["findings"] = list_of(one.findings, SIZE_MAX, [&](const Finding& found) { return finding(found); });
    json.update(heap_json(*one.heap, SIZE_MAX));
    return json;
  }

 private:
  template <typename Items, typename Convert>
  Json rows(const Items& items, const Convert& convert) const {
    return list_of(items, detail_.rows, convert);
  }

  // The page gets only the readable spelling. The JSON keeps the runtime's, and has the other beside it.
  Json with_names(Json row) const {
    const auto add = [&](const char* key, const char* display_key, const auto& spell) {
      if (!row.contains(key)) return;
      Json display = spell(row[key]);
      row[for_page_ ? key : display_key] = std::move(display);
    };
    const auto method = [&](const Json& name) { return spell_.method(name.get<std::string>()); };
    add("method", "display", method);
    add("blocking_method", "display", method);
    add("type", "type_display", [&](const Json& name) { return spell_.type(name.get<std::string>()); });
    return row;
  }

  // Gives a row whose names have been spelled the line of its method or culprit.
  Json with_source(Json row, const analysis::SourceLine& place) const {
    if (place) row["source"] = for_page_ ? Json(in_brackets(place)) : source_json(place);
    return row;
  }

  Json with_stack(Json row, const CallStack& stack, const std::string& method) const {
    row["stack"] = for_page_ ? spell_.stack_with_lines(stack, *process_) : stack.frames;
    if (!for_page_) row["stack_display"] = spell_.stack(stack.frames, *process_);
    if (!for_page_ && !stack.lines.empty())
      row["stack_sources"] = list_of(stack.lines, SIZE_MAX, source_json);
    return with_source(std::move(row), line_in(stack, method));
  }

  // For rows that name a method or a type.
  template <typename Items, typename Convert>
  Json named_rows(const Items& items, const Convert& convert) const {
    return rows(items, [&](const auto& item) { return with_names(convert(item)); });
  }

  Json interval(const Interval& when) const {
    return {{"at_ms", in_ms(when.start - start_)}, {"ms", in_ms(when.length)}, {"thread", when.thread}};
  }

  Json spread(const Distribution& lengths) const {
    Json json{{"count", lengths.count()},
              {"total", in_ms(lengths.total())},
              {"min", in_ms(lengths.min())},
              {"avg", in_ms(lengths.average())},
              {"p50", in_ms(lengths.percentile(50))},
              {"p99", in_ms(lengths.percentile(99))},
              {"max", in_ms(lengths.max())}};
    if (lengths.count() > 0) json["longest"] = interval(lengths.longest());
    if (lengths.count() > 0 && for_page_) json["decades"] = lengths.decades();
    return json;
  }

  static Json series(const Series& steps) {
    return {{"step_ms", in_ms(steps.step())},
            {"values", list_of(steps.values(), Series::max_steps, short_number)}};
  }

  // Only the page draws them.
  Json with_charts(Json json, std::initializer_list<std::pair<const char*, const Series*>> charts) const {
    for (const auto& [key, steps] : charts) {
      if (for_page_) json[key] = series(*steps);
    }
    return json;
  }

  // Nodes are [parent, name, total, baseline, samples, owner].
  Json flame(const FlameGraph& graph) const {
    TextTable names;
    Json nodes = list_of(graph, detail_.shapes, [&](const FlameNode& node) {
      return Json::array({node.parent, names.index(node.name), in_ms(node.total), in_ms(node.baseline),
                          node.samples, static_cast<int>(node.owner)});
    });
    return {{"names", names.texts()}, {"nodes", std::move(nodes)}};
  }

  // Spans are [at, length, thread, use, label].
  Json timeline(const Timeline& line) const {
    TextTable labels;
    Json spans = list_of(line.spans, detail_.shapes, [&](const Span& span) {
      return Json::array(
          {in_ms(span.interval.start - start_), in_ms(span.interval.length), span.interval.thread,
           category_names.at(index_of(span.category)),
           labels.index(span.category == TimeCategory::gc ? span.label : spell_.method(span.label))});
    });
    return {{"all_spans", line.all_spans}, {"labels", labels.texts()}, {"spans", std::move(spans)}};
  }

  Json history(const ProcessReport& one) const {
    constexpr size_t rows_per_site = 4;  // a site has a value for each step, so it is larger than a row
    const PageHistory stepped = page_history(one, detail_.rows / rows_per_site);
    const auto site = [&](const SteppedSite& row) {
      return Json{{"method", row.method},
                  {"type", spell_.type(row.type)},
                  {"values", list_of(row.values, SIZE_MAX, short_number)}};
    };
    Json levels = Json::object();
    for (const SteppedLevel& level : stepped.levels) {
      levels[std::string(level.name)] = list_of(level.values, SIZE_MAX, [](std::optional<double> value) {
        return value ? short_number(*value) : Json();
      });
    }
    return {{"step_ms", in_ms(stepped.step)},
            {"levels", std::move(levels)},
            {"cpu_sites", rows(stepped.cpu_sites, site)},
            {"allocation_sites", rows(stepped.allocation_sites, site)}};
  }

  Json profile(const Profile& times) const {
    Json json{{"total_ms", in_ms(times.total)}};
    const auto method = [&](const MethodTime& row) {
      return with_source(
          {{"method", row.method},
           {"owner", analysis::owner_names.at(static_cast<size_t>(process_->own_code.owner_of(row.method)))},
           {"self_ms", in_ms(row.self)},
           {"total_ms", in_ms(row.total)},
           {"self_samples", row.self_samples},
           {"total_samples", row.total_samples}},
          row.line);
    };
    json["own_methods"] = named_rows(times.own_methods, method);
    json["methods"] = named_rows(times.methods, method);
    if (for_page_) json["flame"] = flame(spell_.flame(times.flame));
    return json;
  }

  Json sampled_times(const std::vector<SampledTime>& times) const {
    return rows(times, [](const SampledTime& row) {
      return Json{{"name", row.name}, {"ms", in_ms(row.time)}, {"samples", row.samples}};
    });
  }

  Json time_tallies(const std::vector<Tally>& tallies) const {
    return rows(tallies,
                [](const Tally& row) { return Json{{"name", row.name}, {"ms", in_ms(row.amount)}}; });
  }

  Json count_tallies(const std::vector<Tally>& tallies) const {
    return rows(tallies, [](const Tally& row) { return Json{{"name", row.name}, {"count", row.amount}}; });
  }

  Json cpu(const CpuSection& section) const {
    Json json = profile(section.profile);
    json["samples"] = section.samples;
    json["estimated"] = section.estimated;
    json["cores"] = short_number(ratio(section.profile.total, section.observed));
    json["activities"] = sampled_times(section.activities);
    json["runtime"] = sampled_times(section.runtime_work);
    return with_charts(std::move(json), {{"series", &section.series}});
  }

  Json gc(const GcSection& section) const {
    return with_charts({{"collections", section.collections},
                        {"generations", section.generations},
                        {"reasons", count_tallies(section.reasons)},
                        {"pause_ms", spread(section.pause)},
                        {"suspend_ms", spread(section.suspend)},
                        {"collect_ms", spread(section.collect)},
                        {"other_pause_ms", spread(section.other_pauses)},
                        {"peak_heap_bytes", section.peak_heap}},
                       {{"series", &section.pause_series}, {"heap_series", &section.heap_series}});
  }

  Json allocations(const AllocationSection& section) const {
    Json sites = named_rows(section.sites, [&](const AllocationSite& site) {
      return with_stack(
          {{"type", site.type}, {"method", site.method}, {"bytes", site.bytes}, {"samples", site.samples}},
          site.stack, site.method);
    });
    return with_charts({{"bytes", section.bytes}, {"samples", section.samples}, {"sites", std::move(sites)}},
                       {{"series", &section.series}});
  }

  Json wait_sites(const WaitSection& section) const {
    return named_rows(section.sites, [&](const WaitSite& site) {
      return with_stack(
          {{"method", site.method}, {"wait_ms", spread(site.wait)}, {"holders", time_tallies(site.holders)}},
          site.stack, site.method);
    });
  }

  Json pool(const PoolSection& section) const {
    return with_charts(with_names({{"peak_workers", section.peak_workers},
                                   {"starvations", section.starvations},
                                   {"blockings", section.blockings},
                                   {"blocking_method", section.blocking_method},
                                   {"blocked_ms", in_ms(section.blocked)}}),
                       {{"series", &section.worker_series}, {"added_series", &section.added_series}});
  }

  Json snapshots(const SnapshotSection& section) const {
    Json places = named_rows(section.groups, [&](const SnapshotSection::Group& group) {
      const ThreadPlace& place = section.places[group.place];
      return with_stack({{"method", place.method},
                         {"waits_for", analysis::awaited_name(place.awaited)},
                         {"threads", group.threads},
                         {"still_ms", in_ms(group.longest_still)}},
                        place.stack, place.method);
    });
    return {{"snapshots", section.count},
            {"at_ms", in_ms(section.latest - start_)},
            {"count", section.threads.size()},
            {"places", std::move(places)}};
  }

  Json jit(const JitSection& section) const {
    Json json{{"compile_ms", spread(section.compile)}};
    json["background_batches"] = section.background_batches;
    json["background_methods"] = section.background_methods;
    json["tiers"] = rows(section.tiers, [&](const JitSection::Tier& tier) {
      return Json{{"tier", tier.name}, {"compile_ms", spread(tier.compile)}};
    });
    json["slowest"] = named_rows(section.slowest, [&](const Compilation& slow) {
      Json row{{"method", slow.method}, {"tier", slow.tier}, {"il_bytes", slow.il_bytes}};
      row.update(interval(slow.interval));
      return row;
    });
    return with_charts(std::move(json), {{"series", &section.series}});
  }

  Json startup(const Startup& section) const {
    constexpr auto types = std::to_array({"assembly", "library", "milestone"});
    Json steps = list_of(section.steps, detail_.shapes, [&](const StartupStep& step) {
      Json row{
          {"type", types.at(static_cast<size_t>(step.type))}, {"name", step.name}, {"depth", step.depth}};
      row.update(interval(step.interval));
      return row;
    });
    return with_charts(
        {{"ms", in_ms(section.length)},
         {"served_request", section.served_request},
         {"assembly_load_ms", spread(section.assembly_loads)},
         {"jit_ms", spread(section.jit)},
         {"ready_to_run_methods", section.precompiled_methods},
         {"ready_to_run_ms", spread(section.precompiled_lookups)},
         {"libraries", section.libraries},
         {"library_uncertainty_ms", in_ms(section.library_uncertainty)},
         {"steps", std::move(steps)}},
        {{"jit_series", &section.jit_series}, {"ready_to_run_series", &section.precompiled_series}});
  }

  Json with_time_use(Json json, const TimeUse& time) const {
    json["cpu_in_other_uses_ms"] = in_ms(time.cpu_in_other_uses);
    json["events_ms"] = Json::object();
    for (size_t category = 0; category < category_count; ++category) {
      const std::string name(category_names.at(category));
      json["time_ms"][name] = in_ms(time.totals.at(category));
      if (time.events.at(category).count() > 0) json["events_ms"][name] = spread(time.events.at(category));
    }
    return json;
  }

  Json group(const ThreadGroup& threads) const {
    Json json = with_time_use({{"name", threads.name}, {"threads", threads.threads}, {"idle", threads.idle}},
                              threads.time);
    json["busiest"] = rows(threads.busiest, [&](const ThreadRow& row) {
      return with_charts(with_time_use({{"id", row.id}, {"name", row.name}}, row.time),
                         {{"cpu_series", &row.cpu_series}});
    });
    return json;
  }

  Json log_line(const LogLine& line) const {
    return {{"at_ms", in_ms(line.time - start_)},
            {"level", analysis::log_level_names.at(line.level)},
            {"category", line.category},
            {"message", line.message}};
  }

  Json nearby_logs(const Aggregates& one, const Finding& found) const {
    return rows(logs_around(one, found), [&](const NearbyLog& nearby) {
      Json json = log_line(*nearby.example);
      json["count"] = nearby.count;
      return json;
    });
  }

  Json slow_request(const SlowRequest& slow) const {
    Json json = interval(slow.interval);
    json.update({{"status", slow.status}, {"trace_id", slow.trace_id}, {"call_count", slow.calls}});
    json["calls"] = rows(slow.steps, [&](const SlowRequest::Step& step) {
      return Json{{"kind", name_of(step.kind)},
                  {"target", step.target},
                  {"at_ms", in_ms(step.interval.start - start_)},
                  {"ms", in_ms(step.interval.length)}};
    });
    json["logs"] = rows(slow.logs, [&](const LogLine& line) { return log_line(line); });
    return json;
  }

  Json route(const Route& served, Nanos observed) const {
    const auto requests = static_cast<double>(served.duration.count());
    const auto total = static_cast<double>(std::max<Nanos>(served.duration.total(), 1));
    Json json{{"route", served.name},
              {"duration_ms", spread(served.duration)},
              {"errors", served.errors},
              {"per_second", short_number(requests / std::max(ratio(observed, second), 1.0))},
              {"remainder_share", short_number(static_cast<double>(served.remainder) / total)}};
    for (size_t part = 0; part < request_part_count; ++part)
      json[std::string(request_part_names.at(part).key)] = short_number(served.parts.at(part).sum() / total);
    json["calls"] = rows(served.calls, [&](const RouteCalls& calls) {
      return Json{{"kind", name_of(calls.kind)},
                  {"target", calls.target},
                  {"per_request", short_number(static_cast<double>(calls.duration.count()) / requests)},
                  {"duration_ms", spread(calls.duration)},
                  {"errors", calls.errors},
                  {"share", short_number(calls.waited.sum() / total)}};
    });
    json["slowest"] = rows(served.slowest, [&](const SlowRequest& slow) { return slow_request(slow); });
    return json;
  }

  Json finding(const Finding& found) const {
    Json json{{"kind", found.kind},
              {"text", found.text},
              {"culprit", found.culprit},
              {"confidence", found.confidence == Confidence::certain ? "certain" : "likely"},
              {"since", rfc3339(found.period.since + utc_offset_)},
              {"since_ms", in_ms(found.period.since - start_)},
              {"until", rfc3339(std::min(found.period.until, end_) + utc_offset_)},
              {"next", found.next},
              {"meaning", found.meaning},
              {"advice", found.advice}};
    json = with_stack(std::move(json), found.stack, found.culprit);
    json["consequences"] = list_of(found.consequences, SIZE_MAX, [](const Consequence& effect) {
      return Json{{"kind", effect.kind}, {"text", effect.text}};
    });
    if (found.worst) json["worst"] = interval(*found.worst);
    return json;
  }

  Json process(const ProcessReport& one) {
    process_ = &one;
    start_ = one.start;
    end_ = one.end;
    utc_offset_ = one.utc_offset;
    Json json{{"pid", one.pid},
              {"instance", one.instance},
              {"name", one.name},
              {"runtime", one.runtime_version},
              {"start", rfc3339(one.start + one.utc_offset)},
              {"duration_ms", in_ms(one.end - one.start)},
              {"observed_ms", in_ms(one.observed)},
              {"files", one.files},
              {"open_files", one.open_files},
              {"cut_stacks", one.losses.cut_stacks},
              {"cut_files", one.losses.cut_files},
              {"events", one.events},
              {"lost", one.losses.events}};
    json["findings"] = list_of(one.findings, SIZE_MAX, [&](const Finding& found) {
      Json row = finding(found);
      row["logs"] = nearby_logs(one, found);
      return row;
    });
    json["checks"] = list_of(one.checks, SIZE_MAX, [](const Check& check) {
      constexpr auto verdicts = std::to_array({"well", "found", "unjudged"});
      return Json{{"topic", check.topic},
                  {"verdict", verdicts.at(static_cast<size_t>(check.verdict))},
                  {"reason", check.reason}};
    });
    if (is_brief_) return json;
    const auto note = [](const Note& remark) {
      return Json{{"section", remark.section}, {"text", remark.text}};
    };
    json["missing"] = list_of(one.missing, SIZE_MAX, note);
    json["caveats"] = list_of(one.caveats, SIZE_MAX, note);
    json["gaps"] = rows(one.losses.causes, [](const Loss& loss) {
      return Json{{"policy", loss.policy},
                  {"reason", gap_reason_name(loss.reason)},
                  {"events", loss.events},
                  {"off_ms", in_ms(loss.off)}};
    });
    json["thread_groups"] =
        rows(one.thread_groups, [&](const ThreadGroup& threads) { return group(threads); });
    if (!one.snapshots.threads.empty()) json["threads"] = snapshots(one.snapshots);
    json["cpu"] = cpu(one.cpu);
    json["blocked"] = profile(one.blocked);
    json["blocked"]["sampled"] = one.blocked_is_sampled;
    json["gc"] = gc(one.gc);
    if (one.heap) json["heap"] = heap_json(*one.heap, detail_.rows);
    if (one.heap && for_page_) json["heap"]["tree"] = heap_tree_json(*one.heap, detail_.shapes);
    json["allocations"] = allocations(one.allocations);
    json["lock_wait_count"] = all_lock_waits(one);
    json["lock_wait_ms"] = spread(one.locks.wait);
    json["contention"] = wait_sites(one.locks);
    json["other_wait_ms"] = spread(one.waits.wait);
    json["waits"] = wait_sites(one.waits);
    json["thread_pool"] = pool(one.pool);
    json["exception_count"] = all_exceptions(one).total;
    json["recorded_exception_count"] = one.exceptions.count;
    json["sampled_events"] = one.sampled_events;
    json["rethrow_count"] = one.exceptions.rethrows;
    json["exceptions"] = named_rows(one.exceptions.kinds, [&](const ExceptionKind& kind) {
      return with_stack({{"type", kind.type},
                         {"count", kind.count},
                         {"rethrows", kind.rethrows},
                         {"method", kind.method},
                         {"message", kind.message}},
                        kind.stack, kind.method);
    });
    json["requests"] =
        rows(one.requests.routes, [&](const Route& served) { return route(served, one.requests.observed); });
    json["jit"] = jit(one.jit);
    if (one.startup) json["startup"] = startup(*one.startup);
    if (for_page_) json["timeline"] = timeline(one.timeline);
    if (for_page_) json["history"] = history(one);
    return with_charts(std::move(json), {{"lock_series", &one.locks.series},
                                         {"wait_series", &one.waits.series},
                                         {"exception_series", &one.exceptions.series}});
  }

  Json service(const Service& one) const {
    const MergedFigures& merged = *one.merged;
    Json json{{"name", one.name}, {"processes", merged.processes}};
    json["findings"] = list_of(one.findings, SIZE_MAX, [](const SharedFinding& found) {
      return Json{{"kind", found.kind}, {"culprit", found.culprit}, {"processes", found.processes},
                  {"text", found.text}, {"pid", found.pid},         {"instance", found.instance}};
    });
    if (is_brief_) return json;
    json["measures"] = list_of(one.measures, SIZE_MAX, [](const MeasureRange& range) {
      return Json{{"measure", range.key},
                  {"label", range.label},
                  {"unit", range.unit},
                  {"processes", range.processes},
                  {"min", short_number(range.min)},
                  {"median", short_number(range.median)},
                  {"max", short_number(range.max)}};
    });
    json["requests"] = rows(largest_rows(merged.routes, max_rows), [&](const auto* row) {
      Json duration = spread(row->second.duration);
      duration.erase("longest");  // its time and thread mean nothing without its process
      return Json{
          {"route", row->first}, {"duration_ms", std::move(duration)}, {"errors", row->second.errors}};
    });
    json["cpu_ms"] = in_ms(merged.cpu_time);
    json["own_methods"] = rows(largest_rows(merged.own_methods, max_rows), [](const auto* row) {
      return Json{{"display", row->first},
                  {"self_ms", in_ms(row->second.amount)},
                  {"self_samples", row->second.count}};
    });
    json["allocations"] = rows(largest_rows(merged.allocations, max_rows), [](const auto* row) {
      return Json{{"type_display", row->first.first},
                  {"display", row->first.second},
                  {"bytes", row->second.amount},
                  {"samples", row->second.count}};
    });
    json["exceptions"] = rows(largest_rows(merged.exceptions, max_rows), [](const auto* row) {
      return Json{{"type_display", row->first.first},
                  {"display", row->first.second},
                  {"count", row->second.amount},
                  {"processes", row->second.count}};
    });
    if (for_page_) json["flame"] = flame(merged.cpu());
    return json;
  }

  Json comparison(const Comparison& pair) const {
    constexpr auto verdicts = std::to_array({"worse", "better", "same"});
    Json json{{"name", pair.name},
              {"runs", pair.runs},
              {"baseline_runs", pair.baseline_runs},
              {"notes", pair.notes}};
    json["changes"] = list_of(pair.changes, SIZE_MAX, [&](const Change& change) {
      return Json{{"measure", change.key},
                  {"label", change.label},
                  {"unit", change.unit},
                  {"before", short_number(change.before)},
                  {"after", short_number(change.after)},
                  {"floor", short_number(change.floor)},
                  {"verdict", verdicts.at(static_cast<size_t>(change.verdict))}};
    });
    if (!for_page_) return json;
    json["flame"] = flame(pair.cpu);
    json["allocation_sites"] = rows(pair.allocations, [](const GrownSite& site) {
      return Json{{"type", site.type},
                  {"method", site.method},
                  {"before", short_number(site.before)},
                  {"after", short_number(site.after)}};
    });
    return json;
  }

  PageDetail detail_;
  bool for_page_;
  bool is_brief_ = false;
  Speller spell_;
  const Aggregates* process_ = nullptr;  // the one being written
  Timestamp start_ = 0;
  Timestamp end_ = 0;
  Nanos utc_offset_ = 0;
};

}  // namespace

Status write_json(const Report& report, const WriteText& write) {
  JsonView view(every_detail, false);
  write("{\n  \"processes\": [");
  for (size_t rank = 0; rank < report.fleet.size(); ++rank) {
    const auto process = report.fleet.report(rank);
    if (!process) return process.error();
    std::string text = rank == 0 ? "" : ",";
    const std::string object = as_ascii(view.process_of(report, **process), 2);
    for (const std::string_view line : split(object, '\n')) text.append("\n    ").append(line);
    if (!write(text)) return {};
  }
  write("\n  ]," + as_ascii(view.beside_processes(report), 2).substr(1) + "\n");
  return {};
}

std::string to_heap_json(const ProcessReport& process) {
  return as_ascii(JsonView(every_detail, false).heap_alone(process), 2) + "\n";
}

std::string to_page_json(const Report& report, const ProcessReport& process, const PageDetail& detail) {
  return as_ascii(JsonView(detail, true).process_of(report, process), -1);
}

std::string to_page_json(const Report& report, const PageDetail& detail) {
  return as_ascii(JsonView(detail, true).beside_processes(report), -1);
}

}  // namespace ep::report
