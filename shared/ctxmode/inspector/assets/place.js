// Where the reader is. It stands in the address, so that Back, reloading and links all keep it.

const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(changes) {
  const given = Object.entries({ ...place(), ...changes });
  return `#${new URLSearchParams(given.filter(([, value]) => value !== "" && value !== null))}`;
}

function keepScroll() {
  if (!document.body.ariaBusy) history.replaceState({ scroll: scrollY }, "");
}

// A small step, such as a typed letter, takes the place of the one before it in the history.
function go(changes, { small = false } = {}) {
  keepScroll();
  history[small ? "replaceState" : "pushState"](null, "", address(changes));
  return show();
}

function link(label, changes) {
  const node = element("a", { href: address(changes) }, label);
  node.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes).then(() => {
      if (changes.tab !== "prompt") return;
      byId("number").focus({ preventScroll: true });
      byId("picker").scrollIntoView({ block: "nearest" });
    });
  });
  return node;
}

function messageLink(position, label = `message ${position}`, name = session.name) {
  if (name !== session.name) return element("span", {}, `${label} of `, element("bdi", {}, name));
  return link(label, { tab: "transcript", message: position, search: null });
}
