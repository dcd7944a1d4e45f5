#include "base/worker.hpp"

#include <stdexcept>

#include "base/thread.hpp"
#include "tests/catch.hpp"

namespace ep::test {

TEST_CASE("a worker goes on after a job that throws") {
  Worker worker;
  const auto ran = std::make_shared<bool>(false);
  worker.post([] { throw std::bad_alloc(); });
  worker.post([ran] { *ran = true; });
  REQUIRE(worker.wait_until_idle(minute));
  CHECK(*ran);
}

TEST_CASE("only an exception of unknown cause is an internal error") {
  CHECK(error_of(std::bad_alloc()).message.starts_with("out of memory"));
  CHECK(error_of(ThreadError("cannot start a thread")).message == "cannot start a thread");
  CHECK(error_of(std::out_of_range("index")).message == "internal error: index");
}

}  // namespace ep::test
