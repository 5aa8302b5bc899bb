/** What the libraries expect of a browser, and a bare engine lacks. */

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

// The HTML parser in linkedom calls it as it loads.
globalThis.atob ??= (text) => {
  let [bytes, buffer, bits] = ["", 0, 0];
  for (const digit of text.replace(/=+$/, "")) {
    buffer = (buffer << 6) | DIGITS.indexOf(digit);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes += String.fromCharCode((buffer >> bits) & 0xff);
  }
  return bytes;
};

// dagre copies only plain data with it.
globalThis.structuredClone ??= (value) => JSON.parse(JSON.stringify(value));
