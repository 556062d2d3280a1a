"""Event recordings, tensors, filters and views."""

from typing import TYPE_CHECKING

from kinesight._lazy import lazy_exports

if TYPE_CHECKING:
    from kinesight.events.exponential import ExponentialSurface
    from kinesight.events.filters import BackgroundFilter, HotPixelFilter
    from kinesight.events.layout import EVENT_DTYPE, make_events
    from kinesight.events.reader import EventDatReader, EventReader, read_events, read_triggers
    from kinesight.events.registry import get_preprocess_function_names, register_new_preprocessing
    from kinesight.events.render import render_events
    from kinesight.events.simulation import EventSimulator
    from kinesight.events.tensor_file import write_tensors
    from kinesight.events.tensors import (
        binary_frame,
        diff,
        event_cube,
        histo,
        timesurface,
    )
    from kinesight.events.viz import (
        filter_outliers,
        viz_diff,
        viz_event_cube_rgb,
        viz_histo,
        viz_timesurface,
    )
    from kinesight.events.writers import convert_events, write_events

__all__ = [
    "EVENT_DTYPE",
    "BackgroundFilter",
    "EventDatReader",
    "EventReader",
    "EventSimulator",
    "ExponentialSurface",
    "HotPixelFilter",
    "binary_frame",
    "convert_events",
    "diff",
    "event_cube",
    "filter_outliers",
    "get_preprocess_function_names",
    "histo",
    "make_events",
    "read_events",
    "read_triggers",
    "register_new_preprocessing",
    "render_events",
    "timesurface",
    "viz_diff",
    "viz_event_cube_rgb",
    "viz_histo",
    "viz_timesurface",
    "write_events",
    "write_tensors",
]
__getattr__ = lazy_exports(
    __name__,
    {
        "exponential": ["ExponentialSurface"],
        "filters": ["BackgroundFilter", "HotPixelFilter"],
        "layout": ["EVENT_DTYPE", "make_events"],
        "reader": ["EventDatReader", "EventReader", "read_events", "read_triggers"],
        "registry": ["get_preprocess_function_names", "register_new_preprocessing"],
        "render": ["render_events"],
        "simulation": ["EventSimulator"],
        "tensor_file": ["write_tensors"],
        "tensors": [
            "binary_frame",
            "diff",
            "event_cube",
            "histo",
            "timesurface",
        ],
        "viz": [
            "filter_outliers",
            "viz_diff",
            "viz_event_cube_rgb",
            "viz_histo",
            "viz_timesurface",
        ],
        "writers": ["convert_events", "write_events"],
    },
)
