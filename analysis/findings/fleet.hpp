// The reports of any number of processes, in bounded memory. A first pass reads every process and keeps a
// little of each. It keeps whole reports only within a budget, and the others are made again when asked for.
#pragma once

#include "analysis/findings/baseline.hpp"
#include "analysis/findings/replicas.hpp"

namespace ep::report {

// The findings that have one kind and one culprit.
struct SharedFinding {
  std::string_view kind;
  std::string culprit;
  size_t processes = 0;
  // Of the first process that has it.
  std::string text;
  uint32_t pid = 0;
  std::string instance;
};

// Two or more processes that have one name.
struct Service {
  std::string name;
  const MergedFigures* merged = nullptr;
  std::vector<MeasureRange> measures;
  std::vector<SharedFinding> findings;  // the commonest first
};

class Fleet {
 public:
  enum class Use : bool { report, comparison };  // a comparison needs the runs of every name
  using ReportPtr = std::shared_ptr<const ProcessReport>;
  static constexpr size_t usual_cache_bytes = size_t{8} << 20;

  // `traces` must outlive it.
  Fleet(const analysis::Traces& traces, AnalysisOptions options, Use use,
        size_t cache_bytes = usual_cache_bytes);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;

  // The first pass. Heaps are compared with those of `baseline`, which must have been read.
  Status read(const Fleet* baseline = nullptr);

  size_t size() const { return order_.size(); }
  // Those with findings come first, then in order of time.
  Result<ReportPtr> report(size_t rank) const;
  // The largest first.
  const std::vector<Service>& services() const { return services_; }
  const RunsByName& runs() const { return runs_; }

 private:
  struct Member {
    ProcessTraces traces;
    bool has_findings = false;
    std::optional<Oddity> oddity;
    ReportPtr cached;
  };
  struct Group {
    std::vector<size_t> members;
    std::vector<Replica> replicas;
    std::vector<SharedFinding> findings;
  };

  Result<ProcessReport> make_report(const Member& member, analysis::Progress* progress) const;
  void keep_for_comparison(const ProcessReport& process);
  void add_service(const std::string& name, Group group);

  const analysis::Traces& traces_;
  AnalysisOptions options_;
  Use use_;
  size_t cache_bytes_left_;
  const Fleet* baseline_ = nullptr;
  std::vector<Member> members_;  // in order of time
  std::vector<size_t> order_;
  RunsByName runs_;
  std::vector<ProcessReport> heaps_;  // only what compare_heaps() reads
  std::vector<Service> services_;
};

}  // namespace ep::report
