"""Figures, the goals that they are held to, and the table that shows both."""

import math
import statistics
from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True)
class Figure:
    """The median of some samples. A rival that cannot run here has none."""

    samples: list[float]
    unit: str
    name: str = ""

    @property
    def value(self) -> float:
        return statistics.median(self.samples)

    def named(self, name: str) -> "Figure":
        return Figure(self.samples, self.unit, name)

    def __str__(self) -> str:
        amount = f"{_number(self.value)} {self.unit}" if self.samples else "skipped"
        return f"{self.name}: {amount}" if self.name else amount


@dataclass(frozen=True)
class Goal:
    """A bound on a row's ratio, or with a unit on its figure."""

    is_least: bool
    bound: float
    unit: str = ""

    def is_met_by(self, row: "Row") -> bool | None:
        value = row.figure.value if self.unit and row.figure else row.ratio
        if value is None:
            return None
        return value >= self.bound if self.is_least else value <= self.bound

    def __str__(self) -> str:
        return f"{'≥' if self.is_least else '≤'} {self.bound:,g} {self.unit or '×'}"


def at_least(bound: float, unit: str = "") -> Goal:
    return Goal(True, bound, unit)


def at_most(bound: float, unit: str = "") -> Goal:
    return Goal(False, bound, unit)


@dataclass(frozen=True)
class Row:
    measure: str
    figure: Figure | None  # None: the measure failed
    other: Figure | None = None
    must: Goal | None = None
    aim: Goal | None = None

    @property
    def has_failed(self) -> bool:
        return self.figure is None

    @property
    def ratio(self) -> float | None:
        if self.figure and self.other and self.other.samples:
            return self.figure.value / self.other.value
        return None

    @property
    def verdict(self) -> str:
        if self.has_failed:
            return "**failed**"
        must, aim = (goal and goal.is_met_by(self) for goal in (self.must, self.aim))
        if must is False:
            return "**missed**"
        words = ["met"] if must else []
        if aim is not None:
            words.append("aim met" if aim else "aim missed")
        return ", ".join(words)

    def as_data(self) -> dict[str, Any]:
        return asdict(self) | {"ratio": self.ratio, "verdict": self.verdict.strip("*")}


def table(rows: list[Row]) -> str:
    lines = ["| Measure | Figure | Compared with | Ratio | Must | Aim | Result |", "|---" * 7 + "|"]
    for row in rows:
        ratio = None if row.ratio is None else _number(row.ratio)
        cells = row.measure, row.figure, row.other, ratio, row.must, row.aim, row.verdict
        lines.append(f"| {' | '.join(str(cell or '') for cell in cells)} |")
    return "\n".join(lines)


def _number(value: float) -> str:
    """Three significant digits, or all the whole ones."""
    decimals = max(0, 2 - math.floor(math.log10(abs(value)))) if value else 0
    return f"{value:,.{decimals}f}"
