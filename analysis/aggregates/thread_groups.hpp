// Sorts threads into groups: by role, else by name, else by the method that they were started to run.
#pragma once

#include "analysis/aggregates/threads.hpp"

namespace ep::report {

// "thread 27 (Pool workers)"
std::string describe_thread(const Thread& thread, const Names& names, const Aggregates& process);

// The groups' CPU times add up to that of the process.
std::vector<ThreadGroup> group_threads(Threads& threads, const Names& names, const Aggregates& process);

}  // namespace ep::report
