"""The cheap stand-in for rollouts: a model's rating from 1 to 10 (DeepMath)."""

from pydantic import BaseModel, Field

from rubricmill.core.records import RoutedPrompt
from rubricmill.runner.context import Context
from rubricmill.stages.difficulty import posterior
from rubricmill.stages.difficulty.records import Measurement


class _Rating(BaseModel):
    reason: str = Field(max_length=300)
    rating: int = Field(ge=1, le=10)


async def rate(context: Context, prompt: RoutedPrompt) -> Measurement:
    """Ratings 1 to 10 stand for 0.95 down to 0.05 in `keep`. No pass rate is recorded: none was measured."""
    request = context.templates.render(
        "rate_difficulty", messages=prompt.messages, reference=prompt.reference
    )
    rating = (await context.models.ask_json("writer", request, _Rating, temperature=0)).rating
    ease = (10.5 - rating) / 10
    return Measurement(
        id=prompt.id,
        method="rating",
        rating=rating,
        ease=ease,
        level=posterior.level_of(ease),
        information=ease * (1 - ease) * posterior.mutual_information(0, 0),
        band=posterior.band_of(ease, context.recipe.difficulty.keep),
    )
