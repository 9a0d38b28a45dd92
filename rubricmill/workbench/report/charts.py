"""The report's charts, as Plotly figures."""

import html
from collections.abc import Sequence
from typing import Any

from rubricmill.runner.ledger import FunnelStep
from rubricmill.workbench.report.figures import Rows
from rubricmill.workbench.report.wording import STAGES

Figure = dict[str, Any]
_BLUE, _RED, _AMBER, _GREY = "#3f74c9", "#d9694f", "#e0a526", "#a3adba"
_BANDS = {"too_hard": ("Too hard", _RED), "keep": ("In the band", _BLUE), "too_easy": ("Too easy", _GREY)}


def _bars(labels: Sequence[str], series: Sequence[tuple[str, str, Sequence[int]]], unit: str) -> Figure:
    """Stacked, left to right. Plotly reads tags in labels, so they are escaped."""
    shown = [html.escape(label, quote=False) for label in labels]
    return {
        "data": [
            {
                "type": "bar",
                "orientation": "h",
                "name": name,
                "y": shown,
                "x": list(counts),
                "text": [f"{count:,}" if count else "" for count in counts],
                "textposition": "inside",
                "textangle": 0,
                "marker": {"color": colour},
                "hovertemplate": f"%{{x:,}} {unit}<extra>{name}</extra>",
            }
            for name, colour, counts in series
            if any(counts)
        ],
        "layout": {
            "height": 84 + 30 * len(labels),
            "showlegend": len(series) > 1,
            "xaxis": {
                "title": {"text": unit},
                **_whole_ticks([sum(bar) for bar in zip(*(s[2] for s in series), strict=True)]),
            },
            "yaxis": {"type": "category", "autorange": "reversed", "showgrid": False, "ticklabelstandoff": 8},
        },
    }


def _whole_ticks(counts: Sequence[int]) -> dict[str, int]:
    return {"dtick": 1} if max(counts, default=0) < 8 else {}


def funnel(steps: Sequence[FunnelStep]) -> Figure:
    series = [
        ("Go on", _BLUE, [step.rows_out for step in steps]),
        ("Pending", _AMBER, [sum(step.pending.values()) for step in steps]),
        ("Dropped", _RED, [sum(step.dropped.values()) for step in steps]),
    ]
    return _bars([STAGES[step.stage] for step in steps], series, "records")


def domains(rows: Rows) -> Figure:
    series = [(name, colour, [row[band] for row in rows]) for band, (name, colour) in _BANDS.items()]
    return _bars([row["name"] for row in rows], series, "prompts")


def removed_criteria(rows: Rows) -> Figure:
    return _bars(
        [row["reason"] for row in rows], [("Removed", _RED, [row["criteria"] for row in rows])], "criteria"
    )


def pass_rates(rows: Rows) -> Figure:
    totals = [sum(row["prompts"] for row in rows if row["rate"] == step / 8) for step in range(9)]
    return {
        "data": [
            {
                "type": "bar",
                "name": name,
                "x": [row["rate"] for row in rows if row["band"] == band],
                "y": [row["prompts"] for row in rows if row["band"] == band],
                "width": 0.11,
                "marker": {"color": colour},
                "hovertemplate": f"%{{y:,}} prompts near %{{x:.0%}}<extra>{name}</extra>",
            }
            for band, (name, colour) in _BANDS.items()
        ],
        "layout": {
            "height": 260,
            "xaxis": {
                "title": {"text": "pass rate"},
                "tickformat": ".0%",
                "range": [-0.07, 1.07],
                "dtick": 0.25,
                "showgrid": False,
            },
            "yaxis": {"title": {"text": "prompts"}, **_whole_ticks(totals)},
        },
    }
