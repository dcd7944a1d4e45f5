#include "analysis/aggregates/collector.hpp"
#include "analysis/events/rethrows.hpp"
#include "base/text.hpp"

namespace ep::report {
namespace {

class ExceptionCollector : public Collector {
 public:
  explicit ExceptionCollector(Workspace& work) : work_(work) {
    work.result.exceptions.series = work.new_series();
  }

  bool reads(const nettrace::EventType& type) const override {
    using enum nettrace::Kind;
    return is_one_of(type, exception_thrown);
  }
  void observe(const nettrace::Event& event) override;
  void finish() override;

 private:
  struct Throws {
    uint64_t count = 0;
    uint64_t rethrows = 0;
  };
  struct Site {
    uint64_t count = 0;
    StackId stack = 0;
    std::string message;
  };
  // A storm repeats one payload, which is then decoded only once.
  struct Decoded {
    Buffer payload;
    NameId type = Names::none;
    size_t hash = 0;
    bool marked_rethrown = false;
  };

  Workspace& work_;
  Decoded last_;
  analysis::RethrowDetector rethrows_;
  std::map<NameId, Throws> types_;
  std::map<std::pair<NameId, NameId>, Site> sites_;  // by type and method
  const Site* last_site_ = nullptr;
  NameId last_type_ = Names::none;
  Timestamp last_time_ = 0;
  Interval second_{-second, second};
  uint64_t in_second_ = 0;
};

void ExceptionCollector::observe(const nettrace::Event& event) {
  if (as_text(event.payload) != as_text(last_.payload)) {
    const analysis::ExceptionThrown thrown = analysis::decode_exception(event);
    last_.payload.assign(event.payload.begin(), event.payload.end());
    last_.type = work_.names.intern_utf16(thrown.type);
    last_.hash = analysis::RethrowDetector::hash_of(thrown);
    last_.marked_rethrown = thrown.marked_rethrown;
  }
  const NameId type = last_.type;
  const StackId stack = work_.stack_of(event);
  Throws& throws = bounded_entry(types_, type, Names::other);
  if (rethrows_.is_rethrow(last_.hash, last_.marked_rethrown || work_.tree[stack].throws_captured)) {
    if (type == last_type_) last_time_ = event.time;
    ++throws.rethrows;
    ++work_.result.exceptions.rethrows;
    return;
  }
  ++throws.count;
  Site& site = bounded_entry(sites_, {type, work_.tree[stack].site}, {Names::other, Names::other}, 10'000);
  if (site.count++ == 0) {
    site.stack = stack;
    site.message = Names::bounded(to_utf8(analysis::decode_exception(event).message));
  }
  last_site_ = &site;
  last_type_ = type;
  last_time_ = event.time;

  ExceptionSection& section = work_.result.exceptions;
  ++section.count;
  section.series.add(event.time, 1);
  if (event.time >= second_.start + second) {
    second_ = {event.time, second, event.thread};
    in_second_ = 0;
  }
  if (++in_second_ > section.busiest_count) {
    section.busiest_count = in_second_;
    section.busiest_second = {second_.start, event.time - second_.start, second_.thread};
  }
}

void ExceptionCollector::finish() {
  work_.result.exceptions.observed = work_.time_covered(nettrace::Kind::exception_thrown);
  if (last_site_ != nullptr) {
    work_.result.exceptions.last = LastException{last_time_,
                                                 {.type = work_.names[last_type_],
                                                  .count = last_site_->count,
                                                  .method = work_.names[work_.tree[last_site_->stack].site],
                                                  .message = last_site_->message,
                                                  .stack = work_.tree.frames(last_site_->stack)}};
  }
  std::vector<std::pair<NameId, Throws>> commonest(types_.begin(), types_.end());
  keep_largest(commonest, [](const auto& entry) { return entry.second.count; });
  for (const auto& [type, throws] : commonest) {
    ExceptionKind kind{.type = work_.names[type], .count = throws.count, .rethrows = throws.rethrows};
    const auto end = sites_.lower_bound({type + 1, 0});
    const auto top = std::ranges::max_element(sites_.lower_bound({type, 0}), end, {},
                                              [](const auto& entry) { return entry.second.count; });
    if (top != end) {
      kind.method = work_.names[top->first.second];
      kind.message = top->second.message;
      kind.stack = work_.tree.frames(top->second.stack);
    }
    work_.result.exceptions.kinds.push_back(std::move(kind));
  }
}

}  // namespace

CollectorPtr make_exception_collector(Workspace& work) {
  return std::make_unique<ExceptionCollector>(work);
}

}  // namespace ep::report
