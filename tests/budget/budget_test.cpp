#include "daemon/recording/budget.hpp"

#include <algorithm>

#include "analysis/events/windows.hpp"
#include "analysis/metrics/process_metrics.hpp"
#include "config/plan.hpp"
#include "daemon/recording/window_gate.hpp"
#include "tests/catch.hpp"

namespace ep::test {
namespace {

using daemon::Budget;

constexpr Nanos flush_interval = 100 * millisecond;

// Runs lanes against steady loads, each of which is its cost in cores when it is recorded whole.
struct Simulation {
  Budget budget{0.01};
  Timestamp now = hour;

  // Gives the cost, as a share of one core.
  double run(size_t lane, double load, Nanos length) {
    Nanos spent = 0;
    const Timestamp began = now;
    while (now < began + length) spent += step(lane, load);
    return static_cast<double>(spent) / static_cast<double>(now - began);
  }

  Nanos step(size_t lane, double load) {
    const std::optional<Budget::Step> next = budget.next_step(lane);
    const Nanos on = next ? next->window : flush_interval;
    const auto cost = static_cast<Nanos>(load * static_cast<double>(on));
    now += on + (next ? next->pause : 0);
    if (next) {
      budget.end_window(lane, cost, on, now);
    } else {
      budget.spend(lane, cost, now);
    }
    return cost;
  }
};

nettrace::TypePtr thrown_type() {
  return nettrace::make_event_type({.provider = nettrace::runtime_provider, .id = 80, .version = 1});
}

// Passes an exception at each of these times through the gate, as the pipeline does.
nettrace::Batch gated(daemon::WindowGate& gate, const std::vector<Timestamp>& times) {
  nettrace::EncodedEvent thrown{thrown_type(), {}};
  put_text16z(thrown.payload, "System.FormatException");
  nettrace::BlockBuilder builder;
  gate.begin_batch();
  for (const Timestamp time : times) {
    if (gate.next_closing() <= time) gate.write_closing(builder);
    if (gate.admit(thrown.at(time), builder)) builder.add(thrown.at(time));
  }
  return {.block = builder.finish()};
}

std::vector<uint64_t> weights_in(const nettrace::Batch& batch) {
  analysis::WindowWeights weights;
  std::vector<uint64_t> found;
  for (nettrace::RowReader rows(batch.block); rows.next();) {
    if (analysis::is_window(*rows.row().type)) {
      weights.note(analysis::decode_window(rows.row()), rows.row().time);
    } else {
      found.push_back(weights.weigh(rows.row()).events);
    }
  }
  return found;
}

}  // namespace

TEST_CASE("within the budget everything is recorded, and so is a burst") {
  Simulation simulation;
  const size_t lane = simulation.budget.add_lane();
  simulation.run(lane, 0.009, hour);
  simulation.run(lane, 0.2, 300 * millisecond);
  CHECK(!simulation.budget.next_step(lane));
  CHECK(simulation.budget.status(simulation.now).windows == 0);
}

TEST_CASE("a storm of any size is sampled within the budget, and never switched off") {
  for (const double load : {0.02, 0.1, 0.5, 1.0}) {
    CAPTURE(load);
    Simulation simulation;
    const size_t lane = simulation.budget.add_lane();
    simulation.run(lane, load, 15 * second);
    REQUIRE(simulation.budget.next_step(lane));
    const double cost = simulation.run(lane, load, 10 * minute);
    CHECK(cost <= 0.01);
    CHECK(cost >= 0.005);
    CHECK(simulation.budget.next_step(lane)->pause <= 2 * second);
    CHECK(simulation.budget.status(simulation.now).is_sampled);

    simulation.run(lane, 0, 3 * second);
    CHECK(!simulation.budget.next_step(lane));
  }
}

TEST_CASE("the budget grows with the cores that the app uses") {
  Simulation simulation;
  const size_t lane = simulation.budget.add_lane();
  simulation.budget.set_busy_cores(8);
  simulation.run(lane, 0.07, minute);
  CHECK(simulation.budget.status(simulation.now).windows == 0);
}

TEST_CASE("a quiet app has the budget of half a core") {
  daemon::Budget budget(0.01);
  const size_t lane = budget.add_lane();
  budget.set_busy_cores(0.1);
  budget.spend(lane, 49 * millisecond, hour);
  CHECK(!budget.next_step(lane));
  budget.spend(lane, 2 * millisecond, hour);
  CHECK(budget.next_step(lane));
}

TEST_CASE("a storm in one lane leaves a quiet lane whole") {
  Simulation simulation;
  const size_t stormy = simulation.budget.add_lane();
  const size_t quiet = simulation.budget.add_lane();
  for (int i = 0; i < 200; ++i) {
    simulation.run(stormy, 0.5, second);
    simulation.budget.spend(quiet, 4 * millisecond, simulation.now);
  }
  CHECK(simulation.budget.next_step(stormy));
  CHECK(!simulation.budget.next_step(quiet));
  CHECK(simulation.budget.status(simulation.now).estimated_cost < 0.012);
}

TEST_CASE("a storm that keeps returning stays sampled") {
  Simulation simulation;
  const size_t lane = simulation.budget.add_lane();
  const auto burst_and_calm = [&] {
    simulation.run(lane, 0.5, second);
    simulation.run(lane, 0, 3 * second);
  };
  burst_and_calm();
  CHECK(!simulation.budget.next_step(lane));
  for (int i = 0; i < 4; ++i) burst_and_calm();
  CHECK(simulation.budget.next_step(lane));
}

TEST_CASE("under a budget each kind of storm has its own session, and counters and collections stay whole") {
  using enum config::Preset;
  config::Policy policy{.presets = {gc, counters, contention, exceptions}};
  CHECK(config::plan(policy, 10).sessions.size() == 1);
  policy.budget = 0.01;
  const std::vector<config::SessionPlan> sessions = config::plan(policy, 10).sessions;
  REQUIRE(sessions.size() == 3);
  CHECK(!sessions[0].may_be_sampled);
  CHECK(sessions[0].providers.size() == 2);
  CHECK(sessions[1].may_be_sampled);
  CHECK(sessions[1].providers.at(0).events.ids == std::vector<uint32_t>{81, 91});
  CHECK(sessions[2].providers.at(0).events.ids == std::vector<uint32_t>{80});
}

TEST_CASE("events get their window's weight, in any batch, and those between windows are left out") {
  daemon::WindowGate gate;
  gate.open({.from = 0, .until = 100});
  gate.open({.from = 200, .until = 300, .weight = 2.5, .stands_for = 250});
  gate.open({.from = 400});
  const nettrace::Batch first = gated(gate, {10, 150, 210, 220});
  const nettrace::Batch later = gated(gate, {230, 240, 350, 410});
  CHECK(weights_in(first) == std::vector<uint64_t>{1, 3, 2});
  CHECK(weights_in(later) == std::vector<uint64_t>{3, 2, 1});

  metrics::ProcessMetrics metrics;
  metrics.observe(&gate, first);
  metrics.observe(&gate, later);
  double exceptions = 0;
  metrics.for_each([&](const metrics::Series& series) { exceptions += series.value; });
  CHECK(exceptions == 12);
}

TEST_CASE("a weight holds only for its own policy, and not for long after a lost end") {
  const nettrace::EncodedEvent thrown{thrown_type(), {}};
  analysis::WindowWeights weights;
  weights.note({std::string(nettrace::runtime_provider), 80, "", 10, second}, 0, "sampled");
  CHECK(weights.weigh(thrown.at(1), "sampled").events == 10);
  CHECK(weights.weigh(thrown.at(1), "whole").events == 1);
  CHECK(weights.weigh(thrown.at(minute), "sampled").events == 1);
}

}  // namespace ep::test
