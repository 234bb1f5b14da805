export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const highest = (numbers) =>
  numbers.reduce((most, each) => (each > most ? each : most), -Infinity);
export const lowest = (numbers) =>
  numbers.reduce((least, each) => (each < least ? each : least), Infinity);
export const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

// Of the values that are not missing, with NumPy's linear interpolation.
export function quantiles(values, fractions) {
  const sorted = Float32Array.from(values).filter(Number.isFinite).sort();
  return fractions.map((fraction) => {
    const place = fraction * (sorted.length - 1);
    const below = sorted[Math.floor(place)];
    return below + (sorted[Math.ceil(place)] - below) * (place % 1);
  });
}
