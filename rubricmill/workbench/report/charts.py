"""The report's charts, as Plotly figures."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

from rubricmill.runner.ledger import FunnelStep
from rubricmill.workbench.glossary import STAGE_TITLES
from rubricmill.workbench.report.queries import Rows

Figure = dict[str, Any]
Series = Mapping[str, tuple[str, str]]
"""A name and a colour for each column of counts."""

_BLUE, _RED, _AMBER, _GREY = "#3f74c9", "#d9694f", "#e0a526", "#a3adba"
_BANDS = {
    "too_hard": ("Too hard", _RED),
    "keep": ("In the band", _BLUE),
    "too_easy": ("Too easy", _GREY),
    "no_spread": ("No spread", _AMBER),
}
_FUNNEL = {"out": ("Go on", _BLUE), "pending": ("Pending", _AMBER), "dropped": ("Dropped", _RED)}


def charts_of(results: Mapping[str, Rows], steps: Sequence[FunnelStep]) -> dict[str, Figure]:
    funnel = [
        {"name": STAGE_TITLES[step.stage], "out": step.rows_out}
        | {"pending": sum(step.pending.values()), "dropped": sum(step.dropped.values())}
        for step in steps
    ]
    return {
        "funnel": _bars(funnel, _FUNNEL, "records"),
        "domains": _bars(results["domains"], _BANDS, "prompts"),
        "rates": _pass_rates(results["rates"]),
        "removed": _bars(results["removed"], {"criteria": ("Removed", _RED)}, "criteria"),
    }


def _bars(rows: Rows, series: Series, unit: str) -> Figure:
    """A stacked bar for each row, left to right. Plotly reads tags in labels, so each `name` is escaped."""
    data = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "y": [html.escape(row["name"], quote=False) for row in rows],
            "x": [row[column] for row in rows],
            "text": [f"{row[column]:,}" if row[column] else "" for row in rows],
            "textposition": "inside",
            "textangle": 0,
            "marker": {"color": colour},
            "hovertemplate": f"%{{x:,}} {unit}<extra>{name}</extra>",
        }
        for column, (name, colour) in series.items()
        if any(row[column] for row in rows)
    ]
    labels = {"type": "category", "autorange": "reversed", "showgrid": False, "ticklabelstandoff": 8}
    axes = {"xaxis": _count_axis(rows, series, unit), "yaxis": labels}
    return {"data": data, "layout": {"height": 84 + 30 * len(rows), "showlegend": len(series) > 1, **axes}}


def _pass_rates(rows: Rows) -> Figure:
    data = [
        {
            "type": "bar",
            "name": name,
            "x": [row["rate"] for row in rows if row[band]],
            "y": [row[band] for row in rows if row[band]],
            "width": 0.11,
            "marker": {"color": colour},
            "hovertemplate": f"%{{y:,}} prompts near %{{x:.0%}}<extra>{name}</extra>",
        }
        for band, (name, colour) in _BANDS.items()
        if any(row[band] for row in rows)
    ]
    ticks = {"tickformat": ".0%", "range": [-0.07, 1.07], "dtick": 0.25, "showgrid": False}
    axes = {"xaxis": {"title": {"text": "pass rate"}, **ticks}, "yaxis": _count_axis(rows, _BANDS, "prompts")}
    return {"data": data, "layout": {"height": 260, **axes}}


def _count_axis(rows: Rows, series: Series, unit: str) -> dict[str, Any]:
    """On a short axis Plotly would put ticks between whole numbers."""
    longest = max((sum(row[column] for column in series) for row in rows), default=0)
    return {"title": {"text": unit}} | ({"dtick": 1} if longest < 8 else {})
