#pragma once

#include "sinks/output.hpp"

namespace ep::sinks {

// A recording's losses that have not yet been written as Gap events: one total for each reason.
class Gaps {
 public:
  void add(const nettrace::Gap& gap);
  void add(std::span<const nettrace::Gap> gaps);
  // Adds a dropped parcel: its events, and the gaps that it carried.
  void add_lost(const Parcel& parcel, nettrace::GapReason reason = nettrace::GapReason::sink_failed);

  bool empty() const { return list().empty(); }
  std::vector<nettrace::Gap> list() const;
  std::vector<nettrace::Gap> take();
  // The parcel with these gaps added to its own, which are then no longer kept here.
  Parcel move_into(Parcel parcel);

 private:
  std::array<nettrace::Gap, nettrace::gap_reason_count> totals_{};
};

// Carries gaps or an ending where there are no more events.
nettrace::BatchPtr empty_batch(Timestamp time, Nanos utc_offset);

}  // namespace ep::sinks
