"""Today's totals from the history, as retained MQTT messages."""

from collections.abc import Iterator, Mapping, Sequence

from kinesight.core.fields import Fields
from kinesight.core.record import encode_json
from kinesight.outputs.history.journal import DayCounts
from kinesight.outputs.topics import Topics


def today_messages(
    topics: Topics, fields: Fields, rows: Mapping[str, Sequence[str]], today: DayCounts
) -> Iterator[tuple[str, bytes]]:
    """One for each place, with a count for each event that can happen there."""
    totals: dict[str, dict[str, object]] = {}
    for of in fields.event_lists:
        for place in of.places(rows):
            counts = {event: today.counts[of.title, place, event] for event in of.kinds}
            totals.setdefault(topics.today(of, place), {"day": today.day}).update(counts)
    return ((topic, encode_json(message)) for topic, message in totals.items())
