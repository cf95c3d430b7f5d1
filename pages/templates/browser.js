// Draws the view that the address holds. A `source` has:
//   legend                       the model's labels and entities
//   select(view)                 a promise of {total, page, summary} with this page's `cards` or `groups`
//   card(key)                    a promise of one card
//   table(view)                  a promise of all matching rows as CSV
//   pictureAddress(place, size)
// and may have `actions(card)`, further links for the viewer, and `chip(setting, value)`, words for its own settings.

const TYPING_PAUSE = 200;
const MOST_LISTED_ENTITIES = 3000;
const ABOUT_GROUPS = {
  theme: "A theme is a topic, named by words that many of its memes have and few others do, if there are any.",
  template: "A template is the same picture with other words. Its size counts wordings, not reposts.",
  repost: "Reposts are the same meme, resized, cropped, recompressed or watermarked.",
};

class Browser {
  constructor(source) {
    this.source = source;
    this.viewer = new Viewer(source, (direction) => this.step(direction).catch(showProblem));
    this.found = { cards: [] };
    this.requests = 0;
    this.edited = new Set();
    this.drawLegend();
    this.listenToFilters();
    byId("filter-box").open = !matchMedia("(max-width: 52rem)").matches;
    byId("previous").addEventListener("click", () => this.turn(-1));
    byId("next").addEventListener("click", () => this.turn(1));
    byId("save").addEventListener("click", () =>
      source.table(currentView()).then((text) => saveFile(`${currentView().tab || "meme"}s.csv`, text), showProblem));
    byId("save-aliases").addEventListener("click", () => saveFile("aliases.csv", source.legend.alias_table));
    // Back from another site may restore the fields as they were left; the address overrules them.
    addEventListener("pageshow", () => this.draw());
    addEventListener("hashchange", () => this.draw());
  }

  drawLegend() {
    const { labels, entities } = this.source.legend;
    byId("summary").hidden = byId("answer-filters").hidden = !labels.length;
    byId("entity-filter").hidden = byId("aliases").hidden = !entities;
    byId("filters").elements.label.replaceChildren(new Option("any", ""), ...labels.map((label) => new Option(label, label)));
    byId("entities").replaceChildren(...(entities ?? []).slice(0, MOST_LISTED_ENTITIES).map((entity) => new Option("", entity)));
  }

  listenToFilters() {
    const form = byId("filters");
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", ({ target }) => {
      byId("least-shown").textContent = byId("least").value;
      this.edited.add(target);
      clearTimeout(this.typing);
      this.typing = setTimeout(() => this.applyEdits(target), target.tagName === "SELECT" ? 0 : TYPING_PAUSE);
    });
  }

  applyEdits(lastField) {
    const changes = [...this.edited].map(({ name, value, defaultValue }) => [name, value === defaultValue ? "" : value]);
    this.edited.clear();
    // One word typed, or one drag of the slider, is one step of Back.
    const continues = this.lastEdit?.field === lastField && this.lastEdit.address === location.hash;
    go(afresh(Object.fromEntries(changes)), { replace: continues && lastField.tagName !== "SELECT" });
    this.lastEdit = { field: lastField, address: location.hash };
  }

  // With `again`, the source is asked even though the view is the same.
  async draw({ again = false } = {}) {
    const view = currentView();
    const request = ++this.requests;
    const hadFocus = document.activeElement;
    this.drawControls(view);
    const selection = addressWith({ meme: "" });
    // The arrows step through the grid, so it holds still while a meme is open.
    this.isStale ||= again;
    try {
      if (!byId("browser").hidden && (selection !== this.selection || (this.isStale && !view.meme))) {
        byId("cards").ariaBusy = selection !== this.selection;
        const found = await this.source.select(view);
        if (request !== this.requests) return;
        [this.found, this.selection, this.isStale] = [found, selection, false];
        byId("problem").textContent = "";
        this.drawResults(view);
      }
      const card = view.meme && (this.found.cards?.find(({ key }) => key === view.meme) ?? await this.source.card(view.meme));
      if (request === this.requests) this.viewer.show(card);
    } catch (error) {
      showProblem(error);
      if (request === this.requests && selection !== this.selection) this.drawFailure();
    }
    if (request === this.requests) byId("cards").ariaBusy = false;
    // A link that was followed has just been redrawn, and the keyboard would lose its place.
    if (!hadFocus.isConnected && !view.meme) byId("count").focus({ preventScroll: true });
  }

  // The results of the view before must not stand under this one's filters.
  drawFailure() {
    [this.found, this.selection, this.shown] = [{ cards: [] }, null, null];
    byId("cards").replaceChildren();
    byId("summary").querySelector("table").replaceChildren();
    byId("left-out").textContent = "";
    byId("count").textContent = "No results, since the request failed";
    byId("about").hidden = byId("pager").hidden = byId("save").disabled = true;
  }

  // The next view is asked of the source, whatever it is.
  forget() {
    this.selection = null;
  }

  drawControls(view) {
    for (const field of byId("filters").elements) {
      const value = view[field.name] ?? field.defaultValue ?? "";
      if (field.name && !this.edited.has(field) && field.value !== value) field.value = value;
    }
    byId("least-shown").textContent = view.least ?? 0;
    byId("chips").replaceChildren(...this.chips(view));
    for (const link of document.querySelectorAll("[data-tab]")) {
      link.href = addressWith(afresh({ tab: link.dataset.tab, group: link.dataset.tab in ABOUT_GROUPS ? "" : view.group }));
      link.ariaCurrent = link.dataset.tab === (view.tab ?? "") ? "page" : null;
    }
  }

  drawResults(view) {
    const { total, page, cards, groups, summary, note } = this.found;
    const items = cards?.map((card) => cardItem(this.source, card, view)) ?? groups.map((group) => groupItem(this.source, group));
    const shown = JSON.stringify([this.selection, cards, groups, this.source.legend.labels]);
    // While memes are being encoded, the same page comes again and again, and must not flicker.
    if (shown !== this.shown) byId("cards").replaceChildren(...items);
    this.shown = shown;
    byId("count").textContent = this.countText(view);
    const onAnswers = cards?.some(passesOverLikeliest) && WHY_NOT_LIKELIEST;
    byId("about").textContent = [note || ABOUT_GROUPS[view.tab], onAnswers].filter(Boolean).join(" ");
    byId("about").hidden = !byId("about").textContent;
    byId("save").disabled = !total;
    if (summary && this.source.legend.labels.length) drawSummary(summary, this.source.legend);

    const pages = Math.ceil(total / payload.pageSize);
    byId("pager").hidden = pages <= 1;
    byId("page-number").textContent = `Page ${number(page)} of ${number(pages)}`;
    byId("previous").disabled = page <= 1;
    byId("next").disabled = page >= pages;
    if (this.drawnFor !== this.selection && byId("count").getBoundingClientRect().top < 0) byId("count").scrollIntoView({ block: "center" });
    this.drawnFor = this.selection;
  }

  countText(view) {
    const { total, groups, whyEmpty } = this.found;
    // A search has no number of hits, and must not seem to have one.
    if (total && groups && (view.q || view.like)) return `The nearest ${view.tab}s`;
    if (total && groups) return view.tab === "repost" ? counted(total, "reposted meme") : counted(total, view.tab);
    if (total) return `${view.q || view.like ? "The nearest " : ""}${counted(total, unitIn(view.group))}`;
    const isUnknown = view.entity && entityNamed(view.entity, this.source.legend) === undefined;
    return whyEmpty || (isUnknown ? "No entity has exactly this name" : "Nothing matches");
  }

  chips(view) {
    const describe = (setting, value) => ({
      words: `contains “${value}”`, entity: value, label: value, least: `${value}% or more`, group: capitalised(value),
    })[setting] ?? this.source.chip?.(setting, value);
    return Object.entries(view).flatMap(([setting, value]) => {
      const words = value && describe(setting, value);
      return words ? filterLink({ [setting]: "" }, { className: "chip", ariaLabel: `Remove filter: ${words}` }, `${words} ×`) : [];
    });
  }

  turn(direction) {
    const page = this.found.page + direction;
    go({ page: page > 1 ? page : "" });
    byId("count").focus();
  }

  async step(direction) {
    const view = currentView();
    const cards = this.found.cards ?? [];
    const place = cards.findIndex(({ key }) => key === view.meme);
    if (place < 0) return;
    if (cards[place + direction]) return go({ meme: cards[place + direction].key }, { replace: true });
    const page = this.found.page + direction;
    const beyond = await this.source.select({ ...view, page });
    if (beyond.page === page) go({ page, meme: beyond.cards.at(direction > 0 ? 0 : -1).key }, { replace: true });
  }
}
