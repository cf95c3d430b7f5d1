// Counts of the model's answers among the memes that pass the filters. Each count is a link to its memes.

function entityTable(rows, labels) {
  const countCell = (entity, count, label) => count
    ? element("td", {}, filterLink({ tab: "", entity, label }, { ariaLabel: `${count}: ${entity} as ${label}` }, number(count)))
    : element("td", { className: "zero" }, "0");
  const lines = rows.map(([entity, counts]) => element("tr", {},
    element("th", { scope: "row" }, filterLink({ tab: "", entity }, { dir: "auto" }, entity)),
    ...counts.map((count, index) => countCell(entity, count, labels[index]))));
  return [["entity", ...labels], lines];
}

function labelTable(rows, labels) {
  const counts = labels.map((label, index) => ({ label, count: rows[0]?.[1][index] ?? 0 }));
  const most = Math.max(...counts.map(({ count }) => count));
  // A label that the filters exclude is left out, since a 0 would say that none of these memes has it too.
  const lines = counts.filter(({ count }) => count).sort((one, other) => other.count - one.count).map(({ label, count }) => {
    const bar = { className: `bar ${colourOf(label, labels)}`, style: `--length: ${100 * count / most}%` };
    return element("tr", {},
      element("th", { scope: "row" }, filterLink({ tab: "", label }, bar, label)),
      element("td", {}, filterLink({ tab: "", label }, { tabIndex: -1 }, number(count))));
  });
  return [["answer", "memes"], lines];
}

// `rows` are [entity, a count for each label]; `leftOut` is the number of further entities.
function drawSummary({ rows, leftOut }, { labels, entities }) {
  const [header, lines] = (entities ? entityTable : labelTable)(rows, labels);
  const headings = header.map((name) => element("th", { scope: "col" }, name));
  byId("summary").querySelector("table").replaceChildren(
    element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...lines));
  byId("summary-title").textContent = entities ? "Who is cast as what" : "The model's answers";
  byId("left-out").textContent = leftOut
    ? `The table leaves out ${counted(leftOut, "rarer entity", "rarer entities")}. Find any by name above.` : "";
}
