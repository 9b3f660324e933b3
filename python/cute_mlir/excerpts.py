"""Adds lines of Python source to messages. Compiled code knows only the places."""

import linecache
import re

# A located line with no excerpt below it.
_PLACE = re.compile(r"^(.+?):(\d+):\d+: (?:error|note): .*$(?!\n )", re.MULTILINE)


def with_excerpts(message: str) -> str:
    def quote(found: re.Match[str]) -> str:
        is_python = found[1].endswith(".py") or found[1] in linecache.cache
        text = linecache.getline(found[1], int(found[2])).strip() if is_python else ""
        return found[0] + (text and f"\n    {text}")

    return _PLACE.sub(quote, message)
