window.nbtoolkitFollowsHeight ??= (() => {
  window.addEventListener("message", ({ data, source }) => {
    if (data?.type !== "iframe:height" || !Number.isFinite(data.height)) return;
    for (const frame of document.querySelectorAll("iframe.nbtoolkit-embed")) {
      if (frame.contentWindow === source) {
        frame.style.height = `${Math.min(Math.max(data.height, 20), 5000)}px`;
      }
    }
  });
  return true;
})();
