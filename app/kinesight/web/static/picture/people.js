// People, and the moving things that an event camera sees.

import { clamp } from "../dom.js";
import { rgb } from "./pen.js";

const ALARM = "#ff6b6b";
const MOTION = "#f0abfc";

function outline(pen, [x, y, width, height]) {
  return [[x, y], [x + width, y], [x + width, y + height], [x, y + height], [x, y]].map(pen.at);
}

function above([[left, top], [right]]) {
  return [(left + right) / 2, top - 13];
}

function drawSkeleton(pen, keypoints, colour, size, { bones, visible_score }) {
  const seen = (joint) => joint[2] >= visible_score;
  const limbs = bones.map((bone) => bone.map((joint) => keypoints[joint])).filter((ends) => ends.every(seen));
  const weight = clamp(size / 110, 1.5, 4);
  pen.lines(limbs.map((ends) => ends.map(pen.at)), colour, weight);
  pen.dots(keypoints.filter(seen).map(pen.at), "#fff", 0.85 * weight);
}

export function drawPeople(pen, { people, open_alerts = [] }, shown, style) {
  people.forEach(({ id, score, box, keypoints, detected, label, posture }, rank) => {
    const alarmed = open_alerts.some((alert) => alert.id === id);
    const colour = alarmed ? ALARM : rgb(style.palette.at((id === null ? rank : id - 1) % style.palette.length));
    const frame = outline(pen, box);
    const size = Math.max(frame[2][0] - frame[0][0], frame[2][1] - frame[0][1]);
    if (shown.has("boxes") || alarmed) pen.lines([frame], colour, 1.5, { dash: detected ? [] : [4, 6] });
    if (shown.has("skeletons")) drawSkeleton(pen, keypoints, colour, size, style);
    if (shown.has("ids")) {
      const showsScore = !pen.isSmall || shown.has("boxes");
      pen.tag([id === null ? null : `#${id}`, posture, label, showsScore ? score.toFixed(2) : null], above(frame), colour);
    }
  });
}

export function drawMovers(pen, movers, shown) {
  for (const { id, box } of movers) {
    const frame = outline(pen, box);
    pen.lines([frame], MOTION, 1.5);
    if (shown.has("ids")) pen.tag([`motion #${id}`], above(frame), MOTION);
  }
}
