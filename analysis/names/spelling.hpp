// Turns the names that the runtime gives to methods and types into those of the source. Any text is accepted:
// native symbols and names that are already readable stay as they are.
#pragma once

#include <string>
#include <string_view>

namespace ep::analysis {

// "Shop.Cart+<>c.<Add>b__7_0" gives "lambda in Shop.Cart.Add". The compiler's numbers are left out, so the
// result is the same in every build.
std::string method_display(std::string_view method);

// The method that the code is written in, for a sentence: "Shop.Cart.Add" for the same lambda. A local
// function follows its method, as in "Shop.Cart.Add.Retry".
std::string as_in_source(std::string_view method);

// "System.Collections.Generic.List`1[Shop.Order]" gives "System.Collections.Generic.List<Order>".
std::string type_display(std::string_view type);
// The same without the namespace, and with C#'s keywords: "List<Order>", "byte[]".
std::string short_type_display(std::string_view type);

}  // namespace ep::analysis
