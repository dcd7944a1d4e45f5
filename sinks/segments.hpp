#pragma once

#include <list>

#include "sinks/encoder.hpp"
#include "sinks/file_store.hpp"
#include "sinks/gaps.hpp"

namespace ep::sinks {

// Writes each recording into a store as a series of files that each stand alone. What cannot be written is
// counted as dropped, and the next file has a gap for it.
class Segments {
 public:
  struct Settings {
    FileStore::Settings store;
    config::Format format = config::Format::nettrace;
    config::SizeAndAge rotate;
    std::function<void(uint64_t events, uint64_t bytes)> on_written;
  };

  Segments(Settings settings, Ledger& ledger);

  void write(const Parcel& parcel);
  // The recording's latest files that still exist.
  std::vector<std::string> end(const nettrace::OriginPtr& origin, nettrace::Ending ending);
  void end_all();
  // Ends each open file with what has been written to it so far. Later events go into new files.
  void abandon_all();
  Timestamp tick(Timestamp now);

  FileStore& store() { return store_; }

 private:
  struct Segment {
    config::Format format = config::Format::nettrace;
    std::unique_ptr<Encoder> encoder;
    std::optional<OpenFile> file;  // from its first byte; a profile has none until its end
    UtcTime start = 0;
    uint64_t unwritten_events = 0;
    Nanos utc_offset = 0;
    Timestamp close_at = 0;
    Timestamp names_at = 0;
    bool retired = false;  // it takes no more events, and waits for names

    uint64_t bytes() const { return file ? file->stored.bytes : 0; }
  };
  using SegmentList = std::list<Segment>;

  struct Series {
    nettrace::OriginPtr origin;
    SegmentList segments;  // all but the last are retired
    uint64_t number = 0;
    std::deque<std::string> paths;
    Gaps gaps;
    Timestamp paused_until = 0;
    Timestamp latest = 0;
    Timestamp written_at = 0;
    Nanos utc_offset = 0;

    bool has_current() const { return !segments.empty() && !segments.back().retired; }
    void remember(std::string path);
  };

  void add(Series& series, const Parcel& parcel);
  bool flush(Series& series, SegmentList::iterator segment);
  void abandon(Series& series, SegmentList::iterator segment, uint64_t lost_events);
  void retire(Series& series, Timestamp now);
  void close(Series& series, SegmentList::iterator segment, nettrace::Ending ending);
  Timestamp tick(Series& series, Timestamp now);
  void close_largest();

  Settings settings_;
  Ledger& ledger_;
  FileStore store_;
  std::map<const nettrace::Origin*, Series> series_;
  Buffer buffer_;
  bool failing_ = false;
  Timestamp next_due_ = never;
};

}  // namespace ep::sinks
