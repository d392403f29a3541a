// Otherwise the notebook takes Enter and letters on our buttons and menus for its own shortcuts.
window.nbtoolkitClaimsKeys ??= (() => {
  document.addEventListener("focusin", ({ target }) => {
    if (target.closest?.(".nbt-root")) target.setAttribute("data-lm-suppress-shortcuts", "true");
  });
  return true;
})();
