// Appended to a report's page by page_test.cpp. The outcome goes into the page's title.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const withText = (selector, text) => all(selector).find((found) => found.textContent.includes(text));

function expect(actual, wanted) {
  const passes = wanted instanceof RegExp ? wanted.test(actual) : actual === wanted;
  if (!passes) throw new Error(`got ${actual}, not ${wanted}`);
}

function runChecks(checks) {
  const errors = [];
  addEventListener("error", (event) => errors.push(event.message));
  try {
    checks();
  } catch (error) {
    errors.push(error.stack);
  }
  document.title = errors[0] ?? "passed";
}

function choose(select, index) {
  select.selectedIndex = index;
  select.dispatchEvent(new Event("change"));
}

function checkInteraction() {
  const groups = () => all("#threads .opener").map((opener) => opener.textContent).join();
  expect(groups(), "import-#,Pool workers");
  withText("#threads th button", "group").click();
  expect(groups(), "Pool workers,import-#");
  withText("#threads .opener", "import-#").click();
  expect(one("#threads .inside td td").textContent, "1 import-1");

  const lanes = one("#timeline canvas:not(.axis)");
  const allLanesHigh = lanes.clientHeight;
  withText("#threads .inside button", "timeline").click();
  expect(one("#timeline select").value, "import-#");
  expect(lanes.clientHeight, (allLanesHigh * 2) / 3);

  scrollTo(0, 0);
  withText("#threads .jump", "400 ms").click();
  expect(one("#timeline .status").textContent, /^Showing 6\.60 s to 7\.80 s.*Lock wait, 400 ms at 7\.000 s on thread 2/);
  expect(one("#timeline").getBoundingClientRect().top < innerHeight / 2, true);
  // The wait is drawn in the middle of the last lane, in red.
  const [red, green] = lanes.getContext("2d").getImageData(lanes.width * 0.58, lanes.height - 10, 1, 1).data;
  expect(red > 2 * green, true);
  withText("#timeline button", "Zoom in").click();
  expect(one("#timeline .status").textContent, /^Showing 6\.900? s to 7\.500? s/);

  const search = one("#cpu input");
  search.value = "parse";
  search.dispatchEvent(new Event("input"));
  expect(one("#cpu .matches").textContent, /^75\.0%/);
  expect(all("#cpu .frame.found").map((frame) => frame.textContent).join(), "Shop.Json.Parse");
  withText("#cpu .frame", "Api.Get").click();
  expect(withText("#cpu .frame", "Render").style.width, "100%");
  expect(withText("#cpu .frame", "Parse"), undefined);
  withText("#cpu button", "Reset zoom").click();
  expect(withText("#cpu .frame", "Render").style.width, "25%");

  expect(one("#baseline td .worse").closest("tr").textContent, /^CPU use/);
  expect(withText("#baseline .frame", "Parse").style.background, /--lock\) 43\./);
  expect(withText("#baseline .frame", "Render").style.background, /\) 0%/);

  const background = () => getComputedStyle(document.body).backgroundColor;
  const before = background();
  one("#theme").click();
  expect(background() === before, false);
}

function checkHostileText() {
  for (const opener of all(".opener")) opener.click();
  for (const link of all(".jump")) link.click();
  expect(one("h1").textContent, "<" + "/script><" + "!--<" + "script><img src=x onerror='window,owned=1'>\"/*DATA*/ \u2028");
  withText(".overview button", "Narrow").click();
  for (const id of ["baseline", "findings", "stretch", "endpoints", "threads", "timeline", "cpu", "locks", "exceptions"]) {
    expect(one(`#${id}`).textContent, /<img src=x/);
  }
  expect(all("img").length, 0);
  expect(all("script").length, 3);
}

function checkEverySection() {
  expect(all("section").map((section) => section.id).join(" "),
    "findings stretch baseline checks threads timeline cpu blocked gc allocations locks pool exceptions jit startup missing");
  for (const control of all(".opener, .more")) control.click();
  for (const control of all(".jump").slice(0, 40)) control.click();
  for (const control of all("th button")) control.click();
  for (const target of all("svg, .bar, .histogram, canvas, .frame").slice(0, 300)) {
    target.dispatchEvent(new MouseEvent("mousemove", { bubbles: true, clientX: 600 }));
  }
  expect(withText("#startup .step.assembly", "System.Console") !== undefined, true);
  const [, slowest, time] = one("#startup .slowest").textContent.match(/was (.+): (.+?), with/);
  expect(time, one(".jump", withText("#startup tr", "Assembly loads")).textContent);
  expect(all("#startup .step.assembly").some((step) => step.textContent.startsWith(`${slowest}${time} at`)), true);
  expect(withText("#baseline .growth", "Allocation sites that grew").textContent, /\.AllocateSystem\.Byte\[\]0 B\/s[\d.]+ .iB\/s\+/);
  withText(".overview button", "Narrow").click();
  expect(withText("#stretch .growth", "Allocation by").textContent, /\.AllocateSystem\.Byte\[\][\d.]+ .iB\/s/);
  expect(/undefined|NaN|\[object/.test(one("main").textContent), false);
  expect(document.documentElement.scrollWidth <= innerWidth, true);
}

function checkHeap() {
  expect(withText("#heap details", "byte[]").textContent, /static OrdersList<Order>Target\.Orderbyte\[\]$/);
  for (const name of ["static Orders", "List<Order>", "Target.Order"])
    all("#heap .opener").find((opener) => opener.textContent === name).click();
  expect(one("#heap .inside .inside .inside tbody tr").textContent, /^byte\[\].*2,000\+/);
}

function checkSeveralProcesses() {
  expect(one("#process").options.length, 3);
  choose(one("#process"), 2);
  expect(one("h1 + p").textContent, /^pid 3 · 60 min/);
  expect(one("#gc .soft").textContent, /^901 collections/);
  expect(document.documentElement.scrollWidth <= innerWidth, true);
}

function checkReplicas() {
  choose(one("#process"), 2);
  expect(withText("#replicas tr", "CPU use").textContent, /^CPU use \(cores\)30\.1\d*0\.1\d*0\.9/);
  expect(withText("#replicas tr", "Shop.Json.Parse").textContent, "Shop.Json.Parse100.0%60");
  withText("#replicas button", "pid 2").click();
  expect(one("#findings .claim").textContent, /^This replica's CPU use .* mostly in Shop\.Json\.Parse\.$/);
  expect(/undefined|NaN|\[object/.test(one("main").textContent), false);
}
