"""The report's numbers, from DuckDB. A stage that is not built, or is out of date, gives none."""

from dataclasses import dataclass
from typing import Any, get_args

import duckdb

from rubricmill.stages.difficulty.posterior import Band

Rows = list[dict[str, Any]]
MOST_DOMAINS = 14
MOST_LEAKS = 60
_BY_BAND = ", ".join(f"count(*) FILTER (band = '{each}') AS {each}" for each in get_args(Band))


@dataclass(frozen=True)
class Tables:
    database: duckdb.DuckDBPyConnection
    current: set[str]

    def query(self, needs: str, sql: str, *parameters: object) -> Rows:
        """No rows unless every table named in `needs` is there."""
        if not self.current.issuperset(needs.split()):
            return []
        return list(self.database.sql(sql, params=parameters).to_arrow_table().to_pylist())


def reasons(tables: Tables) -> Rows:
    return tables.query(
        "ledger",
        """SELECT status, stage, reason, count(*) AS records,
            arg_min(left(detail, 300), (file, source_row)) AS example
        FROM ledger WHERE status <> 'kept' GROUP BY ALL ORDER BY records DESC, reason LIMIT 60""",
    )


def leak_counts(tables: Tables) -> Rows:
    return tables.query(
        "leaks",
        """SELECT benchmark, count(*) FILTER (verdict = 'contaminated') AS contaminated,
            count(*) FILTER (verdict = 'benchmark_twin') AS twins,
            count(*) FILTER (verdict = 'doubtful') AS doubtful,
            count(*) FILTER (verdict = 'cleared') AS cleared
        FROM leaks GROUP BY ALL ORDER BY benchmark LIMIT 100""",
    )


def leaks(tables: Tables) -> Rows:
    """Some of each benchmark, verdict and rule; the least certain first, since those want a second look."""
    return tables.query(
        "leaks unique_prompts",
        """WITH some_leaks AS (
            SELECT *, row_number() OVER (PARTITION BY benchmark, verdict, rule ORDER BY score, id) AS nth
            FROM leaks ORDER BY verdict = 'cleared', nth, score, id LIMIT ?)
        SELECT id, verdict, rule, benchmark, item, score, source, file, source_row,
            left(item_text, 1501) AS item_text,
            array_to_string([said.content FOR said IN messages], chr(10) || chr(10)) AS conversation,
            CASE WHEN length(conversation) <= 1500 THEN conversation ELSE passage END AS prompt
        FROM some_leaks JOIN unique_prompts USING (id)
        ORDER BY verdict = 'cleared', verdict <> 'doubtful', nth, score, id""",
        MOST_LEAKS,
    )


def difficulty_by_domain(tables: Tables) -> Rows:
    return tables.query(
        "difficulty routed_prompts",
        f"""WITH measured AS (
            SELECT coalesce(domain, 'general') AS domain, band, pass_rate, rollouts, cut_off
            FROM difficulty JOIN routed_prompts USING (id)),
        largest AS (SELECT domain FROM measured GROUP BY ALL ORDER BY count(*) DESC, domain LIMIT ?)
        SELECT CASE WHEN domain IN (FROM largest) THEN left(domain, 40) ELSE '(others)' END AS name,
            count(*) AS prompts, {_BY_BAND},
            avg(pass_rate) AS pass_rate, sum(rollouts)::BIGINT AS rollouts, sum(cut_off)::BIGINT AS cut_off
        FROM measured GROUP BY name ORDER BY prompts DESC, name""",
        MOST_DOMAINS,
    )


def pass_rates(tables: Tables) -> Rows:
    return tables.query(
        "difficulty",
        f"""SELECT round(pass_rate * 8) / 8 AS rate, {_BY_BAND}
        FROM difficulty WHERE pass_rate IS NOT NULL GROUP BY ALL ORDER BY ALL""",
    )


def removed_criteria(tables: Tables) -> Rows:
    return tables.query(
        "dropped_criteria",
        """SELECT reason AS name, count(*) AS criteria, count(DISTINCT id) AS prompts,
            arg_min({'text': left(text, 300), 'detail': left(detail, 300)}, (id, text)) AS example
        FROM dropped_criteria GROUP BY ALL ORDER BY criteria DESC, name LIMIT 30""",
    )


def evidence_levels(tables: Tables) -> Rows:
    return tables.query(
        "rubric_results",
        """SELECT evidence_level AS level, count(*) AS rubrics, count(*) FILTER (len(failed) > 0) AS flagged
        FROM rubric_results GROUP BY ALL ORDER BY rubrics DESC, level""",
    )
