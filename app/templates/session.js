// Labelling by keyboard. The page moves on only when the server says that the label is on disk.

// S and U are for skip and undo.
const CLASS_KEYS = "1234567890abcdefghijklmnopqrtvwxyz";
const MANY_CLASSES = 8;
const HOW_DRAWN = {
  random: "Drawn at random, to score the model and to estimate shares. The model's guess is hidden, so that it cannot sway you.",
  suggested: "Suggested, as a meme from which the model should learn much.",
  picked: "Chosen by you. It teaches the model, but does not count towards its score or a share.",
};
HOW_DRAWN.weighted = HOW_DRAWN.random;

class Session {
  constructor(source) {
    this.source = source;
    // The server keeps this tab's meme and its history under this name, which a reload leaves as it is.
    this.tab = sessionStorage.tab ??= crypto.randomUUID();
    this.chosen = new Set();
    this.coder = coderMemory.confirmed();
    this.form = new SetupForm((coder, changes) => this.act(changes ? "setup" : "show", { coder, ...changes }));
    byId("edit-setup").addEventListener("click", async () => {
      await this.act("show");  // Other coders have added to the counts.
      this.form.show(this.state, true);
    });
    byId("accept-classes").addEventListener("click", () => this.holdKeys(false));
    byId("edit-coder").addEventListener("click", () => this.form.show(this.state, false));
    byId("confirm").addEventListener("click", () => this.answer([...this.chosen]));
    byId("skip").addEventListener("click", () => this.answer(null));
    byId("undo").addEventListener("click", () => this.act("undo"));
    addEventListener("keydown", (event) => this.press(event));
  }

  // Does one thing at a time: a key that is pressed before the next meme shows must not label it.
  async act(action, details) {
    if (this.busy) return;
    this.busy = true;
    try {
      const state = await tell(`label/${action}`, { tab: this.tab, coder: this.coder, ...details });
      const isFromForm = details?.coder !== undefined;
      if (!isFromForm && this.state?.isSetUp && movesKeys(this.state.setup, state.setup)) this.holdKeys(true);
      const isSameMeme = action === "show" && state.card?.key === this.state?.card?.key && state.coder === this.coder;
      const ticks = isSameMeme && state.setup.multi_label ? [...this.chosen] : state.chosen;
      state.chosen = ticks?.filter((label) => state.setup.classes.includes(label));
      if (!isFromForm && state.chosen?.length < ticks?.length) this.holdKeys(true);
      await this.draw(state, isFromForm);
      byId("problem").textContent = "";
    } catch (error) {
      showProblem(error);
    }
    this.busy = false;
  }

  get isShown() {
    return !byId("session").hidden && !byId("labelling").hidden;
  }

  // A coder who works by habit would press the old key for the new class.
  holdKeys(isHeld) {
    byId("new-classes").hidden = !isHeld;
  }

  // `setup` is the server's, as of now.
  follow(setup) {
    if (this.isShown && JSON.stringify(setup) !== JSON.stringify(this.state.setup)) this.act("show");
  }

  answer(labels) {
    if (this.state.card) this.act("answer", { key: this.state.card.key, labels, before: this.state.before });
  }

  choose(label) {
    if (!this.state.setup.multi_label) return this.answer([label]);
    if (this.busy) return;
    if (!this.chosen.delete(label)) this.chosen.add(label);
    this.drawChosen();
  }

  press(event) {
    if (!this.isShown || event.repeat || event.altKey || !byId("new-classes").hidden) return;
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey) return key === "z" && byId("undo").click();
    // By its place, a digit's key works on keyboards where digits need Shift.
    const label = this.state.setup.classes[CLASS_KEYS.indexOf(event.code.match(/^Digit(\d)$/)?.[1] ?? key)];
    const saves = key === "enter" && this.state.setup.multi_label && !event.target.closest("a, .moves, #edit-setup, #edit-coder");
    const button = saves ? "confirm" : { s: "skip", u: "undo", backspace: "undo" }[key];
    if (button) byId(button).click();
    else if (label !== undefined) this.choose(label);
    else return;
    event.preventDefault();
    // Or the next Enter would press whatever the mouse pressed last.
    byId("question").focus({ preventScroll: true });
  }

  async draw(state, isFromForm) {
    const pictures = state.card ? picturesOf(this.source, state.card, "large") : [];
    await Promise.allSettled(pictures.map((picture) => picture.decode?.()));
    const wasSetUp = this.state?.isSetUp;
    this.state = state;
    for (const place of document.querySelectorAll(".labels-path")) place.textContent = state.path;
    if (state.coder !== this.coder) coderMemory.keep(state.coder);
    this.coder = state.coder;
    if (!state.isSetUp) return this.form.show(state, !state.hasCodebook);
    if (isFromForm || !wasSetUp) this.form.hide();

    const { card } = state;
    const texts = card ? state.texts : [state.obstacle ?? "Every meme is labelled or skipped."];
    byId("session-pictures").replaceChildren(...pictures);
    byId("session-text").replaceChildren(...texts.map((text) => element("p", { dir: "auto" }, text)),
      element("p", { className: "note", id: "session-id" }, card?.id));
    byId("coder").textContent = state.coder;
    byId("question").textContent = state.setup.multi_label ? "Which of these apply?" : "Which is it?";
    byId("confirm").hidden = !state.setup.multi_label;
    byId("confirm").disabled = byId("skip").disabled = !card;
    byId("undo").disabled = !state.canUndo;
    byId("saved").textContent = state.message;
    byId("drawn").textContent = card ? `${HOW_DRAWN[state.drawn] ?? ""} ${guessText(state.guess)}` : "";
    byId("labelled").textContent = counted(state.counts.reduce((sum, [, count]) => sum + count, 0), "label");
    byId("own-labels").textContent = state.ownLabels ? `, with those that your own table has for ${counted(state.ownLabels, "meme")}` : "";
    const strays = state.counts.slice(state.setup.classes.length).filter(([, count]) => count).map(([name]) => `“${name}”`);
    byId("strays").hidden = !strays.length;
    byId("strays").textContent = `Some memes are labelled ${strays.join(", ")}, which is no class. Settle that under Change classes.`;
    this.chosen = new Set(state.chosen);
    this.drawClasses();
  }

  drawClasses() {
    const { setup: { classes }, counts, card } = this.state;
    const focused = [...byId("classes").children].indexOf(document.activeElement);
    const buttons = classes.map((label, place) =>
      element("button", { type: "button", className: colourOf(label, classes), disabled: !card, onclick: () => this.choose(label) },
        CLASS_KEYS[place] && element("kbd", {}, CLASS_KEYS[place].toUpperCase()),
        element("span", { dir: "auto" }, label),
        element("small", { title: "Labelled so far" }, number(counts[place][1]))));
    byId("classes").replaceChildren(...buttons);
    byId("classes").classList.toggle("many", classes.length > MANY_CLASSES);
    (buttons[focused] ?? byId("question")).focus({ preventScroll: true });
    this.drawChosen();
  }

  drawChosen() {
    this.state.setup.classes.forEach((label, place) => byId("classes").children[place].ariaPressed = this.chosen.has(label));
    byId("confirm").lastChild.textContent = this.chosen.size ? " Save" : " None apply";
  }
}

// A class that is renamed in its place, or added at the end, moves no key.
function movesKeys(before, now) {
  const isRenamed = (place) => now.classes.length >= before.classes.length && !before.classes.includes(now.classes[place]);
  const keepsKey = (name, place) => now.classes.includes(name) ? now.classes[place] === name : isRenamed(place);
  return before.multi_label !== now.multi_label || !before.classes.every(keepsKey);
}

function guessText(guess) {
  const [label, probability] = guess?.toSorted((one, other) => other[1] - one[1])[0] ?? [];
  return label ? `Its guess: ${label}, ${percent(probability)}.` : "";
}

// `scores` has one entry for each refit: the number of labels, and the held-out score with its interval.
function drawScores(scores) {
  const points = (value) => (100 * value).toFixed(1);
  const last = scores.at(-1);
  byId("curve").style.display = scores.length > 1 ? "" : "none";
  if (!last) {
    byId("score").textContent = "";
    byId("score-note").textContent = "A score appears once enough of the memes drawn at random are labelled.";
    return;
  }
  byId("score").replaceChildren(element("b", {}, points(last.value)), ` ${last.metric.replace("f1", "F1")} out of 100`,
    element("br", {}), `95% interval ${points(last.low)} to ${points(last.high)}`);
  byId("score-note").textContent = `On ${counted(last.rows, "meme")} drawn by chance, each answered by a model that saw ` +
    "neither it nor a related meme. Stop when the interval is narrow enough for your purpose, never for where it lies.";

  const first = scores[0].labelled;
  const x = ({ labelled }) => 30 + 286 * (labelled - first) / Math.max(last.labelled - first, 1);
  const line = (part) => scores.map((score) => `${x(score)},${102 - 96 * score[part]}`);
  byId("curve").querySelector("polyline").setAttribute("points", line("value").join(" "));
  byId("curve").querySelector("polygon").setAttribute("points", [...line("high"), ...line("low").reverse()].join(" "));
  byId("curve-start").textContent = number(first);
  byId("curve-end").textContent = counted(last.labelled, "label");
}
