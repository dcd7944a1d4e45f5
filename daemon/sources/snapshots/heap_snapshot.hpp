#pragma once

#include "daemon/sources/attachment.hpp"
#include "daemon/sources/source.hpp"

namespace ep::daemon {

// A source that gives the runtime's events of one walk of the heap, and then ends. It reaches the state
// `streaming` only if none of them was lost.
SourcePtr make_heap_snapshot(const AttachmentPtr& attachment, const config::Policy& policy);

}  // namespace ep::daemon
