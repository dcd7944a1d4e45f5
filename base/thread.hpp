// Starting threads, and keeping an exception on one from ending the program.
#pragma once

#include <functional>
#include <stdexcept>
#include <thread>

#include "base/result.hpp"

namespace ep {

// The error names the limits that can refuse a thread.
Result<std::thread> start_thread(std::function<void()> body);

// How many cores this program may run on.
unsigned usable_cores();

// For constructors, which cannot return the error of start_thread().
struct ThreadError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A lack of memory or of threads is named as such. Anything else is an "internal error".
Error error_of(const std::exception& exception);

// Runs `work`, and turns an exception that leaves it into an error.
Status catch_exceptions(const std::function<void()>& work);

}  // namespace ep
