#include "sinks/gaps.hpp"

namespace ep::sinks {

void Gaps::add(const nettrace::Gap& gap) {
  nettrace::Gap& total = totals_[static_cast<size_t>(gap.reason)];
  total = {gap.reason, total.events + gap.events, total.length + gap.length};
}

void Gaps::add(std::span<const nettrace::Gap> gaps) {
  for (const nettrace::Gap& gap : gaps) add(gap);
}

void Gaps::add_lost(const Parcel& parcel, nettrace::GapReason reason) {
  add(parcel.earlier_gaps);
  add(parcel.batch->gaps);
  add({reason, parcel.batch->block.events, 0});
}

std::vector<nettrace::Gap> Gaps::list() const {
  std::vector<nettrace::Gap> gaps;
  for (const nettrace::Gap& gap : totals_) {
    if (gap.events > 0 || gap.length > 0) gaps.push_back(gap);
  }
  return gaps;
}

std::vector<nettrace::Gap> Gaps::take() {
  std::vector<nettrace::Gap> gaps = list();
  totals_ = {};
  return gaps;
}

Parcel Gaps::move_into(Parcel parcel) {
  add(parcel.earlier_gaps);
  parcel.earlier_gaps = take();
  return parcel;
}

nettrace::BatchPtr empty_batch(Timestamp time, Nanos utc_offset) {
  auto batch = std::make_shared<nettrace::Batch>();
  batch->block.first = batch->block.last = time;
  batch->utc_offset = utc_offset;
  return batch;
}

}  // namespace ep::sinks
