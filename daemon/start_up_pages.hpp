#pragma once

namespace ep::daemon {

// Unmaps the code and tables that have been read so far. Megabytes of them served only the dynamic loader,
// the command line and the policy file. What is needed again comes back from the page cache.
void release_start_up_pages();

}  // namespace ep::daemon
