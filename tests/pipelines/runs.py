"""Dagster runs and sensor ticks in this process."""

import dagster as dg

from pipelines.factory import definitions_for

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize(recipe, *assets, job="build", instance=None, **settings):
    return (
        definitions_for(recipe)
        .resolve_job_def(job)
        .execute_in_process(
            asset_selection=[dg.AssetKey(name) for name in assets] or None,
            run_config=QUIET | {"resources": {"rubricmill": {"config": settings}}},
            instance=instance,
            raise_on_error=False,
        )
    )


def metadata(result):
    events = (event.materialization for event in result.get_asset_materialization_events())
    return {event.asset_key.path[-1]: {k: v.value for k, v in event.metadata.items()} for event in events}


def failure(result):
    return result.get_step_failure_events()[0].step_failure_data.error.message


def tick(recipe, sensor, instance, cursor=None):
    defs = definitions_for(recipe)
    context = dg.build_sensor_context(instance=instance, cursor=cursor, definitions=defs)
    return defs.resolve_sensor_def(sensor).evaluate_tick(context)
