#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "base/text.hpp"
#include "base/worker.hpp"

namespace ep::log {
namespace {

constexpr size_t max_queued_lines = 2000;
constexpr size_t max_line_bytes = 4096;

struct Log {
  Log() { logger.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc); }

  spdlog::logger logger{"", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::atomic<Worker*> worker = nullptr;
  std::atomic<uint64_t> skipped = 0;
};

// Never destroyed: a thread that is stuck in a write may outlive main.
Log& the_log() {
  static Log& log = *new Log;
  return log;
}

spdlog::level::level_enum to_spdlog(Level level) {
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  return levels[static_cast<size_t>(level)];
}

}  // namespace

void set_level(Level lowest) {
  the_log().logger.set_level(to_spdlog(lowest));
}

void write(Level level, std::string_view message) {
  Log& log = the_log();
  if (!log.logger.should_log(to_spdlog(level))) return;
  auto emit = [&log, level, line = printable(message.substr(0, max_line_bytes))] {
    if (const uint64_t skipped = log.skipped.exchange(0)) {
      log.logger.warn("{} log lines were skipped, as standard error was not being read", skipped);
    }
    log.logger.log(to_spdlog(level), line);
  };
  Worker* worker = log.worker;
  if (worker == nullptr) {
    emit();
  } else if (worker->backlog() < max_queued_lines) {
    worker->post(std::move(emit));
  } else {
    ++log.skipped;
  }
}

bool Limiter::allows(Timestamp now) {
  if (refilled_at_ - now > (burst_ - 1) * interval_) return false;
  refilled_at_ = std::max(refilled_at_, now) + interval_;
  return true;
}

void write_in_background() {
  if (the_log().worker == nullptr) the_log().worker = new Worker;
}

void flush() {
  if (Worker* worker = the_log().worker) worker->wait_until_idle(second);
}

}  // namespace ep::log
