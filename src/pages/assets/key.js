// Keeps the page key in the browser's storage, and puts it into each form. Unlike a cookie, that storage belongs to
// one port. Without this script the pages still work, and ask for a code more often.
"use strict";

{
  const STORED_AS = "permitctl-key";
  /** @type {string} */
  const given = document.currentScript?.dataset.key ?? "";

  // The key should not stay in the address bar, from where it would be copied with the link.
  const address = new URL(location.href);
  if (address.searchParams.has("key")) {
    address.searchParams.delete("key");
    history.replaceState(null, "", address);
  }

  if (given) localStorage.setItem(STORED_AS, given);
  for (const field of document.querySelectorAll("input")) {
    if (field.name === "key") field.value = localStorage.getItem(STORED_AS) ?? "";
  }
}
