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
    Timestamp first = 0;
    Timestamp last = 0;
    LineVote vote;
  };
  using Sites = std::map<std::pair<NameId, NameId>, Site>;  // by type and method
  // A storm repeats one payload, which is then decoded only once.
  struct Decoded {
    Buffer payload;
    NameId type = Names::none;
    size_t hash = 0;
    bool marked_rethrown = false;
  };

  void count_in_second(const nettrace::Event& event);
  Sites::const_iterator chief_site(NameId type) const;

  Workspace& work_;
  Decoded last_;
  analysis::RethrowDetector rethrows_;
  std::map<NameId, Throws> types_;
  Sites sites_;
  const Site* last_site_ = nullptr;
  StackId last_stack_ = 0;
  NameId last_type_ = Names::none;
  Timestamp last_time_ = 0;
  Interval second_{-second, second};
  double in_second_ = 0;
  Nanos window_stands_for_ = 0;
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
  Thread& thread = work_.threads[event.thread];
  thread.last_throw = event.time;
  const StackId stack = work_.stack_of(event, thread);
  const uint64_t times = work_.weight.events;
  Throws& throws = bounded_entry(types_, type, Names::other);
  if (rethrows_.is_rethrow(last_.hash, last_.marked_rethrown || work_.tree[stack].throws_captured)) {
    if (type == last_type_) last_time_ = event.time;
    throws.rethrows += times;
    work_.result.exceptions.rethrows += times;
    return;
  }
  throws.count += times;
  Site& site = bounded_entry(sites_, {type, work_.tree[stack].site}, {Names::other, Names::other}, 10'000);
  const bool is_first = std::exchange(site.count, site.count + times) == 0;
  if (is_first) site.first = event.time;
  if (site.vote.prefers(work_.tree[stack], static_cast<double>(times)) || is_first) {
    site.stack = stack;
    site.message = Names::bounded(to_utf8(analysis::decode_exception(event).message));
  }
  site.last = event.time;
  last_site_ = &site;
  last_stack_ = stack;
  last_type_ = type;
  last_time_ = event.time;

  ExceptionSection& section = work_.result.exceptions;
  section.count += times;
  section.is_scaled = section.is_scaled || work_.weight.is_estimate();
  section.series.add_before(event.time, work_.weight.stands_for, static_cast<double>(times));
  count_in_second(event);
}

// Each window is counted by itself, and no more than one second of the time that it stands for.
void ExceptionCollector::count_in_second(const nettrace::Event& event) {
  ExceptionSection& section = work_.result.exceptions;
  const Nanos stands_for = work_.weight.stands_for;
  if (std::exchange(window_stands_for_, stands_for) != stands_for || event.time >= second_.start + second) {
    second_ = {event.time, second, event.thread};
    in_second_ = 0;
  }
  in_second_ += static_cast<double>(work_.weight.events) / std::max(ratio(stands_for, second), 1.0);
  if (static_cast<uint64_t>(in_second_) > section.busiest_count) {
    section.busiest_count = static_cast<uint64_t>(in_second_);
    section.busiest_second = {second_.start, event.time - second_.start, second_.thread};
  }
}

// A storm makes its code hot, and the runtime then inlines the method that throws into its caller. So where
// one method's throws stop as its caller's begin, the first one is still the source.
ExceptionCollector::Sites::const_iterator ExceptionCollector::chief_site(NameId type) const {
  const auto first = sites_.lower_bound({type, 0});
  const auto end = sites_.lower_bound({type + 1, 0});
  auto chief = std::ranges::max_element(first, end, {}, [](const auto& entry) { return entry.second.count; });
  if (chief == end) return sites_.end();
  const auto was_inlined = [&](const Sites::value_type& entry) {
    const Site& site = entry.second;
    return work_.tree[site.stack].caller == chief->first.second && site.first < chief->second.first &&
           std::abs(site.last - chief->second.first) < 3 * second && site.last < chief->second.last;
  };
  for (auto inner = std::find_if(first, end, was_inlined); inner != end;
       inner = std::find_if(first, end, was_inlined))
    chief = inner;
  return chief;
}

void ExceptionCollector::finish() {
  work_.result.exceptions.observed = work_.time_covered(nettrace::Kind::exception_thrown);
  if (last_site_ != nullptr) {
    work_.result.exceptions.last = LastException{last_time_,
                                                 {.type = work_.names[last_type_],
                                                  .count = last_site_->count,
                                                  .method = work_.names[work_.tree[last_site_->stack].site],
                                                  .message = last_site_->message,
                                                  .stack = work_.tree.frames(last_stack_)}};
  }
  std::vector<std::pair<NameId, Throws>> commonest(types_.begin(), types_.end());
  keep_largest(commonest, [](const auto& entry) { return entry.second.count; });
  for (const auto& [type, throws] : commonest) {
    ExceptionKind kind{.type = work_.names[type], .count = throws.count, .rethrows = throws.rethrows};
    if (const auto top = chief_site(type); top != sites_.end()) {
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
