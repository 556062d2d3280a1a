"""Whether a settings file asks for privacy, even one that is too wrong to be loaded."""

import re
from collections.abc import Collection
from pathlib import Path

_HEADING = re.compile(r"\s*\[([^\]]*)")
_CAMERA = re.compile(r"""\s*["']?cameras["']?\s*\.\s*(?:"([^"]*)"|'([^']*)'|([\w-]+))""", re.I)
# The value is a word or a lone digit, so that a zone called "private" is not taken for the setting.
_SETTING = re.compile(
    r"""(?:^|[.{,])\s*["']?priv\w*["']?\s*[=:][^\w#]*([a-z]+|[01](?!\s*[.,]?\s*\d))""", re.I
)
_OFF = ("false", "off", "no", "0")


def cameras_asking_for_privacy(path: Path, running: Collection[str]) -> set[str]:
    """Those of `running` that the file seems to want private. In doubt, it does."""
    try:
        text = path.read_text("utf-8", errors="ignore").replace("\0", "").removeprefix("\ufeff")
    except OSError:
        return set()
    heading, named = "", set[str | None]()
    asked: dict[str | None, bool] = {}
    for line in text.split("\n"):
        if line.lstrip().startswith("#"):
            continue
        if found := _HEADING.match(line):
            heading = found[1]
        table = _CAMERA.match(f"{heading}.{line}" if heading else line)
        camera = table[table.lastindex or 0] if table else None
        named.add(camera)
        for value in _SETTING.findall(line):
            asked[camera] = asked.get(camera, False) or value.lower() not in _OFF
    for_all = asked.get(None, False)
    # A camera that the file no longer names may have been renamed.
    for_renamed = any(is_asked for name, is_asked in asked.items() if name not in running)
    return {name for name in running if asked.get(name, for_all if name in named else for_renamed)}
