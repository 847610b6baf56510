"""Users' text in a picture: wrapped, never read as markup, and in fonts that have its characters."""

import functools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from fastboost.model.listing import printable


def _pieces(text: str) -> list[tuple[str, int]]:
    """Each character with its marks, and how many letters wide it is."""
    pieces: list[tuple[str, int]] = []
    for character in text:
        if pieces and unicodedata.category(character) in ("Mn", "Mc", "Me", "Cf"):
            pieces[-1] = pieces[-1][0] + character, pieces[-1][1]
        else:
            pieces.append((character, 1 + (unicodedata.east_asian_width(character) in "WF")))
    return pieces


def _fitting(pieces: Sequence[tuple[str, int]], room: int) -> int:
    for count, (_, width) in enumerate(pieces):
        room -= width
        if room < 0:
            return count
    return len(pieces)


def wrapped(text: str, width: int, lines: int) -> str:
    """What is too long loses its middle, since names often differ only at their end."""
    most = 4 * width * lines
    pieces = _pieces(printable(text if len(text) <= 2 * most else text[:most] + text[-most:]))
    done: list[list[tuple[str, int]]] = []
    while (count := _fitting(pieces, width)) < len(pieces):
        if len(done) == lines - 1:
            head = _fitting(pieces, (width - 1) // 2 if lines == 1 else 0)
            tail = _fitting(pieces[::-1], width - 1 - sum(own for _, own in pieces[:head]))
            pieces = [*pieces[:head], ("…", 1), *pieces[len(pieces) - tail :]]
            break
        count = next((i for i in range(count, count // 2, -1) if pieces[i - 1][0] in " _-/"), count)
        done.append(pieces[:count])
        pieces = pieces[count:]
    return "\n".join("".join(piece for piece, _ in line).strip(" ") for line in [*done, pieces])


def literal(text: str) -> str:
    """Escaping, unlike parse_math=False, also holds for the tick labels that matplotlib makes anew."""
    return text.replace("$", r"\$")


def _covered(path: Any, characters: Iterable[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        font = get_font(path)
    except (OSError, RuntimeError):
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


@functools.cache
def _add_new_fonts() -> None:
    """matplotlib's own list is as old as its cache."""
    from matplotlib.font_manager import findSystemFonts, fontManager

    for path in sorted(set(findSystemFonts()) - {entry.fname for entry in fontManager.ttflist}):
        if _covered(path, " "):
            try:
                fontManager.addfont(path)
            except (OSError, RuntimeError, ValueError):
                continue  # a font of bitmaps, which it cannot scale


def _upright_fonts() -> Iterator[Any]:
    """Sans-serif families first. Last Resort claims every character, and draws a box."""
    from matplotlib.font_manager import fontManager

    _add_new_fonts()
    for entry in sorted(
        fontManager.ttflist, key=lambda own: ("Sans" not in own.name, "Mono" in own.name, own.name)
    ):
        if entry.style == "normal" and entry.weight in (400, "normal") and "Resort" not in entry.name:
            yield entry


@functools.lru_cache(maxsize=64)
def _families_with(characters: frozenset[str]) -> list[str]:
    coverage = {entry.name: _covered(entry.fname, characters) for entry in _upright_fonts()}
    families, lacking = [], set(characters)
    while lacking & set().union(*coverage.values()):
        families.append(max(coverage, key=lambda name: len(coverage[name] & lacking)))
        lacking -= coverage[families[-1]]
    return families


def style_for(*texts: str) -> dict[str, Any]:
    """For their `literal` forms: the user's fonts, and then installed ones for the characters that those lack."""
    from matplotlib import rcParams
    from matplotlib.font_manager import FontProperties, findfont

    families, lacking = list(rcParams["font.family"]), set("".join(texts)) - {"\n"}
    lacking -= _covered(findfont(FontProperties()), lacking)
    families += _families_with(frozenset(lacking)) if lacking else []
    return {"fontfamily": families, "parse_math": True, "usetex": False}


def write(setter: Any, text: str) -> None:
    """`setter` is such as ax.set_title."""
    setter(literal(text), **style_for(text))


def name_ticks(axis: Any, places: Any, labels: Sequence[str], **more: Any) -> None:
    style = style_for(*labels)
    axis.set_tick_params(labelfontfamily=style["fontfamily"])
    axis.set_ticks(places, list(map(literal, labels)), **style, **more)
