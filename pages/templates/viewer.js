// One meme, as large as the window allows, with all of its text.

function probabilityBars(probabilities) {
  const cells = probabilities.toSorted((one, other) => other[1] - one[1]).flatMap(([label, probability]) => [
    element("span", {}, label), element("i", { style: `--length: ${100 * probability}%` }), element("span", {}, percent(probability))]);
  return element("div", { className: "probabilities" }, ...cells);
}

function detailsOf(source, card) {
  const section = (title, ...parts) => parts.some(Boolean) ? [element("h3", {}, title), ...parts.filter(Boolean)] : [];
  const prose = (text) => text && element("p", { className: "text", dir: "auto" }, text);
  const answers = card.probabilities.flatMap(([name, probabilities]) => [
    ...card.verdicts.filter((verdict) => verdict.name === name).map((verdict) => verdictLine(verdict, source.legend.labels)),
    probabilityBars(probabilities)]);
  const groups = card.groups.map((group) => wholeGroupLink(group));
  return [
    element("p", { className: "links" }, ...(source.actions?.(card) ?? []), ...groups),
    ...section("Text", prose(card.text)),
    ...section("The model's answer", ...answers, passesOverLikeliest(card) && element("p", { className: "note" }, WHY_NOT_LIKELIEST)),
    ...section(card.quote?.title, prose(card.quote?.text)),
    ...card.fields.flatMap(([name, value]) => section(name, prose(value))),
  ];
}

const wholeGroupLink = (group) =>
  element("a", { className: "chip", href: addressOf({ group }) }, capitalised(group));

class Viewer {
  // `step(direction)` moves to the meme before or after in the grid.
  constructor(source, step) {
    this.source = source;
    this.dialog = byId("viewer");
    const close = () => {
      if (!this.key) return;
      this.key = null;
      leaveMeme();
    };
    byId("close").addEventListener("click", close);
    byId("earlier").addEventListener("click", () => step(-1));
    byId("later").addEventListener("click", () => step(1));
    this.dialog.addEventListener("close", () => !this.dialog.open && close());
    this.dialog.addEventListener("click", (event) => event.target === this.dialog && close());
    // On the window, since the focus leaves the dialog when what had it is drawn again.
    addEventListener("keydown", (event) => {
      const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (direction && this.dialog.open && !event.altKey && !event.metaKey) step(direction);
    });
  }

  show(card) {
    this.key = card?.key;
    if (!card) return this.dialog.close();
    if (this.dialog.open && JSON.stringify(card) === this.shown) return;
    this.shown = JSON.stringify(card);
    byId("viewer-title").textContent = card.id;
    byId("viewer-pictures").replaceChildren(...picturesOf(this.source, card, "large"));
    byId("viewer-details").replaceChildren(...detailsOf(this.source, card));
    byId("viewer-details").scrollTop = 0;
    if (!this.dialog.open) {
      this.dialog.showModal();
      byId("close").focus();
    }
  }
}
