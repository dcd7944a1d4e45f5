#include "tests/report/helpers.hpp"
#include "tests/report/made_trace.hpp"

namespace ep::test {

TEST_CASE("time in the runtime's library is put down to what the runtime was doing") {
  const TempDir folder;
  MadeTrace trace;
  trace.name_thread(2, ".NET Server GC");
  trace.name_thread(3, ".NET EventPipe");
  const auto sample = [&](Nanos at, uint64_t thread, int64_t ms, const MadeTrace::Methods& stack) {
    trace.cpu(at, thread, ms * millisecond, stack);
  };
  sample(second, 2, 60, {"libcoreclr.so"});
  sample(second, 3, 50, {"libcoreclr.so"});
  sample(second, 1, 40, {"libcoreclr.so", "libclrjit.so", "libcoreclr.so", "Shop.Orders.List"});
  sample(2 * second, 1, 30, {"libcoreclr.so", "System.Threading.Monitor.Enter_Slowpath", "Shop.Orders.List"});
  trace.exception(3 * second, "System.FormatException", {"Shop.Orders.Parse"});
  sample(3 * second + 10 * microsecond, 1, 20, {"libcoreclr.so", "Shop.Orders.Parse"});
  sample(4 * second, 1, 10, {"libcoreclr.so", "Shop.Orders.List"});
  sample(5 * second, 1, 500, {"Shop.Orders.List", "libcoreclr.so"});

  const Json cpu = process_in({trace.save(folder / "a.nettrace")})["cpu"];
  std::string found;
  for (const Json& row : cpu["runtime"])
    found += fmt::format("{} {}; ", row["name"].get<std::string>(), row["ms"].get<int>());
  CHECK(
      found ==
      "GC 60; tracing 50; JIT 40; locks 30; exceptions 20; type loading, allocation and other helpers 10; ");
  CHECK(row_with(cpu["methods"], "method", "libcoreclr.so (GC)")["self_ms"] == 60);
}

}  // namespace ep::test
