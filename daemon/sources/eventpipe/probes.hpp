// Sessions that are opened only for what opening or stopping them does.
#pragma once

#include "daemon/sources/attachment.hpp"

namespace ep::daemon {

// A client that dies leaves quiet sessions behind, as the runtime notices only when a write fails. Stopping
// any session writes an event to all the others, so this opens and stops one, if there may be such orphans.
void clear_orphans(const AttachmentPtr& attachment);

// Settles Attachment::event_sources, if it is unknown. From .NET 8 on, the EventSource System.Runtime answers
// each session with an event.
void test_event_sources(const AttachmentPtr& attachment);

}  // namespace ep::daemon
