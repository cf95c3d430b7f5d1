// One meme, or one group of memes, in the grid.

const COLOURS = 8;
const MOST_VERDICTS = 5;
const MOST_FIELDS = 3;
const SHORT_FIELD = 24;

const colourOf = (label, labels) => `c${Math.max(labels.indexOf(label), 0) % COLOURS}`;

// `size` is "small" or "large".
function pictureOf(source, [name, place], id, size) {
  const absent = element("span", {}, `no ${name}`);
  if (place === null) return absent;
  const image = element("img", { alt: `${name} of ${id}`, src: source.pictureAddress(place, size) });
  image.addEventListener("error", () => image.replaceWith(absent));
  return image;
}

const picturesOf = (source, card, size) => card.pictures.map((picture) => pictureOf(source, picture, card.id, size));

function verdictLine({ name, entity, label, p }, labels) {
  return element("p", { className: "verdict" },
    element("span", { className: `tag ${colourOf(label, labels)}` }, label), " ",
    name.trim() && filterLink({ entity }, { tabIndex: -1 }, name), " ",
    element("small", {}, percent(p)));
}

function verdictLines(card, legend, view) {
  if (legend.entities && !card.verdicts.length) return [element("p", { className: "note" }, "No entity")];
  // What the filters ask for comes first, so it is never among those cut off.
  const fits = verdictFilter(view, legend);
  const asked = (verdict) => Number(fits(verdict));
  const place = (verdict) => legend.entities ? legend.labels.indexOf(verdict.label) : -verdict.p;
  const verdicts = card.verdicts.toSorted((one, other) => asked(other) - asked(one) || place(one) - place(other));
  const lines = verdicts.slice(0, MOST_VERDICTS).map((verdict) => verdictLine(verdict, legend.labels));
  const more = verdicts.length - lines.length;
  return [...lines, more && element("p", { className: "note" }, `and ${more} more`)];
}

const entityIndexes = new WeakMap();

// The entity that has this name, in the summary or on any card.
function entityNamed(name, legend) {
  if (!entityIndexes.has(legend)) {
    const pairs = [...legend.other_names ?? [], ...(legend.entities ?? []).map((entity) => [entity, entity])];
    entityIndexes.set(legend, new Map(pairs.map(([own, entity]) => [folded(own), entity])));
  }
  return entityIndexes.get(legend).get(folded(name));
}

function verdictFilter(view, legend) {
  const wanted = view.entity && entityNamed(view.entity, legend);
  const least = (Number(view.least) || 0) / 100;
  return ({ entity, label, p }) => (!view.entity || entity === wanted) && (!view.label || label === view.label) && p >= least;
}

const WHY_NOT_LIKELIEST = "An answer need not be the likeliest class. The model gives a rare class at a lower " +
  "probability, since it would otherwise hardly ever find one.";

function passesOverLikeliest(card) {
  return card.probabilities.some(([name, probabilities]) => {
    const given = card.verdicts.filter((verdict) => verdict.name === name).map(({ label }) => label);
    const own = probabilities.filter(([label]) => given.includes(label)).map(([, p]) => p);
    return own.length && probabilities.some(([label, p]) => !given.includes(label) && p > Math.min(...own));
  });
}

function cardItem(source, card, view) {
  const href = addressWith({ meme: card.key });
  const pictures = picturesOf(source, card, "small");
  const short = card.fields.filter(([, value]) => value && value.length <= SHORT_FIELD).slice(0, MOST_FIELDS);
  return element("li", {},
    pictures.length && element("a", { className: "images", href }, ...pictures),
    ...verdictLines(card, source.legend, view),
    card.text && element("p", { className: "text", dir: "auto" }, card.text),
    card.quote && element("blockquote", { dir: "auto", title: card.quote.title }, card.quote.text),
    card.folded && element("p", { className: "note" },
      element("a", { href: addressOf({ group: card.folded.key }) }, `and ${counted(card.folded.count, "repost")}`)),
    short.length && element("p", { className: "note" }, short.map(([name, value]) => `${name}: ${value}`).join(" · ")),
    element("p", { className: "note" }, pictures.length ? card.id : element("a", { href }, `Open ${card.id}`)));
}

// A template shows each wording once, with its reposts folded under it.
const isTemplate = (groupKey = "") => groupKey.startsWith("template ");
const unitIn = (groupKey) => isTemplate(groupKey) ? "wording" : "meme";

function groupItem(source, { key, words, size, matching, examples }) {
  const pictures = examples.filter((card) => card.pictures.length)
    .map((card) => pictureOf(source, card.pictures[0], card.id, "small"));
  const whole = counted(size, unitIn(key));
  const count = matching < size ? `${number(matching)} of ${whole}` : whole;
  return element("li", { className: "group" },
    filterLink({ tab: "", group: key }, {},
      element("div", { className: "mosaic" }, ...pictures),
      element("p", {}, element("b", { dir: "auto" }, words || capitalised(key))),
      element("p", { className: "note" }, words ? `${capitalised(key)} · ${count}` : count)));
}
