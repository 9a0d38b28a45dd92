"""How much testing a recipe buys."""

from dataclasses import dataclass

from rubricmill.recipe.rubrics import Rubrics
from rubricmill.runner.context import Context

BATCH_ROUNDS = 3


@dataclass(frozen=True)
class Effort:
    refinements: int
    rewrites: int
    second_look: bool
    junk_probes: int
    all_probes_share: float
    padded_share: float
    filter_responses: int
    hurried: bool
    """Whether the tests must end within `BATCH_ROUNDS`."""

    @staticmethod
    def of(settings: Rubrics, *, batched: bool) -> "Effort":
        full = settings.effort == "default"
        refinements = int(full and not batched) if settings.refinements is None else settings.refinements
        rewrites = int(full) if settings.rewrites is None else settings.rewrites
        usual_share = 0.03 if full else 0.0
        return Effort(
            refinements=refinements,
            rewrites=rewrites,
            second_look=full,
            junk_probes=settings.junk_probes or (2 if full else 1),
            all_probes_share=usual_share if settings.all_probes_share is None else settings.all_probes_share,
            padded_share=0.5 if full else 0.25,
            filter_responses=6 if full else 3,
            hurried=batched and refinements == 0 and rewrites <= 1,
        )

    @property
    def rounds(self) -> int:
        """The most calls that must wait for one another."""
        if self.hurried:
            return BATCH_ROUNDS if self.rewrites or self.second_look else 2
        sifting, certifying = (3, 2) if self.second_look else (1, 1)
        return (1 + self.rewrites) * (sifting + certifying) + self.rewrites + self.refinements * (1 + sifting)


def effort_of(context: Context) -> Effort:
    models = context.models
    return Effort.of(context.recipe.rubrics, batched=models.batched("judge") or models.batched("writer"))
