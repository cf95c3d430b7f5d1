// The source of a gallery in one file: all cards are in the page, and are filtered here.

const searchable = payload.cards.map((card) => [card.text, ...card.verdicts.map(({ name }) => name)].map(folded).join("\n"));
const hasCaptions = payload.cards.some((card) => card.text);

// As `Snapshot.with_words` does for `meme open`.
function wordFilter(typed) {
  const words = folded(typed);
  const terms = [...words.matchAll(/"([^"]+)"|([^\s"]+)/g)].map(([, phrase, word]) => folded(phrase ?? word));
  const isNamed = (id) => {
    const file = id.split(/[\\/]/).at(-1);
    return [id, file, file.replace(/\.[^.]*$/, "")].includes(words);
  };
  return (row) => terms.every((term) => searchable[row].includes(term)) || isNamed(folded(payload.cards[row].id));
}

// Each card that passes the filters, with those of its verdicts that pass them.
function matchesOf(view) {
  const fits = verdictFilter(view, payload.legend);
  const asksForVerdicts = view.entity || view.label || Number(view.least);
  const group = payload.groups.find(({ key }) => key === view.group);
  const rows = view.group ? group?.members ?? [] : [...payload.cards.keys()];
  return rows.filter(wordFilter(view.words ?? ""))
    .map((row) => ({ row, card: payload.cards[row], verdicts: payload.cards[row].verdicts.filter(fits) }))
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

const groupByKey = new Map(payload.groups.map((group) => [group.key, group]));
const repostsOf = (card) => card.groups.map((key) => groupByKey.get(key)).find(({ kind }) => kind === "repost");

// For a template, the first of `rows` with each wording.
function shownOf(rows, groupKey) {
  if (!isTemplate(groupKey)) return rows;
  return [...Map.groupBy(rows, (row) => repostsOf(payload.cards[row]) ?? row).values()].map(([first]) => first);
}

function cardsOf(matches, view) {
  return shownOf(matches.map(({ row }) => row), view.group).map((row) => {
    const card = payload.cards[row];
    const reposts = isTemplate(view.group) && repostsOf(card);
    return reposts ? { ...card, folded: { key: reposts.key, count: reposts.members.length - 1 } } : card;
  });
}

function groupsOf(kind, matches) {
  const passing = new Set(matches.map(({ row }) => row));
  const groups = payload.groups.filter((group) => group.kind === kind).map(({ key, words, members }) => {
    const rows = members.filter((row) => passing.has(row));
    const shown = shownOf(rows, key);
    const examples = shown.slice(0, payload.groupExamples).map((row) => payload.cards[row]);
    return { key, words, size: shownOf(members, key).length, matching: shown.length, examples, rows };
  });
  return groups.filter(({ matching }) => matching).sort((one, other) => other.matching - one.matching);
}

// A cell that a spreadsheet would run as a formula gets an apostrophe, as in every CSV file that `meme` writes.
function csvCell(value) {
  const text = String(value);
  const isFormula = /^(\s*[=+\-@]|[\t\r])/.test(text) && !/^[+-]?[\d.]+(e-?\d+)?$/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

// One for each entity and label, however many of its names the meme has, as in the summary.
function merged(verdicts) {
  return [...Map.groupBy(verdicts, ({ entity, label }) => JSON.stringify([entity, label])).values()].map((alike) =>
    ({ ...alike[0], name: alike.map(({ name }) => name).join("; "), p: Math.max(...alike.map(({ p }) => p)) }));
}

// On a tab of groups, their members come group by group.
function listedMatches(view) {
  const matches = matchesOf(view);
  if (!(view.tab in ABOUT_GROUPS)) return matches;
  const matchOf = new Map(matches.map((match) => [match.row, match]));
  return groupsOf(view.tab, matches).flatMap(({ rows }) => rows.map((row) => matchOf.get(row)));
}

// A row for each verdict, or for each card that has none.
function tableOf(matches) {
  const { labels, entities } = payload.legend;
  const fields = [...new Set(matches.flatMap(({ card }) => card.fields.map(([name]) => name)))];
  const kinds = [...new Set(payload.groups.map(({ kind }) => kind))];
  const groupColumns = kinds.flatMap((kind) => kind === "theme" ? [kind, "theme_name"] : kind);
  const answerColumns = { ...(entities && { entity: "entity", as_written: "name" }), ...(labels.length && { predicted: "label", confidence: "p" }) };
  const rows = matches.flatMap(({ card, verdicts }) => {
    const values = new Map(card.fields);
    const groupCells = (kind) => {
      const group = card.groups.map((key) => groupByKey.get(key)).find((each) => each.kind === kind);
      return [group?.key.slice(kind.length + 1) ?? "", ...(kind === "theme" ? [group?.words ?? ""] : [])];
    };
    const own = [card.text, ...fields.map((name) => values.get(name) ?? ""), ...kinds.flatMap(groupCells)];
    return (verdicts.length ? merged(verdicts) : [{}]).map((verdict) =>
      [card.id, ...Object.values(answerColumns).map((part) => verdict[part] ?? ""), ...own]);
  });
  const ours = ["id", ...Object.keys(answerColumns), "text"];
  const free = (name) => ([...ours, ...groupColumns].includes(name) ? `given_${name}` : name);
  const header = [...ours, ...fields.map(free), ...groupColumns];
  return [header, ...rows].map((row) => `${row.map(csvCell).join(",")}\r\n`).join("");
}

new Browser({
  legend: payload.legend,
  pictureAddress: (place) => payload.pictures[place],
  card: async (key) => payload.cards.find((card) => card.key === key),
  table: async (view) => tableOf(listedMatches(view)),
  async select(view) {
    const matches = matchesOf(view);
    const listsGroups = view.tab in ABOUT_GROUPS;
    const all = listsGroups ? groupsOf(view.tab, matches) : cardsOf(matches, view);
    const page = Math.min(pageOf(view), Math.ceil(all.length / payload.pageSize) || 1);
    const shown = all.slice((page - 1) * payload.pageSize, page * payload.pageSize);
    const whyEmpty = view.words && !hasCaptions && "No captions have been read";
    return { total: all.length, page, whyEmpty, summary: summaryOf(matches), [listsGroups ? "groups" : "cards"]: shown };
  },
});
