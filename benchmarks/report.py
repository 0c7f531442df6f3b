"""Print the results as Markdown tables or as JSON."""

import json
import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from benchmarks.ablation import Score
from benchmarks.fleet import TARGET, Fleet, Pace
from benchmarks.sources import SourceScore
from benchmarks.speed import Figure


@dataclass
class Report:
    speed: list[Figure] = field(default_factory=list)
    ablation: list[Score] = field(default_factory=list)
    sources: list[SourceScore] = field(default_factory=list)
    fleet: Fleet | None = None

    def as_json(self) -> str:
        data = {
            "machine": _machine(),
            "speed": [one._asdict() | {"ratio": one.ratio, "met": one.met} for one in self.speed],
            "ablation": [one._asdict() for one in self.ablation],
            "sources": [one._asdict() for one in self.sources],
            "fleet": _plain(self.fleet),
        }
        return json.dumps(data, indent=2)

    def as_markdown(self) -> str:
        tables = _speed(self.speed), _ablation(self.ablation), _sources(self.sources), *_fleet(self.fleet)
        return "\n\n".join(filter(None, (_machine(), *tables)))


def _machine() -> str:
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"


def _speed(figures: Sequence[Figure]) -> str:
    rows = (
        [
            one.what,
            f"{one.documents:,}",
            f"{_number(one.figure)} {one.unit}",
            f"{_number(one.baseline)} {one.unit} ({one.against})",
            f"{one.ratio:.3f}",
            f"≤ {one.target:g}",
            "yes" if one.met else "**no**",
        ]
        for one in figures
    )
    return _table(["What", "Documents", "Figure", "Baseline", "Ratio", "Target", "Met"], rows)


def _ablation(scores: Sequence[Score]) -> str:
    rows: dict[str, list[str]] = {}
    for one in scores:
        label = f"without `{one.without}`" if one.without else "all signals"
        rows.setdefault(label, [label]).append(f"{one.top1:.3f} / {one.top5:.3f}")
    return _table(["top1 / top5", *dict.fromkeys(one.suite for one in scores)], rows.values())


def _sources(scores: Sequence[SourceScore]) -> str:
    rows: dict[str, list[str]] = {}
    for score in scores:
        rows.setdefault(score.served, [score.served]).append(f"{score.top1:.3f} / {score.top5:.3f}")
    return _table(["top1 / top5", *dict.fromkeys(score.suite for score in scores)], rows.values())


def _fleet(fleet: Fleet | None) -> list[str]:
    def row(label: str, ours: Pace, bare: Pace) -> list[str]:
        ratio = ours.calls_per_second / bare.calls_per_second
        pairs = (f"{_number(one)} / {_number(other)}" for one, other in zip(ours, bare, strict=True))
        return [label, *pairs, f"{ratio:.3f}", f"≥ {TARGET:.3f}", "yes" if ratio >= TARGET else "**no**"]

    if fleet is None:
        return []
    ours, bare = fleet.ours, fleet.bare
    paces = row("Before the faults", ours.before_faults, bare.before_faults)
    costs = ([name, _number(cost), _number(bare.cpu_ms_per_call[name])] for name, cost in ours.cpu_ms_per_call.items())
    return [
        _table(
            ["Fleet / bare", "Calls a second", "Median, ms", "p99, ms", "Ratio", "Target", "Met"],
            [paces, row(f"All {fleet.seconds} s", ours.whole, bare.whole)],
        ),
        _table(["CPU for a call, ms", "Fleet", "Bare"], costs),
        _table(["Calls, with the warm-up", "Count"], ([name, f"{n:,}"] for name, n in fleet.counts.items())),
        _table(["Violations", "Count"], ([name, f"{n:,}"] for name, n in fleet.violations.items())),
    ]


def _plain(value: object) -> object:
    return {name: _plain(part) for name, part in value._asdict().items()} if hasattr(value, "_asdict") else value


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    body = list(rows)
    return "\n".join(f"|{'|'.join(row)}|" for row in (header, ["-"] * len(header), *body)) if body else ""
