// Who labels in this browser, and the form for that name and for the classes.

// A name holds for one start of `meme open`. At the next, it is only offered: somebody else may have sat down.
const coderMemory = {
  read: (storage) => JSON.parse(storage.getItem("coder") ?? "{}"),
  confirmed() {
    return [sessionStorage, localStorage].map(this.read).find((kept) => kept.token === token)?.name ?? "";
  },
  last() {
    return this.read(localStorage).name ?? "";
  },
  keep(name) {
    for (const storage of [sessionStorage, localStorage]) storage.setItem("coder", JSON.stringify({ token, name }));
  },
};

class SetupForm {
  // `submit` gets the coder's name, and the new classes unless they are to stay.
  constructor(submit) {
    this.fields = byId("setup").elements;
    this.fields.classes.addEventListener("input", () => this.drawSuccessors());
    byId("cancel-setup").addEventListener("click", () => this.hide());
    byId("setup").addEventListener("submit", (event) => {
      event.preventDefault();
      submit(this.fields.coder.value.trim(), this.changes());
    });
  }

  show(state, withClasses) {
    this.state = state;
    const { classes, multi_label, coder } = this.fields;
    classes.value = state.setup.classes.join("\n");
    multi_label.checked = state.setup.multi_label;
    coder.value = state.coder || coderMemory.last();
    byId("setup-title").textContent = withClasses ? "What do you want to tell apart?" : "Who is labelling?";
    byId("class-fields").hidden = !withClasses;
    byId("submit-setup").textContent = withClasses && state.hasCodebook ? "Save classes" : "Start labelling";
    byId("cancel-setup").hidden = !state.isSetUp;
    byId("successors").replaceChildren();
    this.drawSuccessors();
    byId("setup").hidden = false;
    byId("labelling").hidden = true;
    (withClasses ? classes : coder).focus();
  }

  hide() {
    byId("setup").hidden = true;
    byId("labelling").hidden = false;
  }

  names() {
    return this.fields.classes.value.split("\n").map((name) => name.trim().replace(/\s+/g, " ")).filter(Boolean);
  }

  // Asks what becomes of each class that is no longer listed. If just one goes, a new name on its line is its successor.
  drawSuccessors() {
    const { setup, counts, hasCodebook, ownLabels } = this.state;
    const names = this.names();
    const isAmong = (name, others) => others.some((other) => other.toLowerCase() === name.toLowerCase());
    const picked = new Map(this.selects().filter((each) => each.dataset.picked).map((each) => [each.dataset.former, each.value]));
    const going = counts.filter(([name, count]) => !isAmong(name, names) && (count || hasCodebook));
    // All new names beside the data's own labels are more likely another question than a renaming.
    const isNewQuestion = ownLabels > 0 && !hasCodebook && !names.some((name) => isAmong(name, setup.classes));
    const nothing = isNewQuestion ? "nothing: it answers another question" : "nothing: remove it";
    byId("successors").replaceChildren(...going.map(([former, count]) => {
      const required = count > 0 && !isNewQuestion;
      const select = element("select", { required, onchange: () => select.dataset.picked = "yes" },
        new Option(required ? "Choose a class" : nothing, ""), ...names.map((name) => new Option(name, name)));
      const onItsLine = names[setup.classes.indexOf(former)];
      select.dataset.former = former;
      if (names.includes(picked.get(former))) Object.assign(select, { value: picked.get(former) }).dataset.picked = "yes";
      else if (going.length === 1 && !isNewQuestion && onItsLine && !isAmong(onItsLine, setup.classes)) select.value = onItsLine;
      select.disabled = byId("class-fields").hidden;
      return element("label", { dir: "auto" }, `“${former}” (${counted(count, "label")}) becomes`, select);
    }));
  }

  selects() {
    return [...byId("successors").querySelectorAll("select")];
  }

  changes() {
    if (byId("class-fields").hidden) return null;
    const renamed = Object.fromEntries(this.selects().filter(({ value }) => value).map((each) => [each.dataset.former, each.value]));
    return { setup: { classes: this.names(), multi_label: this.fields.multi_label.checked }, renamed, before: this.state.setup };
  }
}
