"""A line of the report: a measured ratio beside its target."""

from typing import Literal, NamedTuple


class Target(NamedTuple):
    relation: Literal["at most", "at least"]
    bound: float

    def is_met_by(self, ratio: float) -> bool:
        return ratio <= self.bound if self.relation == "at most" else ratio >= self.bound


class Row(NamedTuple):
    name: str
    ratio: float
    target: Target | None = None

    @property
    def verdict(self) -> Literal["ok", "MISS", ""]:
        if self.target is None:
            return ""
        return "ok" if self.target.is_met_by(self.ratio) else "MISS"


def at_most(bound: float) -> Target:
    return Target("at most", bound)


def at_least(bound: float) -> Target:
    return Target("at least", bound)
