#pragma once

#include "daemon/sources/names/name_tracker.hpp"

namespace ep::daemon {

// A source that gives one ThreadStack event for each managed thread, and then ends. It reaches the state
// `streaming` only if it succeeds. `buffer` is the ceiling for each of its sessions.
SourcePtr make_thread_snapshot(const AttachmentPtr& attachment, const std::shared_ptr<NameTracker>& names,
                               uint64_t buffer);

}  // namespace ep::daemon
