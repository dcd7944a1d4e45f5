// Slow work on a file that has had its last event. It gives up at the ledger's deadline.
#pragma once

#include "base/file.hpp"
#include "config/config.hpp"
#include "sinks/output.hpp"

namespace ep::sinks {

// Makes a whole file of one that was cut short. False when nothing in it can be used.
Result<bool> repair_file(const FileDescriptor& file, config::Format format, const Ledger& ledger);

Status compress_file(const FileDescriptor& from, const FileDescriptor& to, const Ledger& ledger);

// Truncates the file, and moves the write position to its new end.
Status cut_file(const FileDescriptor& file, uint64_t length);

}  // namespace ep::sinks
