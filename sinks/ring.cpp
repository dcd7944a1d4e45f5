#include "sinks/ring.hpp"

#include <unistd.h>

#include <algorithm>
#include <list>

#include "base/text.hpp"
#include "base/thread.hpp"
#include "nettrace/segment_writer.hpp"
#include "sinks/file_store.hpp"
#include "sinks/gaps.hpp"
#include "sinks/outputs.hpp"

namespace ep::sinks {
namespace {

// Ended rings are limited, because each keeps its process's method map, which keep.size does not count.
constexpr size_t max_ended_rings = 32;
constexpr size_t max_ended_processes = 8;

struct Ring {
  nettrace::OriginPtr origin;
  std::deque<Parcel> parcels;
  uint64_t bytes = 0;
  uint64_t events = 0;
  uint64_t dumps = 0;
  Timestamp recorded_until = 0;
  std::optional<nettrace::Ending> ending;
};

// A batch that holds only gaps may have no time. It is given one, or it would never become old.
Parcel dated(Parcel parcel) {
  const nettrace::Batch& batch = *parcel.batch;
  if (batch.block.first != never) return parcel;
  parcel.earlier_gaps.insert(parcel.earlier_gaps.end(), batch.gaps.begin(), batch.gaps.end());
  parcel.batch = empty_batch(batch.start(), batch.utc_offset);
  return parcel;
}

Timestamp end_of(const Parcel& parcel) {
  return parcel.batch->block.last;
}

// Long-lived batches leave unused holes between them in the heap. People set memory limits by keep.size, so
// an extra quarter is counted for those holes.
uint64_t parcel_bytes(const Parcel& parcel) {
  const uint64_t bytes =
      sizeof parcel + parcel.batch->memory_bytes() + parcel.earlier_gaps.capacity() * sizeof(nettrace::Gap);
  return bytes + bytes / 4;
}

// Only the sink's thread changes the rings, so it takes the mutex to change them but not to read them.
class RingOutput : public Output {
 public:
  RingOutput(const config::RingSink& settings, std::string owner, Ledger& ledger)
      : keep_(settings.keep),
        retained_bytes_(settings.retain.size),
        ledger_(ledger),
        store_({settings.directory, std::move(owner), settings.retain, settings.compression, {}}, ledger) {}

  // An event counts as delivered once it is in the ring. Its later removal is intended, and is no loss.
  Delivery deliver(const Parcel& parcel) override {
    const std::lock_guard lock(mutex_);
    auto ring = std::ranges::find(rings_, parcel.origin, &Ring::origin);
    if (parcel.is_blank()) {
      if (ring != rings_.end()) ring->recorded_until = end_of(parcel);
      return {};
    }
    if (ring == rings_.end()) ring = rings_.insert(ring, {.origin = parcel.origin});
    const uint64_t bytes = parcel_bytes(ring->parcels.emplace_back(dated(parcel)));
    ring->bytes += bytes;
    ring->events += parcel.batch->block.events;
    bytes_ += bytes;
    ledger_.delivered(parcel.batch->block.events, 0);
    forget_old(*ring, end_of(ring->parcels.back()));
    // The largest ring is trimmed first, so a flood in one recording leaves the others an equal share.
    while (bytes_ > keep_.size) {
      const auto largest = std::ranges::max_element(rings_, {}, &Ring::bytes);
      // A keep.size below one batch still keeps one.
      if (largest->bytes == bytes_ && largest->parcels.size() == 1) break;
      forget_oldest(*largest);
    }
    return {};
  }

  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending) override {
    const std::lock_guard lock(mutex_);
    const auto ring = std::ranges::find(rings_, origin, &Ring::origin);
    if (ring == rings_.end()) return {};
    forget_old(*ring, monotonic_now());
    ring->ending = ending;
    rings_.splice(rings_.end(), rings_, ring);
    while (!keeps_ended_ && too_many_ended()) discard(least_useful_ended());
    return {};
  }

  Timestamp tick(Timestamp now) override { return store_.tick(now); }

  void discard_unfinished(const Error& /*cause*/) override { store_.forget_open_files(); }

  void keep_ended() { keeps_ended_ = true; }

  DumpResult dump(const DumpRequest& request) {
    DumpResult result;
    const Timestamp now = monotonic_now();
    std::vector<RingList::iterator> dumped;
    for (auto ring = rings_.begin(); ring != rings_.end(); ++ring) {
      if (!request.instance.empty() && ring->origin->process.instance != request.instance) continue;
      if (const std::lock_guard lock(mutex_); !ring->ending) forget_old(*ring, now);
      if (ring->parcels.empty()) continue;
      if (!ring->ending) ring->recorded_until = request.time - longest_transit;
      if (Result<std::string> path = write_file(*ring, request.reason)) {
        result.files.push_back(std::move(*path));
        dumped.push_back(ring);
      } else {
        result.errors.push_back(path.error().message);
      }
    }
    store_.tick(monotonic_now());
    std::erase_if(result.files, [&](const std::string& path) {
      if (access(path.c_str(), F_OK) == 0) return false;
      result.errors.push_back(path + " was deleted at once, as the dump does not fit in retain.size");
      return true;
    });
    result.errors.empty() ? ledger_.recovered() : ledger_.problem(result.errors.front());
    const std::lock_guard lock(mutex_);
    for (const RingList::iterator ring : dumped) {
      if (ring->ending) discard(ring);
    }
    return result;
  }

  void copy_to(int descriptor, Timestamp asked_at, RingCopy& copy) {
    for (Ring& ring : rings_) {
      if (const std::lock_guard lock(mutex_); !ring.ending) forget_old(ring, monotonic_now());
      if (ring.parcels.empty()) continue;
      const nettrace::ProcessIdentity& process = ring.origin->process;
      RingCopy::Trace trace{
          fmt::format("{}/{}-{}-ring{}.nettrace", process_folder(process), path_component(process.policy),
                      compact_utc(utc_now()), copy.traces.size() + 1),
          static_cast<uint64_t>(lseek(descriptor, 0, SEEK_END))};
      if (!ring.ending) ring.recorded_until = asked_at - longest_transit;
      const Status written = encode(ring, "a copy of the ring", [&](Bytes bytes) {
        trace.size += bytes.size();
        return write_all(descriptor, bytes);
      });
      if (!written) copy.problem = written.error().message;
      if (written) copy.traces.push_back(std::move(trace));
    }
  }

  std::vector<RingSpan> spans() const {
    const std::lock_guard lock(mutex_);
    std::vector<RingSpan> spans;
    for (const Ring& ring : rings_) {
      const nettrace::ProcessIdentity& process = ring.origin->process;
      RingSpan span{process.policy, process.pid, process.instance,       0,
                    ring.events,    ring.bytes,  ring.ending.has_value()};
      // A quiet ring is trimmed only when something happens to it.
      auto first = ring.parcels.begin();
      for (; !ring.ending && first != ring.parcels.end() && is_old(*first, monotonic_now()); ++first) {
        span.events -= first->batch->block.events;
        span.bytes -= parcel_bytes(*first);
      }
      if (first != ring.parcels.end()) {
        span.seconds = static_cast<double>(end_of(ring.parcels.back()) - first->batch->start()) / second;
      }
      spans.push_back(std::move(span));
    }
    return spans;
  }

 private:
  using RingList = std::list<Ring>;

  bool is_old(const Parcel& parcel, Timestamp now) const { return end_of(parcel) < now - keep_.age; }

  void forget_oldest(Ring& ring) {
    const uint64_t bytes = parcel_bytes(ring.parcels.front());
    ring.bytes -= bytes;
    bytes_ -= bytes;
    ring.events -= ring.parcels.front().batch->block.events;
    ring.parcels.pop_front();
  }

  void forget_old(Ring& ring, Timestamp now) {
    while (!ring.parcels.empty() && is_old(ring.parcels.front(), now)) forget_oldest(ring);
  }

  void discard(RingList::iterator ring) {
    bytes_ -= ring->bytes;
    rings_.erase(ring);
  }

  bool too_many_ended() const {
    size_t count = 0;
    std::set<std::string_view> processes;
    for (const Ring& ring : rings_) {
      if (!ring.ending) continue;
      ++count;
      processes.insert(ring.origin->process.instance);
    }
    return count > max_ended_rings || processes.size() > max_ended_processes;
  }

  // The oldest empty ring, else the oldest clean exit, else the oldest crash. The ring that ended last is
  // never chosen.
  RingList::iterator least_useful_ended() {
    const auto rank = [](const Ring& ring) {
      if (!ring.ending) return 3;
      if (ring.parcels.empty()) return 0;
      return nettrace::is_cut_short(*ring.ending) ? 2 : 1;
    };
    return std::ranges::min_element(rings_.begin(), std::prev(rings_.end()), {}, rank);
  }

  static Status encode(const Ring& ring, const std::string& reason,
                       const std::function<Status(Bytes)>& write) {
    nettrace::SegmentWriter writer(ring.origin, reason);
    Buffer buffer;
    for (const Parcel& parcel : ring.parcels) {
      writer.add(*parcel.batch, parcel.earlier_gaps, buffer);
      if (buffer.size() < 64 * kibibyte) continue;
      if (Status written = write(buffer); !written) return written;
      buffer.clear();
    }
    writer.extend_to(ring.recorded_until);
    writer.finish(ring.ending.value_or(nettrace::Ending::continued), buffer);
    return write(buffer);
  }

  Result<std::string> write_file(Ring& ring, const std::string& reason) {
    auto file = store_.create(ring.origin->process, config::Format::nettrace, utc_now(), ring.dumps);
    if (!file) return file.error();
    const Status written = encode(ring, reason, [&](Bytes bytes) {
      Status appended = store_.append(*file, bytes, 0);
      if (appended) ledger_.delivered(0, bytes.size());
      return appended;
    });
    if (!written) {
      store_.abandon(std::move(*file));
      return written.error();
    }
    Result<std::string> path = store_.close(std::move(*file));
    if (!path || store_.files().back().bytes <= retained_bytes_) return path;
    // Retention would delete every older dump, and then this one too.
    std::ignore = store_.remove(store_.files().back().key());
    return fail("{} was deleted at once, as the dump does not fit in retain.size", *path);
  }

  config::SizeAndAge keep_;
  uint64_t retained_bytes_;
  Ledger& ledger_;
  FileStore store_;
  mutable std::mutex mutex_;
  RingList rings_;  // those that have ended are in the order of their ends
  uint64_t bytes_ = 0;
  bool keeps_ended_ = false;
};

}  // namespace

void dump_ring(Sink& sink, DumpRequest request, std::function<void(DumpResult)> done) {
  const std::string& name = sink.ledger().sink_name();
  const auto callback = std::make_shared<decltype(done)>(std::move(done));
  const bool queued = sink.run([name, request = std::move(request), callback](Output& output) {
    auto* ring = dynamic_cast<RingOutput*>(&output);
    if (ring == nullptr) return (*callback)({{}, {"sink " + name + " is not a ring"}});
    DumpResult result;
    try {
      result = ring->dump(request);
    } catch (const std::exception& exception) {
      (*callback)({{}, {error_of(exception).message}});
      throw;
    }
    (*callback)(std::move(result));
  });
  if (!queued) (*callback)({{}, {"sink " + name + " is closing, or has no thread"}});
}

void copy_ring(Sink& sink, std::shared_ptr<FileDescriptor> file, std::function<void(RingCopy)> done) {
  const auto callback = std::make_shared<decltype(done)>(std::move(done));
  const bool queued =
      sink.run([file = std::move(file), asked_at = monotonic_now(), callback](Output& output) {
        RingCopy copy;
        const Status copied =
            catch_exceptions([&] { dynamic_cast<RingOutput&>(output).copy_to(file->get(), asked_at, copy); });
        if (!copied) copy.problem = copied.error().message;
        (*callback)(std::move(copy));
      });
  if (!queued) (*callback)({{}, "it is closing, or has no thread"});
}

void keep_ended_rings(Sink& sink) {
  sink.run([](Output& output) {
    if (auto* ring = dynamic_cast<RingOutput*>(&output)) ring->keep_ended();
  });
}

std::vector<RingSpan> ring_spans(const Sink& sink) {
  std::vector<RingSpan> spans;
  sink.inspect([&](const Output& output) {
    if (const auto* ring = dynamic_cast<const RingOutput*>(&output)) spans = ring->spans();
  });
  return spans;
}

template <>
std::unique_ptr<Output> make_output(const config::RingSink& settings, const OutputContext& context) {
  return std::make_unique<RingOutput>(settings, context.owner, context.ledger);
}

}  // namespace ep::sinks
