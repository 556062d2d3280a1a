"""Whether each entry of `clip_events` can ever match an event."""

import logging
from collections.abc import Iterable, Sequence

from kinesight.core.fields import EventList, Fields
from kinesight.core.parts import Source
from kinesight.core.traits import Trait
from kinesight.settings import Settings, SettingsError, Shapes
from kinesight.stages.falls import ALERTS

_log = logging.getLogger(__name__)


def check_clip_events(settings: Settings, fields: Fields, sources: Sequence[Source]) -> None:
    """Refuse what is surely a mistake, and warn of what may be one."""
    cases = {case for source in sources for case in _motion_only_cases(settings, source)}
    possible = _lists(fields, sorted(cases))
    # The setting may be meant for another of the service's cameras.
    elsewhere = [ALERTS, *_lists(fields, (False, True))] if sources[0].live else []
    for place, name in sorted(settings.clip_choices) if settings.clip_dir else ():
        lists = [each for each in possible if name in _names(each)]
        if not lists:
            known = ", ".join(sorted(set().union(*map(_names, possible))))
            mistake = f"clip_events: this run has no event called {name!r}; it has {known}"
            if not any(name in _names(each) for each in elsewhere):
                raise SettingsError(mistake)
            _log.warning(mistake)
        elif place:
            _check_place(settings, place, name, lists)


def _motion_only_cases(settings: Settings, source: Source) -> tuple[bool, ...]:
    """Whether it counts movers instead of people. For a recording, only its packets tell."""
    if Trait.ANY_CONTENT in source.traits:
        return False, True
    has_events = Trait.EVENTS in source.traits or settings.simulate_events
    return (has_events and not (settings.poses and Trait.FRAMES in source.traits),)


def _lists(fields: Fields, cases: Iterable[bool]) -> list[EventList]:
    return [each for case in cases for each in fields.variant(motion_only=case).event_lists]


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
