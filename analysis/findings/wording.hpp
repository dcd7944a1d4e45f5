// Figures as the findings and the text report write them.
#pragma once

#include <string>
#include <string_view>

#include "base/time.hpp"

namespace ep::report {

std::string grouped(uint64_t number);                         // 12,345
std::string counted(uint64_t number, std::string_view noun);  // 1 wait, 2 waits
std::string percent(double share);                            // 0.4%, 35%
std::string rounded(double number);                           // 0.12, 3.4, 567
std::string in_method(const std::string& method);             // " in Shop.Cart.Add", or nothing

double per_second(uint64_t amount, Nanos time);
std::string whole_per_second(uint64_t amount, Nanos time);
// `count` times `each`, capped so that it cannot overflow.
Nanos cost_of(uint64_t count, Nanos each);

}  // namespace ep::report
