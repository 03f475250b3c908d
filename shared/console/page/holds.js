// The banners that say why messages are held, what that covers, and the way out.

import { address, badge, command, html } from "./dom.js";
import { count, said, words } from "./words.js";

/** @import { Finding, Hold, Overview } from "./api.js" */

/** @param {Overview["hold"]} hold */
export function holdBanners({ holds, waiting }) {
  const say = words().hold;
  return holds.map((hold) =>
    html(
      "section",
      { class: "card hold bad" },
      html(
        "header",
        {},
        html("h2", {}, say.title(say.causes[hold.cause])),
        waiting > 0 && badge("bad", say.waiting(count(waiting))),
      ),
      html("h3", {}, say.reason),
      html("p", {}, said(hold.reason)),
      html("h3", {}, say.coverage),
      html("p", {}, said(hold.coverage), " ", html("a", { href: address("pending", { held: "true" }) }, say.messages)),
      html("h3", {}, say.wayOut),
      html("p", {}, said(hold.way_out)),
      command(hold.command),
    ),
  );
}

/**
 * Whether a banner says the same as the doctor's finding. The clock's hold and an export's have checks of their own.
 * @type {(finding: Finding, holds: Hold[]) => boolean}
 */
export const isAboutAHold = ({ check }, holds) => check === "hold" || holds.some(({ cause }) => cause === check);
