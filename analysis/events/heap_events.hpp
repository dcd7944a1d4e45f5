// The events of a heap snapshot: the runtime's, and the one that we add.
#pragma once

#include "nettrace/own_events.hpp"

namespace ep::analysis {

enum class HeapEvent : uint8_t { none, types, roots, dependents, nodes, edges, statics };
HeapEvent heap_event_of(const nettrace::EventType& type);
HeapEvent heap_event_of(std::string_view provider, uint32_t id);

// GCStart and GCEnd: the runtime's number for the collection.
uint32_t decode_gc_number(const nettrace::Event& event);
// GCSuspendEEBegin: the number that the collection which follows will have.
uint32_t decode_coming_gc_number(const nettrace::Event& event);
// A snapshot is taken in such a collection.
bool starts_forced_full_gc(const nettrace::Event& event);

struct HeapNode {
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t type = 0;
  uint64_t edges = 0;  // the node owns this many of the edges that no earlier node owns
};

struct HeapRoot {
  enum class Kind : uint8_t { stack, finalizer_queue, handle, other };
  uint64_t object = 0;
  Kind kind = Kind::other;
  bool pins = false;
  bool is_weak = false;
};

// A dependent handle, as in a ConditionalWeakTable: the value lives as long as the key does.
struct HeapDependent {
  uint64_t key = 0;
  uint64_t value = 0;
};

// The entries of an event of nodes, edges, roots or dependents. Call the matching next_ function `count`
// times.
class BulkEntries {
 public:
  BulkEntries(const nettrace::Event& event, HeapEvent kind);

  uint32_t index = 0;  // each kind numbers its events from 0
  uint32_t count = 0;  // no more than the payload holds
  bool is_damaged = false;

  HeapNode next_node() { return {in_.pointer(pointer_size_), in_.u64(), in_.u64(), in_.u64()}; }
  // The address that the edge leads to.
  uint64_t next_edge() {
    const uint64_t target = in_.pointer(pointer_size_);
    in_.skip(4);
    return target;
  }
  HeapRoot next_root();
  HeapDependent next_dependent();

 private:
  Cursor in_;
  unsigned pointer_size_;
};

struct HeapStatic {
  uint64_t object = 0;
  std::string field;  // the runtime does not say which class declares it
};
std::vector<HeapStatic> decode_heap_statics(const nettrace::Event& event);

struct HeapType {
  uint64_t id = 0;
  uint64_t module = 0;
  std::string name;
  bool is_delegate = false;
};
std::vector<HeapType> decode_heap_types(const nettrace::Event& event);

// Our event at the start of a snapshot: what was expected of it.
struct HeapSnapshotPlan {
  uint64_t heap_bytes = 0;
  uint64_t buffer_bytes = 0;
  Nanos pause = 0;
  bool lossless = false;
};
nettrace::EncodedEvent encode(const HeapSnapshotPlan& plan);
bool is_heap_snapshot_plan(std::string_view provider, uint32_t id);

// A pause for a heap snapshot or a core. Other recordings have our event for it just before their next one.
struct OwnPause {
  Timestamp within = 0;   // a moment at which the app stood still
  Timestamp over_by = 0;  // the app ran again at about this time

  // Whether what took `length` and ended at `end` was lengthened by us.
  bool falls_in(Nanos length, Timestamp end) const {
    return within != 0 && within <= end && end - within < length;
  }
};
nettrace::EncodedEvent encode(const OwnPause& pause, Timestamp event_time);
OwnPause decode_own_pause(const nettrace::Event& event);
bool is_own_pause(const nettrace::EventType& type);

}  // namespace ep::analysis
