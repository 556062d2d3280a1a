// The three kinds of shape, and how to find one in the settings and the results.

export const TABLES = {
  zones: {
    noun: "zone",
    least: 3,
    most: Infinity,
    hint: "Tap the corners of the floor that the zone covers, in order around it.",
  },
  lines: {
    noun: "line",
    least: 2,
    most: 2,
    hint: "Tap the two ends of the line, on the floor where people cross.",
  },
  ignore: {
    noun: "ignored area",
    least: 3,
    most: Infinity,
    hint: "Tap the corners around the whole poster, screen or mirror. Nobody is reported inside.",
  },
};

// Letter case matters only between zones that differ in nothing else.
function isRestZone(name, { zones, rest_zones }) {
  const isAlike = (other) => other.toLowerCase() === name.toLowerCase();
  const isOnlyOne = Object.keys(zones).filter(isAlike).length === 1;
  return isOnlyOne ? rest_zones.some(isAlike) : rest_zones.includes(name);
}

export function shapesOf(settings) {
  return Object.keys(TABLES).flatMap((table) =>
    Object.entries(settings[table]).map(([name, corners]) => {
      const rest = table === "zones" && isRestZone(name, settings);
      return { table, name, corners, rest };
    }),
  );
}

export function totalsOf({ table, name }, result) {
  const rows = result?.[table] ?? {};
  return Object.hasOwn(rows, name) ? rows[name] : {};
}

// A settings file may give corners in pixels.
export function inFractions(corners, { width, height }, { max_fraction }) {
  if (corners.flat().every((value) => Math.abs(value) <= max_fraction)) return corners;
  return corners.map(([x, y]) => [(x + 0.5) / width, (y + 0.5) / height]);
}
