// A filter for each column of the user's table. Its setting in the address is the test, a dot and the column's name.

function columnFilter({ name, kind, choices }) {
  if (kind === "choice") {
    const options = choices.map(([value, count]) => new Option(`${value} (${number(count)})`, value));
    return element("label", {}, name, element("select", { name: `is.${name}` }, new Option("any", ""), ...options));
  }
  if (kind === "text") return element("label", {}, `${name} contains`, element("input", { name: `has.${name}`, type: "search" }));
  const bound = (test) =>
    element("input", { name: `${test}.${name}`, type: kind, step: "any", placeholder: test, ariaLabel: `${name} ${test}` });
  return element("fieldset", { className: "pair" }, element("legend", {}, `${name}, from and to`), bound("from"), bound("to"));
}

function columnChip(setting, value) {
  const [, test, name] = setting.match(/^(is|has|from|to)\.(.*)/s) ?? [];
  return test && `${name} ${test === "has" ? "contains" : test} ${value}`;
}
