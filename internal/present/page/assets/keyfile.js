// Opens the key files that `wapgate key generate` and cosign write: PKCS #8 in a
// NaCl secretbox, under a key from scrypt. WebCrypto has neither, so they are here.
// Nothing in this file makes a key or a signature.

export const fromBase64 = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

// Little-endian, as is every platform that a browser runs on.
const words = (bytes) => new Int32Array(bytes.slice().buffer);

const QUARTER_ROUNDS = [
  0, 4, 8, 12, 5, 9, 13, 1, 10, 14, 2, 6, 15, 3, 7, 11, // columns
  0, 1, 2, 3, 5, 6, 7, 4, 10, 11, 8, 9, 15, 12, 13, 14, // rows
];
const rotate = (v, n) => (v << n) | (v >>> (32 - n));

function salsaRounds(x, rounds) {
  for (; rounds > 0; rounds -= 2) {
    for (let i = 0; i < 32; i += 4) {
      const a = QUARTER_ROUNDS[i], b = QUARTER_ROUNDS[i + 1], c = QUARTER_ROUNDS[i + 2], d = QUARTER_ROUNDS[i + 3];
      x[b] ^= rotate(x[a] + x[d], 7);
      x[c] ^= rotate(x[b] + x[a], 9);
      x[d] ^= rotate(x[c] + x[b], 13);
      x[a] ^= rotate(x[d] + x[c], 18);
    }
  }
}

function salsa(state, rounds, scratch) {
  scratch.set(state);
  salsaRounds(scratch, rounds);
  for (let i = 0; i < 16; i++) state[i] += scratch[i];
}

// PBKDF2 with one iteration, which is an HMAC for each block. Firefox's own refuses the length that scrypt asks for.
async function pbkdf2(password, salt, length) {
  // HMAC pads its key with zeros, so one zero stands in for the empty key that browsers refuse.
  const secret = password.length ? password : new Uint8Array(1);
  const key = await crypto.subtle.importKey("raw", secret, { name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const derived = new Uint8Array(length), numbered = new Uint8Array(salt.length + 4);
  numbered.set(salt);
  for (let i = 0; 32 * i < length; i++) {
    new DataView(numbered.buffer).setUint32(salt.length, i + 1);
    derived.set(new Uint8Array(await crypto.subtle.sign("HMAC", key, numbered)), 32 * i);
  }
  return derived;
}

// RFC 7914, for p = 1.
async function scrypt(password, salt, N, r) {
  const size = 32 * r;
  let block = words(await pbkdf2(password, salt, 4 * size));
  let mixed = new Int32Array(size);
  const x = new Int32Array(16), scratch = new Int32Array(16), table = new Int32Array(N * size);
  const mix = () => {
    x.set(block.subarray(size - 16));
    for (let i = 0; i < 2 * r; i++) {
      for (let k = 0; k < 16; k++) x[k] ^= block[16 * i + k];
      salsa(x, 8, scratch);
      mixed.set(x, 16 * ((i >> 1) + (i & 1) * r));
    }
    [block, mixed] = [mixed, block];
  };
  for (let i = 0; i < N; i++) {
    table.set(block, i * size);
    mix();
  }
  for (let i = 0; i < N; i++) {
    const row = (block[size - 16] & (N - 1)) * size;
    for (let k = 0; k < size; k++) block[k] ^= table[row + k];
    mix();
  }
  return pbkdf2(password, new Uint8Array(block.buffer), 32);
}

function xsalsa20(key, nonce, length) {
  const s = words(new TextEncoder().encode("expand 32-byte k")), n = words(nonce);
  const state = (k, input) => Int32Array.of(s[0], ...k.slice(0, 4), s[1], ...input, s[2], ...k.slice(4), s[3]);
  const h = state(words(key), n.slice(0, 4));
  salsaRounds(h, 20);
  const subkey = [0, 5, 10, 15, 6, 7, 8, 9].map((i) => h[i]);
  const stream = new Int32Array(16 * Math.ceil(length / 64));
  for (let i = 0; 16 * i < stream.length; i++) {
    const block = state(subkey, [n[4], n[5], i, 0]);
    salsa(block, 20, new Int32Array(16));
    stream.set(block, 16 * i);
  }
  return new Uint8Array(stream.buffer);
}

const integer = (bytes) => bytes.reduceRight((sum, byte) => (sum << 8n) | BigInt(byte), 0n);

function poly1305(key, message) {
  const r = integer(key.subarray(0, 16)) & 0x0ffffffc0ffffffc0ffffffc0fffffffn;
  let sum = 0n;
  for (let i = 0; i < message.length; i += 16) {
    sum = ((sum + integer([...message.subarray(i, i + 16), 1])) * r) % (2n ** 130n - 5n);
  }
  return BigInt.asUintN(128, sum + integer(key.subarray(16, 32)));
}

// readKeyFile returns the PKCS #8 bytes in a key file's text.
export async function readKeyFile(text, password) {
  const [, label, body] = /-----BEGIN ([A-Z0-9 ]+)-----([^-]+)-----END/.exec(text) ?? [];
  if (label === "PUBLIC KEY") throw new Error("That is the public half. Choose the file that ends in .key.");
  let box;
  try {
    if (label === "PRIVATE KEY") return fromBase64(body);
    const { kdf, cipher, ciphertext } = JSON.parse(atob(body));
    box = { ...kdf.params, kinds: `${kdf.name} ${cipher.name}`, salt: fromBase64(kdf.salt), nonce: fromBase64(cipher.nonce), sealed: fromBase64(ciphertext) };
  } catch {
    throw new Error("That is not a key file from wapgate or cosign.");
  }
  if (box.kinds !== "scrypt nacl/secretbox" || ![2 ** 15, 2 ** 16, 2 ** 17].includes(box.N) || box.r !== 8 || box.p !== 1 || box.nonce.length !== 24) {
    throw new Error("This page can't open that kind of key. Sign with it on the command line.");
  }
  const key = await scrypt(new TextEncoder().encode(password), box.salt, box.N, box.r);
  const tag = box.sealed.subarray(0, 16), secret = box.sealed.subarray(16);
  const stream = xsalsa20(key, box.nonce, 32 + secret.length);
  if (poly1305(stream, secret) !== integer(tag)) throw new Error("Wrong password for that key.");
  return secret.map((byte, i) => byte ^ stream[32 + i]);
}
