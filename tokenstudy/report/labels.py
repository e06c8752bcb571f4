"""Finds room for the names of a scatter plot's points, which Vega-Lite would print over each other."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

LETTER, LINE, GAP = 7, 13, 6  # in pixels, at 12 points

Point = tuple[float, float]


class Box(NamedTuple):
    """In pixels from the top left."""

    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "Box") -> bool:
        """Whether they overlap."""
        return (
            self.left < other.right and other.left < self.right and self.top < other.bottom and other.top < self.bottom
        )


def place(points: Mapping[str, Point], width: float, height: float) -> dict[str, Box]:
    """A box beside each point, in order. A name is left out if it has no room, or would seem another point's."""
    taken = [Box(x - 4, y - 4, x + 4, y + 4) for x, y in points.values()]
    placed = {}
    for name, point in points.items():
        for box in _around(point, LETTER * sum(1 if letter.isascii() else 2 for letter in name)):
            inside = box.left >= 0 and box.right <= width and box.top >= -LINE / 2 and box.bottom <= height
            its_own = all(_distance(box, point) <= _distance(box, other) for other in points.values())
            if inside and its_own and not any(map(box.meets, taken)):
                placed[name] = box
                taken.append(box)
                break
    return placed


def _around(point: Point, length: float) -> Iterator[Box]:
    x, y = point
    right, left, middle = x + GAP, x - GAP - length, x - length / 2
    level, above, below = y - LINE / 2, y - LINE - GAP / 2, y + GAP / 2
    beside = [(side, row) for row in (level, above, below) for side in (right, left)]
    for start, top in [*beside, (middle, y - LINE - GAP), (middle, y + GAP)]:
        yield Box(start, top, start + length, top + LINE)


def _distance(box: Box, point: Point) -> float:
    x, y = point
    return max(box.left - x, 0, x - box.right) ** 2 + max(box.top - y, 0, y - box.bottom) ** 2
