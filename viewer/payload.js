// Unpacks what src/export/page_payload.c wrote: a zlib stream that holds a JSON header and then
// columns of LEB128 numbers.

/** @import { Header } from "./profile.js" */

/** @param {string} base64 */
async function inflate(base64) {
    const text = atob(base64);
    const packed = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
    const stream = new DecompressionStream("deflate");
    const writer = stream.writable.getWriter();
    const [bytes] = await Promise.all([
        new Response(stream.readable).arrayBuffer(),
        writer.write(packed),
        writer.close(),
    ]);
    return new Uint8Array(bytes);
}

/**
 * @template {Uint32Array | Float64Array} Numbers
 * @param {Uint8Array} bytes
 * @param {Numbers} numbers
 */
function decode(bytes, numbers) {
    for (let index = 0, at = 0; index < numbers.length; index++) {
        let byte = bytes[at++];
        let value = byte & 127;
        // Multiplied and not shifted, as weights pass 32 bits.
        for (let scale = 128; byte > 127; scale *= 128) {
            byte = bytes[at++];
            value += (byte & 127) * scale;
        }
        numbers[index] = value;
    }
    return numbers;
}

/** @typedef {Awaited<ReturnType<typeof readPayload>>} Payload */

/** @param {string} base64 */
export async function readPayload(base64) {
    const bytes = await inflate(base64);
    const start = bytes.indexOf(0) + 1;
    /** @type {Header} */
    const header = JSON.parse(new TextDecoder().decode(bytes.subarray(0, start - 1)));
    /** @param {string} name */
    const bytesOf = (name) => bytes.subarray(start + header.columns[name].offset);
    return {
        header,
        /** @param {string} name */
        ids: (name) => decode(bytesOf(name), new Uint32Array(header.columns[name].count)),
        /** @param {string} name */
        amounts: (name) => decode(bytesOf(name), new Float64Array(header.columns[name].count)),
    };
}
