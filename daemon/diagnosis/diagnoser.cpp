#include "daemon/diagnosis/diagnoser.hpp"

#include "base/log.hpp"
#include "base/pod_fields.hpp"
#include "base/thread.hpp"
#include "sinks/owned_files.hpp"

namespace ep::daemon {
namespace {

constexpr size_t max_ended_processes = 64;
constexpr size_t max_bytes_of_a_recording = mebibyte;
constexpr size_t max_bytes_of_all_recordings = 8 * mebibyte;
// One report can fail because a file was renamed or deleted just before it was opened.
constexpr int failures_worth_a_warning = 2;

std::string trace_directory(const config::Config& config, const config::Policy& policy) {
  for (const std::string& name : policy.sinks) {
    const auto* files = std::get_if<config::FileSink>(&config.sinks.at(name).settings);
    if (files != nullptr && files->format == config::Format::nettrace) return files->directory;
  }
  return {};
}

// A short time keeps an incident from being averaged away, and a long one shows slow leaks. An ongoing
// finding keeps the healthy time before it in view.
UtcTime start_of_report(const FindingList& findings, UtcTime now, bool is_urgent) {
  const UtcTime ongoing_since = findings.ongoing_since();
  if (ongoing_since == never) return now - (is_urgent ? 90 * second : 10 * minute);
  return std::clamp(ongoing_since - minute, now - 30 * minute, now - 90 * second);
}

}  // namespace

void Diagnoser::configure(const config::Config& config) {
  directories_.clear();
  for (const auto& [name, policy] : config.policies) {
    std::string directory = trace_directory(config, policy);
    if (!directory.empty() || !policy.presets.empty() || policy.cpu ||
        policy.snapshot == config::Snapshot::threads)
      directories_.emplace(name, std::move(directory));
  }
  alarm_.set_no_later_than(monotonic_now() + second);
}

void Diagnoser::process_found(const ProcessPtr& process) {
  WatchedPtr& watched = watched_[process->facts().instance];
  if (!watched) watched = std::make_shared<Watched>();
  watched->process = process;
  watched->ended_at = never;
  watched->last_reports.clear();
}

void Diagnoser::process_ended(const ProcessPtr& process) {
  const auto found = watched_.find(process->facts().instance);
  if (found == watched_.end() || found->second->process != process) return;
  Watched& watched = *found->second;
  watched.last_facts = process->facts();
  watched.process.reset();
  watched.ended_at = monotonic_now();
  watched.findings.end();
  // The second report is for a sink that was slow to write the ends of its files.
  if (process->vanished())
    watched.last_reports = {watched.ended_at + 300 * millisecond, watched.ended_at + 5 * second};
  alarm_.set_no_later_than(watched.ended_at + 300 * millisecond);
}

void Diagnoser::observe(const nettrace::OriginPtr& origin, const nettrace::BatchPtr& batch) {
  const std::string& instance = origin->process.instance;
  const auto found = watched_.find(instance);
  if (found == watched_.end()) return;
  Watched& watched = *found->second;
  keep_evidence(watched, origin, batch);
  watched.vitals.observe(origin->process.policy, *batch);
  const SymptomHabits::Heeded heeded =
      watched.habits.heed(watched.symptoms.observe(*batch, origin->processors), monotonic_now());
  if (heeded.all.none()) return;
  watched.schedule.symptoms_shown(heeded.fresh, monotonic_now());
  alarm_.set_no_later_than(next_report(watched).time);
  // A trigger starts recordings, which must not happen inside another recording's delivery.
  io::post([this, instance, shown = heeded.all] {
    for (size_t index = 0; index < shown.size(); ++index) {
      if (shown[index]) handlers_.symptom_shown(instance, static_cast<config::Symptom>(index));
    }
  });
}

void Diagnoser::keep_evidence(Watched& watched, const nettrace::OriginPtr& origin,
                              const nettrace::BatchPtr& batch) {
  const auto directory = directories_.find(origin->process.policy);
  if (directory == directories_.end()) return;
  if (watched.folders.empty() && watched.recent.empty()) alarm_.set_no_later_than(monotonic_now() + second);
  if (!directory->second.empty()) {
    watched.folders.insert(fmt::format("{}/{}", fill_pod_fields(directory->second, origin->process.labels),
                                       sinks::process_folder(origin->process)));
    return;
  }
  auto recent = std::ranges::find(watched.recent, origin, &RecentBatches::origin);
  if (recent == watched.recent.end()) {
    recent = watched.recent.emplace(recent, origin);
    ++recordings_in_memory_;
  }
  recent->add(batch);
  recent->trim(monotonic_now(),
               std::min(max_bytes_of_a_recording, max_bytes_of_all_recordings / recordings_in_memory_));
}

void Diagnoser::recording_ended(const nettrace::OriginPtr& origin, nettrace::Ending ending) {
  const auto found = watched_.find(origin->process.instance);
  if (found == watched_.end()) return;
  for (RecentBatches& recent : found->second->recent) {
    if (recent.origin() == origin) recent.end(ending);
  }
}

ReportSchedule::Due Diagnoser::next_report(const Watched& watched) const {
  if (watched.folders.empty() && watched.recent.empty()) return {};
  ReportSchedule::Due due;
  if (!watched.last_reports.empty()) {
    due = {watched.last_reports.front(), true};
  } else if (watched.process && !stopping_) {
    due = watched.schedule.next(watched.findings.ongoing_since() != never,
                                handlers_.is_awaited(watched.facts()));
  }
  return due;
}

// A crash is reported whatever the allowance, as each process can crash only once.
Timestamp Diagnoser::allowed_at(const Watched& watched, const ReportSchedule::Due& due) const {
  const bool is_of_crash = watched.last_reports.size() > 1;
  return is_of_crash ? due.time : std::max(due.time, allowance_.available_at(due.is_urgent));
}

void Diagnoser::forget_ended_processes() {
  const Timestamp now = monotonic_now();
  std::vector<Timestamp> ends;
  recordings_in_memory_ = 0;
  for (const auto& [instance, watched] : watched_) {
    const bool is_closed = !watched->process && watched->last_reports.empty();
    for (RecentBatches& recent : watched->recent) recent.trim(now, is_closed ? 0 : max_bytes_of_a_recording);
    std::erase_if(watched->recent,
                  [&](const RecentBatches& recent) { return is_closed || recent.is_spent(); });
    recordings_in_memory_ += watched->recent.size();
    if (!watched->process && (!is_closed || !watched->findings.all().empty()))
      ends.push_back(watched->ended_at);
  }
  std::ranges::sort(ends, std::greater());
  const Timestamp oldest = std::max(now - FindingList::kept_for,
                                    ends.size() > max_ended_processes ? ends[max_ended_processes] : 0);
  std::erase_if(watched_, [&](const auto& entry) {
    const Watched& watched = *entry.second;
    return !watched.process &&
           (watched.ended_at <= oldest || (watched.last_reports.empty() && watched.findings.all().empty()));
  });
}

void Diagnoser::plan() {
  if (worker_ || *cancelled_) return;
  forget_ended_processes();
  const Timestamp now = monotonic_now();
  WatchedPtr first;
  ReportSchedule::Due first_due;
  Timestamp next = now + minute;
  // Of those that may run now, the urgent ones come first, and then the one that has waited longest.
  const auto rank = [](const ReportSchedule::Due& due) { return std::pair(!due.is_urgent, due.time); };
  for (const auto& [instance, watched] : watched_) {
    const ReportSchedule::Due due = next_report(*watched);
    const Timestamp allowed = allowed_at(*watched, due);
    next = std::min(next, allowed);
    if (allowed > now || rank(due) >= rank(first_due)) continue;
    first = watched;
    first_due = due;
  }
  if (first) return begin_report(first, first_due.is_urgent);
  alarm_.set(watched_.empty() ? never : next);
}

void Diagnoser::begin_report(const WatchedPtr& watched, bool is_urgent) {
  const UtcTime until = utc_now() - (watched->process ? 0 : monotonic_now() - watched->ended_at);
  ReportJob job{watched->folders, {}, start_of_report(watched->findings, until, is_urgent)};
  std::ranges::copy_if(watched->recent, std::back_inserter(job.recent), std::not_fn(&RecentBatches::empty));
  const bool is_last = !watched->process;
  const auto finish = [this, watched, is_last](const ReportOutcome& outcome) {
    worker_.reset();
    if (is_last && !watched->last_reports.empty()) watched->last_reports.erase(watched->last_reports.begin());
    if (!*cancelled_) finish_report(*watched, outcome);
    alarm_.set(0);
    report_finished_.notify();
  };
  const Status started = catch_exceptions([&] {
    worker_ = std::make_unique<Worker>();
    worker_->post([job = std::move(job), cancelled = cancelled_, finish]() mutable {
      ReportOutcome outcome;
      if (const Status ran = catch_exceptions([&] { outcome = run_report(job, *cancelled); }); !ran)
        outcome.problem = ran.error().message;
      // The entry must be released on the I/O thread, as it owns a Process.
      io::post([finish = std::move(finish), outcome = std::move(outcome)] { finish(outcome); });
    });
  });
  if (!started) finish({.problem = started.error().message});
}

void Diagnoser::finish_report(Watched& watched, const ReportOutcome& outcome) {
  watched.schedule.reported(monotonic_now(), outcome.cost);
  allowance_.spend(monotonic_now(), outcome.cost);
  const ProcessFacts facts = watched.facts();
  if (!outcome.problem.empty()) {
    if (++watched.failures != failures_worth_a_warning) return;
    watched.problem = "its findings are not current, as the report failed: " + outcome.problem;
    log::warning("{} (pid {}): {}", facts.name, facts.pid, watched.problem);
    return;
  }
  watched.failures = 0;
  watched.problem.clear();
  const LiveFindings news = watched.findings.update(outcome.findings, utc_now());
  if (!watched.process) {
    watched.findings.end();
    const auto is_of_the_end = [](const LiveFinding& finding) { return finding.is_ongoing; };
    if (std::ranges::any_of(news, is_of_the_end)) watched.last_reports.clear();
  }
  for (const LiveFinding& finding : news) {
    log::warning("finding {} on {} (pid {}): {}", finding.kind, facts.name, facts.pid, finding.text);
    handlers_.finding_made(facts, finding);
  }
  // A trigger whose limits held it back gets another chance while the finding goes on.
  for (const LiveFinding& finding : watched.findings.all()) {
    if (finding.is_ongoing && std::ranges::count(news, finding.kind, &LiveFinding::kind) == 0)
      handlers_.finding_made(facts, finding);
  }
}

io::Task<> Diagnoser::stop(Timestamp deadline) {
  stopping_ = true;
  const auto has_just_crashed = [&](const auto& entry) {
    return entry.second->last_reports.size() > 1 && next_report(*entry.second).time < deadline;
  };
  while (std::ranges::any_of(watched_, has_just_crashed) && monotonic_now() < deadline)
    co_await report_finished_.wait(deadline);
  *cancelled_ = true;
  const Timestamp patience = monotonic_now() + 300 * millisecond;
  while (worker_ && monotonic_now() < patience) co_await report_finished_.wait(patience);
}

std::vector<Diagnoser::Listed> Diagnoser::list() const {
  std::vector<Listed> all;
  for (const auto& [instance, watched] : watched_) {
    for (const LiveFinding& finding : watched->findings.all())
      all.push_back({watched->facts().pid, instance, watched->facts().name, finding, watched->facts().pod});
  }
  std::ranges::stable_partition(all, [](const Listed& listed) { return listed.finding.is_ongoing; });
  return all;
}

Vitals Diagnoser::vitals(const std::string& instance) const {
  const auto found = watched_.find(instance);
  return found == watched_.end() ? Vitals() : found->second->vitals.read(monotonic_now());
}

std::string Diagnoser::problem(const std::string& instance) const {
  const auto found = watched_.find(instance);
  return found == watched_.end() ? "" : found->second->problem;
}

}  // namespace ep::daemon
