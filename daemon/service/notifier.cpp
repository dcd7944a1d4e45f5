#include "daemon/service/notifier.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "daemon/diagnosis/finding_json.hpp"
#include "sinks/network/webhook.hpp"

namespace ep::daemon {
namespace {

// Chat servers take "<!here>", "<@name>", "@all" and "<url|words>" for markup, and an app chooses its own
// names. A space of no width keeps those as text, and leaves "List<Order>" as it is.
std::string without_chat_markup(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    plain += text[at];
    const std::string_view rest = text.substr(at + 1);
    const bool opens_markup =
        text[at] == '<' && (rest.find_first_of("!@#") == 0 ||
                            rest.substr(0, rest.find('>')).find(':') != std::string_view::npos);
    if (opens_markup || text[at] == '@') plain += "\u200B";
  }
  return plain;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::string make_message(const triggers::Order& order, const std::vector<std::string>& files,
                         config::StringMap labels) {
  using Json = nlohmann::ordered_json;
  const triggers::Subject& subject = order.subject;
  Json json = order.finding ? to_json_object(*order.finding) : Json::object();
  std::string evidence = order.finding ? order.finding->evidence : "";
  if (!files.empty()) evidence = parent_directory(files.front());
  std::error_code ignored;
  if (!evidence.empty()) evidence = std::filesystem::absolute(evidence, ignored).lexically_normal();
  const std::string host = host_name();
  for (const auto& [name, value] : subject.pod) labels[name] = value;
  const std::string place =
      subject.pod.empty() ? "on " + host : fmt::format("in {}/{}", labels["namespace"], labels["pod"]);
  const std::string text = fmt::format("{} (pid {} {}): {}{}", subject.name, subject.pid, place, order.reason,
                                       evidence.empty() ? "" : " Evidence: " + evidence);
  json.update(Json{{"text", without_chat_markup(printable(text))},
                   {"reason", order.reason},
                   {"trigger", order.trigger->name},
                   {"time", rfc3339(utc_now())},
                   {"process", subject.name},
                   {"pid", subject.pid},
                   {"instance", subject.instance},
                   {"host", host},
                   {"labels", labels},
                   {"evidence", evidence},
                   {"files", files}});
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

void Notifier::configure(const config::Config& config) {
  labels_ = config.labels;
  std::map<std::string, Entry> next;
  for (const auto& [name, trigger] : config.triggers) {
    if (!trigger.notify) continue;
    const auto known = entries_.find(name);
    const bool is_unchanged = known != entries_.end() && known->second.destination == *trigger.notify;
    next[name] = is_unchanged
                     ? known->second
                     : Entry{*trigger.notify, std::make_shared<sinks::Webhook>(name, *trigger.notify)};
  }
  entries_ = std::move(next);
}

void Notifier::send(const triggers::Order& order, const std::vector<std::string>& files) {
  const auto entry = entries_.find(order.trigger->name);
  if (entry != entries_.end()) entry->second.webhook->post(make_message(order, files, labels_));
}

io::Task<> Notifier::close(Timestamp deadline) {
  if (entries_.empty()) co_return;
  // The results of the last dumps are still on their way to the I/O thread.
  co_await io::sleep_for(10 * millisecond);
  deadline = std::max(deadline, monotonic_now() + 500 * millisecond);
  for (const auto& [name, entry] : entries_) entry.webhook->set_deadline(deadline);
  const auto is_busy = [](const auto& named) { return named.second.webhook->tally().spooled > 0; };
  while (std::ranges::any_of(entries_, is_busy) && monotonic_now() < deadline)
    co_await io::sleep_for(20 * millisecond);
}

std::optional<sinks::Tally> Notifier::tally(const std::string& trigger) const {
  const auto entry = entries_.find(trigger);
  return entry == entries_.end() ? std::nullopt : std::optional(entry->second.webhook->tally());
}

}  // namespace ep::daemon
