"""One change to one zone, line or ignored area, as a change of the settings.

An edit names only its own shape, so two people's edits cannot undo each other. Sending one twice,
as a page does when an answer was lost, does no harm.
"""

import unicodedata
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from kinesight.settings.shapes import Corners, is_tangled
from kinesight.settings.zones import ZoneSettings

_NOUNS = {"zones": "zone", "lines": "line", "ignore": "ignored area"}


class EditConflictError(ValueError):
    """The shapes are no longer as the sender saw them."""


def _tidy(name: str) -> str:
    """Keyboards differ in how they compose an accent, and add a space after a word."""
    return unicodedata.normalize("NFC", name).strip()


class ShapeEdit(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    action: Literal["add", "change", "rename", "delete", "restore"]
    """`restore` is `add` for a shape that existed, whose outline may cross itself."""
    table: Literal["zones", "lines", "ignore"]
    name: str
    new_name: Annotated[str, AfterValidator(_tidy)] = ""
    corners: Corners | None = None
    rest: bool | None = None

    def changes(self, settings: ZoneSettings) -> dict[str, Any]:
        """The settings to update, or a ValueError in words for whoever is drawing."""
        shapes = self._shapes(getattr(settings, self.table))
        try:
            after = ZoneSettings.model_validate({self.table: shapes})
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
        if self.corners and self.action in ("add", "change") and is_tangled(self.corners):
            raise ValueError("the outline crosses itself: place the corners in order around it")
        if self.table != "zones":
            return {self.table: shapes}
        return {"zones": shapes, "rest_zones": self._rest_zones(settings, after)}

    @property
    def final_name(self) -> str:
        return {"add": _tidy(self.name), "rename": self.new_name}.get(self.action, self.name)

    def _shapes(self, shapes: dict[str, Corners]) -> dict[str, Corners]:
        name, noun = self.final_name, _NOUNS[self.table]
        taken = EditConflictError(f"another {noun} is already named “{name}”")
        match self.action:
            case "add" | "restore":
                if shapes.get(name, self.corners) != self.corners:
                    raise taken
                return {**shapes, name: self.corners or ()}
            case "delete":
                return {other: corners for other, corners in shapes.items() if other != name}
            case "change" if name in shapes:
                return {**shapes, name: shapes[name] if self.corners is None else self.corners}
            case "rename" if self.name in shapes:
                if name != self.name and name in shapes:
                    raise taken
                return {name if old == self.name else old: shapes[old] for old in shapes}
            case "rename" if name in shapes:
                return shapes
        raise EditConflictError(f"the {noun} “{self.name}” has been deleted or renamed")

    def _rest_zones(self, before: ZoneSettings, after: ZoneSettings) -> list[str]:
        """A name keeps the file's letter case, or it would be saved as a change of its own."""
        names = before.rest_zones
        fitting = [name for name in names if after.zone_called(name) == self.final_name]
        own = [name for name in names if name in fitting or before.zone_called(name) == self.name]
        is_rest = bool(own) if self.rest is None else self.rest
        others = [name for name in names if name not in own]
        if is_rest and self.action != "delete":
            return [*others, fitting[0] if fitting else self.final_name]
        return others
