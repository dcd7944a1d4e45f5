#include "daemon/control/daemon.hpp"

#include <unistd.h>

#include <csignal>

#include "base/log.hpp"
#include "daemon/control/answers.hpp"

namespace ep::daemon {
namespace {

constexpr Nanos stats_interval = 2 * second;

void look_up_names(config::Config& config) {
  http::look_up_host(config.http_listen);
  if (auto& listen = config.discovery.listen) listen->group = ipc::look_up_group(listen->group);
}

}  // namespace

Daemon::Daemon(Options options)
    : options_(std::move(options)),
      reloader_(options_,
                {look_up_names,
                 [this](const config::Config& config, bool is_reload) { return apply(config, is_reload); },
                 [this] { service_manager_.reloading(); },
                 [this] {
                   publish_stats();
                   service_manager_.ready(reloader_.summary());
                 }}) {}

io::Task<> Daemon::run(Exit& exit) {
  io::on_signals({SIGTERM, SIGINT, SIGHUP}, [this](int number) {
    if (number == SIGHUP) return io::spawn(reloader_.reload(true));
    stopping_ = true;
    changed_.notify();
  });
  if (!reloader_.read_first() && !options_.keep_going) {
    exit = Exit::bad_policy;
    co_return;
  }
  const Status running = start();
  if (running) {
    publish_stats();
    log::info("running: {}", reloader_.summary());
    service_manager_.ready(reloader_.summary());
    while (!stopping_) co_await changed_.wait();
    log::info("stopping");
  }
  const bool all_closed = co_await shut_down();
  exit = !running ? Exit::cannot_start : all_closed ? Exit::clean : Exit::stuck_sinks;
}

Status Daemon::start() {
  Status opened = open_state_directory();
  service_.emplace(options_.state_directory, state_.get(), follows_killed_daemon_);
  operations_.emplace(*service_, reloader_);
  if (!opened) {
    log::error("{}", opened.error().message);
    if (!options_.keep_going) return opened;
    log::warning(
        "going on without it: commands such as `status` will not work, and timed runs are not remembered");
  }
  return reloader_.apply_first(state_.get());
}

Status Daemon::open_state_directory() {
  auto state = StateDirectory::open(options_.state_directory);
  if (!state) return state.error();
  state_ = std::move(*state);
  follows_killed_daemon_ = access(control_socket_path(state_->path()).c_str(), F_OK) == 0;
  auto control = ControlServer::start(
      state_->path(), [this](ControlRequest request) { return answer(*operations_, std::move(request)); });
  if (!control) return control.error();
  control_ = *control;
  return {};
}

Status Daemon::serve_http(const HttpSettings& settings) {
  if (settings == http_settings_) return {};
  // The old server stops first, because the new one may need its port.
  http_.reset();
  http_settings_ = {};
  if (!settings.address) return {};
  http::Routes routes{.metrics = [this]() -> http::RenderPage {
                        publish_stats();
                        return [metrics = service_->metrics] { return metrics->exposition(); };
                      },
                      .ready =
                          [this] {
                            return reloader_.status().loaded != 0 && !stopping_ &&
                                   service_->processes->is_listening();
                          }};
  if (settings.has_api) {
    if (!api_) api_.emplace(*operations_, options_.state_directory);
    routes.api = [this](http::Request request) { return api_->answer(std::move(request)); };
  }
  auto server = http::Server::start(*settings.address, std::move(routes), {}, settings.tls);
  if (!server) return server.error();
  http_ = *server;
  http_settings_ = settings;
  return {};
}

Status Daemon::apply(const config::Config& config, bool is_reload) {
  using enum Listener::OnFailure;
  const HttpSettings http_before = http_settings_;
  Status status = serve_http({config.http_listen, config.http_tls, config.http_api.has_value()});
  if (status)
    status = service_->apply(config, is_reload, is_reload || !options_.keep_going ? refuse : keep_trying);
  if (!status) std::ignore = serve_http(http_before);
  return status;
}

void Daemon::publish_stats() {
  service_->metrics->publish(gather_stats(*service_, reloader_.status()));
  const bool is_pushed = std::ranges::any_of(service_->sinks.entries(), [](const auto& named) {
    return std::holds_alternative<config::OtlpSink>(named.second.settings.settings);
  });
  stats_alarm_.set(is_pushed && !stopping_ ? monotonic_now() + stats_interval : never);
}

io::Task<bool> Daemon::shut_down() {
  stopping_ = true;
  service_manager_.stopping();
  reloader_.stop();
  io::Task<Status> stopping = io::caught(service_->stop_collecting());
  const Status stopped = co_await std::move(stopping);
  if (!stopped) log::error("{}", stopped.error().message);
  publish_stats();
  const bool all_closed = co_await service_->close_sinks();
  if (!all_closed) log::error("a sink did not close in time; what it had queued is lost");
  if (control_) co_await control_->stop(monotonic_now() + 200 * millisecond);
  http_.reset();
  if (state_) state_->wait_for_writes(500 * millisecond);
  co_return all_closed;
}

}  // namespace ep::daemon
