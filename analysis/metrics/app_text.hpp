// The text in which an app's counters and meters arrive.
#pragma once

#include "analysis/metrics/metric.hpp"

namespace ep::metrics {

constexpr size_t max_text_bytes = 256;  // of a name or a label's value
constexpr size_t max_labels = 32;

// Some runtimes write numbers in the app's culture, but none groups digits, so a lone mark between digits is
// the decimal point. Nothing for text that is not clearly one finite number.
std::optional<double> parse_number(std::string_view text);
// "0.5=20;0.95=31". Nothing if any part cannot be read.
std::optional<std::vector<Quantile>> parse_quantiles(std::string_view text);

// "key=value,key=value", sorted by key and with no escaping. A comma starts a new tag only if the key after
// it sorts after the previous key.
Labels parse_tags(std::string_view text);
// An EventCounter's "key:value,key:value", in no order.
Labels parse_metadata(std::string_view text);

// With the passwords of connection strings and URLs replaced by "***".
std::string without_secrets(std::string_view text);
// Fit to publish: without secrets, and cut to size.
std::string publishable(std::string_view text);

}  // namespace ep::metrics
