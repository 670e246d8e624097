
"use strict";
// Checks that the document is the one that was signed. seal.go describes the format.
document.addEventListener("DOMContentLoaded", async () => {
  const byId = (id) => document.getElementById(id);
  const holder = byId("seal");
  const sealText = holder ? holder.textContent : "";
  if (holder) holder.textContent = "";
  // This is taken before anything is changed. A browser moves the file's last newline into the body.
  const shown = "<!DOCTYPE html>" + document.documentElement.outerHTML.replace(/\s*(<\/body><\/html>)$/, "$1");

  const say = (state, brief, detail) => {
    document.body.dataset.check = state;
    byId("check-brief").textContent = brief;
    byId("check-detail").textContent = detail;
  };
  const bytes = (text) => new TextEncoder().encode(text);
  const hex = (buffer) => Array.from(new Uint8Array(buffer), (b) => b.toString(16).padStart(2, "0")).join("");
  const altered = () => say("red", "Altered: do not trust this page",
    "This page is not the one that was signed. Ask for the original file. " +
    "Saving it again from a browser, or a browser extension that edits pages, also causes this.");

  let key;
  try {
    const seal = JSON.parse(sealText);
    if (seal.public_key === "" && !seal.signature) {
      return say("amber", "Not signed", "No key was at hand when this page was made, so nothing can be checked.");
    }
    if (!window.crypto.subtle) throw new DOMException("", "NotSupportedError");
    key = /^ed25519:([0-9a-f]{64})$/.exec(seal.public_key)[1];
    const raw = Uint8Array.from(key.match(/../g), (pair) => parseInt(pair, 16));
    const publicKey = await crypto.subtle.importKey("raw", raw, "Ed25519", false, ["verify"]);
    const signature = Uint8Array.from(atob(seal.signature), (c) => c.charCodeAt(0));
    const signed = sealText.replace(/,"signature":"[^"]*"}$/, "}");
    const holds = await crypto.subtle.verify("Ed25519", publicKey, signature, bytes(signed));
    const digest = hex(await crypto.subtle.digest("SHA-256", bytes(shown)));
    if (!holds || seal.receipt !== "report" || digest !== seal.page_sha256) return altered();
  } catch (error) {
    if (error.name !== "NotSupportedError") return altered();
    return say("amber", "Signature not checked",
      "This browser cannot check the signature. Save the file, and open it in a recent browser.");
  }

  const digits = (text) => text.toLowerCase().replace(/ed25519:|[^a-z0-9]/g, "");
  // Whoever signs the page could print any fingerprint on it. So show the key that really signed.
  byId("signer").textContent = key.match(/.{8}/g).join(" ");
  const exportKeys = Array.from(document.querySelectorAll(".export-key"), (e) => digits(e.textContent));
  const compare = () => {
    const given = digits(byId("expected").value);
    if (given.length < 16) {
      say("amber", "Unchanged since signed; signer not confirmed",
        "Nothing has changed since this page was signed. Anyone can sign a page, " +
        "so paste the fingerprint that you expect, or at least its first 16 characters.");
    } else if (key.startsWith(given)) {
      say("green", "Unchanged, and signed by the key you gave",
        "This page was signed by the key that you gave, and nothing on it has changed since.");
    } else if (exportKeys.some((other) => other.startsWith(given))) {
      say("amber", "Signed by whoever merged the exports",
        "The page says that this key signed one of its exports. The page itself was signed by another key, " +
        "so you have only that signer's word for it. Ask them for their fingerprint.");
    } else {
      say("red", "Signed by another key: do not trust this page",
        "The key that signed this page is not the one that you gave.");
    }
  };
  byId("expected").disabled = false;
  byId("expected").addEventListener("input", compare);
  compare();
});
