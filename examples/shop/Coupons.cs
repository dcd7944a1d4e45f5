using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace Shop;

public static class Coupons
{
    // The nested quantifier is a bug on purpose: a long code that almost matches takes hours to refuse.
    // Inlined into ASP.NET's generated code, it would leave none of the shop's frames in the stack.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static bool IsValid(string code) => Regex.IsMatch(code, "^([A-Z0-9]+-?)+$");
}
