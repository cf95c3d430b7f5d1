"use strict";
const PAGE = 48;
const byId = (id) => document.getElementById(id);
const { cards, pictures, labels } = JSON.parse(byId("data").textContent);
let matches = cards;
let first = 0;

// Children go in as nodes or plain strings, so users' text is never parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function answerLine({ name, entity, label, p }) {
  const tag = element("span", { className: `tag c${labels.indexOf(label) % 6}` }, label);
  return element("p", { title: name }, tag, " ", element("b", {}, entity), ` ${Math.round(100 * p)}%`);
}

function cardItem(card) {
  const images = card.images.map(([name, index]) =>
    index === null ? element("span", {}, `no ${name}`) : element("img", { src: pictures[index], alt: `${name} of ${card.id}` }));
  return element("li", {},
    element("div", { className: "images" }, ...images),
    ...(card.answers.length ? card.answers.map(answerLine) : [element("p", {}, "No entity found")]),
    element("p", { className: "text" }, card.text),
    card.passage ? element("blockquote", {}, card.passage) : "",
    element("p", { className: "note" }, card.id));
}

function draw() {
  const shown = matches.slice(first, first + PAGE);
  byId("cards").replaceChildren(...shown.map(cardItem));
  byId("count").textContent = shown.length ? `${first + 1} to ${first + shown.length} of ${matches.length}` : "Nothing matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE >= matches.length;
}

function filter() {
  const search = byId("search").value.trim().toLowerCase();
  const label = byId("label").value;
  const least = Number(byId("confidence").value);
  byId("least").value = least;
  const fits = (card, answer) =>
    (answer.name ? `${answer.name}\n${answer.entity}` : `${card.text}\n${card.id}`).toLowerCase().includes(search) &&
    (!label || answer.label === label) && Math.round(100 * answer.p) >= least;
  matches = search || label || least ? cards.filter((card) => card.answers.some((answer) => fits(card, answer))) : cards;
  first = 0;
  draw();
}

function turn(step) {
  first += step;
  draw();
  byId("count").focus();
}

byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("previous").addEventListener("click", () => turn(-PAGE));
byId("next").addEventListener("click", () => turn(PAGE));
filter();
