// The source of a gallery in one file: all cards are in the page, and are filtered here.

const folded = (text) => text.toLowerCase().replace(/\s+/g, " ");
const searchable = payload.cards.map((card) =>
  [card.text, card.id, ...card.verdicts.map(({ name }) => name)].map(folded).join("\n"));

// Each card that passes the filters, with those of its verdicts that pass them.
function matchesOf(view) {
  const words = folded(view.words ?? "").trim();
  const asksForVerdicts = view.entity || view.label || Number(view.least);
  const group = payload.groups.find(({ key }) => key === view.group);
  const rows = view.group ? group?.members ?? [] : [...payload.cards.keys()];
  return rows.filter((row) => searchable[row].includes(words))
    .map((row) => ({ row, card: payload.cards[row], verdicts: payload.cards[row].verdicts.filter((verdict) => verdictFits(verdict, view)) }))
    .filter(({ verdicts }) => verdicts.length || !asksForVerdicts);
}

function summaryOf(matches) {
  const { labels, entities } = payload.legend;
  const countsOf = new Map((entities ?? [""]).map((entity) => [entity, labels.map(() => 0)]));
  for (const { verdicts } of matches) {
    verdicts.forEach(({ entity, label }, place) => {
      // A meme counts once for an entity and a label, however many of its spellings it holds.
      const isFirst = place === verdicts.findIndex((other) => other.entity === entity && other.label === label);
      if (isFirst && countsOf.has(entity)) countsOf.get(entity)[labels.indexOf(label)] += 1;
    });
  }
  const total = ([, counts]) => counts.reduce((sum, count) => sum + count, 0);
  const rows = [...countsOf].filter(total).sort((one, other) => total(other) - total(one));
  return { rows: rows.slice(0, payload.summarySize), leftOut: Math.max(rows.length - payload.summarySize, 0) };
}

function groupsOf(kind, matches) {
  const passing = new Set(matches.map(({ row }) => row));
  const groups = payload.groups.filter((group) => group.kind === kind).map(({ key, words, members }) => {
    const rows = members.filter((row) => passing.has(row));
    const examples = rows.slice(0, payload.groupExamples).map((row) => payload.cards[row]);
    return { key, words, size: members.length, matching: rows.length, examples };
  });
  return groups.filter(({ matching }) => matching).sort((one, other) => other.matching - one.matching);
}

// A cell that a spreadsheet would run as a formula gets an apostrophe, as in every CSV file that `meme` writes.
function csvCell(value) {
  const text = String(value);
  const isFormula = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-]?[\d.]+(e-?\d+)?$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

// A row for each verdict, or for each card that has none.
function tableOf(matches) {
  const { labels, entities } = payload.legend;
  const fields = [...new Set(matches.flatMap(({ card }) => card.fields.map(([name]) => name)))];
  const kinds = [...new Set(payload.groups.map(({ kind }) => kind))];
  const answerColumns = { ...(entities && { entity: "name" }), ...(labels.length && { predicted: "label", confidence: "p" }) };
  const rows = matches.flatMap(({ card, verdicts }) => {
    const values = new Map(card.fields);
    const groupName = (kind) => card.groups.find((key) => key.startsWith(`${kind} `))?.slice(kind.length + 1) ?? "";
    const own = [card.text, ...fields.map((name) => values.get(name) ?? ""), ...kinds.map(groupName)];
    return (verdicts.length ? verdicts : [{}]).map((verdict) =>
      [card.id, ...Object.values(answerColumns).map((part) => verdict[part] ?? ""), ...own]);
  });
  const ours = ["id", ...Object.keys(answerColumns), "text"];
  const free = (name) => ([...ours, ...kinds].includes(name) ? `given_${name}` : name);
  const header = [...ours, ...fields.map(free), ...kinds];
  return [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
}

new Browser({
  legend: payload.legend,
  pictureAddress: (place) => payload.pictures[place],
  card: async (key) => payload.cards.find((card) => card.key === key),
  table: async (view) => tableOf(matchesOf(view)),
  async select(view) {
    const matches = matchesOf(view);
    const listsGroups = view.tab in ABOUT_GROUPS;
    const all = listsGroups ? groupsOf(view.tab, matches) : matches.map(({ card }) => card);
    const page = Math.min(pageOf(view), Math.ceil(all.length / payload.pageSize) || 1);
    const shown = all.slice((page - 1) * payload.pageSize, page * payload.pageSize);
    return { total: all.length, page, summary: summaryOf(matches), [listsGroups ? "groups" : "cards"]: shown };
  },
});
