// How a report spells names, and which code it takes for the app's own.
#include <random>

#include "analysis/names/folding.hpp"
#include "analysis/names/spelling.hpp"
#include "base/long_names.hpp"
#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {
namespace {

using analysis::as_in_source;
using analysis::method_display;
using analysis::Owner;
using analysis::type_display;

// The first of the compiler's spellings in this text, with what is around it.
std::string compilers_spelling_in(const std::string& text) {
  for (const char* mark : {"<>", ">d__", ">b__", ">g__", ">$", ".MoveNext", "__Canon", "`1", "`2", "`3"}) {
    if (const size_t at = text.find(mark); at != std::string::npos)
      return text.substr(at - std::min<size_t>(at, 100), 200);
  }
  return "";
}

// The data in a page, in which "<" is escaped.
std::string data_of_page(const std::string& page) {
  const size_t start = page.find(R"({"processes":)");
  REQUIRE(start != std::string::npos);
  return Json::parse(page.substr(start, page.find("</script>", start) - start)).dump();
}

class Assemblies {
 public:
  void add(const std::string& path, const std::string& pdb) {
    Buffer payload(24);
    put_text16z(payload, path);
    put_text16z(payload, "");
    payload.resize(payload.size() + 22);
    put_text16z(payload, pdb);
    map_.add_module(std::make_shared<nettrace::Module>(nettrace::Module{++count_, path, payload}));
  }

  Owner owner(const std::string& assembly, const std::string& name,
              std::vector<std::string> globs = {}) const {
    nettrace::Method method;
    method.id = 1;
    method.module_id = map_.module_named(assembly)->id;
    analysis::OwnCode own_code("Shop.Api", std::move(globs));
    const Owner learned = own_code.learn(name, &method, &map_);
    CHECK(own_code.owner_of(name) == learned);
    return learned;
  }

 private:
  nettrace::MethodMap map_;
  uint64_t count_ = 0;
};

std::string trace_with_lambda(const std::string& path, int compilers_number, Nanos cpu_each_second) {
  MadeTrace trace;
  const std::string lambda = fmt::format("Shop.Orders+<>c.<Load>b__{}_0", compilers_number);
  for (int at = 0; at <= 10; ++at) {
    trace.cpu(
        at * second, 1, cpu_each_second,
        {"System.String.Concat", "Vendor.Text.Join", lambda, "System.Linq.Enumerable.Select",
         "System.Linq.Enumerable.Order", "System.Linq.Enumerable.ToList",
         fmt::format("Shop.Orders+<LoadAsync>d__{}.MoveNext", compilers_number),
         "System.Threading.ExecutionContext.RunInternal", "System.Threading.ThreadPoolWorkQueue.Dispatch"});
  }
  return trace.save(path);
}

}  // namespace

TEST_CASE("methods are spelled as in the source") {
  struct Spelling {
    const char* runtime;
    const char* display;
    const char* in_sentence;
  };
  // clang-format off
  const auto spellings = std::to_array<Spelling>({
      {"Shop.Cart.Add", "Shop.Cart.Add", "Shop.Cart.Add"},
      {"Shop.Cart+Line.Add", "Shop.Cart.Line.Add", "Shop.Cart.Line.Add"},
      {"Shop.Cart+<AddAsync>d__7.MoveNext", "Shop.Cart.AddAsync", "Shop.Cart.AddAsync"},
      {"Shop.Cart+<Lines>d__7.<>m__Finally1", "Shop.Cart.Lines", "Shop.Cart.Lines"},
      {"Shop.Cart+<Lines>d__7.System.Collections.IEnumerator.get_Current", "Shop.Cart.Lines", "Shop.Cart.Lines"},
      {"Shop.Cart+<>c__DisplayClass7_0.<Add>b__1", "lambda in Shop.Cart.Add", "Shop.Cart.Add"},
      {"Shop.Cart.<Add>b__7_2", "lambda in Shop.Cart.Add", "Shop.Cart.Add"},
      {"Shop.Cart+<>c+<<Add>b__7_3>d.MoveNext", "lambda in Shop.Cart.Add", "Shop.Cart.Add"},
      {"Shop.Cart+<>c.<.ctor>b__0_0", "lambda in Shop.Cart constructor", "Shop.Cart constructor"},
      {"Shop.Cart+<>c..cctor", "closure in Shop.Cart", "closure in Shop.Cart"},
      {"Shop.Cart+<>c__DisplayClass7_0+<<Add>g__Retry|4>d.MoveNext", "local function Retry in Shop.Cart.Add", "Shop.Cart.Add.Retry"},
      {"Program.<Main>$", "Program.Main", "Program.Main"},
      {"Program+<<Main>$>d__0.MoveNext", "Program.Main", "Program.Main"},
      {"Program.<<Main>$>g__Retry|0_0", "local function Retry in Program.Main", "Program.Main.Retry"},
      {"Shop.Box`1+<Map>d__7`1[System.Int32,System.__Canon].MoveNext", "Shop.Box<int>.Map<T>", "Shop.Box<int>.Map<T>"},
      {"Shop.Box`2[System.__Canon,Shop.Order[]].Add", "Shop.Box<T1, Order[]>.Add", "Shop.Box<T1, Order[]>.Add"},
      {"Shop.Box`1.Add", "Shop.Box<T>.Add", "Shop.Box<T>.Add"},
      {"Shop.Cart..cctor", "Shop.Cart static constructor", "Shop.Cart static constructor"},
      {"Shop.Cart.get_Total", "Shop.Cart.Total.get", "Shop.Cart.Total.get"},
      {"Shop.Cart.System.IDisposable.Dispose", "Shop.Cart.System.IDisposable.Dispose", "Shop.Cart.System.IDisposable.Dispose"},
      {"Shop.Cart+Enumerator.MoveNext", "next item of Shop.Cart.Enumerator", "next item of Shop.Cart.Enumerator"},
      {"Shop.<Patterns_g>F3A9__Coupon_0.Scan", "Shop.Coupon_0.Scan", "Shop.Coupon_0.Scan"},
      {"libc.so.6", "libc.so.6", "libc.so.6"},
      {"std::vector<int>::operator[]", "std::vector<int>::operator[]", "std::vector<int>::operator[]"},
      {"get_nprocs", "get_nprocs", "get_nprocs"}});
  // clang-format on
  for (const Spelling& spelling : spellings) {
    CHECK(method_display(spelling.runtime) == spelling.display);
    CHECK(as_in_source(spelling.runtime) == spelling.in_sentence);
    CHECK(as_in_source(spelling.in_sentence) == spelling.in_sentence);
  }
}

TEST_CASE("types are spelled as in the source") {
  CHECK(type_display("System.Collections.Generic.List`1[Shop.Order]") ==
        "System.Collections.Generic.List<Order>");
  CHECK(type_display("Shop.Box`1[Shop.Pair`2[System.Int64,Shop.Cart+Line]][]") ==
        "Shop.Box<Pair<long, Cart.Line>>[]");
  CHECK(type_display("Entry[System.Int32,Shop.Order][]") == "Entry<int, Order>[]");
  CHECK(type_display("Shop.Cart+<AddAsync>d__7") == "state of Shop.Cart.AddAsync");
  CHECK(type_display("<>f__AnonymousType0`2[System.Int32,System.String]") == "anonymous type");
  CHECK(type_display("System.Byte[]") == "System.Byte[]");
  CHECK(analysis::short_type_display("System.Byte[,]") == "byte[,]");
}

TEST_CASE("a name that has lost its middle is still readable") {
  std::string arguments = "System.__Canon";
  for (int more = 0; more < 12; ++more)
    arguments = fmt::format("System.ValueTuple`2[System.__Canon,{}]", arguments);
  CHECK(method_display(shortened_name("Shop.Box`1[" + arguments + "].Add", 300)) == "Shop.Box<T>.Add");
}

TEST_CASE("any text can be spelled, and does not grow without limit") {
  std::mt19937 random(16);
  const auto pieces =
      std::to_array({"<", ">", "[", "]", "`", "9", ",", ".", "+", "*", "d__", "g__", "|", "c", "A"});
  for (int round = 0; round < 5000; ++round) {
    std::string name;
    for (size_t count = random() % 12; count > 0; --count) name += pieces.at(random() % pieces.size());
    CHECK(method_display(name).size() + type_display(name).size() < 2000);
  }
}

TEST_CASE("own code is told from packages by where it was built") {
  Assemblies assemblies;
  assemblies.add("/app/Shop.Api.dll", "/src/Shop.Api/obj/Release/net10.0/Shop.Api.pdb");
  assemblies.add("/app/Billing.dll", "/src/libraries/Billing/obj/Release/net10.0/Billing.pdb");
  assemblies.add("/app/Microsoft.Shop.dll", "/src/Microsoft.Shop/obj/Release/net10.0/Microsoft.Shop.pdb");
  assemblies.add("/app/Shop.Shared.dll", R"(C:\work\Shop.Shared\obj\Shop.Shared.pdb)");
  assemblies.add("/app/Vendor.dll", "/_/src/Vendor/obj/Release/net8.0/Vendor.pdb");
  assemblies.add("/app/Plain.dll", "");
  assemblies.add("/usr/share/dotnet/shared/Microsoft.NETCore.App/10.0.1/System.Linq.dll", "/_/x/obj/a.pdb");

  CHECK(assemblies.owner("Shop.Api", "Microsoft.Samples.Home.Get") == Owner::app);
  CHECK(assemblies.owner("Shop.Api", "System.Text.RegularExpressions.Generated.Coupon.Scan") ==
        Owner::framework);
  CHECK(assemblies.owner("Billing", "Billing.Invoice.Sum") == Owner::app);
  CHECK(assemblies.owner("Microsoft.Shop", "Microsoft.Shop.Till.Sum") == Owner::app);
  CHECK(assemblies.owner("Shop.Shared", "Shared.Clock.Now") == Owner::app);
  CHECK(assemblies.owner("Plain", "Plain.Thing.Run") == Owner::app);
  CHECK(assemblies.owner("Vendor", "Acme.Text.Join") == Owner::package);
  CHECK(assemblies.owner("System.Linq", "FxResources.Strings.Get") == Owner::framework);

  CHECK(assemblies.owner("Vendor", "Acme.Text.Join", {"Vend*"}) == Owner::app);
  CHECK(assemblies.owner("Vendor", "Acme.Text+<Join>d__1.MoveNext", {"Acme.Text.Join"}) == Owner::app);
  CHECK(assemblies.owner("Billing", "Billing.Invoice.Sum", {"Shop.*"}) == Owner::package);
}

TEST_CASE("a stack folds the framework's frames, and keeps the one that the app calls") {
  const std::vector<std::string> stack{
      "System.Buffer.Move",   "System.String.Copy",   "System.String.Fill",
      "System.String.Concat", "Shop.Orders.Describe", "System.Threading.ExecutionContext.RunInternal",
      "Shop.Program.Main"};
  CHECK(analysis::folded_stack(stack, {}) ==
        std::vector<std::string>{"System.Buffer.Move", "(2 framework frames)", "System.String.Concat",
                                 "Shop.Orders.Describe", "(1 framework frame)", "Shop.Program.Main"});
}

TEST_CASE("a report leads with own code, and keeps the runtime's spelling in its JSON") {
  const TempDir folder;
  const std::string path = trace_with_lambda(folder / "a.nettrace", 7, 20 * millisecond);
  CHECK(process_in({path})["cpu"]["own_methods"][0]["method"] == "Vendor.Text.Join");

  const Json cpu = process_in({path, "--own-code", "Shop.*"})["cpu"];
  const Json& first = cpu["own_methods"][0];
  CHECK(first["method"] == "Shop.Orders+<>c.<Load>b__7_0");
  CHECK(first["display"] == "lambda in Shop.Orders.Load");
  CHECK(first["self_ms"] == 220);
  CHECK(first["self_samples"] == 11);
  CHECK(row_with(cpu["methods"], "method", "Vendor.Text.Join")["owner"] == "package");

  const std::string text = run_ok({eventpiped_path(), "report", path});
  CHECK(compilers_spelling_in(text).empty());
  CHECK(text.find("Vendor.Text.Join") < text.find("System.String.Concat"));
  CHECK(contains(run_ok({eventpiped_path(), "report", path, "--raw-names"}), "<LoadAsync>d__7.MoveNext"));
  CHECK(run_ok({eventpiped_path(), "convert", path, "--to", "folded", "--own-code", "Shop.*"}) ==
        "Shop.Orders+<LoadAsync>d__7.MoveNext;Shop.Orders+<>c.<Load>b__7_0 220\n");
}

TEST_CASE("a baseline pairs methods although the compiler's numbers have shifted") {
  const TempDir folder;
  const Json data = Json::parse(data_of_page(run_ok(
      {eventpiped_path(), "report", trace_with_lambda(folder / "new.nettrace", 9, 60 * millisecond),
       "--baseline", trace_with_lambda(folder / "old.nettrace", 7, 20 * millisecond), "--format", "html"})));
  const Json& flame = data["baseline"]["comparisons"][0]["flame"];
  CHECK(flame["names"] == Json{"all", "(framework)", "Shop.Orders.LoadAsync", "System.Linq.Enumerable.ToList",
                               "lambda in Shop.Orders.Load", "Vendor.Text.Join", "System.String.Concat"});
  for (const Json& node : flame["nodes"]) CHECK(node[2].get<double>() == Approx(3 * node[3].get<double>()));
}

TEST_CASE("the report of the C# compiler has none of its made-up names", "[compiler]") {
  if (!require_runtime()) return;
  const std::vector<std::string> compilers = find_files(tool_path("sdk/sdk"), "csc.dll");
  const std::vector<std::string> libraries =
      find_files(tool_path("sdk/shared/Microsoft.NETCore.App"), "System.Private.CoreLib.dll");
  REQUIRE(!compilers.empty());
  REQUIRE(!libraries.empty());
  const TempDir folder;
  write_text(folder / "a.cs",
             "class A { async System.Threading.Tasks.Task<int> M(System.Func<int> f) "
             "{ await System.Threading.Tasks.Task.Yield(); return await M(() => f() + 1); } }");
  const std::string path = folder / "csc.nettrace";
  run_ok({eventpiped_path(), "record", "-o", path, "--cpu", "--preset", "jit,gc,allocations,exceptions", "--",
          tool_path("sdk/dotnet"), compilers.back(), "-nostdlib", "-t:library", "-r:" + libraries.back(),
          "-out:" + folder / "a.dll", folder / "a.cs"},
         {.environment = {{"TMPDIR", folder.path()}}});

  const Json process = process_in({path});
  REQUIRE(!compilers_spelling_in(process.dump()).empty());
  CHECK(compilers_spelling_in(run_ok({eventpiped_path(), "report", path})) == std::string());
  CHECK(compilers_spelling_in(
            data_of_page(run_ok({eventpiped_path(), "report", path, "--format", "html"}))) == std::string());
  // The compiler's namespace is Microsoft's, and its assemblies are still its own.
  CHECK(process["cpu"]["own_methods"].dump().find("Microsoft.CodeAnalysis.") != std::string::npos);
}

}  // namespace ep::test
