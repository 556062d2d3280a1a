"""Whether each entry of `clip_events` can ever match an event."""

import logging

from kinesight.core.fields import EventList, Fields
from kinesight.settings import Settings, SettingsError, Shapes
from kinesight.stages.falls import ALERTS

_log = logging.getLogger(__name__)


def check_clip_events(settings: Settings, fields: Fields, *, live: bool) -> None:
    """Refuse what is surely a mistake, and warn of what may be one."""
    for place, name in sorted(settings.clip_choices) if settings.clip_dir else ():
        lists = [each for each in fields.event_lists if name in _names(each)]
        if not lists:
            known = ", ".join(sorted(set().union(*map(_names, fields.event_lists))))
            mistake = f"clip_events: this run has no event called {name!r}; it has {known}"
            # The setting may be meant for another of the service's cameras, which has `falls`.
            if not (live and name in _names(ALERTS)):
                raise SettingsError(mistake)
            _log.warning(mistake)
        elif place:
            _check_place(settings, place, name, lists)


def _check_place(settings: Settings, place: str, name: str, lists: list[EventList]) -> None:
    tables = [each.table for each in lists if each.table]
    if not tables:
        raise SettingsError(f"clip_events: {name!r} has no zone or line, so leave out '{place}:'")
    if any(table.name not in Settings.marked(Shapes) for table in tables):
        return  # A stage's own places are known only once it runs.
    if all(place != each.casefold() for table in tables for each in getattr(settings, table.name)):
        message = "clip_events: no %s is called %r, so %s:%s saves no clip until one is"
        _log.warning(message, tables[0].row, place, place, name)  # It may yet be drawn.


def _names(events: EventList) -> set[str]:
    return {name.casefold() for name in (events.title, *events.kinds)}
