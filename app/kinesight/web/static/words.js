// Names, counts and times as people read them.

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text.trim()).replace(/[^.…]$/u, "$&.");
export const fileName = (source) => (source.includes("://") ? source : source.split("/").at(-1));

export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 90 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

// Times are shown by the camera's clock, whichever time zone the viewer is in.
function byCameraClock(iso, parts) {
  return new Date(`${iso.slice(0, 19)}Z`).toLocaleString(undefined, { ...parts, timeZone: "UTC" });
}

export const clockTime = (iso) => byCameraClock(iso, { timeStyle: "medium" });
export const clockHour = (iso) => byCameraClock(iso, { hour: "numeric" });
export const dayName = (day) => byCameraClock(`${day}T00:00:00`, { weekday: "short", day: "numeric", month: "short" });
