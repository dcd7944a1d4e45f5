#pragma once

#include "daemon/sources/attachment.hpp"
#include "daemon/sources/source.hpp"

namespace ep::daemon {

// A source that has the app write a core, gives that file as CorePiece events, and then ends. It reaches the
// state `streaming` only if it has given all of them.
SourcePtr make_core_snapshot(const AttachmentPtr& attachment, const config::Policy& policy);

}  // namespace ep::daemon
