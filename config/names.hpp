// The words that policy files and messages use for the settings. Each list is in the order of its enum.
#pragma once

#include <array>
#include <span>

#include "config/config.hpp"

namespace ep::config {

using Words = std::span<const std::string_view>;

inline constexpr auto level_words = std::to_array<std::string_view>(
    {"logalways", "critical", "error", "warning", "informational", "verbose"});
inline constexpr auto preset_words = std::to_array<std::string_view>(
    {"gc", "allocations", "contention", "waits", "exceptions", "thread-pool", "jit", "startup", "counters",
     "activities", "http", "origins", "requests"});
inline constexpr auto logger_level_words = std::to_array<std::string_view>(
    {"trace", "debug", "information", "warning", "error", "critical", "none"});
inline constexpr auto sampler_words = std::to_array<std::string_view>({"auto", "kernel", "runtime"});
inline constexpr auto cpu_mode_words = std::to_array<std::string_view>({"cpu", "wall"});
inline constexpr auto start_words = std::to_array<std::string_view>({"attach", "reload", "trigger"});
inline constexpr auto snapshot_words = std::to_array<std::string_view>({"threads", "heap", "core"});
inline constexpr auto core_type_words = std::to_array<std::string_view>({"mini", "heap", "triage", "full"});
inline constexpr auto symptom_words =
    std::to_array<std::string_view>({"cpu", "allocation", "memory", "gc", "exceptions", "locks", "pool",
                                     "stall", "timers", "assemblies", "descriptors", "threads"});
inline constexpr auto format_words = std::to_array<std::string_view>({"nettrace", "jsonl", "pprof"});
inline constexpr auto compression_words = std::to_array<std::string_view>({"none", "zstd"});

std::string_view to_text(Level level);
std::string_view to_text(Preset preset);
std::string_view to_text(Cpu::Sampler sampler);
std::string_view to_text(Cpu::Mode mode);
std::string_view to_text(Start start);
std::string_view to_text(Snapshot snapshot);
std::string_view to_text(Symptom symptom);
std::string_view to_text(Format format);
std::string_view to_text(Compression compression);
std::string_view type_name(const Sink& sink);

// tcp://host:port, tls://host:port or unix://path
std::string to_text(const Address& address);
// The URL without its query, which may hold secrets, and without a secret path.
std::string to_text(const HttpDestination& destination);

// The position of `text` among `words`, in any letter case. The error is that of unknown_word().
Result<size_t> find_word(std::string_view what, std::string_view text, Words words);
// "unknown <what> '<text>'; did you mean '<word>'?", or with the choices when none is near.
std::string unknown_word(std::string_view what, std::string_view text, Words words);
// The word that `text` is probably a misspelling of. Empty if there is none.
std::string_view nearest_word(std::string_view text, Words words);

}  // namespace ep::config
