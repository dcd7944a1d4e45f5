#include "daemon/service/daemon.hpp"

#include <unistd.h>

#include <csignal>

#include "base/log.hpp"
#include "base/thread.hpp"

namespace ep::daemon {
namespace {

// Together they fit in the 10 s that container runtimes allow by default.
constexpr Nanos recordings_stop_time = 4 * second;
constexpr Nanos sinks_close_time = 3 * second;

bool looks_in_fewer_places(const config::Discovery& now, const config::Discovery& before) {
  const auto is_dropped = [&](const std::string& folder) {
    return std::ranges::count(now.directories, folder) == 0;
  };
  return (before.host && !now.host) || std::ranges::any_of(before.directories, is_dropped);
}

}  // namespace

Daemon::Daemon(Options options)
    : options_(std::move(options)),
      sinks_({.state_directory = options_.state_directory, .metrics = metrics_}),
      triggers_(trigger_actions()),
      processes_(std::make_shared<ProcessTable>(
          ProcessTable::Handlers{[this](const ProcessPtr& process) { process_found(process); },
                                 [this](const ProcessPtr& process) { recorder_->process_gone(process); }})),
      stats_alarm_([this] { publish_stats(); }) {
  config_status_.path = options_.policy_path.empty() ? config::builtin_default().path : options_.policy_path;
}

config::Loaded Daemon::load() const {
  config::Loaded loaded = options_.policy_path.empty() ? config::parse({config::builtin_default()})
                                                       : config::load(options_.policy_path);
  if (loaded.config) http::look_up_host(loaded.config->http_listen);
  return loaded;
}

io::Task<> Daemon::run(Exit& exit) {
  io::on_signals({SIGTERM, SIGINT, SIGHUP}, [this](int number) {
    if (number == SIGHUP) return io::spawn(reload(true));
    stopping_ = true;
    changed_.notify();
  });
  // Before the first read, so that no edit falls between the two.
  if (!options_.policy_path.empty()) {
    watch_.emplace(options_.policy_path, [this](bool was_touched) {
      // A sound file that could not be applied, as when its port was taken, gets another try.
      if (was_touched && config_status_.errors != latest_read_.errors) latest_read_ = {};
      io::spawn(reload(false));
    });
  }

  const std::optional<Exit> failure = start(load());
  if (!failure) {
    log::info("running: {}", summary());
    service_manager_.ready(summary());
    while (!stopping_) co_await changed_.wait();
    log::info("stopping");
  }
  co_await shut_down();
  exit = failure.value_or(sinks_.all_closed() ? Exit::clean : Exit::stuck_sinks);
}

Status Daemon::open_state_directory() {
  auto state = StateDirectory::open(options_.state_directory);
  if (!state) return state.error();
  state_ = std::move(*state);
  was_killed_ = access(control_socket_path(state_->path()).c_str(), F_OK) == 0;
  auto control = ControlServer::start(state_->path(),
                                      [this](ControlRequest request) { return answer(std::move(request)); });
  if (!control) return control.error();
  control_ = *control;
  return {};
}

std::optional<Daemon::Exit> Daemon::start(config::Loaded loaded) {
  latest_read_ = {loaded.files, loaded.errors};
  note_problems(loaded);
  if (!loaded.config && !options_.keep_going) return Exit::bad_policy;
  if (const Status opened = open_state_directory(); !opened) {
    log::error("{}", opened.error().message);
    if (!options_.keep_going) return Exit::cannot_start;
    log::warning(
        "going on without it: commands such as `status` will not work, and timed runs are not remembered");
  }
  recorder_.emplace(sinks_, triggers_, state_.get());
  processes_->expect_orphans();

  config::Config config = loaded.config ? *loaded.config : fallback_config();
  const Status applied = apply(config, false);
  if (applied && loaded.config && state_) state_->save_last_good(loaded.files);
  if (!applied) {
    log::error("{}", applied.error().message);
    if (!options_.keep_going) return Exit::cannot_start;
    config_status_.errors.push_back({config_status_.path, 0, "", applied.error().message});
    config.http_listen.reset();  // a sidecar does what it can
    std::ignore = apply(config, false);
  }
  return std::nullopt;
}

config::Config Daemon::fallback_config() {
  std::vector<config::PolicyFile> files =
      state_ ? state_->read_last_good() : std::vector<config::PolicyFile>();
  config::Loaded last_good = files.empty() ? config::Loaded() : config::parse(std::move(files));
  log::warning("going on with {}", last_good.config ? "the last good policies" : "no policies");
  config::Config config = last_good.config.value_or(config::Config());
  http::look_up_host(config.http_listen);
  // Apps that were started for the new file wait on its listener.
  if (auto listen = config::peek_listener(options_.policy_path)) config.discovery.listen = std::move(listen);
  return config;
}

Status Daemon::serve_http(const std::optional<config::Address>& address) {
  if (address == http_address_) return {};
  // The old one goes first, as the new address may overlap it.
  http_.reset();
  http_address_.reset();
  if (!address) return {};
  auto server = http::Server::start(
      *address, {.metrics = [this]() -> http::RenderPage {
                   publish_stats();
                   return [metrics = metrics_] { return metrics->exposition(); };
                 },
                 .ready = [this] { return ready_ && !stopping_ && processes_->is_listening(); }});
  if (!server) return server.error();
  http_ = *server;
  http_address_ = address;
  return {};
}

// What can fail goes first, so that a failure leaves everything as it was.
Status Daemon::apply(const config::Config& config, bool is_reload) {
  const std::optional<config::Address> http_before = http_address_;
  Status status = serve_http(config.http_listen);
  using enum ProcessTable::ListenerFailure;
  const bool may_refuse = is_reload || !options_.keep_going;
  if (status) status = processes_->configure(config.discovery, may_refuse ? refuse : keep_trying);
  if (status) {
    status = sinks_.configure(config.sinks);
    if (!status) std::ignore = processes_->configure(recorder_->config().discovery, keep_trying);
  }
  if (!status) {
    std::ignore = serve_http(http_before);
    return status;
  }
  triggers_.configure(config);
  recorder_->configure(config, is_reload);
  config_status_.loaded = utc_now();
  ready_ = true;
  publish_stats();
  return {};
}

void Daemon::note_problems(config::Loaded& loaded) {
  for (const config::Problem& error : loaded.errors) log::error("{}", error.text());
  for (const config::Problem& warning : loaded.warnings) log::warning("{}", warning.text());
  config_status_.errors = std::move(loaded.errors);
  config_status_.warnings = std::move(loaded.warnings);
}

io::Task<> Daemon::reload(bool even_if_unchanged) {
  while (reloading_) co_await changed_.wait();
  if (stopping_ || !recorder_) co_return;
  reloading_ = true;
  config::Loaded loaded;
  const std::function<void()> read = [&] {
    if (const Status done = catch_exceptions([&] { loaded = load(); }); !done)
      loaded.errors.push_back({options_.policy_path, 0, "", done.error().message});
  };
  co_await io::run_on(loader_, read);
  reloading_ = false;
  changed_.notify();
  if (stopping_) co_return;
  Read latest{loaded.files, loaded.errors};
  if (!even_if_unchanged && (latest == latest_read_ || watch_->is_changing())) co_return;
  latest_read_ = std::move(latest);

  service_manager_.reloading();
  if (loaded.config) {
    const std::string& wanted = loaded.config->state_directory;
    if (!options_.state_directory_is_fixed && wanted != recorder_->config().state_directory) {
      loaded.warnings.push_back(
          {config_status_.path, 0, "state_directory",
           "a change takes effect only at the next start; until then it is " + options_.state_directory});
    }
    if (looks_in_fewer_places(loaded.config->discovery, recorder_->config().discovery)) {
      loaded.warnings.push_back(
          {config_status_.path, 0, "discovery",
           "processes already found stay traced; to leave one, narrow `match` or restart"});
    }
    const Status applied = apply(*loaded.config, true);
    if (!applied) loaded.errors.push_back({config_status_.path, 0, "", applied.error().message});
  }
  note_problems(loaded);
  if (config_status_.errors.empty()) {
    ++config_status_.reloads;
    if (state_ && !options_.policy_path.empty()) state_->save_last_good(loaded.files);
    log::info("reloaded: {}", summary());
  } else {
    ++config_status_.failed_reloads;
    log::error("the policy file was refused; the running policies stay in force");
  }
  service_manager_.ready(summary());
}

void Daemon::process_found(const ProcessPtr& process) {
  if (stopping_) return;
  recorder_->process_found(process);
  // Recordings do this for their own processes. The daemon that was killed may have traced others.
  if (was_killed_) clear_orphans(process);
}

std::string Daemon::summary() const {
  const config::Config& config = recorder_->config();
  const auto count = [](size_t number, std::string_view one, std::string_view several) {
    return fmt::format("{} {}", number, number == 1 ? one : several);
  };
  return fmt::format("{}, {} and {} from {}{}", count(config.policies.size(), "policy", "policies"),
                     count(config.sinks.size(), "sink", "sinks"),
                     count(config.triggers.size(), "trigger", "triggers"), config_status_.path,
                     config_status_.errors.empty() ? "" : ", whose latest version has errors");
}

io::Task<Status> Daemon::stop_collecting() {
  // A trigger's dump may still be waiting for its aftermath.
  for (const auto& [name, entry] : sinks_.entries()) sinks::keep_ended_rings(*entry.sink);
  processes_->stop();
  const Timestamp deadline = monotonic_now() + recordings_stop_time;
  if (recorder_) co_await recorder_->stop_all(deadline);
  co_await processes_->settle(std::min(deadline, monotonic_now() + second));
  processes_->close_listener();
  triggers_.flush();
  while (dumps_catching_up_ > 0) co_await changed_.wait();
  if (recorder_) publish_stats();
  co_return Status();
}

io::Task<> Daemon::shut_down() {
  stopping_ = true;
  service_manager_.stopping();
  watch_.reset();
  stats_alarm_.set(never);
  io::Task<Status> stopping = io::caught(stop_collecting());
  const Status stopped = co_await std::move(stopping);
  if (!stopped) log::error("{}", stopped.error().message);
  co_await sinks_.close_all(monotonic_now() + sinks_close_time);
  if (!sinks_.all_closed()) log::error("a sink did not close in time; what it had queued is lost");
  changed_.notify();
  if (control_) co_await control_->stop(monotonic_now() + 200 * millisecond);
  http_.reset();
  if (state_) state_->wait_for_writes(500 * millisecond);
}

}  // namespace ep::daemon
