#include "analysis/metrics/app_text.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace ep::metrics {
namespace {

constexpr std::string_view hidden = "***";
constexpr size_t max_quantiles = 16;

bool is_secret_key(std::string_view key) {
  constexpr auto endings =
      std::to_array<std::string_view>({"password", "passwd", "pwd", "secret", "token", "apikey", "api_key",
                                       "api-key", "accountkey", "accesskey", "signature", "authorization"});
  const std::string lowered = lowercase(trim(key));
  return std::ranges::any_of(endings, [&](std::string_view ending) { return lowered.ends_with(ending); });
}

// A value ends at a semicolon, except inside quotes. There a doubled quote stands for one quote.
size_t end_of_setting(std::string_view text, size_t start) {
  size_t at = text.find_first_not_of(' ', start);
  if (at < text.size() && (text[at] == '"' || text[at] == '\'')) {
    const char quote = text[at];
    while (at < text.size() && text[at] == quote) at = std::min(text.find(quote, at + 1), text.size()) + 1;
  }
  return std::min(text.find(';', at), text.size());
}

void hide_settings(std::string& text) {
  constexpr size_t longest_key = 24;
  for (size_t at = text.find('='); at != std::string::npos; at = text.find('=', at + 1)) {
    const size_t key = at - std::min(at, longest_key);
    if (is_secret_key(std::string_view(text).substr(key, at - key)))
      text.replace(at + 1, end_of_setting(text, at + 1) - at - 1, hidden);
  }
}

void hide_url_passwords(std::string& text) {
  for (size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at + 3)) {
    const size_t user_end = text.rfind('@', text.find_first_of("/ ", at + 3));
    const size_t colon = text.find(':', at + 3);
    if (user_end != std::string::npos && colon < user_end)
      text.replace(colon + 1, user_end - colon - 1, hidden);
  }
}

bool looks_like_key(std::string_view text) {
  return !text.empty() && text.front() != ' ' && text.find_first_of(";\"\n") == std::string_view::npos;
}

}  // namespace

std::optional<double> parse_number(std::string_view text) {
  std::string plain;
  for (text = trim(text); !text.empty();) {
    const char32_t point = take_code_point(text);
    if (point == 0x200E || point == 0x200F || point == 0x061C) continue;  // marks of writing direction
    if (point == ',' || point == 0x066B) {
      plain += '.';
    } else if (point == 0x2212) {
      plain += '-';
    } else if (point < 0x80 &&
               std::string_view("0123456789.+-eE").find(static_cast<char>(point)) != std::string_view::npos) {
      plain += static_cast<char>(point);
    } else {
      return std::nullopt;
    }
  }
  double number = 0;
  const char* end = plain.data() + plain.size();
  const auto [stop, error] = std::from_chars(plain.data(), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

std::optional<std::vector<Quantile>> parse_quantiles(std::string_view text) {
  std::vector<Quantile> quantiles;
  for (const std::string_view part : split(text, ';')) {
    if (part.empty()) continue;
    const size_t equals = part.find('=');
    if (equals == std::string_view::npos || quantiles.size() == max_quantiles) return std::nullopt;
    const std::optional<double> quantile = parse_number(part.substr(0, equals));
    const std::optional<double> value = parse_number(part.substr(equals + 1));
    if (!quantile || !value || *quantile < 0 || *quantile > 1) return std::nullopt;
    if (!quantiles.empty() && *quantile <= quantiles.back().quantile) return std::nullopt;
    quantiles.push_back({*quantile, *value});
  }
  return quantiles;
}

Labels parse_tags(std::string_view text) {
  Labels tags;
  if (text.empty()) return tags;
  for (const std::string_view part : split(text, ',')) {
    const size_t equals = part.find('=');
    const std::string_view key = part.substr(0, equals);
    const bool has_value = equals != std::string_view::npos;
    if (tags.empty() ||
        (has_value && looks_like_key(key) && key > tags.back().first && tags.size() < max_labels)) {
      tags.emplace_back(key, has_value ? part.substr(equals + 1) : "");
    } else {
      tags.back().second.append(",").append(part);
    }
  }
  for (auto& [key, value] : tags) {
    value = is_secret_key(key) ? std::string(hidden) : publishable(value);
    key = publishable(key);
  }
  return tags;
}

Labels parse_metadata(std::string_view text) {
  Labels labels;
  for (std::string_view rest = text; !rest.empty() && labels.size() < max_labels;) {
    const size_t next_colon = rest.find(':', rest.find(','));
    const size_t end = next_colon == std::string_view::npos ? rest.size() : rest.rfind(',', next_colon);
    std::string tag(rest.substr(0, end));
    if (const size_t colon = tag.find(':'); colon != std::string::npos) tag[colon] = '=';
    for (auto& label : parse_tags(tag)) labels.push_back(std::move(label));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return labels;
}

std::string without_secrets(std::string_view text) {
  std::string result(text);
  hide_settings(result);
  hide_url_passwords(result);
  return result;
}

std::string publishable(std::string_view text) {
  // Cut last, or a URL could lose the "@" that shows where its password is.
  return valid_utf8(without_secrets(text.substr(0, 16 * max_text_bytes)), max_text_bytes);
}

}  // namespace ep::metrics
