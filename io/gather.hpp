#pragma once

#include <vector>

#include "io/loop.hpp"

namespace ep::io {

// Collects the results of several operations that each answer through a callback.
template <typename T>
class Gather {
 public:
  // The callback for one more operation. It must be called once, from any thread.
  std::function<void(T)> add() {
    ++state_->missing;
    return [state = state_](T result) mutable {
      post([state = std::move(state), result = std::move(result)]() mutable {
        state->results.push_back(std::move(result));
        if (--state->missing == 0) state->complete.notify();
      });
    };
  }

  // In the order of their arrival.
  Task<std::vector<T>> results() {
    while (state_->missing > 0) co_await state_->complete.wait();
    co_return std::exchange(state_->results, {});
  }

 private:
  struct State {
    std::vector<T> results;
    size_t missing = 0;
    Signal complete;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace ep::io
