// Small helpers for building the page.

const byId = (id) => document.getElementById(id);
const payload = JSON.parse(byId("data").textContent);

// Children go in as nodes or plain strings, so users' text is never parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

const number = (value) => value.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

// As `folded` in app/columns.py.
const folded = (text) =>
  text.replace(/[‘’ʼ´]/g, "'").replace(/[“”„]/g, '"').normalize("NFKC").replaceAll("`", "'").toLowerCase().replace(/\s+/g, " ").trim();

// Rounded down, so that whatever reads 60% passes a filter of 60%.
const percent = (probability) => `${Math.floor(100 * probability + 1e-9)}%`;

function saveFile(name, text) {
  // Excel reads UTF-8 only after a byte order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function showProblem(error) {
  if (byId("problem").textContent === error.message) return;
  byId("problem").textContent = error.message;
  byId("problem").scrollIntoView({ block: "nearest" });
}
