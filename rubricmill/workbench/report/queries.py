"""The report's numbers, from DuckDB. The page gets each query's rows under its name."""

from typing import Any

import duckdb

Rows = list[dict[str, Any]]
_BY_BAND = ", ".join(
    f"count(*) FILTER (band = '{band}') AS {band}" for band in ("too_hard", "keep", "too_easy", "no_spread")
)
_MEASURED = """measured AS (
    SELECT coalesce(domain, 'general') AS domain, pass_rate, rollouts, cut_off,
        if(band <> 'keep' AND kind = 'open_ended' AND method = 'rollouts', 'no_spread', band) AS band
    FROM difficulty JOIN routed_prompts USING (id))"""

QUERIES = {
    "reasons": """SELECT status, stage, reason, count(*) AS records,
            arg_min(left(detail, 300), (file, source_row)) AS example
        FROM ledger WHERE status <> 'kept' GROUP BY ALL ORDER BY records DESC, reason LIMIT 60""",
    "leak_counts": """SELECT benchmark, count(*) FILTER (verdict = 'contaminated') AS contaminated,
            count(*) FILTER (verdict = 'benchmark_twin') AS twins,
            count(*) FILTER (verdict = 'doubtful') AS doubtful,
            count(*) FILTER (verdict = 'cleared') AS cleared
        FROM leaks GROUP BY ALL ORDER BY benchmark LIMIT 100""",
    # Some of each benchmark, verdict and method; the least certain first, since those want a second look.
    "leaks": """WITH some_leaks AS (
            SELECT *, row_number() OVER (PARTITION BY benchmark, verdict, rule ORDER BY score, id) AS nth
            FROM leaks ORDER BY verdict = 'cleared', nth, score, id LIMIT 60)
        SELECT id, verdict, rule, benchmark, item, score, source, file, source_row,
            left(item_text, 1501) AS item_text,
            array_to_string([said.content FOR said IN messages], chr(10) || chr(10)) AS conversation,
            CASE WHEN turn >= 0 AND length(conversation) <= 1500 THEN conversation ELSE passage END AS prompt
        FROM some_leaks JOIN unique_prompts USING (id)
        ORDER BY verdict = 'cleared', verdict <> 'doubtful', nth, score, id""",
    "domains": f"""WITH {_MEASURED},
        largest AS (SELECT domain FROM measured GROUP BY ALL ORDER BY count(*) DESC, domain LIMIT 14)
        SELECT CASE WHEN domain IN (FROM largest) THEN left(domain, 40) ELSE '(others)' END AS name,
            count(*) AS prompts, {_BY_BAND},
            avg(pass_rate) AS pass_rate, sum(rollouts)::BIGINT AS rollouts, sum(cut_off)::BIGINT AS cut_off
        FROM measured GROUP BY name ORDER BY prompts DESC, name""",
    "rates": f"""WITH {_MEASURED} SELECT round(pass_rate * 8) / 8 AS rate, {_BY_BAND}
        FROM measured WHERE pass_rate IS NOT NULL GROUP BY ALL ORDER BY ALL""",
    "policies": "SELECT DISTINCT policy AS name FROM difficulty WHERE policy IS NOT NULL",
    "removed": """SELECT reason AS name, count(*) AS criteria, count(DISTINCT id) AS prompts,
            arg_min({'text': left(text, 300), 'detail': left(detail, 300)}, (id, text)) AS example
        FROM dropped_criteria GROUP BY ALL ORDER BY criteria DESC, name LIMIT 30""",
    "levels": """SELECT evidence_level AS level, count(*) AS rubrics,
            count(*) FILTER (len(failed) > 0) AS flagged
        FROM rubric_results GROUP BY ALL ORDER BY rubrics DESC, level""",
}


def query(database: duckdb.DuckDBPyConnection, sql: str, *parameters: object) -> Rows:
    """A stage that is not built, or is out of date, has no view, and so gives no rows."""
    try:
        return list(database.sql(sql, params=parameters).to_arrow_table().to_pylist())
    except duckdb.CatalogException:
        return []
