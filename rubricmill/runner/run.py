"""The one way in which any stage is run."""

from rubricmill.core.hashing import digest
from rubricmill.runner.engine import Engine
from rubricmill.runner.memo import Attempt
from rubricmill.runner.pieces import (
    code_of,
    commit,
    fingerprint_of,
    input_versions,
    reusable_pieces,
    store_parts,
    tables_of,
)
from rubricmill.runner.rows import RowRun
from rubricmill.runner.stage import RowStage, SourceStage, Stage, WholeStage
from rubricmill.runner.tables import Piece, StageIndex


def run_stage(stage: Stage, attempt: Attempt, engine: Engine) -> StageIndex:
    """Bring the stage's tables up to date, doing only the work that they do not hold."""
    if isinstance(stage, RowStage):
        return RowRun(stage, attempt, engine).run()
    if isinstance(stage, SourceStage):
        return _run_source(stage, engine)
    assert isinstance(stage, WholeStage)
    return _run_whole(stage)


def summarize(stage: Stage, index: StageIndex) -> StageIndex:
    summary = stage.summarize()
    index = index.model_copy(update=vars(summary))
    stage.context.store.commit(index)
    return index


def _run_source(stage: SourceStage, engine: Engine) -> StageIndex:
    # A unit's signature has its own settings, so an edit to one source reads no other again.
    code = code_of(stage)
    keyed = [
        (unit, None if unit.signature is None else digest([code, unit.label, unit.signature]))
        for unit in stage.units()
    ]
    reusable = reusable_pieces(stage)
    fresh = engine.read(stage, [(unit, key) for unit, key in keyed if key not in reusable])
    pieces: list[Piece] = []
    for _, key in keyed:
        stage.context.progress(stage.name, len(pieces), len(keyed))
        pieces.append(reusable.get(key or "") or next(fresh))
    return commit(stage, pieces, tables_of(stage))


def _run_whole(stage: WholeStage) -> StageIndex:
    key = digest([fingerprint_of(stage), input_versions(stage), stage.data()])
    previous = stage.context.store.index(stage.name)
    piece = reusable_pieces(stage).get(key)
    if not (piece and previous and previous.failure is None and stage.is_intact()):
        stage.context.progress(stage.name, 0, None)
        piece = store_parts(stage, key, stage.run())
    return commit(stage, [piece], tables_of(stage))
