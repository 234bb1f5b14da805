// Numbers and names as the page writes them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const whole = (number) => WHOLE.format(number);

export function counted(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function percent(fraction) {
  const isTiny = fraction > 0 && fraction < 0.005;
  return isTiny ? "<1%" : `${Math.round(100 * fraction)}%`;
}

// With three significant digits.
export function rounded(number) {
  if (Number.isInteger(number) || Math.abs(number) >= 1000) return whole(number);
  if (Math.abs(number) < 0.001) return number.toExponential(1);
  return String(Number(number.toPrecision(3)));
}

export function fileSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${rounded(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

// The middle goes, since the names of related clusters differ at their ends.
export function shortened(text, length) {
  const letters = [...text];
  if (letters.length <= length) return text;
  const tail = Math.floor(length / 3);
  return `${letters
    .slice(0, length - tail - 1)
    .join("")
    .trimEnd()}…${letters.slice(letters.length - tail).join("")}`;
}

// The commands' messages begin in lower case, to follow "cellsift: ".
export function asSentence(message) {
  return message.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}
