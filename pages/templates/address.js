// The view is what stands after #/ in the address. Controls change the address, and the page is drawn from it alone.

const currentView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(2)));
const addressOf = (view) => `#/${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

// The address of this view with `changes`, in which an empty value removes a setting.
const addressWith = (changes) => addressOf({ ...currentView(), ...changes });

// Another choice of memes starts at its first page, with none enlarged.
const afresh = (changes) => ({ page: "", meme: "", ...changes });

const filterLink = (changes, properties, ...children) =>
  element("a", { ...properties, href: addressWith(afresh(changes)) }, ...children);

function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](replace ? history.state : null, "", addressWith(changes));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

// Each entry of the history remembers the address from which it was first reached.
const noteOrigin = (from) => history.state ?? history.replaceState({ from }, "");
addEventListener("hashchange", ({ oldURL }) => noteOrigin(oldURL ? new URL(oldURL).hash || "#/" : null));
noteOrigin(null);

// A meme that is closed leaves no entry behind, for Back to open it again.
function leaveMeme() {
  if (history.state?.from === addressWith({ meme: "" })) history.back();
  else go({ meme: "" }, { replace: true });
}

const pageOf = (view) => Math.max(1, parseInt(view.page) || 1);
