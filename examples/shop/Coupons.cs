using System.Text.RegularExpressions;

namespace Shop;

public static class Coupons
{
    // The nested quantifier is a bug on purpose: a long code that almost matches takes hours to refuse.
    public static bool IsValid(string code) => Regex.IsMatch(code, "^([A-Z0-9]+-?)+$");
}
