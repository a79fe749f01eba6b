// An approver's keys. Each private key is a non-extractable CryptoKey: scripts
// can ask the browser to sign with it, and can't read it.

import { fromBase64, readKeyFile } from "./keyfile.js";

const P256 = { name: "ECDSA", namedCurve: "P-256" };
const toBase64 = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));

// A key's id is its public half, as base64 of its DER.
async function entry(privateKey, publicKey) {
  return { id: toBase64(await crypto.subtle.exportKey("spki", publicKey)), privateKey };
}

export async function createKey() {
  const pair = await crypto.subtle.generateKey(P256, false, ["sign", "verify"]);
  return entry(pair.privateKey, pair.publicKey);
}

export async function openKey(text, password) {
  const pkcs8 = await readKeyFile(text, password);
  try {
    // WebCrypto gives the public half only of a key that can be exported, so this one is thrown away.
    const { kty, crv, x, y } = await crypto.subtle.exportKey("jwk", await crypto.subtle.importKey("pkcs8", pkcs8, P256, true, ["sign"]));
    return await entry(
      await crypto.subtle.importKey("pkcs8", pkcs8, P256, false, ["sign"]),
      await crypto.subtle.importKey("jwk", { kty, crv, x, y }, P256, true, ["verify"]),
    );
  } catch {
    throw new Error("This page signs only with ECDSA P-256 keys. Sign with this one on the command line.");
  } finally {
    pkcs8.fill(0);
  }
}

export const publicPEM = (key) => `-----BEGIN PUBLIC KEY-----\n${key.id.match(/.{1,64}/g).join("\n")}\n-----END PUBLIC KEY-----\n`;

// toASN1 turns WebCrypto's r‖s into the DER sequence that sigstore expects.
export function toASN1(raw) {
  const integer = (bytes) => {
    while (bytes.length > 1 && bytes[0] === 0) bytes = bytes.subarray(1);
    const digits = bytes[0] & 0x80 ? [0, ...bytes] : bytes;
    return [0x02, digits.length, ...digits];
  };
  const body = [...integer(raw.subarray(0, 32)), ...integer(raw.subarray(32))];
  return Uint8Array.of(0x30, body.length, ...body);
}

// signStatement signs an in-toto statement, given in base64, as DSSE asks.
export async function signStatement(key, statement) {
  const payload = fromBase64(statement);
  const type = "application/vnd.in-toto+json";
  const message = await new Blob([`DSSEv1 ${type.length} ${type} ${payload.length} `, payload]).arrayBuffer();
  const raw = await crypto.subtle.sign({ name: "ECDSA", hash: "SHA-256" }, key.privateKey, message);
  return toBase64(toASN1(new Uint8Array(raw)));
}

function inVault(mode, act) {
  return new Promise((resolve, reject) => {
    const refuse = () => reject(new Error("This browser won't store a key here. Open your key file without keeping it."));
    const opening = indexedDB.open("wapgate", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore("keys", { keyPath: "id" });
    opening.onerror = refuse;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction("keys", mode);
      const request = act(transaction.objectStore("keys"));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = refuse;
    };
  });
}

export const keptKeys = () => inVault("readonly", (keys) => keys.getAll());
export const keepKey = (key) => inVault("readwrite", (keys) => keys.put(key));
export const forgetKey = (key) => inVault("readwrite", (keys) => keys.delete(key.id));
