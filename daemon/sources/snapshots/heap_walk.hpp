// Picks one walk of the heap out of a session's stream. The stream also has the app's other collections, and
// the runtime repeats the walk whenever another tool starts a session.
#pragma once

#include <functional>

#include "analysis/events/heap_events.hpp"
#include "nettrace/block_builder.hpp"
#include "nettrace/merger.hpp"

namespace ep::daemon {

class HeapWalk {
 public:
  using Emit = std::function<void(const nettrace::BlockPtr&)>;

  HeapWalk(const analysis::HeapSnapshotPlan& plan, Emit emit) : plan_(plan), emit_(std::move(emit)) {}

  void add(const nettrace::BlockPtr& block);
  // Gives the last events, after the stream has ended. After a loss it holds back the collection's end, so
  // that no reader takes the walk for whole.
  void finish(bool is_without_loss);
  // It has a start, objects and an end. Events between them may still have been lost.
  bool has_all_parts() const { return number_ && has_nodes_ && end_; }

 private:
  struct Kept {
    nettrace::EncodedEvent event;
    Timestamp time = 0;
    uint64_t thread = 0;
  };

  void take_held_events();
  void take(const nettrace::Event& event);
  void send(const nettrace::Event& event);

  analysis::HeapSnapshotPlan plan_;
  Emit emit_;
  nettrace::Merger held_;
  nettrace::BlockBuilder builder_;
  bool may_have_begun_ = false;
  std::optional<uint32_t> number_;  // of the walk's collection
  bool has_nodes_ = false;
  // With the server GC these two come from another thread than the objects, and can arrive before them.
  std::optional<Kept> end_;
  std::optional<Kept> heap_stats_;
};

}  // namespace ep::daemon
