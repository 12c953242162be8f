// Runs in the sandboxed frame, and shows the markup that the page sends it.
addEventListener(
  "message",
  (event) => {
    if (event.source !== parent || typeof event.data !== "string") return;
    const holder = document.createElement("template");
    holder.innerHTML = event.data;
    // The frame's policy stops scripts and requests, but not a refresh or a hint to connect.
    for (const element of holder.content.querySelectorAll("meta, link, iframe, frame, object, embed, template")) element.remove();
    document.body.append(holder.content);
    addEventListener("click", (click) => click.composedPath().some((at) => at instanceof Element && ["a", "area"].includes(at.localName)) && click.preventDefault(), true);
    const report = () => parent.postMessage(document.documentElement.offsetHeight, "*");
    new ResizeObserver(report).observe(document.body);
    report();
  },
  { once: true },
);
