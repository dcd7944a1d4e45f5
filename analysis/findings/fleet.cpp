#include "analysis/findings/fleet.hpp"

#include <algorithm>
#include <numeric>

#include "analysis/aggregates/footprint.hpp"
#include "analysis/aggregates/names.hpp"
#include "analysis/findings/heap_holder.hpp"

namespace ep::report {
namespace {

constexpr size_t max_services = 100;
constexpr size_t max_shared_findings = 20;

// The names that two or more processes have. If there are too many, those that the most have.
std::set<std::string> service_names(const std::map<std::string, size_t>& counts) {
  std::vector<std::pair<std::string, size_t>> repeated;
  std::ranges::copy_if(counts, std::back_inserter(repeated),
                       [](const auto& entry) { return !entry.first.empty() && entry.second > 1; });
  keep_largest(repeated, [](const auto& entry) { return entry.second; }, max_services);
  std::set<std::string> names;
  for (const auto& [name, count] : repeated) names.insert(name);
  return names;
}

void add_shared(std::vector<SharedFinding>& all, SharedFinding one) {
  const auto same = std::ranges::find_if(all, [&](const SharedFinding& known) {
    return known.kind == one.kind && known.culprit == one.culprit;
  });
  if (same != all.end()) {
    ++same->processes;
  } else if (all.size() < max_shared_findings || one.kind == odd_replica_kind) {
    all.push_back(std::move(one));
  }
}

void share_findings(std::vector<SharedFinding>& all, const ProcessReport& process) {
  std::set<std::pair<std::string_view, std::string_view>> seen;
  for (const Finding& found : process.findings) {
    if (seen.emplace(found.kind, found.culprit).second)
      add_shared(all, {found.kind, found.culprit, 1, found.text, process.pid, process.instance});
  }
}

}  // namespace

Fleet::Fleet(const analysis::Traces& traces, AnalysisOptions options, Use use, size_t cache_bytes)
    : traces_(traces), options_(std::move(options)), use_(use), cache_bytes_left_(cache_bytes) {}

Status Fleet::read(const Fleet* baseline) {
  baseline_ = baseline;
  auto processes = processes_in(traces_, options_.range);
  if (!processes) return processes.error();
  std::map<std::string, size_t> counts;
  members_.reserve(processes->size());
  for (ProcessTraces& process : *processes) {
    ++counts[Names::bounded(process.front()->identity.name)];
    members_.push_back({std::move(process)});
  }
  const std::set<std::string> services = service_names(counts);
  const size_t merged_names = use_ == Use::comparison ? counts.size() : services.size();

  if (options_.progress != nullptr) options_.progress->begin("analysing", traces_.size);
  std::map<std::string, Group> groups;
  for (size_t index = 0; index < members_.size(); ++index) {
    Member& member = members_[index];
    auto process = make_report(member, options_.progress);
    if (!process) return process.error();
    member.has_findings = !process->findings.empty();
    const bool is_replica = services.contains(process->name);
    if (is_replica) {
      Group& group = groups[process->name];
      group.members.push_back(index);
      group.replicas.emplace_back(*process);
      share_findings(group.findings, *process);
    }
    if (is_replica || use_ == Use::comparison)
      runs_.try_emplace(process->name, Runs{MergedFigures(merged_names), {}}).first->second.add(*process);
    if (use_ == Use::comparison) keep_for_comparison(*process);
    if (const size_t bytes = approximate_bytes(*process);
        bytes <= cache_bytes_left_ || members_.size() == 1) {
      cache_bytes_left_ -= std::min(bytes, cache_bytes_left_);
      member.cached = std::make_shared<ProcessReport>(std::move(*process));
    }
  }

  for (auto& [name, group] : groups) add_service(name, std::move(group));
  keep_largest(services_, [](const Service& service) { return service.merged->processes; }, max_services);
  order_.resize(members_.size());
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_partition(order_, [&](size_t index) { return members_[index].has_findings; });
  return {};
}

// The first two are kept even without a heap, because compare_heaps() asks whether there is only one.
void Fleet::keep_for_comparison(const ProcessReport& process) {
  if (!process.heap && heaps_.size() >= 2) return;
  ProcessReport& kept = heaps_.emplace_back();
  kept.instance = process.instance;
  kept.name = process.name;
  kept.heap = process.heap;
}

void Fleet::add_service(const std::string& name, Group group) {
  for (size_t index = 0; index < group.members.size(); ++index) {
    Member& member = members_[group.members[index]];
    member.oddity = find_oddity(group.replicas, index);
    if (!member.oddity) continue;
    member.has_findings = true;
    const nettrace::ProcessIdentity& identity = member.traces.front()->identity;
    add_shared(group.findings, {odd_replica_kind, "", 1, describe(*member.oddity) + ".", identity.pid,
                                Names::bounded(identity.instance)});
  }
  keep_largest(group.findings, &SharedFinding::processes);
  services_.push_back({name, &runs_.at(name).merged, ranges_of(group.replicas), std::move(group.findings)});
}

Result<ProcessReport> Fleet::make_report(const Member& member, analysis::Progress* progress) const {
  AnalysisOptions options = options_;
  options.progress = progress;
  auto figures = aggregate(member.traces, options);
  if (!figures) return figures.error();
  std::vector<ProcessReport> made;
  made.push_back(diagnose(std::move(*figures)));
  if (baseline_ != nullptr) compare_heaps(baseline_->heaps_, made);
  return std::move(made.front());
}

Result<Fleet::ReportPtr> Fleet::report(size_t rank) const {
  const Member& member = members_[order_[rank]];
  if (member.cached && !member.oddity) return member.cached;
  Result<ProcessReport> process =
      member.cached ? Result<ProcessReport>(*member.cached) : make_report(member, nullptr);
  if (!process) return process.error();
  if (member.oddity) {
    // The app's other findings say more about the cause, and those about the tracing stay last.
    Findings& findings = process->findings;
    const auto is_of_tracing = [](const Finding& found) {
      return found.kind == "lost_events" || found.kind == "tracing_cost";
    };
    findings.insert(std::ranges::find_if(findings, is_of_tracing), odd_replica(*process, *member.oddity));
  }
  return ReportPtr(std::make_shared<ProcessReport>(std::move(*process)));
}

}  // namespace ep::report
