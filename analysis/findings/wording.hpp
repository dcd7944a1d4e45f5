// Figures as the findings and the text report write them.
#pragma once

#include <string>
#include <string_view>

#include "analysis/findings/trends.hpp"

namespace ep::report {

std::string grouped(uint64_t number);                         // 12,345
std::string counted(uint64_t number, std::string_view noun);  // 1 wait, 2 waits
std::string percent(double share);                            // 0.4%, 35%
std::string rounded(double number);                           // 0.12, 3.4, 567
std::string in_method(const std::string& method);             // " in Shop.Cart.Add", or nothing
std::string size_of(double bytes);
std::string describe_count(const Growth& growth);  // "grew from 3 to 410 in 20s (20.4 a second)"

double per_second(uint64_t amount, Nanos time);
std::string whole_per_second(uint64_t amount, Nanos time);
// `count` times `each`, capped so that it cannot overflow.
Nanos cost_of(uint64_t count, double each);

}  // namespace ep::report
