// One day of the history: a chart by hour, and the events, newest first.

import { byId, icon, make, setMessage, setText, sum, whenChanged } from "../dom.js";
import { capital, clockHour, clockTime, dayName } from "../words.js";
import { showChart } from "./chart.js";
import { showClip } from "./clip.js";
import { byKind, headline, isStart, kindClass, particulars } from "./events.js";

const REFRESH_MS = 4000;
const FIRST_ROWS = 6;
const MORE_ROWS = 30;

function dayAfter(day, days) {
  const date = new Date(day);
  date.setUTCDate(date.getUTCDate() + days);
  return date.toISOString().slice(0, 10);
}

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));

function eventRow(event) {
  const { kind, thumbnail, clip, time, urgent } = event;
  const picture = thumbnail ? make("img", { src: thumbnail, alt: "", loading: "lazy" }) : icon(kindClass(kind));
  const text = make("span", { className: "text" }, make("span", { className: "name" }, headline(event)), make("span", { className: "help" }, particulars(event)));
  const parts = [
    make("span", { className: `thumbnail ${kindClass(kind)}` }, picture, ...(clip ? [icon("play")] : [])),
    text,
    make("time", { dateTime: time }, clockTime(time)),
  ];
  const row = thumbnail || clip ? make("button", { onclick: () => showClip(event) }, ...parts) : make("div", {}, ...parts);
  return make("li", { className: urgent && isStart(event) ? "urgent" : "" }, row);
}

export class Timeline {
  #link;
  #isKept = false;
  #today;
  // Null stands for today, whichever day that is, and for no filter.
  #view = { day: null, kind: null, place: null, hour: null, rows: FIRST_ROWS };
  #rows = new Map();
  #loading = null;

  constructor(link) {
    this.#link = link;
    const turn = (days) => {
      const day = dayAfter(this.#view.day ?? this.#today, days);
      this.#look({ day: day < this.#today ? day : null, hour: null });
    };
    byId("day-before").onclick = () => turn(-1);
    byId("day-after").onclick = () => turn(1);
    byId("places").onchange = ({ target }) => this.#look({ place: target.value || null });
    byId("whole-day").onclick = () => this.#look({ hour: null });
    byId("more-events").onclick = () => this.#look({ rows: this.#view.rows + MORE_ROWS });
    setInterval(() => this.#refresh(), REFRESH_MS);
  }

  greet({ has_history }) {
    this.#isKept = has_history;
    byId("timeline").hidden = !has_history;
    byId("no-history").hidden = has_history;
    this.#refresh();
  }

  #refresh() {
    const isSeen = !document.hidden && byId("timeline-card").open;
    if (this.#isKept && isSeen && !this.#loading && !this.#view.day) this.#load();
  }

  #look(changes) {
    this.#view = { ...this.#view, rows: FIRST_ROWS, ...changes };
    this.#load();
  }

  async #load() {
    const view = (this.#loading = this.#view);
    try {
      const totals = await this.#link.get(`history/totals?${query({ day: view.day ?? "today" })}`);
      const day = totals.periods[0].slice(0, 10);
      const [since, until] = view.hour === null ? [] : totals.periods.slice(view.hour);
      const span = since ? { since, until: until ?? `${dayAfter(day, 1)}T00:00` } : { day };
      const filter = { ...span, kind: view.kind, place: view.place };
      const { events, next } = await this.#newest(filter, view.rows);
      if (view !== this.#view) return;
      if (!view.day) this.#today = day;
      this.#showDay({ view, day, ...totals });
      this.#showEvents(events);
      byId("more-events").hidden = next === null;
      byId("events-csv").href = `api/history?${query({ ...filter, format: "csv" })}`;
      byId("totals-csv").href = `api/history/totals?${query({ ...filter, by: since ? "hour" : "day", format: "csv" })}`;
      setMessage(byId("timeline-note"), events.length ? null : view.day ? "Nothing happened on this day." : "Nothing has happened yet today.");
    } catch (error) {
      if (view === this.#view) setMessage(byId("timeline-note"), error.message);
    } finally {
      if (this.#loading === view) this.#loading = null;
    }
  }

  async #newest(filter, count) {
    const found = { events: [], next: null };
    do {
      const limit = Math.min(count - found.events.length, 1000);
      const page = await this.#link.get(`history?${query({ ...filter, limit, before: found.next })}`);
      Object.assign(found, { events: [...found.events, ...page.events], next: page.next });
    } while (found.next !== null && found.events.length < count);
    return found;
  }

  #showDay = whenChanged(({ view, day, periods, series }) => {
    setText(byId("day"), !view.day ? "Today" : day === dayAfter(this.#today, -1) ? "Yesterday" : dayName(day));
    byId("day-before").disabled = false;
    byId("day-after").disabled = !view.day;
    setMessage(byId("whole-day"), view.hour === null ? null : `${clockHour(periods[view.hour])} only ✕`);
    this.#showPlaces({ places: [...new Set([view.place, ...series.map(({ place }) => place)])].filter(Boolean).sort(), chosen: view.place });

    const counted = series.filter((each) => isStart(each) && (!view.place || each.place === view.place));
    const kinds = [...new Set([view.kind, ...counted.map(({ kind }) => kind)])].filter(Boolean).sort(byKind);
    const stacks = kinds.map((kind) => {
      const ofKind = counted.filter((each) => each.kind === kind);
      return [kind, periods.map((_, hour) => sum(ofKind.map(({ counts }) => counts[hour])))];
    });
    byId("kinds").replaceChildren(...stacks.map(([kind, counts]) => this.#kindButton(kind, sum(counts))));
    const shown = stacks.filter(([kind]) => !view.kind || kind === view.kind);
    showChart({ periods, stacks: shown, picked: view.hour }, (hour) => this.#look({ hour }));
  });

  #showPlaces = whenChanged(({ places, chosen }) => {
    byId("places").replaceChildren(new Option("All places", ""), ...places.map((place) => new Option(place, place, false, place === chosen)));
    byId("places").hidden = !chosen && places.length < 2;
  });

  #kindButton(kind, total) {
    const isChosen = kind === this.#view.kind;
    const onclick = () => this.#look({ kind: isChosen ? null : kind });
    return make("button", { className: kindClass(kind), ariaPressed: isChosen, onclick }, `${capital(kind)}s `, make("strong", {}, total));
  }

  // Rows are kept, so that their thumbnails are not fetched again.
  #showEvents = whenChanged((events) => {
    const keyed = events.map((event) => [JSON.stringify(event), event]);
    this.#rows = new Map(keyed.map(([key, event]) => [key, this.#rows.get(key) ?? eventRow(event)]));
    byId("events").replaceChildren(...this.#rows.values());
  });
}
