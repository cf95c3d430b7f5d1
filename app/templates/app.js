// The source of `meme open`: the server filters, and the page follows its progress.

const POLL_PAUSE = 1000;

const source = {
  legend: { labels: [], entities: null },
  pictureAddress: ([key, field], size) => serverAddress("picture", { key, field, size }),
  select: (view) => ask("select", view),
  card: (key) => ask("card", { key }),
  table: async (view) => (await request(serverAddress("table", view))).text(),
  actions: (card) => [
    element("a", { className: "button", href: addressOf({ like: card.key }) }, "More like this"),
    element("a", { className: "button", href: addressWith({ tab: "label", pick: card.key, meme: "" }) }, "Label it"),
  ],
  chip: (setting, value) =>
    ({ q: `“${value}”`, like: `like ${value}`, mine: `labelled ${value}` })[setting] ?? columnChip(setting, value),
};
const session = new Session(source);

function showTab() {
  const view = currentView();
  const isLabelling = view.tab === "label";
  byId("session").hidden = !isLabelling;
  byId("browser").hidden = isLabelling;
  byId("search").elements.q.value = view.q ?? "";
  byId("search").elements.top.value = view.top ?? "";
  if (!isLabelling) return;
  // A reload must not pick the meme again.
  if (view.pick) history.replaceState(history.state, "", addressWith({ pick: "" }));
  session.act("show", { key: view.pick });
  // The grid may be filtered by the labels that are about to change.
  browser.forget();
}

function search(event) {
  event.preventDefault();
  const { q, top } = byId("search").elements;
  const words = q.value.trim();
  // A new search starts over. Asking for more results does not.
  const isNew = event.type === "submit" || words !== (currentView().q ?? "");
  go(afresh({ q: words, top: top.value, ...(isNew && { like: "" }) }));
}

function drawStatus({ stage, done, total, failures, scores, classes }) {
  byId("work").hidden = !stage;
  byId("stage").textContent = total ? `${stage}: ${number(done)} of ${number(total)}` : stage;
  if (total) Object.assign(byId("progress"), { max: total, value: done });
  else byId("progress").removeAttribute("value");
  if (byId("failures").textContent !== failures.join("\n")) {
    byId("failure-box").hidden = false;
    byId("failures").textContent = failures.join("\n");
    byId("failure-box").scrollIntoView({ block: "nearest" });
  }
  drawScores(scores);

  const mine = byId("filters").elements.mine;
  byId("mine-filter").hidden = !classes.length;
  if (JSON.stringify(classes) === mine.dataset.classes) return;
  mine.dataset.classes = JSON.stringify(classes);
  mine.replaceChildren(new Option("anything, or not at all", ""), ...classes.map((name) => new Option(name, name)));
  mine.value = currentView().mine ?? "";
}

// `edition` grows whenever the server has more to show.
async function followProgress() {
  let edition;
  for (;;) {
    try {
      const shown = session.state;
      const status = await ask("status");
      // A status that the session has overtaken is old news, and a key that is pressed while it redraws is ignored.
      if (session.state === shown) session.follow(status.setup);
      drawStatus(status);
      if (status.edition !== edition) {
        source.legend = await ask("legend");
        browser.drawLegend();
        await browser.draw({ again: true });
      }
      edition = status.edition;
    } catch (error) {
      showProblem(error);
      edition = null;
    }
    await new Promise((resume) => setTimeout(resume, POLL_PAUSE));
  }
}

byId("column-filters").append(...payload.columns.map(columnFilter));
byId("dismiss").addEventListener("click", () => byId("failure-box").hidden = true);
byId("search").addEventListener("submit", search);
byId("search").elements.top.addEventListener("change", search);
// Before the browser's own listener, which draws the grid only if it is shown.
addEventListener("hashchange", showTab);
const browser = new Browser(source);
showTab();
followProgress();
