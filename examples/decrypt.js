// Prints an encrypted trace or recording without belay, given a key in hex:
//
//   node decrypt.js KEY_FILE FILE
const { createDecipheriv } = require('crypto');
const { readFileSync } = require('fs');

const key = Buffer.from(readFileSync(process.argv[2], 'utf8').trim(), 'hex');
const lines = readFileSync(process.argv[3], 'utf8').split('\n').slice(0, -1);
for (const line of lines) {
  if (!line.startsWith('QUMxA')) {
    console.log(line);
    continue;
  }
  const record = Buffer.from(line, 'base64');
  if (record.toString('latin1', 0, 5) !== 'AC1\0\x01') throw new Error('unknown version');
  const decipher = createDecipheriv('aes-256-gcm', key, record.subarray(5, 17));
  decipher.setAuthTag(record.subarray(17, 33));
  console.log(Buffer.concat([decipher.update(record.subarray(33)), decipher.final()]).toString());
}
